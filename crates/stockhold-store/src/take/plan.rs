//! Decides where each cart of a batch is to come from, before any lock is taken.
//!
//! A cart whose pools have been serving goes straight to them, on a [`Guess`]. Any other cart is
//! routed, or refused, from a [`Survey`].

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use stockhold_core::{
    Cart, LevelKey, Locations, Plan, Refusal, ShopId, Take, Time, UNLIMITED, route,
};

use super::hints::Guess;
use super::survey::{ItemKey, Survey};
use crate::Result;
use crate::catalog::{Catalog, Items, KnownItem, Shops};
use crate::db::Conn;
use crate::lane::Request;

/// Units that one batch locks one by one. Carts beyond that go to the ledger lane, which takes
/// from a pool with one short statement, if it needs to at all.
const UNITS_PER_BATCH: i64 = 20_000;

/// Each unit of a pool is a row to insert, lock and delete, while the ledger gives any number with
/// one update. So when carts have to share a batch, a line larger than this goes to the ledger.
pub const BULK_UNITS: i64 = 20;

pub enum Decision {
    Take {
        plan: Plan,
        leans_on_others: bool,
    },
    Refuse(Refusal),
    /// The stock may be there, but not in the pools.
    ToLedger,
}

pub struct Batch<'a> {
    pub(super) carts: Vec<(ShopId, &'a Cart)>,
    pub(super) items: Items<'a>,
    pub(super) by_id: HashMap<ItemKey, Arc<KnownItem>>,
    shops: Shops,
    pub(super) survey: Survey,
}

impl<'a> Batch<'a> {
    pub async fn look_up(
        conn: &mut Conn,
        catalog: &Catalog,
        requests: &[&'a Request],
    ) -> Result<Self> {
        let cart = |request: &&'a Request| {
            (request.shop, request.action.cart().expect("the pool lane has only Reserves"))
        };
        let carts: Vec<_> = requests.iter().map(cart).collect();
        let (items, shops) = catalog.look_up(conn, &carts).await?;
        let by_id =
            items.iter().map(|(&(shop, _), item)| ((shop, item.id), Arc::clone(item))).collect();
        Ok(Self { carts, items, by_id, shops, survey: Survey::default() })
    }

    pub fn locations(&self, shop: ShopId) -> &Locations {
        &self.shops[&shop]
    }

    pub fn is_counted(&self, level: LevelKey) -> bool {
        self.survey.levels.get(&level).is_none_or(|row| !row.level.policy.untracked)
    }

    /// A decision for each of the carts `open`, and the time.
    pub async fn decide(
        &mut self,
        conn: &mut Conn,
        catalog: &Catalog,
        open: &[usize],
        pool_size: i64,
    ) -> Result<(Vec<Decision>, Time)> {
        let mut guesses: Vec<_> = open.iter().map(|&cart| self.guess(cart)).collect();
        let mut missed = BTreeSet::new();
        loop {
            self.survey = self.survey_for(conn, catalog, open, &guesses).await?;
            if self.survey.missed.is_empty() {
                break;
            }
            missed.extend(&self.survey.missed);
            // No guess is left that passes over a level, so the second survey is the last.
            guesses.iter_mut().for_each(|guess| _ = guess.take_if(|it| !it.passed.is_empty()));
        }

        let (mut planned, mut units) = (HashMap::new(), 0);
        let mut decide = |(&cart, guess): (&usize, Option<Guess>)| {
            let decision = match guess {
                Some(Guess { plan, .. }) => Decision::Take { plan, leans_on_others: false },
                None => self.route(cart, &planned, pool_size),
            };
            if let Decision::Take { plan, .. } = &decision {
                units += plan
                    .iter()
                    .filter(|take| self.is_counted(take.level))
                    .map(|take| take.quantity)
                    .sum::<i64>();
                if units > UNITS_PER_BATCH {
                    return Decision::ToLedger;
                }
                plan.iter()
                    .for_each(|take| *planned.entry(take.level).or_default() += take.quantity);
            }
            decision
        };
        let decisions = open.iter().zip(guesses).map(&mut decide).collect();
        self.remember(&planned, &missed, pool_size);
        Ok((decisions, self.survey.now))
    }

    /// Surveys the items of the carts that have no guess, and the levels that the guesses pass over.
    async fn survey_for(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        open: &[usize],
        guesses: &[Option<Guess>],
    ) -> Result<Survey> {
        let doubtful = open.iter().zip(guesses).filter(|(_, guess)| guess.is_none());
        let mut wanted: HashMap<_, _> =
            doubtful.flat_map(|(&cart, _)| self.lines(cart)).map(|(item, _)| (item, 0)).collect();
        for (item, units) in open.iter().flat_map(|&cart| self.lines(cart)) {
            wanted.entry(item).and_modify(|wanted| *wanted += units);
        }
        let mut scarce = BTreeSet::new();
        for &(shop, item) in wanted.keys() {
            let hints = self.by_id[&(shop, item)].hints.lock();
            scarce.extend(hints.iter().filter(|hint| hint.scarce).map(|hint| LevelKey {
                shop,
                item,
                location: hint.location,
            }));
        }
        let passed = guesses.iter().flatten().flat_map(|guess| guess.passed.iter().copied());
        let survey =
            Survey::take(conn, catalog, &self.shops, &wanted, scarce, passed.collect()).await?;
        let lacks_levels = |shop, item| {
            wanted.contains_key(&(shop, item)) && !survey.items.contains_key(&(shop, item))
        };
        catalog.confirm_items(conn, &self.items, lacks_levels).await?;
        Ok(survey)
    }

    pub(super) fn is_bulk(&self, units: i64) -> bool {
        units > BULK_UNITS && self.carts.len() > 1
    }

    /// The known items of a cart, with their quantities.
    fn lines(&self, cart: usize) -> impl Iterator<Item = (ItemKey, i64)> {
        let (shop, cart) = self.carts[cart];
        cart.lines.iter().filter_map(move |line| {
            Some(((shop, self.items.get(&(shop, line.sku.as_str()))?.id), line.quantity))
        })
    }

    /// Routes a cart by the survey, after the units that earlier carts have `planned` to take.
    fn route(&self, index: usize, planned: &HashMap<LevelKey, i64>, pool_size: i64) -> Decision {
        let (shop, cart) = self.carts[index];
        let locations = self.locations(shop);
        let item = |sku: &str| self.survey.items.get(&(shop, self.items.get(&(shop, sku))?.id));
        let demand = match cart.resolve(shop, locations, item) {
            Ok(demand) => demand,
            Err(refusal) => return Decision::Refuse(refusal),
        };
        if self.lines(index).any(|(item, _)| self.survey.unproven.contains(&item)) {
            return Decision::ToLedger;
        }
        let free = |key: LevelKey| {
            self.survey
                .levels
                .get(&key)
                .filter(|_| locations.is_open(key.location))
                .map_or(0, |row| row.level.free())
        };
        let alone = match route(&demand, free) {
            Ok(plan) => plan,
            Err(refusal) => return Decision::Refuse(refusal),
        };
        // Earlier carts may yet fail, so what they leave is never grounds for a refusal.
        let before = |key| planned.get(&key).copied().unwrap_or_default();
        let Ok(plan) = route(&demand, |key| free(key) - before(key)) else {
            return Decision::ToLedger;
        };
        let needs_ledger = |take: &Take| {
            let is_unissued = self.survey.levels[&take.level].level.headroom() >= take.quantity;
            (self.is_bulk(take.quantity) && is_unissued)
                || before(take.level) + take.quantity > self.most_in_pool(take.level, pool_size)
        };
        if plan.iter().any(needs_ledger) {
            return Decision::ToLedger;
        }
        Decision::Take { leans_on_others: plan != alone, plan }
    }

    pub(super) fn most_in_pool(&self, key: LevelKey, pool_size: i64) -> i64 {
        let row = &self.survey.levels[&key];
        let unheld =
            if self.survey.scarce.contains(&key) { row.level.pool } else { row.level.issued };
        if row.level.policy.untracked {
            UNLIMITED
        } else {
            unheld.min(row.pool.span()).min(pool_size)
        }
    }
}
