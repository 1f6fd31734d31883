//! Checks each level's accounting, in short reads that take no locks.

use std::fmt;

use stockhold_core::{LevelKey, ShopId};

use crate::db::Tag;
use crate::read::within;
use crate::tables::items;
use crate::tables::levels::{self, LevelRow};
use crate::{Result, Store};

const LEVELS_PER_STEP: usize = 1_000;
/// Pool rows that one statement counts.
const UNITS_PER_STEP: usize = 50_000;
/// Discrepancies that are described. The rest are only counted.
const DESCRIBED: usize = 1_000;

#[derive(Debug, Default)]
pub struct Audit {
    pub levels: u64,
    pub pool_units: i64,
    /// Expired holds count until they are swept.
    pub held_units: i64,
    pub faulty_levels: u64,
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
    pub async fn audit(&self) -> Result<Audit> {
        let mut audit = Audit::default();
        let mut after = LevelKey::default();
        loop {
            let conn = &mut self.db.conn(Tag::Audit).await?;
            let rows: Vec<LevelRow> = conn.fetch(levels::walk(after, LEVELS_PER_STEP)).await?;
            let rows = within(UNITS_PER_STEP, rows, |row| {
                row.pool.span().clamp(0, row.level.issued) as usize
            });
            let Some(last) = rows.last() else { return Ok(audit) };
            after = last.key;
            let select = levels::audit(rows.iter().map(|row| row.key));
            for (row, held, pool, strays) in conn.fetch::<_, Vec<_>>(select).await? {
                audit.levels += 1;
                audit.pool_units += pool;
                audit.held_units += held;
                let Some(problem) = problem(row, held, pool, strays) else { continue };
                audit.faulty_levels += 1;
                if audit.discrepancies.len() < DESCRIBED {
                    let LevelKey { shop, item, location } = row.key;
                    let sku = conn
                        .fetch::<_, Vec<_>>(items::skus([(shop, item)]))
                        .await?
                        .pop()
                        .unwrap_or_default()
                        .1;
                    let location = self
                        .catalog
                        .current(conn, shop)
                        .await?
                        .get(location)
                        .map(|at| at.name.clone());
                    audit.discrepancies.push(Discrepancy {
                        shop,
                        sku,
                        location: location.unwrap_or_default(),
                        problem,
                    });
                }
            }
        }
    }
}
