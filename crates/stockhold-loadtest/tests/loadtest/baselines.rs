use std::collections::BTreeMap;

use stockhold_loadtest::{
    drive::{Plan, Steps},
    workload::Workload,
};

use crate::support::{Baseline, SOLD_OUT, checkouts};

const DESIGNS: [&str; 4] = ["published", "counter", "redis", "batched"];

#[tokio::test]
async fn each_baseline_sells_exactly_its_stock() {
    for design in DESIGNS {
        let mut baseline = Baseline::start(design).await;
        Workload::HOT.stock(&baseline.remote, 60).await.unwrap();
        let outcome = checkouts(Workload::HOT, 100).run(&baseline.remote).await.unwrap();
        assert_eq!(outcome.successes, 60, "{design}: {outcome}");
        assert_eq!(outcome.failures, BTreeMap::from([(SOLD_OUT.to_owned(), 40)]), "{design}");
        assert_eq!(baseline.unsold().await, [0], "{design}");
    }
}

#[tokio::test]
async fn the_baselines_sell_the_same_carts_alike_and_only_once() {
    let workload = Workload { shops: 3, ..Workload::SHOPS };
    let mut ledgers = Vec::new();
    for design in DESIGNS {
        let mut baseline = Baseline::start(design).await;
        workload.stock(&baseline.remote, 1_000).await.unwrap();
        let plan = checkouts(workload, 60);
        let unknown = Plan { steps: Steps::Claim, ..plan }.run(&baseline.remote).await.unwrap();
        assert_eq!(unknown.failures["NotFound (UNKNOWN_RESERVATION)"], 60, "{design}");
        for _ in 0..2 {
            let outcome = plan.run(&baseline.remote).await.unwrap();
            assert_eq!(outcome.successes, 60, "{design}: {outcome}");
            ledgers.push(baseline.unsold().await);
        }
    }
    let sold = 30 * 1_000 - ledgers[0].iter().sum::<i64>();
    assert!((61..300).contains(&sold), "60 carts of 1 to 5 lines sold {sold}");
    assert!(ledgers.iter().all(|ledger| *ledger == ledgers[0]), "{ledgers:?}");
}

#[tokio::test]
async fn the_published_design_empties_each_location_in_turn() {
    let workload = Workload { locations: 4, ..Workload::HOT };
    let mut baseline = Baseline::start("published").await;
    workload.stock(&baseline.remote, 20).await.unwrap();
    let outcome = checkouts(workload, 25).run(&baseline.remote).await.unwrap();
    assert_eq!(outcome.successes, 25, "{outcome}");
    assert_eq!(baseline.unsold().await, [0, 0, 15, 20]);
}
