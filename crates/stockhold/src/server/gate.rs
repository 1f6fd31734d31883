//! The layer that every call passes: may it be made, and is there room for it?
//!
//! The token is checked first, so a stranger's call takes nothing from a budget and its message is
//! never read. Health is the exception: it needs no token, and uses a budget of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{Request, Response};
use http_body_util::Full;
use stockhold_core::ShopId;
use stockhold_shadow::Rollout;
use stockhold_store::Error;
use tonic::Status;
use tonic::body::Body;
use tower::{Layer, Service, ServiceExt};

use super::access::Guard;
use super::kind::Kind;
use super::limits::Budgets;
use super::wire::status;

const RESERVE: &str = "/stockhold.v1.ReservationService/Reserve";

pub struct Gate {
    guard: Option<Guard>,
    budgets: Budgets,
    rollout: Option<Arc<Rollout>>,
}

impl Gate {
    /// Without a guard, whoever can connect may make any call. `rollout` is what serves Reserve.
    pub fn layer(guard: Option<Guard>, rollout: Option<Arc<Rollout>>) -> GateLayer {
        GateLayer(Arc::new(Self { guard, budgets: Budgets::new(), rollout }))
    }

    async fn pass(
        &self,
        request: Request<Body>,
        routes: impl Service<Request<Body>, Response = Response<Body>, Error = Infallible>,
    ) -> Result<Response<Body>, Status> {
        let (head, mut body) = request.into_parts();
        let kind =
            Kind::of(head.uri.path()).ok_or_else(|| Status::unimplemented("no such method"))?;
        let mut pass = match &self.guard {
            Some(guard) if kind != Kind::Health => Some(guard.admit(&head.headers, kind)?),
            _ => None,
        };
        let mut ticket = self.budgets.admit(kind)?;
        // Only reflection takes a stream of requests.
        if kind != Kind::Reflection {
            let message = ticket.receive(body).await?;
            if let Some(pass) = &mut pass {
                pass.check_shop(&message)?;
            }
            // The store would shed it too, but decoding is half of what a refused cart costs.
            if let Some(rollout) = self.rollout.as_ref().filter(|_| head.uri.path() == RESERVE)
                && rollout.sheds_carts(ShopId(message.shop()?))
            {
                return Err(status(Error::Overloaded));
            }
            body = Body::new(Full::new(message.into_frame()));
        }
        let Ok(response) = routes.oneshot(Request::from_parts(head, body)).await;
        Ok(response.map(|answer| {
            let answer = ticket.until_sent(answer);
            match pass {
                Some(pass) => pass.until_revoked(answer),
                None => answer,
            }
        }))
    }
}

#[derive(Clone)]
pub struct GateLayer(Arc<Gate>);

impl<S> Layer<S> for GateLayer {
    type Service = Gated<S>;

    fn layer(&self, routes: S) -> Gated<S> {
        Gated { gate: Arc::clone(&self.0), routes }
    }
}

#[derive(Clone)]
pub struct Gated<S> {
    gate: Arc<Gate>,
    routes: S,
}

impl<S> Service<Request<Body>> for Gated<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Self { gate, routes } = self.clone();
        Box::pin(
            async move { Ok(gate.pass(request, routes).await.unwrap_or_else(Status::into_http)) },
        )
    }
}
