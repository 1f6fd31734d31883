//! Stockhold's fault injector, history checker and soak test.
//!
//! This crate shares nothing with the server but the gRPC contract.

mod caller;
mod check;
mod faults;
mod fleet;
mod history;
mod lab;
mod report;
mod rpc;
mod sale;
mod soak;
mod torture;

use anyhow::{Result, bail};
use clap::Parser;

/// Tests real Stockhold servers on a private MySQL. Fails if a promise is broken.
#[derive(Parser)]
enum Command {
    /// Run sales while faults are injected, and check every answer.
    Run(torture::Args),
    /// Run a steady load, and check that memory, tables and latency stay flat.
    Soak(soak::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(args) => torture::run(args).await,
        Command::Soak(args) => until_interrupted(soak::run(args)).await,
    }
}

/// Turns Ctrl-C into an error, so that processes are stopped and their data is deleted.
async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        result = work => result,
    }
}
