//! `StockService`.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use stockhold_core::{StockWrite, limits};
use stockhold_proto::v1::{self, stock_service_server::StockService};
use stockhold_shadow::Rollout;
use stockhold_store::{Error, StockQuery, Store};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::streams::Streams;
use super::{Answer, entries};
use crate::server::wire::{Faults, Tokens, render, status};

pub struct Stock {
    store: Arc<Store>,
    rollout: Arc<Rollout>,
    streams: Streams,
    draining: CancellationToken,
}

impl Stock {
    pub fn new(rollout: Arc<Rollout>, draining: CancellationToken) -> Self {
        Self { store: Arc::clone(rollout.store()), rollout, streams: Streams::default(), draining }
    }

    /// The levels as they now stand, and the superseded entries.
    async fn write<T>(
        &self,
        request: Request<T>,
        read: fn(&mut Faults, T) -> StockWrite,
    ) -> Result<(Vec<v1::StockLevel>, Vec<i32>), Status> {
        let mut faults = Faults::default();
        let write = read(&mut faults, request.into_inner());
        faults.check()?;
        let written = self.rollout.write_stock(write).await.map_err(status)?;
        Ok((
            render::levels(written.levels),
            written.superseded.into_iter().map(|entry| entry as i32).collect(),
        ))
    }
}

#[tonic::async_trait]
impl StockService for Stock {
    async fn set_stock(
        &self,
        request: Request<v1::SetStockRequest>,
    ) -> Answer<v1::SetStockResponse> {
        let (levels, superseded) = self.write(request, entries::counts).await?;
        Ok(Response::new(v1::SetStockResponse { levels, superseded }))
    }

    async fn adjust_stock(
        &self,
        request: Request<v1::AdjustStockRequest>,
    ) -> Answer<v1::AdjustStockResponse> {
        let (levels, superseded) = self.write(request, entries::adjustments).await?;
        Ok(Response::new(v1::AdjustStockResponse { levels, superseded }))
    }

    async fn set_policy(
        &self,
        request: Request<v1::SetPolicyRequest>,
    ) -> Answer<v1::SetPolicyResponse> {
        let (levels, _) = self.write(request, entries::policies).await?;
        Ok(Response::new(v1::SetPolicyResponse { levels }))
    }

    async fn get_stock(
        &self,
        request: Request<v1::GetStockRequest>,
    ) -> Answer<v1::GetStockResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let skus = faults.names("skus", request.skus, 1..=limits::ENTRIES);
        let locations = faults.names("locations", request.locations, 0..=limits::ENTRIES);
        let tokens = Tokens::of(("get stock", shop, &skus, &locations));
        let (size, from) = (
            faults.page_size(request.page_size),
            tokens.read(&mut faults, "page_token", &request.page_token),
        );
        faults.check()?;
        let query = StockQuery { shop, skus: &skus, at: &locations, size, from };
        let stock = self.store.get_stock(&query, request.allow_stale).await.map_err(status)?;
        let (levels, next_page_token) =
            (render::levels(stock.page.entries), tokens.write(stock.page.next));
        Ok(Response::new(v1::GetStockResponse {
            levels,
            unknown_skus: stock.unknown_skus,
            next_page_token,
        }))
    }

    async fn list_stock(
        &self,
        request: Request<v1::ListStockRequest>,
    ) -> Answer<v1::ListStockResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let (shop, location) =
            (faults.shop(request.shop_id), faults.optional_name("location", request.location));
        let tokens = Tokens::of(("list stock", shop, &location));
        let (size, from) = (
            faults.page_size(request.page_size),
            tokens.read(&mut faults, "page_token", &request.page_token),
        );
        faults.check()?;
        let page =
            self.store.list_stock(shop, location.as_slice(), size, from).await.map_err(status)?;
        Ok(Response::new(v1::ListStockResponse {
            levels: render::levels(page.entries),
            next_page_token: tokens.write(page.next),
        }))
    }

    async fn put_location(
        &self,
        request: Request<v1::PutLocationRequest>,
    ) -> Answer<v1::PutLocationResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let v1::Location { name, priority, paused } = request.location.unwrap_or_default();
        let name = faults.name("location.name", name);
        faults.check()?;
        let location =
            self.rollout.put_location(shop, name, priority, paused).await.map_err(status)?;
        Ok(Response::new(v1::PutLocationResponse { location: Some(render::location(location)) }))
    }

    async fn list_locations(
        &self,
        request: Request<v1::ListLocationsRequest>,
    ) -> Answer<v1::ListLocationsResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let tokens = Tokens::of(("locations", shop));
        let (size, from) = (
            faults.page_size(request.page_size),
            tokens.read(&mut faults, "page_token", &request.page_token),
        );
        faults.check()?;
        let page = self.store.list_locations(shop, size, from).await.map_err(status)?;
        let locations = page.entries.into_iter().map(render::location).collect();
        Ok(Response::new(v1::ListLocationsResponse {
            locations,
            next_page_token: tokens.write(page.next),
        }))
    }

    async fn list_movements(
        &self,
        request: Request<v1::ListMovementsRequest>,
    ) -> Answer<v1::ListMovementsResponse> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let (sku, location) =
            (faults.name("sku", request.sku), faults.name("location", request.location));
        let tokens = Tokens::of(("movements", shop, &sku, &location));
        let (size, from) = (
            faults.page_size(request.page_size),
            tokens.read(&mut faults, "page_token", &request.page_token),
        );
        faults.check()?;
        let page =
            self.store.list_movements(shop, &sku, &location, size, from).await.map_err(status)?;
        let movements = page.entries.into_iter().map(render::movement).collect();
        Ok(Response::new(v1::ListMovementsResponse {
            movements,
            next_page_token: tokens.write(page.next),
        }))
    }

    type WatchEventsStream = BoxStream<'static, Result<v1::WatchEventsResponse, Status>>;

    async fn watch_events(
        &self,
        request: Request<v1::WatchEventsRequest>,
    ) -> Answer<Self::WatchEventsStream> {
        let (request, mut faults) = (request.into_inner(), Faults::default());
        let shop = faults.shop(request.shop_id);
        let cursors = Tokens::of(("events", shop));
        let cursor = cursors.read(&mut faults, "cursor", &request.cursor);
        faults.check()?;
        if !self.store.settings().events {
            return Err(Status::failed_precondition("this server runs with --no-events"));
        }
        let slot = self.streams.open(shop).ok_or_else(|| status(Error::Overloaded))?;
        let watch = self.store.watch(shop, cursor).await.map_err(status)?;

        // Nothing is read until the client has room for it.
        let messages =
            stream::try_unfold((watch, cursors, slot), |(mut watch, cursors, slot)| async {
                let (events, cursor) = watch.next().await.map_err(status)?;
                let message = v1::WatchEventsResponse {
                    events: events.into_iter().map(render::event).collect(),
                    cursor: cursors.write(Some(cursor)),
                };
                Ok(Some((message, (watch, cursors, slot))))
            });
        let stopping = stream::once(async {
            Err(Status::unavailable("the server is stopping; resume from the last cursor"))
        });
        Ok(Response::new(
            messages.take_until(self.draining.clone().cancelled_owned()).chain(stopping).boxed(),
        ))
    }
}
