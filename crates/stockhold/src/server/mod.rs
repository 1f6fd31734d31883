//! The gRPC server. It knows the contract and no SQL.

mod access;
mod deadline;
mod gate;
mod health;
mod kind;
mod limits;
mod redis;
mod rpc;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, value_parser};
use stockhold_proto::v1::admin_service_server::AdminServiceServer;
use stockhold_proto::v1::reservation_service_server::ReservationServiceServer;
use stockhold_proto::v1::stock_service_server::StockServiceServer;
use stockhold_store::Settings;
use tokio_util::sync::CancellationToken;

use self::access::{Access, AccessArgs};
use self::gate::Gate;
pub(crate) use self::limits::Listener;
use self::limits::REFLECTION_BYTES;
use self::redis::RedisArgs;
pub(crate) use self::wire::bad_request;
use crate::database::{self, StoreArgs, period};
use crate::shutdown;
use crate::telemetry::{CallsLayer, MonitorArgs};

/// How long calls under way get to finish after SIGTERM.
const DRAIN: Duration = Duration::from_secs(10);

#[derive(Args, Clone)]
pub struct ServeArgs {
    /// The address to serve gRPC on.
    #[arg(long, env = "STOCKHOLD_LISTEN", default_value = "127.0.0.1:50051")]
    listen: SocketAddr,
    /// Also serve gRPC health alone, in plaintext, on this address: for probes that cannot do TLS.
    #[arg(long, env = "STOCKHOLD_HEALTH_LISTEN", value_name = "ADDRESS")]
    health_listen: Option<SocketAddr>,
    /// The most client connections at a time.
    #[arg(long, env = "STOCKHOLD_MAX_CLIENTS", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    max_clients: u32,
    #[command(flatten)]
    access: AccessArgs,
    /// A read replica, for GetStock with allow_stale. It is used while at most 2 s behind.
    #[arg(long, env = "STOCKHOLD_REPLICA_URL", hide_env_values = true, value_name = "URL")]
    replica_url: Option<String>,
    /// Leave the background tasks to `stockhold replenish` or to another server.
    #[arg(long, env = "STOCKHOLD_NO_BACKGROUND")]
    no_background: bool,
    /// How long a hold lasts when its request names no ttl.
    #[arg(long, env = "STOCKHOLD_DEFAULT_TTL", default_value = "10m", value_parser = period)]
    default_ttl: humantime::Duration,
    /// How long after its creation a hold may end.
    #[arg(long, env = "STOCKHOLD_MAX_HOLD", default_value_t = Settings::DEFAULT.max_hold.into(), value_parser = period)]
    max_hold: humantime::Duration,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    redis: RedisArgs,
}

/// Serves until SIGTERM or SIGINT, then lets the calls under way finish.
pub async fn serve(
    database_url: &str,
    args: ServeArgs,
    on_ready: impl FnOnce(SocketAddr),
) -> anyhow::Result<()> {
    let stop = shutdown::requested()?;
    let Access { guard, tls } = args.access.open(args.listen).await?;
    ensure!(*args.default_ttl <= *args.max_hold, "--default-ttl is longer than --max-hold");
    let settings = Settings { max_hold: *args.max_hold, ..args.store.settings() };
    let store = database::open(database_url, settings).await?;
    if let Some(url) = &args.replica_url {
        store.use_replica(url).context("--replica-url")?;
    }
    let rollout = args.redis.open(&store).await?;
    let clients =
        limits::room_for_clients(args.max_clients as usize, store.settings().max_connections)?;
    let listener = Listener::bind(args.listen, clients)?;
    let address = listener.address;
    args.monitor.start(&store, !args.no_background).await?;
    if !args.no_background {
        store.start_background();
    }

    let draining = CancellationToken::new();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(stockhold_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // Without these grpcurl prints error details as base64.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let health = health::service(Arc::clone(&rollout), draining.clone()).await;
    if let Some(address) = args.health_listen {
        health::serve_alone(health.clone(), address)?;
    }
    let server = limits::server()
        .layer(CallsLayer::new()?)
        .layer(tower::layer::layer_fn(deadline::Deadline))
        .layer(Gate::layer(guard, Some(Arc::clone(&rollout))))
        .add_service(health)
        .add_service(reflection().build_v1()?.max_decoding_message_size(REFLECTION_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(REFLECTION_BYTES))
        .add_service(AdminServiceServer::new(rpc::Admin::new(Arc::clone(&rollout))))
        .add_service(ReservationServiceServer::new(rpc::Reservations::new(
            Arc::clone(&rollout),
            *args.default_ttl,
        )))
        .add_service(StockServiceServer::new(rpc::Stock::new(
            Arc::clone(&rollout),
            draining.clone(),
        )))
        .serve_with_incoming_shutdown(listener.connections(tls), draining.cancelled());

    println!("listening on {address}");
    on_ready(address);
    let out_of_time = async {
        stop.await;
        tracing::info!("draining");
        draining.cancel();
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = server => served?,
        () = out_of_time => tracing::warn!("stopping with calls still under way"),
    }
    rollout.close().await;
    store.close().await;
    Ok(())
}
