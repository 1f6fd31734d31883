//! The replenisher: refills pools from the ledger as carts draw them down.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use stockhold_core::LevelKey;

use super::Job;
use crate::db::{Conn, Patience, Script, Tag};
use crate::ledger::Ledger;
use crate::metrics::METRICS;
use crate::read::within;
use crate::tables::levels::{self, LevelRow};
use crate::tables::units::{self, Census};
use crate::{Error, Result, Store};

const POOLS_PER_STEP: usize = 200;
/// Units that one transaction adds. Claims of the same levels wait for it.
const UNITS_PER_TRANSACTION: usize = 1_500;

pub struct Replenish;

impl Job for Replenish {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let (keys, since) = store.demand.low(POOLS_PER_STEP).await;
        store.refill(keys).await?;
        METRICS.replenisher_lag.record(since.elapsed().as_secs_f64(), &[]);
        Ok(Duration::ZERO)
    }
}

/// A pool as it was counted without locks.
struct Low {
    row: LevelRow,
    seen: Census,
    target: i64,
}

impl Low {
    fn missing(&self) -> i64 {
        (self.target - self.seen.units).min(self.row.level.headroom()).max(0)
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
        let floors = rows
            .iter()
            .filter(|row| row.pool.span() > 0)
            .map(|row| (row.key, row.pool.floor))
            .collect_vec();
        let seen: HashMap<_, _> = conn.fetch(units::count(&floors)).await?;
        drop(conn);

        let low = |row: LevelRow| Low {
            row,
            seen: seen.get(&row.key).copied().unwrap_or(Census::EMPTY),
            target: self.demand.target(row.key),
        };
        let pools = rows.into_iter().map(low).collect_vec();
        pools
            .iter()
            .for_each(|pool| self.demand.refilled(pool.row.key, pool.seen.units + pool.missing()));
        let pools = pools.into_iter().filter(|pool| pool.missing() > 0).collect_vec();
        let mut rest = pools.as_slice();
        while !rest.is_empty() {
            let group = within(UNITS_PER_TRANSACTION, rest, |pool| pool.missing() as usize);
            rest = &rest[group.len()..];
            let mut conn = self.db.conn(Tag::Replenish).await?;
            let outcome = self.refill_on(&mut conn, &group).await;
            match conn.finish(outcome).await {
                // A stuck level must not keep the other pools from being filled.
                Err(Error::Locked) => tracing::warn!("a refill gave up waiting for a ledger row"),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn refill_on(&self, conn: &mut Conn, pools: &[&Low]) -> Result<()> {
        let keys = pools.iter().map(|pool| pool.row.key).collect();
        let mut ledger =
            Ledger::lock(conn, &self.journal, Script::default(), keys, Vec::new(), Patience::Wait)
                .await?;
        for &&Low { row: LevelRow { key, pool, .. }, seen, target } in pools {
            // Otherwise someone else has refilled it since the count.
            if ledger.pool(key).next_unit == pool.next_unit {
                ledger.refill(key, seen, target);
                if target > self.demand.share() {
                    ledger.mark_busy(key, ledger.books.now);
                }
            }
        }
        ledger.commit(conn, &self.journal).await
    }
}
