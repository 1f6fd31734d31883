//! Keeps the published design's pools filled: in the background, and inline when one runs dry.
//!
//! This process is the database's only writer, so it counts each pool in memory and spends no
//! query on finding the low ones or on a location that is sold out.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use parking_lot::Mutex;
use sqlx::Row;
use tokio::sync::mpsc;

use super::{
    database::{Database, Lease},
    failure::Failure,
    ledger::{self, LevelId, Quantities},
};

pub const POOL_SIZE: i64 = 1_000;
/// With full pools, a refill transaction writes at most 50,000 rows.
const POOLS_PER_REFILL: usize = 50;

struct Pool {
    /// What a refill brings the pool to. It doubles with each one, up to [`POOL_SIZE`].
    size: i64,
    units: i64,
    /// Units still in the ledger.
    unissued: i64,
    /// The next unit's id. The highest id in a pool may have been sold, so after a restart ids
    /// continue from the clock.
    next_unit: i64,
    /// Whether the replenisher has been told.
    queued: bool,
    /// Held during a refill.
    refilling: Arc<tokio::sync::Mutex<()>>,
}

pub struct Pools {
    pools: Mutex<HashMap<LevelId, Pool>>,
    first_fill: i64,
    /// Holds each level at most once.
    low: mpsc::UnboundedSender<LevelId>,
}

impl Pools {
    /// Starts the replenisher, on a database handle of its own so that it never queues behind carts.
    pub async fn start(database: Database, first_fill: i64) -> Result<Arc<Self>, Failure> {
        let (low, queue) = mpsc::unbounded_channel();
        let pools = Arc::new(Self { pools: Mutex::default(), first_fill, low });
        let sql = "SELECT level_id, unsold - issued, COALESCE(units, 0) FROM levels LEFT JOIN \
                   (SELECT level_id, COUNT(*) units FROM reservation_units GROUP BY level_id) pools \
                   USING (level_id)";
        for row in database.lease().await?.finish(sql.into()).await? {
            pools.track(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        }
        tokio::spawn(pools.clone().replenish(database, queue));
        Ok(pools)
    }

    fn track(&self, level: LevelId, unissued: i64, units: i64) {
        let pool = Pool {
            size: self.first_fill.max(units),
            units,
            unissued,
            next_unit: jiff::Timestamp::now().as_microsecond(),
            queued: false,
            refilling: Arc::default(),
        };
        self.pools.lock().insert(level, pool);
    }

    /// Gives new levels their first units.
    pub async fn stock(&self, lease: &mut Lease<'_>, levels: &Quantities) -> Result<(), Failure> {
        for (&level, &unsold) in levels {
            self.track(level, unsold, 0);
        }
        for levels in levels.keys().copied().collect_vec().chunks(POOLS_PER_REFILL) {
            self.fill(lease, levels, 1).await?;
        }
        Ok(())
    }

    /// Never less than the truth: a cart is counted after it commits.
    pub fn unheld(&self, level: LevelId) -> i64 {
        self.pools.lock().get(&level).map_or(0, |pool| pool.units + pool.unissued)
    }

    pub fn taken(&self, holds: &Quantities) {
        for (&level, quantity) in holds {
            self.with(level, |pool| {
                pool.units -= quantity;
                if !pool.queued && pool.unissued > 0 && pool.units <= pool.size / 2 {
                    pool.queued = self.low.send(level).is_ok();
                }
            });
        }
    }

    /// One caller refills and the others wait for it. Returns whether the pool may have grown.
    pub async fn refill_inline(
        &self,
        lease: &mut Lease<'_>,
        level: LevelId,
    ) -> Result<bool, Failure> {
        let refilling = self.with(level, |pool| pool.refilling.clone());
        if let Ok(_turn) = refilling.try_lock() {
            return self.fill(lease, &[level], 2).await;
        }
        drop(refilling.lock().await);
        Ok(true)
    }

    async fn replenish(
        self: Arc<Self>,
        database: Database,
        mut low: mpsc::UnboundedReceiver<LevelId>,
    ) {
        let mut levels = Vec::new();
        while low.recv_many(&mut levels, POOLS_PER_REFILL).await > 0 {
            let mut turns = Vec::new();
            for &level in &levels {
                turns.push(self.with(level, |pool| pool.refilling.clone()).lock_owned().await);
            }
            let filled = async { self.fill(&mut database.lease().await?, &levels, 2).await };
            if let Err(failure) = filled.await {
                eprintln!("the replenisher failed: {failure:?}");
            }
            for level in levels.drain(..) {
                self.with(level, |pool| pool.queued = false);
            }
        }
    }

    /// Multiplies each pool's size by `growth` and fills it. Returns whether any unit was added.
    async fn fill(
        &self,
        lease: &mut Lease<'_>,
        levels: &[LevelId],
        growth: i64,
    ) -> Result<bool, Failure> {
        let (mut added, mut rows) = (Quantities::new(), Vec::new());
        for &level in levels {
            let ids = self.with(level, |pool| {
                pool.size = POOL_SIZE.min(pool.size * growth);
                let first = pool.next_unit;
                pool.next_unit += pool.unissued.min(pool.size - pool.units).max(0);
                first..pool.next_unit
            });
            if !ids.is_empty() {
                added.insert(level, ids.end - ids.start);
                rows.extend(ids.map(|unit| format!("({level},{unit})")));
            }
        }
        if added.is_empty() {
            return Ok(false);
        }
        let (rows, issue) = (rows.join(","), ledger::issue(&added));
        lease
            .finish(format!("BEGIN; INSERT INTO reservation_units VALUES {rows}; {issue}; COMMIT"))
            .await?;
        for (level, units) in added {
            self.with(level, |pool| {
                pool.units += units;
                pool.unissued -= units;
            });
        }
        Ok(true)
    }

    fn with<T>(&self, level: LevelId, change: impl FnOnce(&mut Pool) -> T) -> T {
        change(self.pools.lock().get_mut(&level).expect("only tracked levels are routed to"))
    }
}
