//! Stockhold under a crowd: at an item that is sold out, and of 4,096 clients.

use std::time::Duration;

use anyhow::ensure;
use futures::{FutureExt, TryFutureExt};

use crate::{
    bench::{
        lab::Lab,
        meter,
        options::{Design::Stockhold, Row},
        race::{Entry, race},
        report::{Report, Series, Target},
    },
    drive::{Plan, Steps},
    workload::Workload,
};

const SOLD_OUT: Workload = Workload { sku_prefix: "GONE", ..Workload::HOT };
/// The sold-out item's stock. Buyers who have yet to pay hold all of it.
const HELD_UNITS: u64 = 5_000;
const PAYING_CLIENTS: usize = 32;
/// Bounds a run that is meant to end by its count.
const LONG_ENOUGH: Duration = Duration::from_secs(60);
const CROWD: usize = 4_096;

pub async fn sold_out(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let row = Row::SoldOut;
    let mut server = lab.stocked(Stockhold, Workload::HOT).await?;
    let units = lab.args.shrunk(HELD_UNITS);
    SOLD_OUT.stock(&server.remote, units as i64).await?;
    let holders = Plan {
        max_carts: units,
        seed: Some(rand::random()),
        ..Plan::new(SOLD_OUT, PAYING_CLIENTS, LONG_ENOUGH)
    };
    let held = Plan { steps: Steps::Reserve, ..holders }.run(&server.remote).await?;
    ensure!(held.successes == units, "the item did not sell out: {held}");

    let refusals = Plan { steps: Steps::Refusal, ..lab.plan(SOLD_OUT) };
    let reserves = Plan { steps: Steps::Reserve, ..lab.plan(Workload::HOT) };
    let entries = [("refusals", refusals), ("hot Reserves", reserves)];
    let mut all =
        race(lab, row, &entries.map(|(case, plan)| Entry { server: &server, plan, case })).await?;

    // Without background jobs, any write or lock is a refusal's.
    server.restart(&["--no-background".into()]).await?;
    all.extend(
        race(lab, row, &[Entry { server: &server, plan: refusals, case: "refusals, no jobs" }])
            .await?,
    );
    server.restart(&[]).await?;

    let mut claims = Series::new(row, Stockhold, "claims amid refusals");
    let paying = Plan { steps: Steps::Claim, ..holders }
        .run(&server.remote)
        .map_err(|e| e.to_string())
        .shared();
    let both = async {
        let crowd = Plan { duration: LONG_ENOUGH, ..refusals };
        crowd.run_until(&server.remote, paying.clone().map(drop)).await?;
        paying.await.map_err(anyhow::Error::msg)
    };
    claims.add(meter::measure(&server, both).await?);

    let total = |count: fn(&meter::Run) -> f64| all[2].runs.iter().map(count).sum();
    let unclaimed = (units - claims.runs[0].outcome.successes) as f64;
    let targets = vec![
        Target::at_least(row, "refusals ÷ hot Reserves", all[0].rate() / all[1].rate(), 1.0)
            .goal(2.0),
        Target::at_most(row, "rows written", total(|run| run.rows_written), 0.0),
        Target::at_most(row, "tables opened for locking", total(|run| run.locking_uses), 0.0),
        Target::at_most(row, "lock waits", total(|run| run.lock_waits), 0.0),
        Target::at_most(row, "holds not claimed amid the refusals", unclaimed, 0.0),
    ];
    all.push(claims);
    report.add(targets, all)?;
    server.remove().await
}

pub async fn crowd(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let row = Row::Crowd;
    let server = lab.stocked(Stockhold, Workload::HOT).await?;
    let usual = lab.plan(Workload::HOT);
    let entries = [("256 clients", usual), ("4,096 clients", Plan { clients: CROWD, ..usual })];
    let all =
        race(lab, row, &entries.map(|(case, plan)| Entry { server: &server, plan, case })).await?;
    let targets = vec![
        Target::at_least(row, "rate ÷ rate with 256 clients", all[1].rate() / all[0].rate(), 0.9),
        Target::at_most(row, "server's peak memory, MB", all[1].peak_server_mb(), 200.0)
            .goal(100.0),
    ];
    report.add(targets, all)?;
    server.remove().await
}
