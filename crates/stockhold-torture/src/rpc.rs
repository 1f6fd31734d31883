//! The contract's unary methods behind one trait, so that recording and retrying are written once.

use std::fmt::Debug;
use std::time::Duration;

use futures::future::BoxFuture;
use stockhold_proto::v1::reservation_service_client::ReservationServiceClient as Reservations;
use stockhold_proto::v1::stock_service_client::StockServiceClient as Stock;
use stockhold_proto::v1::*;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::history::{Step, Write};

pub type Sent<Reply> = BoxFuture<'static, Result<Reply, Status>>;

pub trait Rpc: Clone + Debug + Send + Sync + 'static {
    /// The part of the response that is recorded.
    type Reply: Clone + Debug + Send + Sync;

    fn method(&self) -> &'static str;

    fn send(&self, channel: Channel, deadline: Duration) -> Sent<Self::Reply>;
}

macro_rules! methods {
    ($($request:ident: $client:ident.$method:ident -> $reply:ty = $keep:expr;)*) => {$(
        impl Rpc for $request {
            type Reply = $reply;

            fn method(&self) -> &'static str {
                stringify!($request).trim_end_matches("Request")
            }

            fn send(&self, channel: Channel, deadline: Duration) -> Sent<$reply> {
                let mut request = Request::new(self.clone());
                request.set_timeout(deadline);
                Box::pin(async move {
                    let response = $client::new(channel).$method(request).await;
                    response.map(tonic::Response::into_inner).map($keep)
                })
            }
        }
    )*};
}

/// Some items, and the next page's token.
pub type Page<T> = (Vec<T>, String);

methods! {
    ReserveRequest: Reservations.reserve -> Reservation = |r| r.reservation.unwrap_or_default();
    ClaimRequest: Reservations.claim -> Reservation = |r| r.reservation.unwrap_or_default();
    ReleaseRequest: Reservations.release -> Reservation = |r| r.reservation.unwrap_or_default();
    ExtendRequest: Reservations.extend -> Reservation = |r| r.reservation.unwrap_or_default();
    AmendRequest: Reservations.amend -> Reservation = |r| r.reservation.unwrap_or_default();
    GetReservationRequest: Reservations.get_reservation -> Reservation
        = |r| r.reservation.unwrap_or_default();
    ListReservationsRequest: Reservations.list_reservations -> Page<Reservation>
        = |r| (r.reservations, r.next_page_token);
    SetStockRequest: Stock.set_stock -> () = drop;
    AdjustStockRequest: Stock.adjust_stock -> () = drop;
    SetPolicyRequest: Stock.set_policy -> () = drop;
    PutLocationRequest: Stock.put_location -> () = drop;
    GetStockRequest: Stock.get_stock -> Vec<StockLevel> = |r| r.levels;
    ListLocationsRequest: Stock.list_locations -> Vec<Location> = |r| r.locations;
    ListMovementsRequest: Stock.list_movements -> Page<Movement>
        = |r| (r.movements, r.next_page_token);
}

macro_rules! one_of {
    ($kind:ident -> $reply:ty: $($variant:ident),*) => {
        impl Rpc for $kind {
            type Reply = $reply;

            fn method(&self) -> &'static str {
                match self { $(Self::$variant(request) => request.method(),)* }
            }

            fn send(&self, channel: Channel, deadline: Duration) -> Sent<$reply> {
                match self { $(Self::$variant(request) => request.send(channel, deadline),)* }
            }
        }
    };
}

one_of!(Step -> Reservation: Reserve, Claim, Release, Extend, Amend, Get);
one_of!(Write -> (): Count, Adjust);
