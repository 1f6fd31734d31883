//! The gRPC server. It knows the contract and no SQL.

mod deadline;
mod health;
mod rpc;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use stockhold_proto::v1::admin_service_server::AdminServiceServer;
use stockhold_proto::v1::reservation_service_server::ReservationServiceServer;
use stockhold_proto::v1::stock_service_server::StockServiceServer;
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

pub(crate) use self::wire::bad_request;
use crate::database::{StoreArgs, period};
use crate::shutdown;
use crate::telemetry::{CallsLayer, MonitorArgs};

/// How long calls under way get to finish after SIGTERM.
const DRAIN: Duration = Duration::from_secs(10);
/// Calls under way on one connection. A client queues the rest.
const STREAMS_PER_CONNECTION: u32 = 8_192;
/// h2 closes a connection whose unread small frames, charged at 256 bytes each, fill half of this.
/// It leaves room for a burst with a request on every stream.
const CONNECTION_WINDOW: u32 = STREAMS_PER_CONNECTION * 256 * 2;
/// Pings find clients that have vanished, and so end their event streams.
const KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Args, Clone, Debug)]
pub struct ServeArgs {
    /// The address to serve gRPC on.
    #[arg(long, env = "STOCKHOLD_LISTEN", default_value = "127.0.0.1:50051")]
    listen: SocketAddr,
    /// Leave the background tasks to `stockhold replenish` or to another server.
    #[arg(long, env = "STOCKHOLD_NO_BACKGROUND")]
    no_background: bool,
    /// How long a hold lasts when its request names no ttl.
    #[arg(long, env = "STOCKHOLD_DEFAULT_TTL", default_value = "10m", value_parser = period)]
    default_ttl: humantime::Duration,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
}

/// Serves until SIGTERM or SIGINT, then lets the calls under way finish.
pub async fn serve(
    database_url: &str,
    args: ServeArgs,
    on_ready: impl FnOnce(SocketAddr),
) -> anyhow::Result<()> {
    let stop = shutdown::requested()?;
    let store = args.store.open(database_url).await?;
    ensure!(
        *args.default_ttl <= store.settings().max_hold,
        "--default-ttl is longer than --max-hold"
    );
    let incoming = TcpIncoming::bind(args.listen)
        .with_context(|| format!("cannot listen on {}", args.listen))?;
    let address = incoming.local_addr()?;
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
    let server = Server::builder()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .layer(CallsLayer::new()?)
        .layer(deadline::DeadlineLayer)
        .add_service(health::service(Arc::clone(&store), draining.clone()).await)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(AdminServiceServer::new(rpc::Admin(Arc::clone(&store))))
        .add_service(ReservationServiceServer::new(rpc::Reservations::new(
            Arc::clone(&store),
            *args.default_ttl,
        )))
        .add_service(StockServiceServer::new(rpc::Stock::new(Arc::clone(&store), draining.clone())))
        .serve_with_incoming_shutdown(incoming.with_nodelay(Some(true)), draining.cancelled());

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
    store.close().await;
    Ok(())
}
