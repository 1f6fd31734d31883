//! Proves that the database locks rows as a take needs.
//!
//! Some databases and proxies accept `FOR UPDATE SKIP LOCKED` and lock nothing, and sharded Vitess
//! drops the clause from the arms of a `UNION`. So this runs the take's own query from two
//! connections, on two small pools that belong to no shop: as a union, and else arm by arm.

use std::sync::atomic::Ordering;
use std::time::Duration;

use stockhold_core::{ItemId, LevelKey, LocationId};

use crate::db::{Conn, Db, Script, Tag};
use crate::tables::units::{self, ARMS_PER_TAKE, Arm};
use crate::tables::{self, NO_SHOP};
use crate::{Error, Result, Store};

/// The age at which a probe's rows must have been left by a process that died.
const ABANDONED: Duration = Duration::from_hours(1);

impl Store {
    /// Fails with [`Error::Unfit`] if two transactions can take the same unit. Returns whether takes
    /// may be unions.
    pub(crate) async fn probe_locking(&self) -> Result<bool> {
        // The store may be allowed only one connection.
        let spare = self.db.sibling()?;
        let mut first = self.db.conn(Tag::Health).await?;
        let now = first.fetch_one(tables::now(NO_SHOP)).await?;
        let location = rand::random_range(0..i64::from(i32::MAX));
        let pools = [location, location + 1].map(|at| LevelKey {
            shop: NO_SHOP,
            item: ItemId(now.0),
            location: LocationId(at),
        });
        first.commit(Script::from([units::insert(&pools.map(|pool| (pool, 0..2)))])).await?;

        drop(first);

        let mut form = Ok(None);
        for arms in [ARMS_PER_TAKE, 1] {
            if form == Ok(None) {
                form = self.locks(&spare, pools, arms).await.map(|locks| locks.then_some(arms));
            }
        }
        spare.close().await;

        let mut conn = self.db.conn(Tag::Health).await?;
        let mut left: Vec<_> =
            conn.fetch(units::of_items_before(NO_SHOP, ItemId((now - ABANDONED).0))).await?;
        left.extend(pools.into_iter().flat_map(|pool| [(pool, 0), (pool, 1)]));
        conn.commit(Script::from([units::delete_any(&left)])).await?;

        let arms = form?.ok_or_else(|| {
            let cause = "this database does not lock and skip rows as FOR UPDATE SKIP LOCKED must, so it \
                         could oversell; use InnoDB on MySQL 8 or MariaDB 10.6 and later";
            Error::Unfit(cause.to_owned())
        })?;
        self.unions_lock.store(arms > 1, Ordering::Relaxed);
        Ok(arms > 1)
    }

    /// Whether a second take, with so many arms to a statement, skips the units of a first.
    async fn locks(&self, spare: &Db, pools: [LevelKey; 2], arms: usize) -> Result<bool> {
        let mut first = self.db.conn(Tag::Health).await?;
        let taken = async {
            let mine = take(&mut first, pools, 1, arms).await?;
            let mut second = spare.conn(Tag::Health).await?;
            let theirs = take(&mut second, pools, 2, arms).await;
            Ok([mine, second.finish(theirs).await?])
        };
        let taken = taken.await;
        match first.finish(taken).await {
            Ok(taken) => Ok(taken == [0, 1].map(|unit| pools.map(|pool| (pool, unit)))),
            Err(Error::Locked | Error::Internal(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// Locks `units` from each pool.
async fn take(
    conn: &mut Conn,
    pools: [LevelKey; 2],
    units: i64,
    arms: usize,
) -> Result<Vec<(LevelKey, i64)>> {
    conn.begin();
    let wanted = pools.map(|level| Arm { level, from: 0, units });
    let mut taken: Vec<_> = conn.fetch(units::take(&wanted, &[], arms)).await?;
    taken.sort_unstable();
    Ok(taken)
}
