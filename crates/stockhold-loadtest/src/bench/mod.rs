//! `stockhold-loadtest bench`: Stockhold and the baselines side by side, on one private MySQL.

mod lab;
mod meter;
mod options;
pub mod process;
mod race;
mod report;
mod rows;
mod secrets;
mod server;
mod tuning;

use std::time::Instant;

use anyhow::bail;

pub use self::options::Args;
use self::{lab::Lab, report::Report};

pub async fn run(args: Args) -> anyhow::Result<()> {
    // Returning stops every process that was started, and deletes the data.
    tokio::select! {
        biased;
        () = crate::interrupted() => bail!("interrupted"),
        result = run_rows(args) => result,
    }
}

async fn run_rows(args: Args) -> anyhow::Result<()> {
    let start = Instant::now();
    let lab = Lab::start(args).await?;
    let mut report = Report::new(&lab).await?;
    rows::run(&lab, &mut report).await?;
    println!("{}", report.markdown());
    eprintln!("Done in {:.0?}. The results are in {}", start.elapsed(), lab.args.out.display());
    Ok(())
}
