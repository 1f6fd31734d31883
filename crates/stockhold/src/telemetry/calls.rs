//! The layer that times each call, continues its trace, and reads its `conn-tag`.
//!
//! A call is timed until its answer's headers, so a stream counts only until it has started.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Instant;

use futures::future::{BoxFuture, Either, Ready, ready};
use http::{HeaderMap, HeaderName, Request, Response};
use opentelemetry::metrics::{BoundCounter, BoundHistogram, Histogram};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry::{KeyValue, global};
use opentelemetry_http::HeaderExtractor;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use prost_reflect::DescriptorPool;
use stockhold_proto::v1::ErrorReason;
use stockhold_store::{Caller, Origin, SECONDS, TRACE_TARGET};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::{Layer, Service};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::otlp;
use crate::server::bad_request;

static CONN_TAG: HeaderName = HeaderName::from_static("conn-tag");
/// gRPC's names, by number.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// One of the contract's methods. Its series are bound on first use, so a call hashes no labels.
struct Method {
    path: String,
    name: String,
    series: [OnceLock<BoundHistogram<f64>>; CODES.len()],
}

struct Instruments {
    methods: Vec<Method>,
    duration: Histogram<f64>,
    refusals: Vec<(&'static str, BoundCounter<u64>)>,
}

#[derive(Clone)]
pub struct CallsLayer(Arc<Instruments>);

impl CallsLayer {
    pub fn new() -> anyhow::Result<Self> {
        let contract = DescriptorPool::decode(stockhold_proto::FILE_DESCRIPTOR_SET)?;
        let mut methods = Vec::new();
        for service in contract.services().filter(|_| !otlp::is_disabled()) {
            methods.extend(service.methods().map(|method| Method {
                path: format!("/{}/{}", service.full_name(), method.name()),
                name: method.name().to_owned(),
                series: Default::default(),
            }));
        }
        let meter = global::meter("stockhold");
        let duration = meter
            .f64_histogram("stockhold.rpc.duration")
            .with_unit("s")
            .with_description("Time from a call's arrival to its answer")
            .with_boundaries(SECONDS.into());
        let refusals = meter
            .u64_counter("stockhold.rpc.refusals")
            .with_description("Calls refused with a reason; OVERLOADED is shed load")
            .build();
        let refusal = |reason: ErrorReason| {
            let reason = reason.word();
            let series = refusals.bind(&[KeyValue::new("reason", reason)]);
            series.add(0);
            (reason, series)
        };
        let refusals = (1..).map_while(|number| number.try_into().ok()).map(refusal).collect();
        Ok(Self(Arc::new(Instruments { methods, duration: duration.build(), refusals })))
    }
}

impl<S> Layer<S> for CallsLayer {
    type Service = Calls<S>;

    fn layer(&self, inner: S) -> Calls<S> {
        Calls { inner, instruments: Arc::clone(&self.0) }
    }
}

#[derive(Clone)]
pub struct Calls<S> {
    inner: S,
    instruments: Arc<Instruments>,
}

impl<S> Service<Request<Body>> for Calls<S>
where
    S: Service<
            Request<Body>,
            Response = Response<Body>,
            Future: Send + 'static,
            Error: Send + 'static,
        >,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<'static, Result<Response<Body>, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let path = request.uri().path();
        // Health checks, reflection and unknown paths get no series.
        let Some(method) = self.instruments.methods.iter().position(|it| it.path == path) else {
            return Either::Left(self.inner.call(request));
        };
        let span = sampled_span(&path[1..], request.headers());
        let mut call = Call {
            instruments: Arc::clone(&self.instruments),
            method,
            started: Instant::now(),
            code: Code::Cancelled,
            span: span.clone(),
        };
        let answer: Either<_, Ready<_>> = match caller(request.headers()) {
            Ok(caller) => Either::Left(Origin { caller, span }.scope(self.inner.call(request))),
            Err(status) => Either::Right(ready(Ok(status.into_http()))),
        };
        Either::Right(Box::pin(async move {
            answer.await.inspect(|response| call.answered(response.headers()))
        }))
    }
}

fn caller(headers: &HeaderMap) -> Result<Option<Caller>, Status> {
    let caller = headers.get(&CONN_TAG).map(|name| name.to_str().unwrap_or_default().parse());
    caller
        .transpose()
        .map_err(|problem: &str| bad_request(vec![(CONN_TAG.to_string(), problem.into())]))
}

fn sampled_span(method: &str, headers: &HeaderMap) -> Option<Span> {
    let span = tracing::trace_span!(
        target: TRACE_TARGET,
        parent: None,
        "call",
        otel.name = method,
        otel.kind = "server",
        rpc.system.name = "grpc",
        rpc.method = method,
    );
    if span.is_disabled() {
        return None;
    }
    span.set_parent(TraceContextPropagator::new().extract(&HeaderExtractor(headers))).ok()?;
    span.context().span().span_context().is_sampled().then_some(span)
}

/// Records when it is dropped, which is all that happens to a call whose client has gone.
struct Call {
    instruments: Arc<Instruments>,
    method: usize,
    started: Instant,
    code: Code,
    span: Option<Span>,
}

impl Call {
    /// A failure has its status in the headers, and a success only in the trailers.
    fn answered(&mut self, headers: &HeaderMap) {
        let status = headers.get(Status::GRPC_STATUS);
        self.code = status.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
        let Some(message) = headers.get(Status::GRPC_MESSAGE) else { return };
        let mut refusals = self.instruments.refusals.iter();
        if let Some((reason, series)) =
            refusals.find(|(reason, _)| message.as_bytes().starts_with(reason.as_bytes()))
        {
            series.add(1);
            self.span.iter().for_each(|span| span.set_attribute("reason", *reason));
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (method, status) = (&self.instruments.methods[self.method], CODES[self.code as usize]);
        let series = method.series[self.code as usize].get_or_init(|| {
            let labels =
                [KeyValue::new("method", method.name.clone()), KeyValue::new("status", status)];
            self.instruments.duration.bind(&labels)
        });
        series.record(self.started.elapsed().as_secs_f64());
        if let Some(span) = &self.span {
            span.set_attribute("rpc.response.status_code", status);
            if matches!(
                self.code,
                Code::Unknown | Code::DeadlineExceeded | Code::Internal | Code::Unavailable
            ) {
                span.set_status(opentelemetry::trace::Status::error(status));
            }
        }
    }
}
