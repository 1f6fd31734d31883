//! The receiver here is built on the official protocol's types, and takes gRPC and HTTP on one port.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::routing::post;
use futures::future::join_all;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::*;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::*;
use opentelemetry_proto::tonic::collector::{metrics::v1::*, trace::v1::*};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value::Value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response};

use super::*;
use crate::staged::QUIET;

#[derive(Default)]
struct Received {
    services: Vec<Value>,
    spans: Vec<Span>,
    metrics: Vec<String>,
}

#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Received>>);

impl Receiver {
    /// Returns its URL too.
    fn start() -> (Self, String) {
        let receiver = Self::default();
        let (traces, metrics) = (receiver.clone(), receiver.clone());
        let routes = Routes::new(TraceServiceServer::new(receiver.clone()))
            .add_service(MetricsServiceServer::new(receiver.clone()))
            .into_axum_router()
            .route(
                "/v1/traces",
                post(async move |body: Bytes| traces.traces(Message::decode(body).unwrap())),
            )
            .route(
                "/v1/metrics",
                post(async move |body: Bytes| metrics.metrics(Message::decode(body).unwrap())),
            );
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let mut server = tonic::transport::Server::builder().accept_http1(true);
        tokio::spawn(server.add_routes(routes.into()).serve_with_incoming(incoming));
        (receiver, url)
    }

    fn traces(&self, request: ExportTraceServiceRequest) {
        let mut received = self.0.lock().unwrap();
        for group in request.resource_spans {
            received
                .services
                .extend(attribute(&group.resource.unwrap().attributes, "service.name"));
            received.spans.extend(group.scope_spans.into_iter().flat_map(|scope| scope.spans));
        }
    }

    fn metrics(&self, request: ExportMetricsServiceRequest) {
        let scopes = request.resource_metrics.into_iter().flat_map(|group| group.scope_metrics);
        let names = scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name);
        self.0.lock().unwrap().metrics.extend(names);
    }
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<Response<ExportTraceServiceResponse>> {
        self.traces(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> tonic::Result<Response<ExportMetricsServiceResponse>> {
        self.metrics(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

fn attribute(attributes: &[KeyValue], name: &str) -> Option<Value> {
    attributes.iter().find(|it| it.key == name)?.value.clone()?.value
}

fn text(text: &str) -> Value {
    Value::StringValue(text.into())
}

#[tokio::test]
async fn a_trace_is_continued_and_linked_to_its_transaction_over_both_protocols() {
    for protocol in ["grpc", "http/protobuf"] {
        let (receiver, url) = Receiver::start();
        let env = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_SERVICE_NAME", "holds"),
            ("OTEL_TRACES_SAMPLER", "parentbased_always_off"),
            ("NO_PROXY", "127.0.0.1"),
        ];
        let mut server = Server::with_env(&Database::migrated().await, QUIET, &env).await;
        server.shop(1).set("A=2").await;
        server.shop(1).reserve("r", "A:1").await.unwrap();
        let parent = format!("00-{}-{}-01", "11".repeat(16), "22".repeat(8));
        let request =
            with_metadata(ClaimRequest { shop_id: 1, ..claim("r") }, "traceparent", &parent);
        checkout(&server).claim(request).await.unwrap();

        assert!(server.terminate().await.success());

        let Received { services, spans, metrics } = &*receiver.0.lock().unwrap();
        let [transaction, call] = &spans[..] else { panic!("{protocol}: {spans:?}") };
        assert_eq!(services[0], text("holds"));
        assert_eq!(call.name, "stockhold.v1.ReservationService/Claim");
        assert_eq!(
            (&call.trace_id[..], &call.parent_span_id[..]),
            (&[0x11; 16][..], &[0x22; 8][..])
        );
        assert_eq!(attribute(&call.attributes, "rpc.response.status_code"), Some(text("OK")));
        assert_eq!(call.links[0].span_id, transaction.span_id);
        assert_eq!(attribute(&transaction.attributes, "conn_tag"), Some(text("claim")));
        assert_eq!(attribute(&transaction.attributes, "committed"), Some(Value::BoolValue(true)));
        for name in ["stockhold.rpc.duration", "stockhold.connection.hold"] {
            assert!(metrics.iter().any(|it| it == name), "{protocol}: {metrics:?}");
        }
    }
}

#[tokio::test]
async fn checkouts_and_the_drain_go_on_while_an_export_hangs() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    // An export waits far longer than this test may take, and eight spans fill the queue.
    let env = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1"),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let mut server = Server::with_env(&Database::migrated().await, &[], &env).await;
    let shop = server.shop(1);
    shop.set("A=100").await;
    let _hanging = in_time("an export starts", silent.accept()).await.unwrap();

    join_all((0..100).map(async |n| shop.sell(&format!("r{n}"), "A:1").await)).await;

    assert_eq!(shop.stock("A").await, (0, 0, 0));
    assert!(server.terminate().await.success());
}

#[tokio::test]
async fn an_exporter_that_is_not_supported_stops_the_start() {
    let db = Database::migrated().await;
    let mut serve = db.command(&["serve", "--listen", "127.0.0.1:0"]);
    let output =
        in_time("it ends", serve.env("OTEL_TRACES_EXPORTER", "zipkin").output()).await.unwrap();

    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("OTEL_TRACES_EXPORTER"));
}
