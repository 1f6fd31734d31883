//! `stockhold-loadtest baseline`: the designs that Stockhold is measured against.
//!
//! Each is as fast as its design allows, and does less than Stockhold: it keeps no history,
//! sends no events, lets no hold expire, and assumes that it is the database's only writer.

mod batched;
mod counter;
mod database;
mod engine;
mod failure;
mod ledger;
mod pools;
mod published;
mod redis_holds;
mod service;

use std::{net::SocketAddr, sync::Arc};

use anyhow::anyhow;
use clap::value_parser;
use tonic::transport::{Server, server::TcpIncoming};

pub use self::pools::POOL_SIZE;
use self::{engine::Engine, service::Service};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Baseline {
    /// A pool of unit rows taken with SKIP LOCKED, and a transaction for each cart.
    Published,
    /// A counter row, and a transaction for each cart.
    Counter,
    /// Holds in Redis, the ledger in MySQL.
    Redis,
    /// A counter row with group commit.
    Batched,
    /// gRPC alone: every call succeeds.
    NoDatabase,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    #[arg(value_enum)]
    design: Baseline,
    /// A database for this baseline alone. Its tables are created.
    #[arg(long, required_if_eq_any = [
        ("design", "published"), ("design", "counter"), ("design", "redis"), ("design", "batched"),
    ])]
    database_url: Option<String>,
    /// A Redis for this baseline alone.
    #[arg(long, required_if_eq("design", "redis"))]
    redis_url: Option<String>,
    #[arg(long, default_value = "127.0.0.1:50051")]
    listen: SocketAddr,
    /// MySQL connections for carts. The published design's replenisher has one more.
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u16).range(1..))]
    connections: u16,
    /// The units that a new pool starts with. A pool that sells grows to 1,000.
    #[arg(long, default_value_t = POOL_SIZE, value_parser = value_parser!(i64).range(1..=POOL_SIZE))]
    first_fill: i64,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let engine =
        Engine::start(&args).await.map_err(|failure| anyhow!("cannot start: {failure:?}"))?;
    let service = Service(engine.map(Arc::new));
    let incoming = TcpIncoming::bind(args.listen)?.with_nodelay(Some(true));
    println!("listening on {}", incoming.local_addr()?);
    let answer = tower::service_fn(move |request| service.clone().answer(request));
    Ok(Server::builder().serve_with_incoming(answer, incoming).await?)
}
