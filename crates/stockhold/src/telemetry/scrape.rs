//! The Prometheus endpoint, and the background checks that feed metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::get;
use clap::Args;
use prometheus::{TEXT_FORMAT, TextEncoder};
use stockhold_store::Store;

use super::otlp;
use crate::database::period;
use crate::server::Listener;

/// Connections to the metrics address.
const SCRAPES: usize = 64;
/// Prometheus's default timeout. Each scrape has a connection of its own, and so all of this time.
const SCRAPE_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Args, Clone, Debug)]
pub struct MonitorArgs {
    /// The address to serve Prometheus metrics on, at /metrics, without TLS or tokens.
    #[arg(long, env = "STOCKHOLD_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
    /// The rest between audits by the background tasks.
    #[arg(long, env = "STOCKHOLD_AUDIT_INTERVAL", default_value = "10m", value_parser = period)]
    audit_interval: humantime::Duration,
}

impl MonitorArgs {
    /// A process that leaves the `background` tasks to another still measures how far behind they are.
    pub async fn start(&self, store: &Arc<Store>, background: bool) -> anyhow::Result<()> {
        if let Some(address) = self.metrics_listen {
            let listener = Listener::bind(address, SCRAPES)
                .with_context(|| format!("cannot serve metrics on {address}"))?
                .with_lifetime(SCRAPE_LIFETIME);
            tracing::info!(address = %listener.address, "serving metrics");
            tokio::spawn(
                axum::serve(listener, Router::new().route("/metrics", get(page))).into_future(),
            );
        }
        if !otlp::is_disabled()
            && (self.metrics_listen.is_some() || otlp::transport("METRICS")?.is_some())
        {
            store.start_monitor();
        }
        if background {
            store.start_audits(*self.audit_interval);
        }
        Ok(())
    }
}

async fn page() -> impl IntoResponse {
    let text = TextEncoder::new().encode_to_string(&prometheus::gather());
    text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT), (CONNECTION, "close")], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
