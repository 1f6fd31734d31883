//! A client for one shop. Calls that only set the scene fail the test if they are refused.

use prost_types::Timestamp;
use stockhold_proto::v1::{
    reservation_service_client::ReservationServiceClient as Reservations,
    stock_service_client::StockServiceClient as Stock, *,
};
use tonic::{Result, Streaming, transport::Channel};

use super::{eventually, in_time, notation::*};

#[derive(Clone)]
pub struct Shop {
    pub id: i64,
    pub channel: Channel,
}

impl Shop {
    /// Sends any request as this shop.
    pub async fn send<R: Rpc>(&self, request: R) -> Result<R::Answer> {
        in_time("the call is answered", request.send_as(self)).await
    }

    /// Overwrites stock, as in `A=5 B@x=3`.
    pub async fn set(&self, counts: &str) {
        self.send(overwrite(counts)).await.unwrap();
    }

    pub async fn set_policy(&self, level: &str, policy: Policy) {
        self.send(policy_change(level, policy)).await.unwrap();
    }

    pub async fn pause(&self, name: &str, paused: bool) {
        self.send(location(name, None, Some(paused))).await.unwrap();
    }

    /// Reserves a cart such as `A:2 B@x,y:1`.
    pub async fn reserve(&self, id: &str, lines: &str) -> Result<Reservation> {
        self.send(cart(id, lines)).await
    }

    pub async fn claim(&self, id: &str) -> Result<Reservation> {
        self.send(claim(id)).await
    }

    pub async fn release(&self, id: &str) -> Result<Reservation> {
        self.send(release(id)).await
    }

    /// Releases with `keep_claimable`.
    pub async fn expire(&self, id: &str) -> Result<Reservation> {
        self.send(ReleaseRequest { keep_claimable: true, ..release(id) }).await
    }

    /// Reserves and claims.
    pub async fn sell(&self, id: &str, lines: &str) -> Reservation {
        self.reserve(id, lines).await.unwrap();
        self.claim(id).await.unwrap()
    }

    /// Reserves for a moment, and returns once the hold has run out by itself.
    pub async fn abandon(&self, id: &str, lines: &str) {
        let ttl = ttl(std::time::Duration::from_millis(1));
        self.send(ReserveRequest { ttl, ..cart(id, lines) }).await.unwrap();
        let expired = async || self.state(id).await == ReservationState::Expired;
        eventually("the hold expires", expired).await;
    }

    pub async fn get(&self, id: &str) -> Result<Reservation> {
        self.send(GetReservationRequest { reservation_id: id.into(), ..Default::default() }).await
    }

    pub async fn state(&self, id: &str) -> ReservationState {
        self.get(id).await.unwrap().state()
    }

    /// One level, such as `A` or `A@x`.
    pub async fn level(&self, level: &str) -> StockLevel {
        let (sku, location) = level_key(level);
        let request =
            GetStockRequest { skus: vec![sku], locations: vec![location], ..Default::default() };
        let mut levels = self.send(request).await.unwrap().levels;
        assert_eq!(levels.len(), 1, "{level} should be one level");
        levels.remove(0)
    }

    /// A level's `(unsold, held, available)`.
    pub async fn stock(&self, level: &str) -> (i64, i64, i64) {
        let level = self.level(level).await;
        (level.unsold, level.held, level.available)
    }

    /// The database's clock, read along with a level.
    pub async fn now(&self, level: &str) -> Timestamp {
        self.level(level).await.read_time.unwrap()
    }
}

/// A request message, which knows its RPC.
pub trait Rpc: Send {
    /// The response, or the reservation where the response holds nothing else.
    type Answer;
    fn send_as(self, shop: &Shop) -> impl Future<Output = Result<Self::Answer>> + Send;
}

macro_rules! rpcs {
    ($($client:ident.$method:ident($request:ty) $(.$field:ident)? -> $answer:ty;)*) => {$(
        impl Rpc for $request {
            type Answer = $answer;
            async fn send_as(self, shop: &Shop) -> Result<$answer> {
                let request = Self { shop_id: shop.id, ..self };
                let response = $client::new(shop.channel.clone()).$method(request).await?;
                Ok(response.into_inner()$(.$field.unwrap())?)
            }
        }
    )*};
}

rpcs! {
    Reservations.reserve(ReserveRequest).reservation -> Reservation;
    Reservations.claim(ClaimRequest).reservation -> Reservation;
    Reservations.release(ReleaseRequest).reservation -> Reservation;
    Reservations.extend(ExtendRequest).reservation -> Reservation;
    Reservations.amend(AmendRequest).reservation -> Reservation;
    Reservations.get_reservation(GetReservationRequest).reservation -> Reservation;
    Reservations.list_reservations(ListReservationsRequest) -> ListReservationsResponse;
    Stock.set_stock(SetStockRequest) -> SetStockResponse;
    Stock.adjust_stock(AdjustStockRequest) -> AdjustStockResponse;
    Stock.set_policy(SetPolicyRequest) -> SetPolicyResponse;
    Stock.get_stock(GetStockRequest) -> GetStockResponse;
    Stock.list_stock(ListStockRequest) -> ListStockResponse;
    Stock.put_location(PutLocationRequest).location -> Location;
    Stock.list_locations(ListLocationsRequest) -> ListLocationsResponse;
    Stock.list_movements(ListMovementsRequest) -> ListMovementsResponse;
    Stock.watch_events(WatchEventsRequest) -> Streaming<WatchEventsResponse>;
}
