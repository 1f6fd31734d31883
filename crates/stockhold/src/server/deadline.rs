//! Answers a call whose deadline passes with DEADLINE_EXCEEDED.
//!
//! tonic would answer CANCELLED, which clients take for their own doing and do not retry. Its timer
//! is set after this one, so this one fires first. Dropping the call withdraws it from its queue.

use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{BoxFuture, Either};
use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tower::Service;

#[derive(Clone)]
pub struct Deadline<S>(pub S);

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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded(1_000))]

        #[test]
        fn a_timeout_is_read_as_a_client_wrote_it(seconds in 0..1_u64 << 36, shift in 0..64_u32) {
            let sent = Duration::from_secs(seconds) / 2_u32.pow(shift / 2) / 2_u32.pow(shift / 2);
            let mut request = tonic::Request::new(());
            request.set_timeout(sent);
            let read = parse(request.metadata().get("grpc-timeout").unwrap().to_str().unwrap());
            // The header has eight digits, of which a change of unit drops at most three.
            prop_assert!((sent - sent / 100_000..=sent).contains(&read.unwrap()));
        }

        #[test]
        fn only_a_number_and_a_unit_make_a_timeout(header in "[-+ ]?[0-9]{0,22}([HMSmun]|\\PC){0,2}") {
            if parse(&header).is_some() {
                let amount = header.strip_suffix(['H', 'M', 'S', 'm', 'u', 'n']);
                prop_assert!(amount.is_some_and(|amount| amount.parse::<u64>().is_ok()));
            }
        }
    }
}
