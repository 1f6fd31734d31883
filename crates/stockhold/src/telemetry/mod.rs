//! Logs, traces and metrics. Nothing leaves the process unless an `OTEL_*` variable or
//! `--metrics-listen` asks for it.

mod activity;
mod calls;
mod otlp;
mod scrape;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use stockhold_store::TRACE_TARGET;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

pub use self::activity::activity;
pub use self::calls::CallsLayer;
pub use self::scrape::MonitorArgs;

/// How long a stopping process waits for its collector.
const LAST_EXPORT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct LogArgs {
    /// How logs are written to standard error. STOCKHOLD_LOG filters them.
    #[arg(
        long,
        global = true,
        env = "STOCKHOLD_LOG_FORMAT",
        default_value = "text",
        display_order = 900
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Sets up logs, and for a process that `keeps_running` traces and metrics too.
    pub fn start(args: &LogArgs, keeps_running: bool) -> anyhow::Result<Self> {
        let telemetry = if keeps_running && !otlp::is_disabled() {
            Self::providers()?
        } else {
            Self::default()
        };
        let filter = std::env::var("STOCKHOLD_LOG").ok().filter(|filter| !filter.is_empty());
        let filter = EnvFilter::try_new(filter.as_deref().unwrap_or("warn,stockhold=info"))
            .context("STOCKHOLD_LOG is not a valid filter")?;
        let logs = fmt::layer().with_writer(std::io::stderr);
        let logs = match args.log_format {
            LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => logs.json().flatten_event(true).boxed(),
        };
        let spans = telemetry.traces.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("stockhold"))
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false)
                .with_filter(Targets::new().with_target(TRACE_TARGET, Level::TRACE))
        });
        tracing_subscriber::registry().with(logs.with_filter(filter)).with(spans).init();
        Ok(telemetry)
    }

    /// Metrics are always kept, since `AdminService` answers from them.
    fn providers() -> anyhow::Result<Self> {
        let resource = otlp::resource();
        let local = opentelemetry_prometheus::exporter()
            .with_registry(prometheus::default_registry().clone())
            .scope_info_enabled(false);
        let mut metrics =
            SdkMeterProvider::builder().with_resource(resource.clone()).with_reader(local.build()?);
        if let Some(exporter) = otlp::metric_exporter()? {
            metrics = metrics.with_periodic_exporter(exporter);
        }
        let metrics = metrics.build();
        opentelemetry::global::set_meter_provider(metrics.clone());
        // Spans wait in a bounded queue for a thread of their own, and are dropped when it is full.
        let traces = otlp::span_exporter()?.map(|exporter| {
            SdkTracerProvider::builder()
                .with_resource(resource)
                .with_batch_exporter(exporter)
                .build()
        });
        Ok(Self { traces, metrics: Some(metrics) })
    }

    /// Sends what is left, if the collector takes it soon.
    pub async fn stop(self) {
        let (traces_sent, traces) = tokio::sync::oneshot::channel();
        let (metrics_sent, metrics) = tokio::sync::oneshot::channel();
        // Not on the runtime's blocking threads, for which the process would wait before it exits.
        std::thread::spawn(move || traces_sent.send(self.traces.map(|it| it.shutdown())));
        std::thread::spawn(move || metrics_sent.send(self.metrics.map(|it| it.shutdown())));
        if tokio::time::timeout(LAST_EXPORT, async { tokio::join!(traces, metrics) }).await.is_err()
        {
            tracing::warn!("the collector did not take the last telemetry in time");
        }
    }
}
