//! A gRPC inventory reservation service on MySQL: the server, and the commands around it.

mod cli;
mod client;
mod database;
mod dev;
pub mod server;
mod shutdown;

pub use cli::Cli;
