//! Stock files through the CLI: a first import, and a sync while buyers check out.

use std::{path::Path, time::Duration};

use anyhow::Context;

use crate::{
    bench::{
        meter,
        options::{Design::Stockhold, Row},
        process::{self, Finished},
        race::{Entry, race},
        report::{Report, Series, Target},
        server::Server,
    },
    drive::Plan,
    workload::{PLENTY, Workload},
};

/// Its first 10,000 SKUs are those of the mixed workload.
pub const CATALOG: Workload = Workload { skus: 1_000_000, ..Workload::MIXED };
const SYNCED_LEVELS: u64 = 200_000;
const SYNC_LIMIT: Duration = Duration::from_secs(600);

/// Writes a file that counts `units` of each of the first `levels` SKUs, and returns its path.
fn write(dir: &Path, levels: u64, units: i64) -> anyhow::Result<String> {
    let path = dir.join(format!("stock-{levels}-{units}.csv"));
    let mut file = csv::Writer::from_path(&path)?;
    file.write_record(["sku", "location", "quantity"])?;
    for sku in 0..levels {
        file.serialize((CATALOG.sku(sku), Workload::location(0), units))?;
    }
    file.flush()?;
    Ok(path.to_str().context("the path of --out is not UTF-8")?.to_owned())
}

/// Creates the first `levels` levels of the catalogue, and waits for their pools.
pub async fn create_levels(server: &Server<'_>, levels: u64) -> anyhow::Result<Finished> {
    let file = write(server.lab.dir.path(), levels, PLENTY)?;
    let finished =
        process::run(&mut server.cli(&["stock", "import", &file, "--create-locations"])).await?;
    meter::settle(server, meter::QUIET_AFTER_SETUP).await?;
    Ok(finished)
}

/// Returns the seconds that it took.
pub async fn import(server: &Server<'_>, report: &mut Report) -> anyhow::Result<f64> {
    let levels = server.lab.sized(CATALOG).skus;
    eprintln!("importing {levels} levels");
    let Finished { seconds, peak_mb, .. } = create_levels(server, levels).await?;
    server.audit().await?;
    let targets = vec![
        Target::at_least(Row::Import, "rows a second", levels as f64 / seconds, 20_000.0),
        Target::at_most(Row::Import, "command's peak memory, MB", peak_mb, 200.0),
    ];
    report.add(targets, Vec::new())?;
    Ok(seconds)
}

pub async fn sync(server: &Server<'_>, report: &mut Report) -> anyhow::Result<()> {
    let (lab, row) = (server.lab, Row::Sync);
    let plan = lab.plan(lab.sized(Workload::MIXED));
    let mut all = race(lab, row, &[Entry { server, plan, case: "normal" }]).await?;

    // Every count changes, those of the SKUs on sale too.
    let file = write(lab.dir.path(), lab.args.shrunk(SYNCED_LEVELS), PLENTY / 2)?;
    let mut command =
        server.cli(&["stock", "import", &file, "--as-of", &jiff::Timestamp::now().to_string()]);
    let load = async {
        let mut synced = None;
        let sync = async { synced = Some(process::run(&mut command).await) };
        let outcome = Plan { duration: SYNC_LIMIT, ..plan }.run_until(&server.remote, sync).await;
        synced.context("the sync did not end")??;
        outcome
    };
    let mut syncing = Series::new(row, Stockhold, "during the sync");
    syncing.add(meter::measure(server, load).await?);
    let target = Target::at_least(row, "rate ÷ normal rate", syncing.rate() / all[0].rate(), 0.5);
    all.push(syncing);
    report.add(vec![target], all)
}
