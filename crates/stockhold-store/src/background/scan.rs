//! The replenisher's slow round of all levels. It works out each idle pool's share of the row
//! budget, tops pools up to it, and trims those that have more and are no longer busy.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use stockhold_core::{LevelKey, Time};

use super::Job;
use crate::budget::within;
use crate::db::{Script, Tag};
use crate::demand::BUSY_FOR;
use crate::tables::{self, levels};
use crate::{Result, Store};

const LEVELS_PER_STEP: usize = 500;
const LEVELS_PER_CENSUS_STEP: usize = 5_000;
/// Units that one step adds or removes, so that a new census is never far off.
const UNITS_PER_STEP: usize = 10_000;
/// The rest after a step, as a multiple of the time that it took, unless a pool had under half its share.
const REST: u32 = 30;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Scan {
    after: LevelKey,
    /// The rows of idle pools so far in this round.
    rows: i64,
    /// What equal shares leave of the budget, and how much of it pools have kept in this round.
    spare: i64,
    kept: i64,
    census_due: Option<Instant>,
}

impl Job for Scan {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        if self.census_due.is_none_or(|due| due <= Instant::now()) {
            self.census(store).await?;
        }
        let started = Instant::now();
        let mut script = Script::default();
        let rows = script.select(levels::walk_with_holds(self.after, LEVELS_PER_STEP));
        let now = script.select(tables::now(tables::NO_SHOP));
        let answers = store.db.conn(Tag::Replenish).await?.run(script).await?;
        let (rows, now): (Vec<_>, _) = (answers.rows(rows)?, answers.one(now)?);

        let (share, settings) = (store.demand.share(), &store.settings);
        let gap = |(row, held): (levels::LevelRow, i64)| {
            let units = row.level.issued - held;
            let target = store.demand.target(row.key);
            let most = if row.pool.busy_at + BUSY_FOR > now || target > share {
                settings.pool_size
            } else {
                share
            };
            let missing = row.level.room_in_pool(units, target);
            Gap {
                key: row.key,
                units,
                missing,
                excess: (units - most).max(0),
                was_busy: row.pool.busy_at > Time(0),
            }
        };
        let gap = |row| {
            let mut gap = gap(row);
            // When the share falls by one, most pools can keep their unit, and need not all be trimmed.
            if gap.excess == 1 && gap.units <= settings.pool_size && self.kept < self.spare {
                (gap.excess, self.kept) = (0, self.kept + 1);
            }
            gap
        };
        let read = rows.len();
        let gaps = within(UNITS_PER_STEP, rows.into_iter().map(gap), |gap| {
            (gap.missing + gap.excess) as usize
        });
        let mut low = Vec::new();
        for gap in &gaps {
            // Levels may have been added since the census, and the budget holds all the same.
            self.rows += (gap.units + gap.missing).min(share);
            low.extend((gap.missing > 0 && self.rows <= settings.pool_budget).then_some(gap));
        }
        let round_over = gaps.len() == read && read < LEVELS_PER_STEP;
        (self.after, self.rows, self.kept) = gaps
            .last()
            .filter(|_| !round_over)
            .map(|last| (last.key, self.rows, self.kept))
            .unwrap_or_default();

        if !low.is_empty() {
            store.refill(low.iter().map(|gap| gap.key).collect()).await?;
        }
        let over: BTreeMap<_, _> = gaps
            .iter()
            .filter(|gap| gap.excess > 0)
            .map(|gap| (gap.key, gap.units - gap.excess))
            .collect();
        let keys = over.keys().copied().collect_vec();
        store.tidy(Tag::Replenish, &keys, |key, level| level.pool - over[&key]).await?;
        let urgent = low.iter().any(|gap| gap.missing > gap.units && gap.units * 2 < share)
            || gaps.iter().any(|gap| !gap.was_busy && gap.excess * 2 > gap.units);
        let rest = started.elapsed() * if urgent { 1 } else { REST };
        Ok(if round_over { rest.max(BETWEEN_ROUNDS) } else { rest }.min(Duration::from_secs(5)))
    }
}

/// How a pool differs from what it should be.
struct Gap {
    key: LevelKey,
    units: i64,
    missing: i64,
    excess: i64,
    /// Its excess is then left from a sale, and no sign that the budget is far exceeded.
    was_busy: bool,
}

impl Scan {
    async fn census(&mut self, store: &Store) -> Result<()> {
        let (started, size) = (Instant::now(), store.settings.pool_size);
        let mut wanted = BTreeMap::new();
        let mut after = LevelKey::default();
        loop {
            let rows: Vec<_> = store
                .db
                .conn(Tag::Replenish)
                .await?
                .fetch(levels::walk_ceilings(after, LEVELS_PER_CENSUS_STEP))
                .await?;
            rows.iter()
                .for_each(|&(_, ceiling)| *wanted.entry(ceiling.clamp(0, size)).or_default() += 1);
            match rows.get(LEVELS_PER_CENSUS_STEP - 1) {
                Some(&(last, _)) => after = last,
                None => break,
            }
        }
        let share = share(&wanted, size, store.settings.pool_budget);
        let shared: i64 = wanted.iter().map(|(&rows, levels)| rows.min(share) * levels).sum();
        self.spare = store.settings.pool_budget - shared;
        store.demand.set_share(share);
        self.census_due = Some(Instant::now() + (started.elapsed() * 2 * REST).max(BETWEEN_ROUNDS));
        Ok(())
    }
}

/// The largest pool size, up to `size`, at which all pools fit the budget. `wanted` has the number
/// of levels by the rows that each could fill.
fn share(wanted: &BTreeMap<i64, i64>, size: i64, budget: i64) -> i64 {
    let (mut larger, mut left): (i64, _) = (wanted.values().sum(), budget);
    for (&rows, &levels) in wanted {
        if rows * larger > left {
            return left / larger;
        }
        left -= rows * levels;
        larger -= levels;
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_pools_are_filled_and_the_rest_share_what_is_left() {
        let wanted = BTreeMap::from([(0, 7), (10, 5), (1_000, 3)]);
        assert_eq!(share(&wanted, 1_000, 3_050), 1_000);
        assert_eq!(share(&wanted, 1_000, 350), 100);
        assert_eq!(share(&wanted, 1_000, 17), 2);
        assert_eq!(share(&wanted, 1_000, 7), 0);
    }
}
