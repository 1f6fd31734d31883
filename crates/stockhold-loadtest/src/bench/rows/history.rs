//! Stockhold with a long past: rows that InnoDB cannot purge, and millions that it must keep.

use std::time::Duration;

use anyhow::ensure;

use super::files::CATALOG;
use crate::{
    bench::{
        meter,
        options::{Design::Stockhold, Row},
        race::{Entry, race},
        report::{Report, Series, Target},
        server::Server,
    },
    drive::Plan,
    workload::Workload,
};

const SNAPSHOT_SECONDS: u64 = 120;
const LAST_SECONDS: usize = 10;
const PAST_RESERVATIONS: u64 = 2_000_000;
/// Larger batches than the usual clients make, to be done sooner.
const SEEDING_CLIENTS: usize = 1_024;
const SEEDING_LIMIT: Duration = Duration::from_secs(3_600);

/// Returns how many checkouts it left in the database.
pub async fn snapshot(server: &Server<'_>, report: &mut Report) -> anyhow::Result<u64> {
    let (lab, row) = (server.lab, Row::Snapshot);
    let plan = lab.plan(Workload::HOT);
    let mut all = race(lab, row, &[Entry { server, plan, case: "normal" }]).await?;

    let seconds = lab.args.shrunk(SNAPSHOT_SECONDS);
    let load = async {
        let backup = lab.admin.begin_with("START TRANSACTION WITH CONSISTENT SNAPSHOT").await?;
        let outcome =
            Plan { duration: Duration::from_secs(seconds), ..plan }.run(&server.remote).await;
        backup.commit().await?;
        outcome
    };
    let mut open = Series::new(row, Stockhold, "snapshot open");
    open.add(meter::measure(server, load).await?);

    let mut by_second = open.runs[0].outcome.successes_by_second.clone();
    by_second.resize(seconds as usize, 0);
    let last = &by_second[by_second.len().saturating_sub(LAST_SECONDS)..];
    let kept = last.iter().sum::<u64>() as f64 / last.len() as f64 / all[0].rate();
    let target = Target::at_least(row, "rate in the last 10 s ÷ normal rate", kept, 0.7).goal(0.9);
    all.push(open);
    let checkouts =
        all.iter().flat_map(|series| &series.runs).map(|run| run.outcome.successes).sum();
    report.add(vec![target], all)?;
    Ok(checkouts)
}

/// Checks out through the API until the shop has its past reservations.
pub async fn grow(server: &Server<'_>, already: u64) -> anyhow::Result<()> {
    let max_carts = server.lab.args.shrunk(PAST_RESERVATIONS).saturating_sub(already);
    eprintln!("adding {max_carts} past reservations");
    let plan = Plan { max_carts, ..Plan::new(Workload::HOT, SEEDING_CLIENTS, SEEDING_LIMIT) };
    let outcome = plan.run(&server.remote).await?;
    ensure!(outcome.successes == max_carts, "only {} were added: {outcome}", outcome.successes);
    meter::settle(server, meter::QUIET_AFTER_RUN).await.map(drop)
}

pub async fn large(server: &Server<'_>, report: &mut Report) -> anyhow::Result<()> {
    let (lab, row) = (server.lab, Row::Large);
    let mixed = lab.plan(lab.sized(Workload::MIXED));
    let small = lab.stocked(Stockhold, mixed.workload).await?;
    let entries = [
        Entry { server: &small, plan: mixed, case: "10,000 levels" },
        Entry { server, plan: mixed, case: "same carts" },
        Entry { server, plan: lab.plan(lab.sized(CATALOG)), case: "carts from all SKUs" },
    ];
    let all = race(lab, row, &entries).await?;
    let kept = |series: &Series| {
        let name = format!("{}: rate ÷ rate at 10,000 levels", series.case);
        Target::at_least(row, &name, series.rate() / all[0].rate(), 0.7).goal(0.9)
    };
    report.add(all[1..].iter().map(kept).collect(), all)?;
    small.remove().await
}
