//! Drives every RPC with seeded random calls, through two servers on one database, and holds each
//! answer against a model that knows only the contract.
//!
//! `STOCKHOLD_TEST_SEEDS=100..200` runs other seeds, for a longer search or to repeat a failure.

mod announcements;
mod books;
mod checkout;
mod generate;
mod routing;
mod run;
mod stock;

use std::{collections::BTreeSet, env, ops::Range};

use futures::{StreamExt, stream};

use self::run::Run;
use crate::support::*;

const SEEDS: &str = "STOCKHOLD_TEST_SEEDS";
const STEPS: usize = 250;

/// Endings that the usual seeds must reach, or the generator has stopped exploring.
const OUTCOMES: [(&str, &str); 7] = [
    ("Reserve", "OK INSUFFICIENT_STOCK ID_REUSED RESERVATION_EXPIRED RESERVATION_RELEASED"),
    ("Claim", "OK NOT_HELD STALE RESERVATION_EXPIRED RESERVATION_CLAIMED RESERVATION_RELEASED"),
    ("Release", "OK RESERVATION_CLAIMED"),
    ("Extend", "OK RESERVATION_EXPIRED RESERVATION_CLAIMED"),
    ("Amend", "OK STALE INSUFFICIENT_STOCK RESERVATION_EXPIRED RESERVATION_CLAIMED"),
    ("SetStock", "OK STALE GUARD_REQUIRED ID_REUSED"),
    ("AdjustStock", "OK INSUFFICIENT_STOCK ID_REUSED"),
];

/// Returns the ways in which calls ended.
async fn search(flags: &[&str], seeds: Range<u32>) -> BTreeSet<String> {
    let chosen = env::var(SEEDS).ok().map(|range| {
        let (start, end) = range.split_once("..").expect("seeds are START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let db = Database::migrated().await;
    let servers = [db.serve(flags).await, db.serve(flags).await];
    let has_feed = !flags.contains(&"--no-background");

    // Seeds run side by side, a shop each, so that their calls share transactions.
    let runs = stream::iter(chosen.unwrap_or(seeds)).map(async |seed| {
        let mut run = Run::new(seed, &servers);
        let shop = run.shop();
        let mut feed = shop.watch("").await.unwrap();
        for _ in 0..STEPS {
            run.step().await;
        }
        run.compare_records().await;
        if has_feed {
            run.books.compare_feed(&mut feed, &shop).await;
        }
        stream::iter(run.outcomes.clone())
    });
    let outcomes: BTreeSet<_> = runs.buffer_unordered(8).flatten().collect().await;
    db.audit().await;
    outcomes
}

#[tokio::test]
async fn the_service_agrees_with_the_model() {
    let outcomes = search(&[], 1..7).await;
    for (rpc, reasons) in OUTCOMES.iter().filter(|_| env::var(SEEDS).is_err()) {
        for reason in reasons.split(' ') {
            assert!(outcomes.contains(&format!("{rpc} {reason}")), "no {rpc} ended {reason}");
        }
    }
}

#[tokio::test]
async fn the_service_agrees_with_the_model_with_pools_of_one_unit() {
    search(&["--pool-size", "1"], 11..14).await;
}

#[tokio::test]
async fn the_service_agrees_with_the_model_with_small_pools_that_nothing_refills_or_sweeps() {
    search(&["--pool-size", "4", "--no-background"], 21..24).await;
}
