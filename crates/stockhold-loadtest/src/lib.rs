//! Stockhold's load driver, the designs it is compared with, and the benchmark that runs them.
//!
//! This crate shares nothing with the server but the gRPC contract.

pub mod baseline;
pub mod bench;
pub mod drive;
pub mod workload;

use tokio::signal::unix::{SignalKind, signal};

/// Completes on SIGINT or SIGTERM.
async fn interrupted() {
    let mut terminate = signal(SignalKind::terminate()).expect("SIGTERM can be handled");
    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
}
