//! Keeps the counters in step with the ledger.

use std::collections::HashMap;

use futures::{Stream, TryStreamExt, stream};
use itertools::Itertools;
use stockhold_core::{LocationId, ShopId, StockLevel, limits};
use stockhold_store::StockQuery;

use crate::redis::{BATCH, Correction};
use crate::{Bridge, Result};

/// Lua counts in doubles, which are exact to 9 × 10¹⁵.
const MOST_FREE: i64 = 4 * limits::UNITS;

/// One SKU in MySQL, over all of its locations.
#[derive(Debug, Default)]
pub struct Supply {
    /// What new holds may have at the tracked levels that are not paused.
    pub free: i64,
    pub held: i64,
    pub untracked: bool,
    /// Whether some level would not put a hold's units back on sale.
    pub overheld: bool,
    open: Vec<String>,
}

impl Supply {
    fn add(&mut self, level: StockLevel) {
        let sells = !level.paused && !level.policy.untracked;
        let free =
            if sells { level.available() + level.policy.backorder_limit } else { -level.held };
        self.free = (self.free + free.max(0)).min(MOST_FREE);
        self.held += level.held;
        self.overheld |= free < 0 && level.held > 0;
        if !level.paused {
            self.untracked |= level.policy.untracked;
            self.open.push(level.location);
        }
    }

    /// What the counter would be without any hold. Of all checkouts, only a sale changes it.
    pub fn base(&self) -> i64 {
        self.free + self.held
    }

    /// The locations that take holds of the SKU. None if there are more than a cart can name.
    pub fn places(&self) -> &[String] {
        if self.open.len() <= limits::LISTED_LOCATIONS { &self.open } else { &[] }
    }
}

impl Bridge {
    /// Those of `skus` that the shop has stocked.
    pub(crate) async fn supplies(
        &self,
        shop: ShopId,
        skus: &[String],
    ) -> Result<HashMap<String, Supply>> {
        let (mut supplies, mut from) = (HashMap::<_, Supply>::new(), None);
        loop {
            let query = StockQuery { shop, skus, at: &[], size: limits::PAGE, from };
            let page = self.store.get_stock(&query, false).await?.page;
            for level in page.entries {
                supplies.entry(level.sku.clone()).or_default().add(level);
            }
            from = page.next;
            if from.is_none() {
                return Ok(supplies);
            }
        }
    }

    /// Moves each SKU's counter by what has changed in the ledger. Returns the unknown SKUs.
    pub(crate) async fn rebase(
        &self,
        shop: ShopId,
        skus: &[String],
        correction: Correction,
    ) -> Result<Vec<String>> {
        let skus = skus.iter().unique().cloned().collect_vec();
        let mut unknown = Vec::new();
        for skus in skus.chunks(BATCH) {
            let items = self.redis.begin_rebase(shop, skus).await?;
            let supplies = self.supplies(shop, skus).await?;
            let readings =
                skus.iter().zip(&items).map(|(sku, it)| (sku, it, supplies.get(sku))).collect();
            self.redis.rebase(shop, readings, correction).await?;
            unknown.extend(skus.iter().filter(|sku| !supplies.contains_key(*sku)).cloned());
        }
        Ok(unknown)
    }

    pub(crate) async fn rebase_all(&self, shop: ShopId, correction: Correction) -> Result<()> {
        let rebase =
            |skus: Vec<_>| async move { self.rebase(shop, &skus, correction).await.map(drop) };
        self.skus(shop).try_for_each(rebase).await
    }

    /// Each of the shop's SKUs once, a batch at a time.
    pub(crate) fn skus(&self, shop: ShopId) -> impl Stream<Item = Result<Vec<String>>> + Send {
        stream::try_unfold(Some(None), move |from| async move {
            let Some(from) = from else { return Ok(None) };
            let page = self.store.list_stock(shop, &[], BATCH, from).await?;
            let skus = page.entries.into_iter().map(|level| level.sku).dedup().collect();
            let past_its_levels = |(sku, _)| Some((sku, LocationId(i64::MAX)));
            Ok(Some((skus, page.next.map(past_its_levels))))
        })
    }
}
