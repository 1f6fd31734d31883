//! The `OTEL_*` variables that the SDK leaves to its user: whether to export at all.

use std::env;

use anyhow::{Context, Result, bail};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use tonic::transport::ClientTlsConfig;

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_disabled() -> bool {
    variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

pub fn resource() -> Resource {
    let defaults = [
        KeyValue::new("service.name", "stockhold"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Without it a collector would merge the counters of all servers.
        KeyValue::new("service.instance.id", format!("{:032x}", rand::random::<u128>())),
    ];
    Resource::builder_empty()
        .with_attributes(defaults)
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|it| KeyValue::new("service.name", it)))
        .build()
}

pub enum Transport {
    /// The exporter trusts no certificate unless it is given roots.
    Grpc(Option<Box<ClientTlsConfig>>),
    Http,
}

/// How `signal` is to be exported, if it is.
pub fn transport(signal: &str) -> Result<Option<Transport>> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let endpoint = setting("ENDPOINT");
    match variable(&format!("OTEL_{signal}_EXPORTER")).as_deref() {
        Some("none") => return Ok(None),
        None if endpoint.is_none() => return Ok(None),
        Some("otlp") | None => {}
        Some(other) => bail!("OTEL_{signal}_EXPORTER is {other:?}; it must be otlp or none"),
    }
    // The HTTP client has no default for this. An error means that it is set already.
    #[allow(deprecated, reason = "ring is the one provider that this program links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match setting("PROTOCOL").as_deref() {
        Some("http/protobuf") | None => Ok(Some(Transport::Http)),
        Some("grpc") => {
            let secure = endpoint.is_some_and(|endpoint| !endpoint.starts_with("http://"));
            let tls = secure.then(|| Box::new(ClientTlsConfig::new().with_native_roots()));
            Ok(Some(Transport::Grpc(tls)))
        }
        Some(other) => bail!("the OTLP protocol is {other:?}; it must be grpc or http/protobuf"),
    }
}

/// The two builders have the same methods, and no trait in common.
macro_rules! exporter {
    ($exporter:ty, $signal:literal) => {
        transport($signal)?
            .map(|transport| {
                let builder = <$exporter>::builder();
                match transport {
                    Transport::Grpc(Some(tls)) => {
                        builder.with_tonic().with_tls_config(*tls).build()
                    }
                    Transport::Grpc(None) => builder.with_tonic().build(),
                    Transport::Http => builder.with_http().build(),
                }
            })
            .transpose()
            .context("the OTEL_EXPORTER_OTLP_* variables are not valid")
    };
}

pub fn span_exporter() -> Result<Option<SpanExporter>> {
    exporter!(SpanExporter, "TRACES")
}

pub fn metric_exporter() -> Result<Option<MetricExporter>> {
    exporter!(MetricExporter, "METRICS")
}
