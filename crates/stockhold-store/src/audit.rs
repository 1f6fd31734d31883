//! Checks each level's accounting, in short reads that take no locks, and mends it if asked.

use std::fmt;
use std::time::Instant;

use itertools::izip;
use stockhold_core::{LevelKey, ShopId};

use crate::admin::names;
use crate::budget::within;
use crate::db::{Conn, Patience, Script, Tag, retrying};
use crate::tables::levels::{self, LevelRow};
use crate::tables::units;
use crate::{Result, Store};

const LEVELS_PER_STEP: usize = 1_000;
/// Pool rows that one statement counts.
const UNITS_PER_STEP: usize = 50_000;
/// Discrepancies that are described. The rest are only counted.
const DESCRIBED: usize = 1_000;
/// A paced audit's rest after a step, as a multiple of the time that it took.
const REST: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditMode {
    Check,
    /// Check, using a small part of one connection's time.
    Paced,
    Repair,
}

#[derive(Debug, Default)]
pub struct Audit {
    pub levels: u64,
    pub pool_units: i64,
    /// Expired holds count until they are swept.
    pub held_units: i64,
    pub faulty_levels: u64,
    pub repaired_levels: u64,
    /// The first of the faulty levels.
    pub discrepancies: Vec<Discrepancy>,
}

#[derive(Debug)]
pub struct Discrepancy {
    pub shop: ShopId,
    pub sku: String,
    pub location: String,
    pub problem: String,
}

impl fmt::Display for Discrepancy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "shop {}, SKU {:?} at {:?}: {}",
            self.shop.0, self.sku, self.location, self.problem
        )
    }
}

fn problem(LevelRow { level, .. }: LevelRow, held: i64, pool: i64, strays: i64) -> Option<String> {
    let (issued, ceiling) = (level.issued, level.ceiling());
    if issued != pool + held {
        Some(format!("{issued} units are issued, but the pool has {pool} and {held} are held"))
    } else if pool > 0 && issued > ceiling {
        Some(format!(
            "the pool has {pool} units and {held} are held, but only {ceiling} may be sold"
        ))
    } else {
        (strays > 0)
            .then(|| format!("{strays} of the pool's units have ids that the ledger did not issue"))
    }
}

impl Store {
    pub async fn audit(&self, mode: AuditMode) -> Result<Audit> {
        let mut audit = Audit::default();
        let mut after = LevelKey::default();
        loop {
            let mut conn = self.db.conn(Tag::Audit).await?;
            let started = Instant::now();
            let rows: Vec<LevelRow> = conn.fetch(levels::walk(after, LEVELS_PER_STEP)).await?;
            let rows = within(UNITS_PER_STEP, rows, |row| {
                row.pool.span().clamp(0, row.level.issued) as usize
            });
            let Some(last) = rows.last() else { break };
            after = last.key;
            let counted = conn.fetch(levels::audit(rows.iter().map(|row| row.key))).await?;
            let faulty = audit.tally(&mut conn, counted).await?;
            drop(conn);
            match mode {
                AuditMode::Check => {}
                AuditMode::Paced => tokio::time::sleep(started.elapsed() * REST).await,
                AuditMode::Repair => {
                    for key in faulty {
                        self.repair(key).await?;
                        audit.repaired_levels += 1;
                    }
                }
            }
        }
        Ok(audit)
    }

    async fn repair(&self, key: LevelKey) -> Result<()> {
        retrying(|| self.db.transact(Tag::Audit, async |conn| empty_pool(conn, key).await)).await?;
        self.demand.suggest([key]);
        Ok(())
    }
}

impl Audit {
    /// Adds levels with their held, pooled and stray units, and returns the faulty ones.
    async fn tally(
        &mut self,
        conn: &mut Conn,
        counted: Vec<(LevelRow, i64, i64, i64)>,
    ) -> Result<Vec<LevelKey>> {
        let (mut faulty, mut problems) = (Vec::new(), Vec::new());
        for (row, held, pool, strays) in counted {
            self.levels += 1;
            self.pool_units += pool;
            self.held_units += held;
            if let Some(problem) = problem(row, held, pool, strays) {
                faulty.push(row.key);
                problems.push(problem);
            }
        }
        self.faulty_levels += faulty.len() as u64;
        let described = &faulty[..faulty.len().min(DESCRIBED - self.discrepancies.len())];
        for (key, (sku, location), problem) in
            izip!(described, names(conn, described).await?, problems)
        {
            self.discrepancies.push(Discrepancy { shop: key.shop, sku, location, problem });
        }
        Ok(faulty)
    }
}

/// Leaves a level with no pool and with exactly its held units issued, which is right whatever was
/// wrong. Carts refill it as they would any dry pool.
///
/// The holds are summed once the ledger row and every unit are locked, so no take is under way.
/// [`crate::ledger::Ledger`] would not do, since it trusts the row that is in doubt.
async fn empty_pool(conn: &mut Conn, key: LevelKey) -> Result<()> {
    let mut script = Script::default();
    script.select(levels::lock([key], Patience::Wait));
    script.select(units::lock_all(&[key], Patience::Wait));
    let counted = script.select(levels::audit([key]));
    conn.begin();
    let (mut row, held, ..) = conn.run(script).await?.one(counted)?;
    row.level.issued = held;
    row.pool.next_unit = row.pool.next_unit.max(row.pool.floor);
    row.pool.floor = row.pool.next_unit;
    conn.commit(Script::from([units::clear(key), levels::rewrite(&[row])])).await
}
