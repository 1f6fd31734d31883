//! The three RPCs that the workloads need. Any other is UNIMPLEMENTED.

use std::{convert::Infallible, sync::Arc};

use prost::Message;
use stockhold_proto::v1::{
    ClaimRequest, ClaimResponse, Reservation, ReservationState, ReserveRequest, ReserveResponse,
    Routing, SetStockRequest, SetStockResponse,
};
use tonic::{Status, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use super::{engine::Engine, failure::Failure, ledger::CartId};

/// Without an engine, every call succeeds at once.
#[derive(Clone)]
pub struct Service(pub Option<Arc<Engine>>);

impl Service {
    pub async fn answer(
        self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Infallible> {
        Ok(match request.uri().path() {
            "/stockhold.v1.ReservationService/Reserve" => unary(request, |r| self.reserve(r)).await,
            "/stockhold.v1.ReservationService/Claim" => unary(request, |r| self.claim(r)).await,
            "/stockhold.v1.StockService/SetStock" => unary(request, |r| self.set_stock(r)).await,
            _ => Status::from(Failure::Unsupported("such RPC")).into_http(),
        })
    }

    async fn reserve(&self, request: ReserveRequest) -> Result<ReserveResponse, Failure> {
        let plain = !request.allow_partial
            && matches!(request.routing(), Routing::Unspecified | Routing::InOrder)
            && request.locations.is_empty()
            && !request.lines.is_empty()
            && request.lines.iter().all(|line| line.quantity > 0 && line.locations.is_empty());
        if !plain {
            return Err(Failure::Unsupported("carts but lines of a SKU and a positive quantity"));
        }
        let id = CartId { shop: request.shop_id, token: request.reservation_id };
        if let Some(engine) = &self.0 {
            engine.reserve(&id, &request.lines).await?;
        }
        let reservation =
            Reservation { lines: request.lines, ..reservation(id, ReservationState::Held) };
        Ok(ReserveResponse { reservation: Some(reservation) })
    }

    async fn claim(&self, request: ClaimRequest) -> Result<ClaimResponse, Failure> {
        if request.partial.is_some() {
            return Err(Failure::Unsupported("partial claims"));
        }
        let id = CartId { shop: request.shop_id, token: request.reservation_id };
        if let Some(engine) = &self.0 {
            engine.claim(&id).await?;
        }
        Ok(ClaimResponse { reservation: Some(reservation(id, ReservationState::Claimed)) })
    }

    async fn set_stock(&self, request: SetStockRequest) -> Result<SetStockResponse, Failure> {
        if let Some(engine) = &self.0 {
            engine.stock(request.shop_id, &request.counts).await?;
        }
        Ok(SetStockResponse::default())
    }
}

fn reservation(id: CartId, state: ReservationState) -> Reservation {
    Reservation {
        shop_id: id.shop,
        reservation_id: id.token,
        state: state.into(),
        version: 1,
        ..Default::default()
    }
}

async fn unary<In, Out, F>(
    request: http::Request<Body>,
    handle: impl Fn(In) -> F,
) -> http::Response<Body>
where
    In: Message + Default + 'static,
    Out: Message + 'static,
    F: Future<Output = Result<Out, Failure>>,
{
    let method = tower::service_fn(|request: tonic::Request<In>| {
        let answer = handle(request.into_inner());
        async { Ok::<_, Status>(tonic::Response::new(answer.await?)) }
    });
    Grpc::new(ProstCodec::<Out, In>::default()).unary(method, request).await
}
