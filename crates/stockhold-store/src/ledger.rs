//! Locks ledger rows into [`Books`], and writes back what was done to them.
//!
//! Everything but a take from a pool and the audit's repair goes through here.
//! While a transaction has a level's ledger
//! row, only takes can touch that level; once it has *opened* the level too, nothing can.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use itertools::Itertools;
use stockhold_core::{Books, HoldKey, LevelKey, ShopId, Time};

use crate::db::{Conn, Patience, Script};
use crate::journal::Journal;
use crate::tables::levels::{self, LevelRow, Pool};
use crate::tables::units::{self, Arm, Census};
use crate::tables::{self, holds, movements};
use crate::{Result, metrics};

/// Expired hold rows that one transaction takes back.
const SWEPT_ROWS: usize = 5_000;

struct Locked {
    /// `None` for a level that this transaction creates.
    stored: Option<LevelRow>,
    pool: Pool,
    /// The pool's size when it was locked whole.
    opened: Option<i64>,
    /// Units issued to the pool by this transaction.
    added: i64,
}

pub struct Ledger {
    pub books: Books,
    locked: BTreeMap<LevelKey, Locked>,
    stored_holds: HashMap<HoldKey, i64>,
    patience: Patience,
}

impl Ledger {
    /// Locks those of `keys` that exist. There is at least one, and all are on one shard.
    pub async fn lock(conn: &mut Conn, journal: &Journal, keys: Vec<LevelKey>) -> Result<Self> {
        Self::lock_if(conn, journal, keys, Patience::Wait).await
    }

    /// As [`Ledger::lock`], with a say in what happens to rows that others have locked.
    pub async fn lock_if(
        conn: &mut Conn,
        journal: &Journal,
        keys: Vec<LevelKey>,
        patience: Patience,
    ) -> Result<Self> {
        let (shop, first) = (keys[0].shop, Script::default());
        Self::lock_with_holds(conn, journal, (shop, first), keys, Vec::new(), patience).await
    }

    /// Runs `script` on the shard of `shop`, then locks those of `keys` that exist and reads the hold
    /// rows `holds`.
    pub async fn lock_with_holds(
        conn: &mut Conn,
        journal: &Journal,
        (shop, mut script): (ShopId, Script),
        keys: Vec<LevelKey>,
        holds: Vec<HoldKey>,
        patience: Patience,
    ) -> Result<Self> {
        conn.begin();
        let rows = script.select(levels::lock(keys, patience));
        let holds = script.select(holds::read(holds));
        let now = script.select(tables::now(shop));
        let answers = metrics::locking("ledger", conn.run(script)).await?;
        let rows: Vec<LevelRow> = answers.rows(rows)?;
        let stored_holds: HashMap<_, _> = answers.rows(holds)?;
        let books = Books {
            now: answers.one(now)?,
            batch: journal.next_batch(),
            levels: rows.iter().map(|row| (row.key, row.level)).collect(),
            holds: stored_holds.iter().map(|(&key, &units)| (key, units)).collect(),
            ..Books::default()
        };
        let locked = |row: &LevelRow| {
            (row.key, Locked { stored: Some(*row), pool: row.pool, opened: None, added: 0 })
        };
        Ok(Self { books, locked: rows.iter().map(locked).collect(), stored_holds, patience })
    }

    /// Starts a level at zero unless it exists. If another transaction does the same, one of the
    /// two fails with a conflict.
    pub fn create(&mut self, key: LevelKey) {
        self.books.levels.entry(key).or_default();
        self.locked.entry(key).or_insert(Locked {
            stored: None,
            pool: Pool::default(),
            opened: None,
            added: 0,
        });
    }

    pub fn is_new(&self, key: LevelKey) -> bool {
        self.locked[&key].stored.is_none()
    }

    pub fn is_open(&self, key: LevelKey) -> bool {
        self.locked[&key].opened.is_some()
    }

    pub fn pool(&self, key: LevelKey) -> Pool {
        self.locked[&key].pool
    }

    /// Locks these levels' whole pools, waiting for takes that are under way, and reads the time anew.
    pub async fn open(&mut self, conn: &mut Conn, keys: Vec<LevelKey>) -> Result<()> {
        let (empty, keys): (Vec<_>, Vec<_>) =
            keys.into_iter().sorted().partition(|&key| self.pool(key).span() == 0);
        let mut counted = Vec::new();
        if !keys.is_empty() {
            let mut script = Script::default();
            let pools = script.select(units::lock_all(&keys, self.patience));
            let now = script.select(tables::now(keys[0].shop));
            let answers = metrics::locking("pool", conn.run(script)).await?;
            (counted, self.books.now) = (answers.rows(pools)?, answers.one(now)?);
        }
        for (key, census) in
            keys.into_iter().zip(counted).chain(empty.into_iter().map(|key| (key, Census::EMPTY)))
        {
            self.books.level(key).pool = census.units;
            self.raise_floor(key, census).opened = Some(census.units);
        }
        Ok(())
    }

    fn raise_floor(&mut self, key: LevelKey, census: Census) -> &mut Locked {
        let locked =
            self.locked.get_mut(&key).expect("a level is locked before its pool is changed");
        locked.pool.floor = locked.pool.floor.max(census.first.unwrap_or(locked.pool.next_unit));
        locked
    }

    /// Takes back the expired holds of the open levels, without locking their reservations, whose
    /// claims may be waiting for this very ledger row. Returns false if some are left.
    pub async fn sweep(&mut self, conn: &mut Conn) -> Result<bool> {
        let open =
            self.books.levels.iter().filter(|&(&key, level)| self.is_open(key) && level.held() > 0);
        let select = holds::expired(open.map(|(&key, _)| key), self.books.now, SWEPT_ROWS);
        let expired: Vec<_> = conn.fetch(select).await?;
        for &(key, units) in &expired {
            self.stored_holds.insert(key, units);
            self.books.sweep(key, units);
        }
        Ok(expired.len() < SWEPT_ROWS)
    }

    /// Issues units to a pool, up to `target` rows. Returns how many, and the pool's new size.
    ///
    /// A level that is not open needs `seen`: a count made since its last refill.
    pub fn refill(&mut self, key: LevelKey, seen: Census, target: i64) -> (i64, i64) {
        let in_pool = if self.is_open(key) {
            self.books.level(key).pool
        } else {
            self.raise_floor(key, seen);
            seen.units
        };
        let level = self.books.level(key);
        let units = level.room_in_pool(in_pool, target);
        level.issued += units;
        self.locked.entry(key).and_modify(|locked| locked.added += units);
        (units, in_pool + units)
    }

    /// Keeps other servers from trimming a pool that is in demand.
    pub fn mark_busy(&mut self, key: LevelKey, until: Time) {
        self.locked.entry(key).and_modify(|it| it.pool.busy_at = it.pool.busy_at.max(until));
    }

    /// Adds the statements that store the books. `effective_at` is for this transaction's movements.
    pub fn write(&self, script: &mut Script, journal: &Journal, effective_at: Option<Time>) {
        let (mut created, mut updated, mut trimmed, mut added) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&key, locked) in &self.locked {
            let (mut level, mut pool) = (self.books.levels[&key], locked.pool);
            let before = locked.opened.unwrap_or_default();
            let growth = std::mem::take(&mut level.pool) + locked.added - before;
            if growth < 0 {
                trimmed.push(Arm { level: key, from: pool.floor, units: -growth });
                pool.floor = if -growth == before { pool.next_unit } else { pool.floor - growth };
            } else if growth > 0 {
                added.push((key, pool.next_unit..pool.next_unit + growth));
                pool.next_unit += growth;
            }
            let row = LevelRow { key, level, pool };
            match locked.stored {
                None => created.push(row),
                Some(stored) if stored != row => updated.push((stored, row)),
                Some(_) => {}
            }
        }
        script.write(levels::insert(&created));
        script.write(levels::update(updated));
        script.write(units::trim(&trimmed));
        script.write(units::insert(&added));

        let changed = self
            .books
            .holds
            .iter()
            .map(|(&key, &units)| (key, units))
            .filter(|(key, units)| self.stored_holds.get(key) != Some(units));
        let (ended, kept): (Vec<_>, Vec<_>) = changed.partition(|&(_, units)| units == 0);
        script.write(holds::delete(ended.into_iter().map(|(key, _)| key)));
        script.write(holds::update(kept));

        let moved = self
            .books
            .movements
            .iter()
            .map(|(key, moved)| (*key, self.books.levels[key].moved_at, moved.as_slice()));
        script.write(movements::insert(moved, effective_at));
        script.write(journal.of_books(&self.books));
    }

    /// Stores the books and commits.
    pub async fn commit(self, conn: &mut Conn, journal: &Journal) -> Result<()> {
        let mut script = Script::default();
        self.write(&mut script, journal, None);
        conn.commit(script).await
    }
}
