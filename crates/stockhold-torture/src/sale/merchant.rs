//! Deliveries, counts, policies and pauses.

use anyhow::Result;
use itertools::iproduct;
use rand::Rng;
use stockhold_proto::v1::stock_count::Guard;
use stockhold_proto::v1::*;

use super::Actor;
use super::catalog::{self, LOCATIONS, PLENTIFUL, POP_UP, PREORDER, SKUS};
use crate::history::{Call, Write};

impl Actor {
    pub(super) async fn open(&mut self) -> Result<()> {
        let counts = iproduct!(SKUS, LOCATIONS).map(|(sku, location)| self.count(sku, location));
        let counts = counts.collect();
        self.set_stock("opening", counts).await
    }

    pub(super) async fn manage(&mut self, id: String) -> Result<()> {
        let (sku, location) = (catalog::sku(&mut self.rng), catalog::location(&mut self.rng));
        let scale = self.scale;
        let by = |location: &str, delta| StockAdjustment {
            sku: sku.clone(),
            location: location.to_owned(),
            delta: delta * scale,
        };
        let few = self.rng.random_range(1..=4);
        match self.rng.random_range(0..100) {
            0..35 => self.adjust(&id, vec![by(&location, few * 6)], false).await,
            35..45 => self.adjust(&id, vec![by(&location, -few)], few % 2 == 0).await,
            45..53 => {
                self.adjust(&id, vec![by(LOCATIONS[0], -few), by(LOCATIONS[1], few)], false).await
            }
            53..61 => {
                let count = StockCount { overwrite: true, ..self.count(&sku, &location) };
                self.set_stock(&id, vec![count]).await
            }
            61..71 => {
                let levels = self.read(&[&sku]).await?;
                let level = levels.iter().find(|level| level.location == location);
                let guard = level.map(|level| Guard::ExpectedUnsold(level.unsold));
                let count = StockCount { guard, ..self.count(&sku, &location) };
                self.set_stock(&id, vec![count]).await
            }
            71..77 => self.set_policy(location).await,
            77..83 => self.pause(few == 1).await,
            _ => self.read(&[&sku]).await.map(drop),
        }
    }

    fn count(&mut self, sku: &str, location: &str) -> StockCount {
        let unsold =
            self.rng.random_range(0..=15 * self.scale) + if sku == PLENTIFUL { 100_000 } else { 0 };
        let (sku, location) = (sku.to_owned(), location.to_owned());
        StockCount { sku, location, unsold: Some(unsold), ..Default::default() }
    }

    async fn set_stock(&mut self, id: &str, counts: Vec<StockCount>) -> Result<()> {
        let request = SetStockRequest {
            shop_id: self.shop_id,
            counts,
            request_id: id.to_owned(),
            create_locations: true,
            ..Default::default()
        };
        self.write(id, Write::Count(request)).await
    }

    async fn adjust(
        &mut self,
        id: &str,
        by: Vec<StockAdjustment>,
        allow_deficit: bool,
    ) -> Result<()> {
        self.write(id, self.adjustment(id, by, allow_deficit)).await
    }

    fn adjustment(
        &self,
        id: &str,
        adjustments: Vec<StockAdjustment>,
        allow_deficit: bool,
    ) -> Write {
        Write::Adjust(AdjustStockRequest {
            shop_id: self.shop_id,
            adjustments,
            request_id: id.to_owned(),
            allow_deficit,
            ..Default::default()
        })
    }

    async fn write(&mut self, id: &str, write: Write) -> Result<()> {
        let mut story = Vec::new();
        let done = self.caller.ask(&write, &mut story).await?.is_some();
        if done && self.rng.random_bool(0.15) {
            self.caller.ask(&write, &mut story).await?;
        } else if !done && story.iter().any(Call::is_unknown) {
            // A refusal stores nothing, so an unanswered attempt could still land. Use up its id.
            let nothing =
                StockAdjustment { sku: PLENTIFUL.into(), location: LOCATIONS[0].into(), delta: 0 };
            self.caller.ask(&self.adjustment(id, vec![nothing], false), &mut story).await?;
        }
        self.history.writes.insert(id.to_owned(), story);
        Ok(())
    }

    async fn set_policy(&mut self, location: String) -> Result<()> {
        let policy = Some(Policy {
            safety_stock: Some(self.rng.random_range(0..=3)),
            backorder_limit: Some(self.rng.random_range(0..=5)),
            untracked: None,
        });
        let changes = vec![PolicyChange { sku: PREORDER.into(), location, policy }];
        let request = SetPolicyRequest { shop_id: self.shop_id, changes };
        self.caller.ask(&request, &mut self.history.policies).await.map(drop)
    }

    pub(super) async fn pause(&mut self, paused: bool) -> Result<()> {
        let location = Some(Location { name: POP_UP.into(), priority: None, paused: Some(paused) });
        let request = PutLocationRequest { shop_id: self.shop_id, location };
        self.caller.ask(&request, &mut self.history.pauses).await.map(drop)
    }

    pub(super) async fn read(&mut self, skus: &[&str]) -> Result<Vec<StockLevel>> {
        let skus = skus.iter().map(|sku| sku.to_string()).collect();
        let request = GetStockRequest { shop_id: self.shop_id, skus, ..Default::default() };
        Ok(self.caller.ask(&request, &mut self.history.readings).await?.unwrap_or_default())
    }
}
