use std::time::Duration;

use serde_json::{Value, json};
use stockhold_loadtest::{
    drive::{Plan, Steps},
    workload::Workload,
};
use tokio::process::Command;

use crate::support::{Baseline, PROGRAM, SOLD_OUT, checkouts};

#[tokio::test]
async fn the_driver_counts_only_successes_and_fails_if_a_cart_did() {
    let baseline = Baseline::start("counter").await;
    let output = Command::new(PROGRAM)
        .args([
            "drive",
            "--server",
            &baseline.remote.addresses[0],
            "--shop=5",
            "--stock=10",
            "--carts=25",
        ])
        .args(["--duration=2m", "--json"])
        .output()
        .await
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let outcome: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(outcome["successes"], 10);
    assert_eq!(outcome["failures"], json!({ SOLD_OUT: 15 }));
    let counted = outcome["rate"].as_f64().unwrap() * outcome["seconds"].as_f64().unwrap();
    assert_eq!(counted.round(), 10.0);
}

#[tokio::test]
async fn a_cart_that_is_held_is_no_refusal() {
    let baseline = Baseline::start("counter").await;
    Workload::HOT.stock(&baseline.remote, 3).await.unwrap();
    let plan = Plan { steps: Steps::Refusal, ..checkouts(Workload::HOT, 10) };
    let outcome = plan.run(&baseline.remote).await.unwrap();
    assert_eq!((outcome.successes, outcome.failed()), (7, 3));
}

#[tokio::test]
async fn at_a_fixed_rate_a_cart_is_timed_from_when_it_was_due() {
    let baseline = Baseline::start("counter").await;
    Workload::HOT.stock(&baseline.remote, 100).await.unwrap();
    // All 40 carts are due within 40 µs, and one client serves them in turn.
    let plan = Plan { rate: Some(1e6), clients: 1, ..checkouts(Workload::HOT, 40) };
    let outcome = plan.run(&baseline.remote).await.unwrap();
    assert_eq!(outcome.successes, 40);
    // Timed from their starts, the slower half of them could not each take over 1/20 of the run.
    let median = Duration::from_secs_f64(outcome.latency_ms.percentiles()[0] / 1e3);
    assert!(median > Duration::from_secs_f64(outcome.seconds / 20.0), "{outcome:?}");
}
