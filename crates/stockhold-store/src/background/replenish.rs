//! The replenisher: refills pools from the ledger as carts draw them down.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use stockhold_core::LevelKey;

use super::Job;
use crate::budget::runs;
use crate::db::{Conn, Patience, Script, Tag};
use crate::ledger::Ledger;
use crate::metrics::METRICS;
use crate::tables::levels::{self, LevelRow};
use crate::tables::units::{self, Census};
use crate::{Error, Result, Store};

const POOLS_PER_STEP: usize = 200;
/// Units that one transaction adds. Claims of the same levels wait for it.
const UNITS_PER_TRANSACTION: usize = 1_500;

/// A pool with no more ids than this is counted by looking each one up, which costs less than its arms.
const NAMED_UNITS: i64 = 12;
/// Tries at the levels of several shops together. Those still locked then cost a commit for each shop.
const SHARED_TRIES: usize = 2;

pub struct Replenish;

impl Job for Replenish {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let (keys, since) = store.demand.low(POOLS_PER_STEP).await;
        store.refill(keys).await?;
        METRICS.replenisher_lag.record(since.elapsed().as_secs_f64(), &[]);
        Ok(Duration::ZERO)
    }
}

/// A pool as it was seen without locks.
#[derive(Clone, Copy)]
struct Low {
    row: LevelRow,
    seen: Census,
    target: i64,
}

impl Low {
    fn missing(&self) -> i64 {
        self.row.level.room_in_pool(self.seen.units, self.target)
    }
}

impl Store {
    /// Brings pools up to their targets. It counts first and locks only the levels that need units.
    pub(super) async fn refill(&self, keys: Vec<LevelKey>) -> Result<()> {
        let mut conn = self.db.conn(Tag::Replenish).await?;
        let rows: Vec<LevelRow> = conn.fetch(levels::read(keys)).await?;
        let (rows, spent): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| row.level.headroom() > 0);
        spent.iter().for_each(|row| self.demand.refilled(row.key, row.pool.span()));
        let pools = self.measure(&mut conn, rows).await?;
        pools
            .iter()
            .for_each(|pool| self.demand.refilled(pool.row.key, pool.seen.units + pool.missing()));
        let pools = pools.into_iter().filter(|pool| pool.missing() > 0).collect_vec();
        let shards = conn.by_shard(pools, |pool| pool.row.key.shop).await?;
        drop(conn);
        let missing = |pool: &Low| pool.missing() as usize;
        let groups = shards.iter().flat_map(|pools| runs(UNITS_PER_TRANSACTION, pools, missing));
        for group in groups.collect_vec() {
            self.refill_group(group.to_vec()).await?;
        }
        Ok(())
    }

    /// As [`Ledger::refill`], and keeps the scan from trimming what goes beyond the pool's share.
    pub(crate) fn refill_pool(
        &self,
        ledger: &mut Ledger,
        key: LevelKey,
        seen: Census,
        target: i64,
    ) -> (i64, i64) {
        if target > self.demand.share() {
            ledger.mark_busy(key, ledger.books.now);
        }
        ledger.refill(key, seen, target)
    }

    /// Waits for a ledger row only while it has no other shop's, which a stuck row would stall.
    async fn refill_group(&self, mut pools: Vec<Low>) -> Result<()> {
        let same_shop = |a: &Low, b: &Low| a.row.key.shop == b.row.key.shop;
        for _ in 0..SHARED_TRIES {
            if pools.chunk_by(same_shop).count() > 1 {
                pools = self.refill_pools(&pools, Patience::Skip).await?;
            }
        }
        for pools in pools.chunk_by(same_shop).collect_vec() {
            match self.refill_pools(pools, Patience::Wait).await {
                Err(Error::Locked) => tracing::warn!("a refill gave up waiting for a ledger row"),
                outcome => drop(outcome?),
            }
        }
        Ok(())
    }

    /// Units are taken in order, so the ids from a pool's first on are a close upper bound of its size.
    /// A unit that was skipped would hide all later takes, so a pool that looks nearly full is counted.
    async fn measure(&self, conn: &mut Conn, rows: Vec<LevelRow>) -> Result<Vec<Low>> {
        let is_small = |row: &LevelRow| row.pool.span() <= NAMED_UNITS;
        let (small, large): (Vec<_>, Vec<_>) = rows.iter().copied().partition(is_small);
        let ids = small
            .iter()
            .flat_map(|row| (row.pool.floor..row.pool.next_unit).map(|id| (row.key, id)));
        let mut script = Script::default();
        let named = script.select(units::existing(ids));
        let firsts = script
            .select(units::first(&large.iter().map(|row| (row.key, row.pool.floor)).collect_vec()));
        let answers = conn.run(script).await?;
        let named = answers.rows::<_, Vec<_>>(named)?.into_iter().into_group_map();
        let firsts: HashMap<_, _> = answers.rows(firsts)?;
        let low = |row: LevelRow| {
            let seen = match (named.get(&row.key), firsts.get(&row.key)) {
                (Some(ids), _) => {
                    Census { units: ids.len() as i64, first: ids.iter().copied().min() }
                }
                (_, Some(&Some(first))) => {
                    Census { units: row.pool.next_unit - first, first: Some(first) }
                }
                _ => Census::EMPTY,
            };
            Low { row, seen, target: self.demand.target(row.key) }
        };
        let mut pools = rows.into_iter().map(low).collect_vec();
        let doubtful = pools
            .iter()
            .filter(|pool| !is_small(&pool.row) && pool.seen.units * 4 > pool.target * 3);
        let floors = doubtful.filter_map(|pool| Some((pool.row.key, pool.seen.first?)));
        let counts: HashMap<_, _> = conn.fetch(units::count(&floors.collect_vec())).await?;
        for pool in &mut pools {
            pool.seen = counts.get(&pool.row.key).copied().unwrap_or(pool.seen);
        }
        Ok(pools)
    }

    /// Returns the pools whose ledger rows it skipped.
    async fn refill_pools(&self, pools: &[Low], patience: Patience) -> Result<Vec<Low>> {
        let keys = pools.iter().map(|pool| pool.row.key).collect();
        let refill = async |conn: &mut Conn| {
            let mut ledger = Ledger::lock_if(conn, &self.journal, keys, patience).await?;
            let (locked, skipped): (Vec<Low>, _) =
                pools.iter().partition(|pool| ledger.books.levels.contains_key(&pool.row.key));
            for Low { row: LevelRow { key, pool, .. }, seen, target } in locked {
                // Otherwise someone else has refilled it since the count.
                if ledger.pool(key).next_unit == pool.next_unit {
                    self.refill_pool(&mut ledger, key, seen, target);
                }
            }
            ledger.commit(conn, &self.journal).await?;
            Ok(skipped)
        };
        self.db.transact(Tag::Replenish, refill).await
    }
}
