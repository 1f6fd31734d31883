//! Ties each request to its RPC, and walks through the pages of a list.

use std::mem;

use stockhold_core::limits;
use stockhold_proto::v1::{
    admin_service_client::AdminServiceClient as Admin,
    reservation_service_client::ReservationServiceClient as Reservations,
    stock_service_client::StockServiceClient as Stock, *,
};
use tonic::{Request, Streaming, transport::Channel};

use super::{connection::Client, failure::Result};

pub trait Rpc: Clone {
    type Response;
    /// A stream that must outlive the deadline for opening it.
    const ENDLESS: bool;
    fn for_shop(self, shop_id: i64) -> Self;
    fn send(
        channel: Channel,
        request: Request<Self>,
    ) -> impl Future<Output = tonic::Result<Self::Response>>;
}

macro_rules! rpcs {
    (endless: $endless:literal, for_shop: $for_shop:expr; $($service:ident.$method:ident($request:ty) -> $response:ty;)*) => {$(
        impl Rpc for $request {
            type Response = $response;
            const ENDLESS: bool = $endless;

            fn for_shop(self, shop_id: i64) -> Self {
                let for_shop: fn(Self, i64) -> Self = $for_shop;
                for_shop(self, shop_id)
            }

            async fn send(channel: Channel, request: Request<Self>) -> tonic::Result<$response> {
                // One reservation of the largest size is a page by itself, beyond tonic's 4 MiB.
                let mut service = $service::new(channel).max_decoding_message_size(64 << 20);
                Ok(service.$method(request).await?.into_inner())
            }
        }
    )*};
}

rpcs! {
    endless: false, for_shop: |request, shop_id| Self { shop_id, ..request };
    Reservations.get_reservation(GetReservationRequest) -> GetReservationResponse;
    Reservations.list_reservations(ListReservationsRequest) -> ListReservationsResponse;
    Reservations.release(ReleaseRequest) -> ReleaseResponse;
    Stock.set_stock(SetStockRequest) -> SetStockResponse;
    Stock.adjust_stock(AdjustStockRequest) -> AdjustStockResponse;
    Stock.set_policy(SetPolicyRequest) -> SetPolicyResponse;
    Stock.get_stock(GetStockRequest) -> GetStockResponse;
    Stock.list_stock(ListStockRequest) -> ListStockResponse;
    Stock.put_location(PutLocationRequest) -> PutLocationResponse;
    Stock.list_locations(ListLocationsRequest) -> ListLocationsResponse;
    Stock.list_movements(ListMovementsRequest) -> ListMovementsResponse;
}

rpcs! {
    endless: true, for_shop: |request, shop_id| Self { shop_id, ..request };
    Stock.watch_events(WatchEventsRequest) -> Streaming<WatchEventsResponse>;
}

rpcs! {
    endless: false, for_shop: |request, _| request;
    Admin.get_activity(GetActivityRequest) -> GetActivityResponse;
    Admin.get_connection_usage(GetConnectionUsageRequest) -> GetConnectionUsageResponse;
    Admin.list_busy_pools(ListBusyPoolsRequest) -> ListBusyPoolsResponse;
    Admin.get_rollout_status(GetRolloutStatusRequest) -> GetRolloutStatusResponse;
    Admin.set_rollout_mode(SetRolloutModeRequest) -> SetRolloutModeResponse;
    Admin.reconcile_rollout(ReconcileRolloutRequest) -> ReconcileRolloutResponse;
    Admin.throw_kill_switch(ThrowKillSwitchRequest) -> ThrowKillSwitchResponse;
}

pub trait Paged: Rpc {
    type Item;
    fn at(self, page_token: String, size: usize) -> Self;
    fn items(page: Self::Response) -> Vec<Self::Item>;
    fn take_token(page: &mut Self::Response) -> String;
}

macro_rules! paged {
    ($($request:ty => $items:ident: $item:ty;)*) => {$(
        impl Paged for $request {
            type Item = $item;

            fn at(self, page_token: String, size: usize) -> Self {
                Self { page_token, page_size: size as i32, ..self }
            }

            fn items(page: Self::Response) -> Vec<$item> {
                page.$items
            }

            fn take_token(page: &mut Self::Response) -> String {
                mem::take(&mut page.next_page_token)
            }
        }
    )*};
}

paged! {
    GetStockRequest => levels: StockLevel;
    ListStockRequest => levels: StockLevel;
    ListLocationsRequest => locations: Location;
    ListMovementsRequest => movements: Movement;
    ListReservationsRequest => reservations: Reservation;
    GetRolloutStatusRequest => shops: RolloutStatus;
    SetRolloutModeRequest => shops: ModeChange;
    ReconcileRolloutRequest => shops: Reconciliation;
}

/// The pages of a list, fetched one at a time.
pub struct Pages<'a, R> {
    client: &'a Client,
    request: R,
    token: Option<String>,
    size: usize,
}

impl Client {
    pub fn pages<R: Paged>(&self, request: R) -> Pages<'_, R> {
        Pages { client: self, request, token: Some(String::new()), size: limits::PAGE }
    }
}

impl<R: Paged> Pages<'_, R> {
    /// Asks for no larger pages than it takes to get this many items.
    pub fn for_at_most(self, items: usize) -> Self {
        Self { size: items.clamp(1, limits::PAGE), ..self }
    }

    pub async fn next_page(&mut self) -> Result<Option<R::Response>> {
        let Some(token) = self.token.take() else { return Ok(None) };
        let mut page = self.client.call(self.request.clone().at(token, self.size)).await?;
        self.token = Some(R::take_token(&mut page)).filter(|token| !token.is_empty());
        Ok(Some(page))
    }

    /// The next page's items. A filtered page may have none and still not be the last.
    pub async fn next(&mut self) -> Result<Option<Vec<R::Item>>> {
        Ok(self.next_page().await?.map(R::items))
    }
}
