//! Stockhold when carts arrive ten times as fast as it can serve them.

use std::time::Duration;

use crate::{
    bench::{
        lab::Lab,
        meter,
        options::{Design::Stockhold, Row},
        process,
        race::{Entry, race},
        report::{Report, Series, Target},
    },
    drive::{Outcome, Plan},
    workload::Workload,
};

const ROW: Row = Row::Overload;

const TIMES_PEAK: f64 = 10.0;
const SECONDS: u64 = 20;
/// Fewer than the server queues, so that none is refused.
const PEAK_CLIENTS: usize = 1_024;
/// Twice the Reserves that the server queues, so that an arrival finds a free client.
const FLOOD_CLIENTS: usize = 10_000;
/// Waking for each cart, the driver alone would take an eighth of two cores from what it measures.
const TICK: Duration = Duration::from_millis(4);

pub async fn run(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    // Costly for MySQL, so that a driver on the same cores can send many times what is served.
    let usual = lab.plan(lab.sized(Workload::LARGE_CARTS));
    let server = lab.stocked(Stockhold, usual.workload).await?;
    let entries =
        [("256 clients", usual), ("1,024 clients", Plan { clients: PEAK_CLIENTS, ..usual })];
    let mut all =
        race(lab, ROW, &entries.map(|(case, plan)| Entry { server: &server, plan, case })).await?;
    let peak = all.iter().map(Series::rate).fold(0.0, f64::max);
    anyhow::ensure!(peak > 0.0, "no large cart was sold");

    let half = Duration::from_secs(lab.args.shrunk(SECONDS / 2));
    let rate = Some(peak * TIMES_PEAK);
    let flood = Plan { clients: FLOOD_CLIENTS, rate, tick: TICK, duration: half * 2, ..usual };
    let memory_after = async |time| {
        tokio::time::sleep(time).await;
        server.pids().map(process::memory_mb).sum::<anyhow::Result<f64>>()
    };
    let (run, middle_mb, end_mb) = tokio::try_join!(
        meter::measure(&server, flood.run(&server.remote)),
        memory_after(half),
        memory_after(flood.duration),
    )?;

    let mut targets = targets(&run.outcome, peak, half.as_secs() as usize);
    let memory = format!("memory at the end ({end_mb:.0} MB) ÷ in the middle ({middle_mb:.0} MB)");
    targets.push(Target::at_most(ROW, &memory, end_mb / middle_mb, 1.1));
    let mut flooded = Series::new(ROW, Stockhold, "10 times the peak");
    flooded.add(run);
    all.push(flooded);
    report.add(targets, all)?;
    server.remove().await
}

/// Rates are of the second `half` of the arrivals, in seconds, by when the queue has filled.
fn targets(outcome: &Outcome, peak: f64, half: usize) -> Vec<Target> {
    let steady =
        |counts: &[u64]| counts.iter().skip(half).take(half).sum::<u64>() as f64 / half as f64;
    let (offered, goodput) =
        (steady(&outcome.starts_by_second), steady(&outcome.successes_by_second));
    let of_peak = |name, rate: f64, must| {
        let measure = format!("{name} ({rate:.0}/s) ÷ peak ({peak:.0}/s)");
        Target::at_least(ROW, &measure, rate / peak, must)
    };
    let shed = outcome.overloaded_ms.count();
    // With no refusal there is no figure, and the target is missed.
    let p99 = if shed == 0 { f64::NAN } else { outcome.overloaded_ms.percentiles()[1] };
    vec![
        of_peak("rate offered", offered, TIMES_PEAK * 0.95),
        of_peak("goodput", goodput, 0.8),
        Target::at_most(ROW, &format!("p99 of {shed} OVERLOADED answers, ms"), p99, 100.0),
        Target::at_most(ROW, "other failures", (outcome.failed() - shed) as f64, 0.0),
    ]
}
