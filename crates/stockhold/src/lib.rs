//! A gRPC inventory reservation service on MySQL: the server, and the commands around it.

mod cli;
mod client;
mod database;
mod dev;
mod doctor;
pub mod server;
mod shutdown;
mod telemetry;

pub use cli::Cli;
