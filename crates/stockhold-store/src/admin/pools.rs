//! Looking at pools, and filling them ahead of a sale.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use stockhold_core::{LevelKey, Refusal, ShopId};

use super::names;
use crate::db::{Conn, Tag, retrying};
use crate::ledger::Ledger;
use crate::tables::levels::{self, LevelRow};
use crate::tables::units;
use crate::{Result, Store};

const CHOSEN_LEVELS: usize = 1_000;
const BUSY_POOLS: usize = 100;
/// Pools counted in one round trip: 100,000 rows with the default size.
const COUNTED_POOLS: usize = 100;

/// The levels of some SKUs at some locations, or at all if none is named.
pub struct PoolChoice {
    pub shop: ShopId,
    pub skus: Vec<String>,
    pub locations: Vec<String>,
}

pub struct PoolStatus {
    pub shop: ShopId,
    pub sku: String,
    pub location: String,
    pub units: i64,
    pub target: i64,
    /// Units that a refill could add.
    pub unissued: i64,
    pub recent_draws: i64,
}

impl Store {
    pub async fn pools(&self, choice: &PoolChoice) -> Result<Vec<PoolStatus>> {
        self.statuses(&self.chosen(choice).await?).await
    }

    pub async fn busy_pools(&self) -> Result<Vec<PoolStatus>> {
        self.statuses(&self.demand.hottest(BUSY_POOLS)).await
    }

    /// Fills each pool in a transaction of its own, and keeps every server from trimming it.
    pub async fn warm_pools(&self, choice: &PoolChoice, keep: Duration) -> Result<Vec<PoolStatus>> {
        let keys = self.chosen(choice).await?;
        for &key in &keys {
            retrying(|| {
                self.db.transact(Tag::Admin, async |conn| self.warm(conn, key, keep).await)
            })
            .await?;
        }
        self.statuses(&keys).await
    }

    async fn warm(&self, conn: &mut Conn, key: LevelKey, keep: Duration) -> Result<()> {
        let mut ledger = Ledger::lock(conn, &self.journal, vec![key]).await?;
        let (_, seen) = conn.fetch_one(units::count(&[(key, ledger.pool(key).floor)])).await?;
        ledger.refill(key, seen, self.settings.pool_size);
        ledger.mark_busy(key, ledger.books.now + keep);
        ledger.commit(conn, &self.journal).await
    }

    async fn chosen(
        &self,
        PoolChoice { shop, skus, locations }: &PoolChoice,
    ) -> Result<Vec<LevelKey>> {
        let (shop, conn) = (*shop, &mut self.db.conn(Tag::Admin).await?);
        let wanted = skus.iter().map(|sku| (shop, sku.as_str())).collect_vec();
        let known = self.catalog.items(conn, wanted.clone()).await?;
        if let Some((_, sku)) = wanted.into_iter().find(|sku| !known.contains_key(sku)) {
            return Err(Refusal::UnknownSku(sku.to_owned()).into());
        }
        let all = self.catalog.current(conn, shop).await?;
        let at: Vec<_> =
            locations.iter().map(|name| all.named(name).map(|at| at.id)).try_collect()?;
        let ids = known.values().map(|item| item.id);
        let levels: Vec<_> =
            conn.fetch(levels::stocked_at(shop, ids, &at, CHOSEN_LEVELS + 1)).await?;
        if levels.len() > CHOSEN_LEVELS {
            let problem =
                format!("have more than {CHOSEN_LEVELS} levels; name fewer, or name locations");
            return Err(Refusal::invalid("skus", problem).into());
        }
        Ok(levels.into_iter().map(|(item, location)| LevelKey { shop, item, location }).collect())
    }

    async fn statuses(&self, keys: &[LevelKey]) -> Result<Vec<PoolStatus>> {
        let mut statuses = Vec::with_capacity(keys.len());
        for keys in keys.chunks(COUNTED_POOLS) {
            let conn = &mut self.db.conn(Tag::Admin).await?;
            let rows: Vec<LevelRow> = conn.fetch(levels::read(keys.iter().copied())).await?;
            let floors = rows.iter().map(|row| (row.key, row.pool.floor)).collect_vec();
            let counts: HashMap<_, _> = conn.fetch(units::count(&floors)).await?;
            let rows: HashMap<_, _> = rows.into_iter().map(|row| (row.key, row.level)).collect();
            for (&key, (sku, location)) in keys.iter().zip(names(conn, keys).await?) {
                let Some(level) = rows.get(&key) else { continue };
                let (units, unissued) =
                    (counts.get(&key).map_or(0, |pool| pool.units), level.headroom().max(0));
                statuses.push(PoolStatus {
                    shop: key.shop,
                    sku,
                    location,
                    units,
                    target: self.demand.target(key).min(units + unissued),
                    unissued,
                    recent_draws: self.demand.recent(key),
                });
            }
        }
        Ok(statuses)
    }
}
