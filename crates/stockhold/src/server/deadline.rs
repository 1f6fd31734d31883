//! Answers a call whose deadline passes with DEADLINE_EXCEEDED.
//!
//! tonic would answer CANCELLED, which clients take for their own doing and do not retry. Its timer
//! is set after this one, so this one fires first. Dropping the call withdraws it from its queue.

use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{BoxFuture, Either};
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tower::{Layer, Service};

#[derive(Clone)]
pub struct DeadlineLayer;

impl<S> Layer<S> for DeadlineLayer {
    type Service = Deadline<S>;

    fn layer(&self, inner: S) -> Deadline<S> {
        Deadline(inner)
    }
}

#[derive(Clone)]
pub struct Deadline<S>(S);

impl<S> Service<Request<Body>> for Deadline<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<'static, Result<Response<Body>, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Some(allowed) =
            request.headers().get("grpc-timeout").and_then(|value| parse(value.to_str().ok()?))
        else {
            return Either::Left(self.0.call(request));
        };
        let call = tokio::time::timeout(allowed, self.0.call(request));
        Either::Right(Box::pin(async {
            call.await.unwrap_or_else(|_| {
                Ok(Status::deadline_exceeded("the deadline passed").into_http())
            })
        }))
    }
}

/// Reads a `grpc-timeout`: digits and a unit.
fn parse(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(amount.parse().ok()?)
}
