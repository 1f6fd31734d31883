//! One call of each RPC.

use anyhow::Context;
use stockhold_proto::v1::{
    reservation_service_client::ReservationServiceClient, stock_service_client::StockServiceClient,
    *,
};

use super::{CATALOG, DEEP_PAGE, FIRST_PAGE, PASSES, Stopwatch};
use crate::{
    bench::server::Server,
    drive::Transport,
    workload::{PLENTY, Workload},
};

const SHOP: i64 = CATALOG.first_shop;
/// A page that a new shop fills too, once it has been through a pass.
const SHORT_PAGE: i32 = 3;

/// A request for the shop, with defaults for the fields that are not given.
macro_rules! request {
    ($type:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        #[allow(clippy::needless_update)]
        let request = $type { shop_id: SHOP, $($field $(: $value)?,)* ..Default::default() };
        request
    }};
}

pub struct Shop {
    reservations: ReservationServiceClient<Transport>,
    stock: StockServiceClient<Transport>,
}

fn token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn cart(lines: u64, quantity: i32) -> Vec<Line> {
    (0..lines).map(|sku| Line { sku: CATALOG.sku(sku), quantity, locations: Vec::new() }).collect()
}

impl Shop {
    pub async fn connect(server: &Server<'_>) -> anyhow::Result<Self> {
        let channel = server.remote.transport().await?;
        Ok(Self {
            reservations: ReservationServiceClient::new(channel.clone()),
            stock: StockServiceClient::new(channel),
        })
    }

    /// Holds a new cart and returns its id.
    pub async fn hold(&mut self, lines: u64, units: i32) -> tonic::Result<String> {
        let id = token();
        let reserve =
            request!(ReserveRequest { reservation_id: id.clone(), lines: cart(lines, units) });
        self.reservations.reserve(reserve).await.map(|_| id)
    }

    /// The life of two carts with `units` on each of their `lines`.
    pub async fn carts(
        &mut self,
        watch: &mut Stopwatch,
        lines: u64,
        units: i32,
    ) -> anyhow::Result<()> {
        let sold = watch.time("Reserve", self.hold(lines, units)).await?;
        let dropped = self.hold(lines, units).await?;
        let client = &mut self.reservations;
        let get = request!(GetReservationRequest { reservation_id: sold.clone() });
        watch.time("GetReservation", client.get_reservation(get)).await?;
        let extend = request!(ExtendRequest { reservation_id: sold.clone() });
        watch.time("Extend", client.extend(extend)).await?;
        watch.time("Claim", client.claim(request!(ClaimRequest { reservation_id: sold }))).await?;
        let doubled = cart(lines, 2 * units);
        let amend = request!(AmendRequest {
            reservation_id: dropped.clone(),
            expected_version: 1,
            lines: doubled
        });
        watch.time("Amend", client.amend(amend)).await?;
        watch
            .time("Release", client.release(request!(ReleaseRequest { reservation_id: dropped })))
            .await?;
        Ok(())
    }

    /// Reads `entries` levels, and changes each by `units`.
    pub async fn stock(
        &mut self,
        watch: &mut Stopwatch,
        entries: u64,
        units: i32,
    ) -> anyhow::Result<()> {
        let (client, units) = (&mut self.stock, i64::from(units));
        let skus = || (0..entries).map(|sku| CATALOG.sku(sku));
        let location = || Workload::location(0);

        let get = request!(GetStockRequest { skus: skus().collect(), page_size: entries as i32 });
        watch.time("GetStock", client.get_stock(get)).await?;
        let count = |sku| StockCount {
            sku,
            location: location(),
            unsold: Some(PLENTY),
            guard: None,
            overwrite: true,
        };
        let set =
            request!(SetStockRequest { counts: skus().map(count).collect(), request_id: token() });
        watch.time("SetStock", client.set_stock(set)).await?;
        let removal = |sku| StockAdjustment { sku, location: location(), delta: -units };
        let adjust = request!(AdjustStockRequest {
            adjustments: skus().map(removal).collect(),
            request_id: token()
        });
        watch.time("AdjustStock", client.adjust_stock(adjust)).await?;
        for safety_stock in [units, 0] {
            let policy = Some(Policy { safety_stock: Some(safety_stock), ..Policy::default() });
            let changes =
                skus().map(|sku| PolicyChange { sku, location: location(), policy }).collect();
            watch
                .time("SetPolicy", client.set_policy(request!(SetPolicyRequest { changes })))
                .await?;
        }
        Ok(())
    }

    /// The RPCs that name neither lines nor units.
    pub async fn lists(&mut self, watch: &mut Stopwatch) -> anyhow::Result<()> {
        let (client, name) = (&mut self.stock, Workload::location(0));
        watch.time(FIRST_PAGE, client.list_stock(request!(ListStockRequest {}))).await?;
        let history = request!(ListMovementsRequest {
            sku: CATALOG.sku(0),
            location: name.clone(),
            page_size: SHORT_PAGE
        });
        watch.time("ListMovements", client.list_movements(history)).await?;
        watch
            .time("ListLocations", client.list_locations(request!(ListLocationsRequest {})))
            .await?;
        for priority in [1, 0] {
            let location =
                Some(Location { name: name.clone(), priority: Some(priority), paused: None });
            watch
                .time("PutLocation", client.put_location(request!(PutLocationRequest { location })))
                .await?;
        }
        let first_message = async {
            let mut events =
                client.watch_events(request!(WatchEventsRequest {})).await?.into_inner();
            events.message().await?.context("the stream is empty")
        };
        watch.time("WatchEvents, first message", first_message).await?;
        let list = request!(ListReservationsRequest { page_size: SHORT_PAGE });
        watch.time("ListReservations", self.reservations.list_reservations(list)).await?;
        Ok(())
    }

    /// Walks to page 1,000 of the levels, or to the last if there are fewer.
    pub async fn deep_page(&mut self, watch: &mut Stopwatch) -> anyhow::Result<()> {
        let mut page = request!(ListStockRequest {});
        for _ in 1..1_000 {
            match self.stock.list_stock(page.clone()).await?.into_inner().next_page_token {
                token if token.is_empty() => break,
                token => page.page_token = token,
            }
        }
        for _ in 0..PASSES {
            watch.time(DEEP_PAGE, self.stock.list_stock(page.clone())).await?;
        }
        Ok(())
    }
}
