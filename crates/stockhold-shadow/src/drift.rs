//! Finds where the stores differ, under load, and mends it.
//!
//! A checkout changes one store before the other, so a difference counts only if it lasts.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use itertools::{Itertools, izip};
use stockhold_core::{ShopId, State};
use stockhold_store::ReservationFilter;
use tokio::time::sleep;

use crate::copy::Pair;
use crate::redis::{BATCH, Correction};
use crate::{Bridge, Result};

/// Long enough for a change in one store to reach the other.
pub const SETTLE: Duration = Duration::from_millis(200);
/// How often in a row a difference must be seen.
const LOOKS: usize = 4;
const EXAMPLES: usize = 10;

#[derive(Debug, Default)]
pub struct Drift {
    pub skus: usize,
    pub holds: usize,
    pub sku_examples: Vec<SkuDrift>,
    pub hold_examples: Vec<String>,
}

#[derive(Debug)]
pub struct SkuDrift {
    pub sku: String,
    /// `None` if the key is missing or holds no integer.
    pub counter: Option<i64>,
    /// What MySQL would let new holds have.
    pub free: i64,
    /// Units that Stockhold did not take from the counter. Negative: that it did not add.
    pub taken_by_others: i64,
}

impl Drift {
    pub fn is_empty(&self) -> bool {
        self.skus == 0 && self.holds == 0
    }
}

impl Bridge {
    pub(crate) async fn drift(&self, shop: ShopId) -> Result<Drift> {
        let holds = self.differing_holds(shop, false).await?;
        let hold_examples = holds.iter().sorted().take(EXAMPLES).cloned().collect();
        let mut drift = Drift { holds: holds.len(), hold_examples, ..Drift::default() };
        let mut batches = pin!(self.skus(shop));
        while let Some(skus) = batches.try_next().await? {
            let differing = self.differing_skus(shop, skus).await?;
            drift.skus += differing.len();
            drift.sku_examples.extend(differing);
            drift.sku_examples.truncate(EXAMPLES);
        }
        Ok(drift)
    }

    /// Holds come first: a counter that is seen for the first time must allow for them.
    pub(crate) async fn reconcile(&self, shop: ShopId, correction: Correction) -> Result<()> {
        self.pay_all(shop).await?;
        self.differing_holds(shop, true).await?;
        self.rebase_all(shop, correction).await
    }

    /// Goes through the holds of Redis and then those of MySQL.
    async fn differing_holds(&self, shop: ShopId, mend: bool) -> Result<HashSet<String>> {
        let mut differing = HashSet::new();
        let mut cursor = 0;
        loop {
            let (next, ids) = self.redis.scan_held(shop, cursor).await?;
            differing.extend(self.examine(shop, ids, mend).await?);
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        let held = ReservationFilter { state: Some(State::Held), ..ReservationFilter::default() };
        let mut from = None;
        loop {
            let page = self.store.list_reservations(shop, &held, BATCH, from).await?;
            let ids = page.entries.into_iter().map(|it| it.id).collect();
            differing.extend(self.examine(shop, ids, mend).await?);
            from = page.next;
            if from.is_none() {
                return Ok(differing);
            }
        }
    }

    /// Those of `ids` that keep differing.
    async fn examine(&self, shop: ShopId, mut ids: Vec<String>, mend: bool) -> Result<Vec<String>> {
        // A mend that meets a checkout under way is refused or redone, so it need not be as sure.
        let looks = if mend { 2 } else { LOOKS };
        let mut pairs: Vec<Pair> = Vec::new();
        for look in 0..looks {
            if look > 0 && !ids.is_empty() {
                sleep(SETTLE).await;
            }
            pairs = self.pairs(shop, &ids).await?;
            pairs.retain(|pair| !pair.agrees());
            ids = pairs.iter().map(|pair| pair.id.clone()).collect();
        }
        if mend {
            self.mend(shop, pairs).await?;
        }
        Ok(ids)
    }

    async fn differing_skus(&self, shop: ShopId, mut skus: Vec<String>) -> Result<Vec<SkuDrift>> {
        let mut differing = Vec::new();
        for _ in 0..LOOKS {
            let before = self.redis.items(shop, &skus).await?;
            let supplies = self.supplies(shop, &skus).await?;
            let base = |sku: &String| supplies.get(sku).map(|supply| supply.base());
            let mut pairs = skus.iter().zip(&before);
            if pairs.all(|(sku, it)| it.base == base(sku) && it.taken_by_others() == Some(0)) {
                return Ok(Vec::new());
            }
            sleep(SETTLE).await;
            let after = self.redis.items(shop, &skus).await?;
            differing.clear();
            for (sku, before, after) in izip!(skus, before, after) {
                // Sales lower the base in MySQL first. A dirty one is being read anew anyway.
                let in_step = before.dirty || (after.base..=before.base).contains(&base(&sku));
                if !in_step || after.taken_by_others() != Some(0) {
                    differing.push(SkuDrift {
                        counter: before.counter,
                        free: supplies.get(&sku).map_or(0, |supply| supply.free),
                        taken_by_others: after.taken_by_others().unwrap_or_default(),
                        sku,
                    });
                }
            }
            skus = differing.iter().map(|it| it.sku.clone()).collect();
        }
        Ok(differing)
    }
}
