//! Stock files as shops export them and as people save them.

mod damage;
mod faults;
mod forms;
mod layouts;
mod round_trip;

use proptest::test_runner::{Config, RngSeed};
use stockhold_files::{StockFile, read};

const PLAIN: &str = include_str!("../samples/plain.csv");
const SHOPIFY_BY_ROW: &str = include_str!("../samples/shopify-by-row.csv");
const SHOPIFY_BY_COLUMN: &str = include_str!("../samples/shopify-by-column.csv");
const MAGENTO: &str = include_str!("../samples/magento.csv");
const WOOCOMMERCE: &str = include_str!("../samples/woocommerce.csv");

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn file(text: &str) -> StockFile {
    read(text.as_bytes(), None).unwrap_or_else(|error| panic!("{error}\nin {text:?}"))
}

fn counts(file: &StockFile) -> Vec<String> {
    file.counts.iter().map(|c| format!("{}@{}={}", c.sku, c.location, c.unsold)).collect()
}

fn skips(file: &StockFile) -> Vec<String> {
    let skipped = file.skipped.iter();
    skipped.map(|s| format!("{} {}@{}: {}", s.line, s.sku, s.location, s.reason)).collect()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, start: &str) {
    let message = read(bytes.as_ref(), None).expect_err(start).to_string();
    assert!(message.starts_with(start), "{message}");
}
