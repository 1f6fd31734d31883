//! A gRPC inventory reservation service on MySQL: the server, and the commands around it.

mod audit;
mod cli;
mod client;
mod database;
mod dev;
mod doctor;
mod replenish;
pub mod server;
mod shutdown;
mod telemetry;

pub use cli::Cli;

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
