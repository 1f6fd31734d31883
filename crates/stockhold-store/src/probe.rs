//! Proves that the database locks rows as a take needs.
//!
//! Some databases and proxies accept `FOR UPDATE SKIP LOCKED` and lock nothing, and some drop the
//! clause from the arms of a `UNION`. So this runs the take's own query from two connections, on two
//! small pools of shop 0, which no client can name.

use std::time::Duration;

use stockhold_core::{ItemId, LevelKey, LocationId, ShopId};

use crate::db::{Conn, Script, Tag};
use crate::tables;
use crate::tables::units::{self, ARMS_PER_TAKE, Arm};
use crate::{Error, Result, Store};

const SHOP: ShopId = ShopId(0);
/// The age at which a probe's rows must have been left by a process that died.
const ABANDONED: Duration = Duration::from_hours(1);

impl Store {
    /// Fails with [`Error::Unfit`] if two transactions can take the same unit.
    pub(crate) async fn probe_locking(&self) -> Result<()> {
        // The store may be allowed only one connection.
        let spare = self.db.sibling()?;
        let mut first = self.db.conn(Tag::Health).await?;
        let now = first.fetch_one(tables::now()).await?;
        let location = rand::random_range(0..i64::from(i32::MAX));
        let pools = [location, location + 1].map(|at| LevelKey {
            shop: SHOP,
            item: ItemId(now.0),
            location: LocationId(at),
        });
        first.commit(Script::from([units::insert(&pools.map(|pool| (pool, 0..2)))])).await?;

        let taken = async {
            let mine = take(&mut first, pools, 1).await?;
            let mut second = spare.conn(Tag::Health).await?;
            let theirs = take(&mut second, pools, 2).await;
            Ok((mine, second.finish(theirs).await?))
        };
        let taken = taken.await;
        let taken = first.finish(taken).await;
        spare.close().await;

        let mut conn = self.db.conn(Tag::Health).await?;
        let mut left: Vec<_> =
            conn.fetch(units::of_items_before(SHOP, ItemId((now - ABANDONED).0))).await?;
        left.extend(pools.into_iter().flat_map(|pool| [(pool, 0), (pool, 1)]));
        conn.commit(Script::from([units::delete_any(&left)])).await?;

        match taken {
            Ok((mine, theirs)) if mine == pools.map(|pool| (pool, 0)) && theirs == pools.map(|pool| (pool, 1)) => Ok(()),
            Ok(_) | Err(Error::Locked | Error::Internal(_)) => Err(Error::Unfit(
                "this database does not lock and skip rows as FOR UPDATE SKIP LOCKED must, so it could \
                 oversell; use InnoDB on MySQL 8 or MariaDB 10.6 and later"
                    .to_owned(),
            )),
            Err(error) => Err(error),
        }
    }
}

/// Locks `units` from each pool.
async fn take(conn: &mut Conn, pools: [LevelKey; 2], units: i64) -> Result<Vec<(LevelKey, i64)>> {
    conn.begin();
    let arms = pools.map(|level| Arm { level, from: 0, units });
    let mut taken: Vec<_> = conn.fetch(units::take(&arms, &[], ARMS_PER_TAKE)).await?;
    taken.sort_unstable();
    Ok(taken)
}
