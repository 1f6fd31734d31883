//! Real exports with random damage.

use proptest::{collection::vec, prelude::*, sample::Index, sample::select};

use super::*;

const SAMPLES: &[&str] = &[PLAIN, SHOPIFY_BY_ROW, SHOPIFY_BY_COLUMN, MAGENTO, WOOCOMMERCE];
#[rustfmt::skip]
const STRAYS: &[&[u8]] = &[
    b"", b"\"", b"\"\"", b"'", b",", b";", b"\t", b"|", b"\n", b"\r", b"\r\n", b"\0", b"\x1b[2J",
    b"\xff", b"\xc3", b"\xef\xbb\xbf", b"\xff\xfe", b"-", b".", b"e99", b"99999999999999999999",
    b"sku", b"quantity", b"location", b"sep=;\n", &[b'x'; 300],
];

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_damaged_file_gives_valid_counts_or_an_error_that_is_safe_to_print(
        sample in select(SAMPLES),
        edits in vec((any::<Index>(), 0..12_usize, select(STRAYS)), 1..5),
        cut in any::<Option<Index>>(),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        for (at, length, stray) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + length), stray.iter().copied());
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len() + 1)));

        for location in [None, Some("main")] {
            match read(bytes.as_slice(), location) {
                Ok(StockFile { counts, .. }) => {
                    prop_assert!(counts.is_sorted_by(|a, b| (&a.sku, &a.location) < (&b.sku, &b.location)));
                    for count in counts {
                        let names = [count.sku.len(), count.location.len()];
                        prop_assert!(names.iter().all(|bytes| (1..=255).contains(bytes)), "{count:?}");
                        prop_assert!(count.unsold.unsigned_abs() <= 10_u64.pow(15), "{count:?}");
                    }
                }
                Err(error) => {
                    let message = error.to_string();
                    prop_assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
                }
            }
        }
    }
}
