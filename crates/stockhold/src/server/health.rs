//! gRPC health: serving while the database answers and its schema fits, or Redis stands in for it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use stockhold_proto::v1::{reservation_service_server, stock_service_server};
use stockhold_shadow::{Readiness, Rollout};
use tokio_util::sync::CancellationToken;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::server::HealthReporter;

use super::gate::Gate;
use super::limits::{self, Listener};

/// Connections to the address that serves health alone.
const PROBES: usize = 64;
/// A probe connects anew each time, so no connection needs to keep its place for longer.
const PROBE_LIFETIME: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(400);
/// The empty name stands for the whole server.
const SERVICES: [&str; 3] =
    ["", reservation_service_server::SERVICE_NAME, stock_service_server::SERVICE_NAME];

/// The health service, kept up to date until the server drains.
pub async fn service(
    rollout: Arc<Rollout>,
    draining: CancellationToken,
) -> HealthServer<impl Health> {
    let (mut reporter, service) = tonic_health::server::health_reporter();
    let mut readiness = check(&rollout, &reporter, None).await;
    tokio::spawn(async move {
        let watch = async {
            loop {
                tokio::time::sleep(INTERVAL).await;
                readiness = check(&rollout, &reporter, Some(readiness)).await;
            }
        };
        draining.run_until_cancelled(watch).await;
        report(&reporter, Readiness::NotReady).await;
        // This ends the Watch streams, which would otherwise hold up the drain.
        for name in SERVICES {
            reporter.clear_service_status(name).await;
        }
    });
    service
}

/// Serves only `health`, in plaintext and with limits of its own, until the process ends.
pub fn serve_alone(health: HealthServer<impl Health>, address: SocketAddr) -> anyhow::Result<()> {
    let listener = Listener::bind(address, PROBES)?.with_lifetime(PROBE_LIFETIME);
    tracing::info!("serving health on {}", listener.address);
    let server = limits::server().layer(Gate::layer(None, None)).add_service(health);
    tokio::spawn(server.serve_with_incoming(listener.connections(None)));
    Ok(())
}

async fn check(rollout: &Rollout, reporter: &HealthReporter, was: Option<Readiness>) -> Readiness {
    let outcome = rollout.store().check().await;
    let readiness = rollout.readiness(&outcome).await;
    if was != Some(readiness) {
        match &outcome {
            Ok(()) => tracing::info!("ready"),
            Err(error) if readiness == Readiness::OnRedis => {
                tracing::warn!(%error, "ready only for checkouts in shadow mode");
            }
            Err(error) => tracing::warn!(%error, "not ready"),
        }
        report(reporter, readiness).await;
    }
    readiness
}

async fn report(reporter: &HealthReporter, readiness: Readiness) {
    let meter = opentelemetry::global::meter("stockhold");
    let ready = meter
        .u64_gauge("stockhold.ready")
        .with_description("1 while the server is SERVING and has its database");
    ready.build().record((readiness == Readiness::Ready).into(), &[]);
    for name in SERVICES {
        let status = match readiness {
            Readiness::Ready => ServingStatus::Serving,
            Readiness::OnRedis if name != stock_service_server::SERVICE_NAME => {
                ServingStatus::Serving
            }
            _ => ServingStatus::NotServing,
        };
        reporter.set_service_status(name, status).await;
    }
}
