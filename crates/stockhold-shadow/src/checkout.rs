//! Sends each call the way that its shop's mode says.

use std::sync::Arc;

use stockhold_core::{Action, Location, Reservation, ShopId, StockWrite};
use stockhold_store::{Mode, Origin, ShopMode, Written};

use crate::redis::{Correction, Record};
use crate::{Bridge, Error, Result, Rollout, joined};

impl Rollout {
    /// `None` if the call is for MySQL alone.
    async fn route(&self, shop: ShopId) -> Result<Option<(&Arc<Bridge>, ShopMode)>> {
        if self.bridge.is_none() && self.modes.all_mysql() {
            return Ok(None);
        }
        let shop = Box::pin(self.modes.leased(shop)).await?;
        match (shop.mode, &self.bridge) {
            (Mode::Mysql, _) | (Mode::Cutover, None) => Ok(None),
            // MySQL does not know what the old system holds.
            (Mode::Shadow, None) => Err(Error::NoRedis),
            (_, Some(bridge)) => Ok(Some((bridge, shop))),
        }
    }

    pub async fn checkout(&self, shop: ShopId, id: String, action: Action) -> Result<Reservation> {
        // Boxed, so that the plain path's future stays small.
        match self.route(shop).await? {
            None => Ok(self.store.checkout(shop, id, action).await?),
            Some((bridge, shop)) if shop.mode == Mode::Shadow => {
                Box::pin(bridge.shadow(shop, id, action)).await
            }
            Some((bridge, _)) => Box::pin(bridge.cutover(shop, id, action)).await,
        }
    }

    /// Whether a Reserve of this shop would now be shed. Where Redis decides, a full MySQL sheds none.
    pub fn sheds_carts(&self, shop: ShopId) -> bool {
        self.store.sheds_carts(shop) && self.modes.last_known(shop).mode != Mode::Shadow
    }

    pub async fn get_reservation(&self, shop: ShopId, id: &str) -> Result<Reservation> {
        let is_shadowed = |_: &_| self.modes.last_known(shop).mode == Mode::Shadow;
        if let Some(bridge) = self.bridge.as_ref().filter(is_shadowed) {
            match bridge.redis.record(shop, id).await {
                Ok(Record { view: Some(view), owed: true, .. }) => return Ok(view),
                Ok(_) => {}
                Err(error) => return bridge.ended(shop, id).await.ok_or(error),
            }
        }
        Ok(self.store.get_reservation(shop, id).await?)
    }

    pub async fn write_stock(&self, write: StockWrite) -> Result<Written> {
        let Some((bridge, shop)) = self.route(write.shop).await? else {
            return Ok(self.store.write_stock(&write).await?);
        };
        let skus: Vec<_> = write.entries.iter().map(|entry| entry.sku.clone()).collect();
        let (store, mirror) = (Arc::clone(&self.store), Arc::clone(bridge));
        let write = async move { store.write_stock(&write).await };
        let mirror =
            async move { mirror.rebase(shop.shop, &skus, Correction::None).await.map(drop) };
        bridge.write_both(shop, write, mirror).await
    }

    pub async fn put_location(
        &self,
        shop: ShopId,
        name: String,
        priority: Option<i32>,
        paused: Option<bool>,
    ) -> Result<Location> {
        let store = Arc::clone(&self.store);
        let write = async move { store.put_location(shop, &name, priority, paused).await };
        let Some((bridge, mode)) = self.route(shop).await?.filter(|_| paused.is_some()) else {
            return Ok(write.await?);
        };
        let mirror = Arc::clone(bridge);
        let mirror = async move { mirror.rebase_all(shop, Correction::None).await };
        bridge.write_both(mode, write, mirror).await
    }
}

impl Bridge {
    /// Changes the ledger and then the counters, even if the caller goes away. Where Redis decides,
    /// the caller waits for both, so that its next cart sees the change.
    async fn write_both<T: Send + 'static>(
        self: &Arc<Self>,
        ShopMode { shop, mode, .. }: ShopMode,
        write: impl Future<Output = stockhold_store::Result<T>> + Send + 'static,
        mirror: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<T> {
        let bridge = Arc::clone(self);
        let both = async move {
            let outcome = write.await;
            if !matches!(outcome, Err(stockhold_store::Error::Refused(_))) {
                let mirrored = bridge.mirror(shop, String::new(), mirror);
                if let Some(mirrored) = mirrored {
                    let patience =
                        if mode == Mode::Shadow { crate::LEASE } else { bridge.patience };
                    let _ = tokio::time::timeout(patience, mirrored).await;
                }
            }
            Ok(outcome?)
        };
        joined(self.tasks.spawn(Origin::current().scope(both)).await)
    }
}
