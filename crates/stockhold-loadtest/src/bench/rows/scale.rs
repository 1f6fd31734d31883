//! More than one process in the way: several servers on one database, and vtgate.

use anyhow::Context;
use sqlx::AssertSqlSafe;
use stockhold_localdb::LocalVitess;

use super::comparisons::SLOW_COMMIT_MICROSECONDS;
use crate::{
    baseline::POOL_SIZE,
    bench::{
        lab::Lab,
        options::{Design::Stockhold, Row},
        race::{Entry, race},
        report::{Report, Target},
        server::Server,
    },
    workload::{PLENTY, Workload},
};

pub async fn servers(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let (row, plan) = (Row::Servers, lab.plan(Workload::HOT));
    let mut fleets = Vec::new();
    for size in [1, 2, 4] {
        let mut fleet = lab.stocked(Stockhold, Workload::HOT).await?;
        for _ in 1..size {
            fleet.add_process().await?;
        }
        fleets.push(fleet);
    }
    let deadlocks =
        "SELECT `count` FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'";
    let deadlocks_before = number(lab, deadlocks).await?;

    let (mut all, mut targets) = (Vec::new(), Vec::new());
    for (delay, cases) in [
        (0, ["1 server", "2 servers", "4 servers"]),
        (SLOW_COMMIT_MICROSECONDS, ["1, slow commits", "2, slow commits", "4, slow commits"]),
    ] {
        lab.delay_commits(delay).await?;
        let entries = fleets.iter().zip(cases).map(|(server, case)| Entry { server, plan, case });
        let series = race(lab, row, &entries.collect::<Vec<_>>()).await?;
        let measure = format!("{}: rate ÷ one server's", cases[2]);
        targets.push(Target::at_least(row, &measure, series[2].rate() / series[0].rate(), 0.8));
        all.extend(series);
    }
    lab.delay_commits(0).await?;

    let deadlocks = number(lab, deadlocks).await? - deadlocks_before;
    targets.push(Target::at_most(row, "deadlocks", deadlocks as f64, 0.0));
    // Two servers that both made up for the same units would leave the pool above its size.
    let units = format!("SELECT COUNT(*) FROM {}.reservation_units", fleets[2].account);
    let units = number(lab, &units).await? as f64;
    targets.push(Target::at_most(row, "units in the pool of 4 servers", units, POOL_SIZE as f64));
    report.add(targets, all)?;
    for fleet in fleets {
        fleet.remove().await?;
    }
    Ok(())
}

async fn number(lab: &Lab, sql: &str) -> anyhow::Result<i64> {
    Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&lab.admin).await?)
}

/// Both shards are on the one MySQL, so this shows what vtgate costs, and not what shards gain.
pub async fn vitess(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let port = lab.mysql.port().context("MySQL has no port")?;
    let mut all = Vec::new();
    for (workload, cases) in [
        (Workload::HOT, ["hot item, direct", "hot item, vtgate"]),
        (Workload::MIXED, ["mixed carts, direct", "mixed carts, vtgate"]),
        (Workload::SHOPS, ["small shops, direct", "small shops, vtgate"]),
    ] {
        // Small pools, since vtgate takes minutes over a million rows.
        let (plan, flags) = (lab.plan(lab.sized(workload)), ["--pool-budget=200000".to_owned()]);
        let vitess = LocalVitess::start(port, &lab.args.vschema).await?;
        let mut servers = [
            Server::start(lab, Stockhold, plan.workload).await?,
            Server::on(lab, Stockhold, plan.workload, vitess.shards()[0].clone(), vitess.url())
                .await?,
        ];
        for server in &mut servers {
            server.restart(&flags).await?;
            plan.workload.stock(&server.remote, PLENTY).await?;
            server.rest().await?;
        }
        let entries = servers.iter().zip(cases).map(|(server, case)| Entry { server, plan, case });
        all.extend(race(lab, Row::Vitess, &entries.collect::<Vec<_>>()).await?);
        for server in servers {
            server.remove().await?;
        }
    }
    report.add(Vec::new(), all)
}
