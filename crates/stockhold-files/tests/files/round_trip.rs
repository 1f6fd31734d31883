use proptest::prelude::*;
use stockhold_files::Writer;

use super::*;

fn written(sku: &str, location: &str, unsold: i64) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes).unwrap();
    writer.write(sku, location, unsold).unwrap();
    writer.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn names_that_a_spreadsheet_would_run_or_rewrite_are_marked_as_text() {
    for name in ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "01234", "5012345678900", "1E5", "1.10"]
    {
        assert_eq!(written(name, name, -3), format!("sku,location,quantity\n'{name},'{name},-3\n"));
    }
    assert_eq!(written("1234", "Café Nord", 5), "sku,location,quantity\n1234,Café Nord,5\n");
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn any_level_that_is_written_reads_back_exactly(
        [sku, location] in prop::array::uniform2("([ '\"=,;\r\n\t01eE+.a\u{a0}\u{301}\u{feff}-]|Total|.){1,5}"),
        unsold in -1_000_000_000_000_000..=1_000_000_000_000_000_i64,
    ) {
        let file = file(&written(&sku, &location, unsold));
        prop_assert_eq!(counts(&file), [format!("{sku}@{location}={unsold}")]);
    }

    #[test]
    fn any_row_gives_a_count_a_skip_or_a_fault_on_its_line(count in "[0-9.,eE+' −é-]{0,8}") {
        match read(format!("sku;location;quantity\nA;x;{count}").as_bytes(), None) {
            Ok(file) => prop_assert_eq!(file.counts.len(), 1),
            Err(error) => prop_assert!(error.to_string().contains("line 2"), "{error}"),
        }
    }
}
