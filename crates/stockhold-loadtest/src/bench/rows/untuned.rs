//! Workloads that no target names, each beside a usual one.

use std::time::{Duration, Instant};

use anyhow::ensure;
use sqlx::AssertSqlSafe;

use crate::{
    bench::{
        lab::Lab,
        meter,
        options::{Design::Stockhold, Row},
        race::{Entry, race},
        report::{Report, Series, Target},
        server::Server,
    },
    drive::{Plan, Steps},
    workload::{PLENTY, Workload},
};

const EXPIRING_HOLDS: u64 = 1_000_000;
/// Long enough to make them all, at half of the usual rate.
const SECONDS_TO_EXPIRY: u64 = 110;
const SEEDING_CLIENTS: usize = 1_024;

pub async fn carts(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let row = Row::Untuned;
    let mixed = lab.sized(Workload::MIXED);
    let cases = [
        ("mixed carts", mixed, Steps::Checkout),
        ("SKUs of 255 bytes", Workload { sku_bytes: 255, ..mixed }, Steps::Checkout),
        ("50 lines", Workload { lines: (50, 50), ..mixed }, Steps::Checkout),
        ("100 units on each line", lab.sized(Workload::BULK), Steps::Checkout),
        ("4 in 5 released", mixed, Steps::MostlyRelease),
    ];
    let mut all = Vec::new();
    for (case, workload, steps) in cases {
        let server = lab.stocked(Stockhold, workload).await?;
        let plan = Plan { steps, ..lab.plan(workload) };
        all.extend(race(lab, row, &[Entry { server: &server, plan, case }]).await?);
        server.remove().await?;
    }

    // The sale starts as soon as its item exists, and so at an empty pool.
    let server = lab.stocked(Stockhold, Workload::HOT).await?;
    let warm = Entry { server: &server, plan: lab.plan(Workload::HOT), case: "hot item" };
    all.extend(race(lab, row, &[warm]).await?);
    let mut cold = Series::new(row, Stockhold, "a sale on a cold item");
    for round in 0..lab.args.rounds {
        let item = Workload { first_shop: 2 + i64::from(round), ..Workload::HOT };
        let sale = async {
            item.stock(&server.remote, PLENTY).await?;
            Plan { duration: Duration::from_secs(1), ..lab.plan(item) }.run(&server.remote).await
        };
        cold.add(meter::measure(&server, sale).await?);
    }
    all.push(cold);
    let failed = all.iter().flat_map(|series| &series.runs).map(|run| run.outcome.failed());
    report.add(vec![Target::at_most(row, "failures", failed.sum::<u64>() as f64, 0.0)], all)?;
    server.remove().await
}

pub async fn expiry(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let row = Row::Expiry;
    let server = lab.stocked(Stockhold, Workload::HOT).await?;
    let plan = lab.plan(Workload::HOT);
    let mut all = race(lab, row, &[Entry { server: &server, plan, case: "normal" }]).await?;

    let holds = lab.args.shrunk(EXPIRING_HOLDS);
    let wait = Duration::from_secs(lab.args.shrunk(SECONDS_TO_EXPIRY) + 1);
    let expire_at = Instant::now() + wait;
    let seeding = Plan {
        steps: Steps::Reserve,
        max_carts: holds,
        expire_at: Some(expire_at),
        ..Plan::new(Workload::HOT, SEEDING_CLIENTS, wait)
    };
    let held = seeding.run(&server.remote).await?;
    ensure!(held.successes == holds, "only {} holds were made: {held}", held.successes);
    tokio::time::sleep_until(expire_at.into()).await;

    let mut during = Series::new(row, Stockhold, "while they are swept");
    let mut seconds = 0.0;
    let load = async {
        let outcome = plan.run(&server.remote).await;
        until_swept(&server).await?;
        seconds = expire_at.elapsed().as_secs_f64();
        outcome
    };
    during.add(meter::measure(&server, load).await?);
    let swept = format!("all swept in {seconds:.0} s; rate meanwhile ÷ normal rate");
    let target = Target::at_least(row, &swept, during.rate() / all[0].rate(), 0.5);
    all.push(during);
    report.add(vec![target], all)?;
    server.remove().await
}

async fn until_swept(server: &Server<'_>) -> anyhow::Result<()> {
    let held = format!("SELECT 1 FROM {}.reserved_quantities LIMIT 1", server.account);
    while sqlx::query(AssertSqlSafe(&*held)).fetch_optional(&server.lab.admin).await?.is_some() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
