//! The same stock, saved or typed in other ways.

use super::*;

const SAMPLES: [&str; 4] = [PLAIN, SHOPIFY_BY_ROW, SHOPIFY_BY_COLUMN, MAGENTO];

fn rewritten(sample: &str, separator: u8, style: csv::QuoteStyle) -> String {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(sample.as_bytes());
    let mut writer =
        csv::WriterBuilder::new().delimiter(separator).quote_style(style).from_writer(vec![]);
    reader.records().for_each(|record| writer.write_record(&record.unwrap()).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn every_way_of_saving_a_file_gives_the_clean_files_counts() {
    for sample in SAMPLES {
        let (header, rows) = sample.split_once('\n').unwrap();
        let quoted = rewritten(sample, b',', csv::QuoteStyle::Always);
        let mut forms = vec![
            format!("\u{feff}{quoted}"),
            quoted.replace("\",\"", "\" , \""),
            sample.replace('\n', "\r\n"),
            sample.replace('\n', "\r"),
            sample.trim_end().to_owned(),
            sample.replace('\n', ",\n"),
            format!("{header}\n{}", rows.replace('\n', ",\n")),
            sample.replace('\n', "\n\n   \n,,\n"),
            format!("\"Spring\" stock; all sites\nSKU,all\n\n{sample}"),
            format!("sep=;\n{}", rewritten(sample, b';', csv::QuoteStyle::Necessary)),
        ];
        forms.extend(
            b";\t|".map(|separator| rewritten(sample, separator, csv::QuoteStyle::Necessary)),
        );
        for form in forms {
            assert_eq!(counts(&file(&form)), counts(&file(sample)), "{form:?}");
            assert_eq!(file(&form).skipped.len(), file(sample).skipped.len(), "{form:?}");
        }
    }
}

#[test]
fn columns_are_found_by_name_in_any_order_case_and_spacing() {
    assert_eq!(counts(&file("Note, QUANTITY ,Source Code,Sku\u{a0}\nhi,5, x ,A")), ["A@x=5"]);
}

#[test]
fn lines_are_numbered_as_an_editor_shows_them() {
    let text = "Stock\n\nsku,location,quantity,note\nA,x,1,\"two\nlines\"\n\nB,x,,\n";
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            skips(&file(&text.replace('\n', end))),
            ["7 B@x: the count is blank"],
            "{end:?}"
        );
    }
}

#[test]
fn a_location_is_the_same_however_its_accents_and_spaces_are_stored() {
    let file = file("sku,location,quantity\nA,Cafe\u{301} 1,1\nB,Caf\u{e9}\u{a0}1,2");
    assert_eq!(counts(&file), ["A@Café 1=1", "B@Café 1=2"]);
}

#[test]
fn a_number_with_one_meaning_is_read_however_it_is_spelled() {
    for (cell, units) in [
        ("+5", 5),
        ("−3", -3),
        ("'-3", -3),
        ("007", 7),
        ("12.0", 12),
        ("12,00", 12),
        ("15.0000", 15),
        ("0.000", 0),
        ("1200.000", 1200),
        ("1 200", 1200),
        ("1\u{202f}200", 1200),
        ("1'200", 1200),
        ("1,200.00", 1200),
        ("1.200,00", 1200),
        ("1,200,000", 1_200_000),
        ("1.200E+03", 1200),
        ("1.5e1", 15),
        ("0E+00", 0),
        ("100e-2", 1),
        ("1000000000000000", 1_000_000_000_000_000),
    ] {
        assert_eq!(
            file(&format!("sku;location;quantity\nA;x;{cell}")).counts[0].unsold,
            units,
            "{cell}"
        );
    }
}

#[test]
fn an_apostrophe_before_a_number_marks_text_and_before_a_word_is_kept() {
    assert_eq!(
        counts(&file("sku,location,quantity\n'1234,x,1\n'tis,x,2")),
        ["'tis@x=2", "1234@x=1"]
    );
}

#[test]
fn a_file_longer_than_the_part_searched_for_a_header_is_read_to_its_end() {
    let rows: String = (0..30_000).map(|n| format!("\"Café {n}\",x,{n}\r\n")).collect();
    let file = file(&format!("sku,location,quantity\r\n{rows}"));
    assert_eq!(file.counts.len(), 30_000);
    assert!(
        file.counts
            .iter()
            .all(|c| *c.sku == format!("Café {}", c.unsold) && c.line == c.unsold as u64 + 2)
    );
}
