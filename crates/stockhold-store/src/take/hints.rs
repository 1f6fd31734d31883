//! What a batch guesses from its server's earlier takes, and what it leaves for the later ones.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use stockhold_core::{LevelKey, Plan, Take};

use super::plan::Batch;
use crate::catalog::PoolHint;
use crate::tables::levels::{LevelRow, Pool};

/// Hints kept for one item. Its other levels are surveyed for each batch that wants them.
const HINTS_PER_ITEM: usize = 32;
/// Locations that a guess may pass over for each line. Past that, a survey is the cheaper read.
const PASSED_PER_LINE: usize = 4;

/// A route that is right if its units turn up, and the levels that it has `passed` over are spent.
pub struct Guess {
    pub plan: Plan,
    pub passed: Vec<LevelKey>,
}

impl Batch<'_> {
    /// The cart from the first of its locations that have hints, if those say that the pools can serve it.
    pub(super) fn guess(&self, cart: usize) -> Option<Guess> {
        let (shop, cart) = self.carts[cart];
        if cart.lines.iter().any(|line| self.is_bulk(line.quantity)) {
            return None;
        }
        let items = cart.lines.iter().map(|line| self.items.get(&(shop, line.sku.as_str())));
        let items: Vec<_> = items.collect::<Option<_>>()?;
        let level = |line: usize, location| LevelKey { shop, item: items[line].id, location };
        let mut passed = Vec::new();
        let choices = cart.first_choices(self.locations(shop), |line, location| {
            let hints = items[line].hints.lock();
            // Among a full set of hints, a missing one is no sign of a spent level.
            let stops = passed.len() >= PASSED_PER_LINE * items.len()
                || hints.len() == HINTS_PER_ITEM
                || hints.iter().any(|hint| hint.location == location);
            passed.extend((!stops).then(|| level(line, location)));
            stops
        })?;
        let take = |(line, location): (usize, _)| {
            let (quantity, mut hints) = (cart.lines[line].quantity, items[line].hints.lock());
            let serves =
                |hint: &&mut PoolHint| hint.location == location && hint.credit >= quantity;
            hints.iter_mut().find(serves)?.credit -= quantity;
            Some(Take { line, level: level(line, location), quantity })
        };
        let plan = choices.into_iter().enumerate().map(take).collect::<Option<_>>()?;
        Some(Guess { plan, passed })
    }

    /// Renews the hints of the surveyed items. Those for `missed` levels keep guesses from passing them again.
    pub(super) fn remember(
        &self,
        planned: &HashMap<LevelKey, i64>,
        missed: &BTreeSet<LevelKey>,
        pool_size: i64,
    ) {
        for (&(shop, item), stocked) in &self.survey.items {
            let mut hints = self.by_id[&(shop, item)].hints.lock();
            let hint = |&location| {
                let key = LevelKey { shop, item, location };
                let (planned, scarce) = (planned.get(&key), self.survey.scarce.contains(&key));
                let known = hints.iter().find(|hint| hint.location == location);
                // Going back to the true floor finds again the units that a take skipped and whose taker
                // then rolled back. It is due once they keep the floor from rising.
                let LevelRow { level, pool: Pool { floor, next_unit, .. }, .. } =
                    self.survey.levels[&key];
                let sound = floor..next_unit.min(floor + pool_size);
                let from = known.map(|hint| hint.from).filter(|from| sound.contains(from));
                let credit = match level.policy.untracked {
                    true => 0,
                    false => self.most_in_pool(key, pool_size) - planned.unwrap_or(&0),
                };
                let wanted =
                    planned.is_some() || scarce || known.is_some() || missed.contains(&key);
                (wanted && !level.is_spent()).then(|| PoolHint {
                    location,
                    from: from.unwrap_or(floor),
                    undisturbed: known.is_none_or(|hint| hint.undisturbed),
                    credit,
                    scarce,
                })
            };
            *hints = stocked.locations.iter().filter_map(hint).take(HINTS_PER_ITEM).collect();
        }
    }

    fn with_hint<T>(
        &self,
        level: LevelKey,
        use_hint: impl FnOnce(&mut PoolHint) -> T,
    ) -> Option<T> {
        self.by_id[&(level.shop, level.item)]
            .hints
            .lock()
            .iter_mut()
            .find(|hint| hint.location == level.location)
            .map(use_hint)
    }

    /// The unit id at which to start looking in a pool, and whether that very unit is likely to be there.
    pub fn start(&self, level: LevelKey) -> (i64, bool) {
        let floor = || (self.survey.levels.get(&level).map_or(0, |row| row.pool.floor), false);
        self.with_hint(level, |hint| (hint.from, hint.undisturbed)).unwrap_or_else(floor)
    }

    /// Notes the units that were used from a pool, and whether it gave fewer than were asked for.
    /// Returns how many others have taken since this server last did, going by the gap in the ids.
    pub fn took(&self, level: LevelKey, used: &[i64], fell_short: bool) -> i64 {
        let gap = self.with_hint(level, |hint| {
            let mut gap = 0;
            if let Some(&last) = used.last() {
                gap = last + 1 - hint.from - used.len() as i64;
                hint.undisturbed = gap == 0;
                hint.from = hint.from.max(last + 1);
            }
            if fell_short {
                // The next take surveys the level, and starts at its floor.
                (hint.credit, hint.from) = (0, 0);
            }
            gap
        });
        gap.unwrap_or_default().max(0)
    }
}
