//! Trims pools and takes back expired holds, which changes no level's availability.

use stockhold_core::{Level, LevelKey};

use crate::db::{Conn, Tag};
use crate::ledger::Ledger;
use crate::{Result, Store};

/// Levels that one transaction opens: at most 20,000 unit locks with the default pools.
const LEVELS_PER_TRANSACTION: usize = 20;

impl Store {
    /// Removes from each pool the units that `excess` asks for. `keys` are in order. A transaction
    /// has one shop's, so that it keeps no other shop's rows while it waits for a stuck one.
    pub(crate) async fn tidy(
        &self,
        tag: Tag,
        keys: &[LevelKey],
        excess: impl Fn(LevelKey, &Level) -> i64,
    ) -> Result<()> {
        let shops = keys.chunk_by(|a, b| a.shop == b.shop);
        let groups: Vec<_> = shops.flat_map(|keys| keys.chunks(LEVELS_PER_TRANSACTION)).collect();
        for keys in groups {
            while !self
                .db
                .transact(tag, async |conn| self.tidy_on(conn, keys, &excess).await)
                .await?
            {}
        }
        Ok(())
    }

    /// Returns false if expired holds are left.
    async fn tidy_on(
        &self,
        conn: &mut Conn,
        keys: &[LevelKey],
        excess: impl Fn(LevelKey, &Level) -> i64,
    ) -> Result<bool> {
        let mut ledger = Ledger::lock(conn, &self.journal, keys.to_vec()).await?;
        ledger.open(conn, ledger.books.levels.keys().copied().collect()).await?;
        let swept = ledger.sweep(conn).await?;
        for (&key, level) in &mut ledger.books.levels {
            level.trim(excess(key, level));
        }
        ledger.commit(conn, &self.journal).await?;
        Ok(swept)
    }
}
