//! Finds where the stores differ, under load, and mends it.
//!
//! A checkout changes one store before the other, so a difference counts only if it lasts.

use std::collections::HashSet;
use std::time::Duration;

use futures::TryStreamExt;
use itertools::Itertools;
use stockhold_core::{ShopId, State};
use stockhold_store::ReservationFilter;
use tokio::time::sleep;

use crate::copy::Pair;
use crate::redis::{BATCH, Correction, Turn};
use crate::stock::Supply;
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
        let mut sku_examples = self.differing_skus(shop).await?;
        let skus = sku_examples.len();
        sku_examples.truncate(EXAMPLES);
        Ok(Drift { skus, holds: holds.len(), sku_examples, hold_examples })
    }

    /// Holds come first: a counter that is seen for the first time must allow for them.
    pub(crate) async fn reconcile(&self, shop: ShopId, correction: Correction) -> Result<()> {
        self.pay_in_turn(shop, Turn::ALL).await?;
        self.differing_holds(shop, true).await?;
        self.rebase_all(shop, correction).await
    }

    /// The holds that keep differing. All of them share each wait, however many there are.
    async fn differing_holds(&self, shop: ShopId, mend: bool) -> Result<Vec<String>> {
        // A mend that meets a checkout under way is refused or redone, so it need not be as sure.
        let looks = if mend { 2 } else { LOOKS };
        let mut ids = self.suspects(shop).await?;
        for _ in 1..looks {
            if ids.is_empty() {
                break;
            }
            sleep(SETTLE).await;
            for batch in std::mem::take(&mut ids).chunks(BATCH) {
                let pairs = self.disagreeing(shop, batch).await?;
                ids.extend(pairs.iter().map(|pair| pair.id.clone()));
                if mend {
                    self.pay_in_turn(shop, Turn::URGENT).await?;
                    self.mend(shop, pairs).await?;
                }
            }
        }
        Ok(ids)
    }

    /// The holds that differ at first sight: those of Redis, and then those of MySQL.
    async fn suspects(&self, shop: ShopId) -> Result<Vec<String>> {
        let mut suspects: HashSet<_> = self.redis.all_owed(shop).await?.into_iter().collect();
        let mut cursor = 0;
        loop {
            let (next, ids) = self.redis.scan_held(shop, cursor).await?;
            suspects.extend(self.disagreeing(shop, &ids).await?.into_iter().map(|pair| pair.id));
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        let held = ReservationFilter { state: Some(State::Held), ..ReservationFilter::default() };
        // The list is in order of expiry, so a busy shop keeps adding to its end.
        let last = self.store.last_expiry(shop).await?;
        let mut from = None;
        loop {
            let page = self.store.list_reservations(shop, &held, BATCH, from).await?;
            let ids = page.entries.into_iter().map(|it| it.id).collect_vec();
            suspects.extend(self.disagreeing(shop, &ids).await?.into_iter().map(|pair| pair.id));
            from = page.next.filter(|&(due_at, _)| due_at <= last);
            if from.is_none() {
                return Ok(suspects.into_iter().collect());
            }
        }
    }

    async fn disagreeing(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Pair>> {
        let mut pairs = self.pairs(shop, ids).await?;
        pairs.retain(|pair| !pair.agrees());
        Ok(pairs)
    }

    /// The SKUs that keep differing. They too share each wait.
    async fn differing_skus(&self, shop: ShopId) -> Result<Vec<SkuDrift>> {
        let mut skus: Vec<String> = self.skus(shop).try_concat().await?;
        let mut differing = Vec::new();
        for _ in 0..LOOKS {
            let mut suspects = Vec::new();
            for skus in skus.chunks(BATCH) {
                let items = self.redis.items(shop, skus).await?;
                let supplies = self.supplies(shop, skus).await?;
                for (sku, before) in skus.iter().zip(items) {
                    let supply = supplies.get(sku);
                    let base = supply.map(Supply::base);
                    if before.base != base || before.taken_by_others() != Some(0) {
                        suspects.push((sku.clone(), before, base, supply.map_or(0, |it| it.free)));
                    }
                }
            }
            differing.clear();
            if suspects.is_empty() {
                break;
            }
            sleep(SETTLE).await;
            for suspects in suspects.chunks(BATCH) {
                let skus = suspects.iter().map(|(sku, ..)| sku.clone()).collect_vec();
                let items = self.redis.items(shop, &skus).await?;
                for ((sku, before, base, free), after) in suspects.iter().zip(items) {
                    // Sales lower the base in MySQL first. A dirty one is being read anew anyway.
                    let in_step = before.dirty || (after.base..=before.base).contains(base);
                    if !in_step || after.taken_by_others() != Some(0) {
                        differing.push(SkuDrift {
                            sku: sku.clone(),
                            counter: before.counter,
                            free: *free,
                            taken_by_others: after.taken_by_others().unwrap_or_default(),
                        });
                    }
                }
            }
            skus = differing.iter().map(|it| it.sku.clone()).collect();
        }
        Ok(differing)
    }
}
