//! True availability from one snapshot, with no locks and no writes.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use stockhold_core::{Item, ItemId, LevelKey, ShopId, Time};

use crate::Result;
use crate::catalog::{Catalog, Shops, group_by_item};
use crate::db::{Conn, Script};
use crate::tables::levels::{self, LevelRow, Surveyed};
use crate::tables::shops;

/// The first snapshot shows which levels are scarce and the second sums their holds. A level that
/// turns scarce in between is left to the ledger lane.
const SNAPSHOTS: usize = 2;
/// Levels whose holds one statement sums.
const SUMMED_LEVELS: usize = 4_000;

pub type ItemKey = (ShopId, ItemId);

#[derive(Default)]
pub struct Survey {
    /// For a scarce level `pool` counts expired holds too, so that `free()` is its true availability.
    /// For any other, `free()` is a lower bound that covers all that the batch wants.
    pub levels: HashMap<LevelKey, LevelRow>,
    pub items: HashMap<ItemKey, Item>,
    pub scarce: HashSet<LevelKey>,
    /// Items with a level whose availability the snapshot does not prove.
    pub unproven: HashSet<ItemKey>,
    /// The levels that a guess has passed over and that are not spent.
    pub missed: Vec<LevelKey>,
    /// Read after the snapshot.
    pub now: Time,
}

impl Survey {
    /// Surveys the items of which the batch has `wanted` units, checks the levels that guesses have
    /// `passed` over, and confirms the shops' locations. `summed` is a guess at the scarce levels.
    pub async fn take(
        conn: &mut Conn,
        catalog: &Catalog,
        shops: &Shops,
        wanted: &HashMap<ItemKey, i64>,
        mut summed: BTreeSet<LevelKey>,
        passed: Vec<LevelKey>,
    ) -> Result<Self> {
        let mut survey = Self::default();
        for _ in 0..SNAPSHOTS {
            summed = summed.into_iter().take(SUMMED_LEVELS).collect();
            let mut script = Script::default();
            // vtgate sends the arms of a union as one statement only if they name the same shop.
            let mut holds = summed.iter().copied().into_group_map_by(|key| conn.route(key.shop));
            let parts = wanted.keys().copied().into_group_map_by(|&(shop, _)| conn.route(shop));
            let snapshot = |(part, items)| {
                script.select(levels::survey(items, holds.remove(&part).unwrap_or_default()))
            };
            let snapshots = parts.into_iter().map(snapshot).collect_vec();
            let passed = script.select(levels::read(passed.iter().copied()));
            let versions = script.select(shops::versions(shops.keys().copied()));
            let answers = conn.run(script).await?;
            let versions: Vec<_> = answers.rows(versions)?;
            catalog.confirm(shops, &versions)?;

            let now = versions.last().map(|&(_, _, now)| now).unwrap_or_default();
            let rows = snapshots.into_iter().map(|rows| answers.rows::<_, Vec<_>>(rows));
            let rows = rows.flatten_ok().try_collect()?;
            survey = Self::read(rows, wanted, &summed, now);
            let passed: Vec<LevelRow> = answers.rows(passed)?;
            survey
                .missed
                .extend(passed.iter().filter(|row| !row.level.is_spent()).map(|row| row.key));
            if survey.scarce.iter().all(|key| summed.contains(key)) {
                break;
            }
            summed.extend(&survey.scarce);
        }
        Ok(survey)
    }

    fn read(
        rows: Vec<Surveyed>,
        wanted: &HashMap<ItemKey, i64>,
        summed: &BTreeSet<LevelKey>,
        now: Time,
    ) -> Self {
        let mut survey = Self { now, ..Self::default() };
        let mut holds = HashMap::new();
        for row in rows {
            match row {
                Surveyed::Level(row, _) => _ = survey.levels.insert(row.key, row),
                Surveyed::Held { key, units, first_expiry } => {
                    _ = holds.insert(key, (units, first_expiry))
                }
            }
        }
        survey.items = group_by_item(survey.levels.keys().copied());
        for (&key, row) in &mut survey.levels {
            let item = (key.shop, key.item);
            if row.level.is_scarce(wanted[&item]) {
                survey.scarce.insert(key);
                let (held, first_expiry) = holds.get(&key).copied().unwrap_or((0, Time(i64::MAX)));
                row.level.pool = row.level.issued - held;
                // A statement reads the clock before it takes its snapshot. A hold that ended in
                // between may never have stood together with one that the snapshot shows.
                if !summed.contains(&key) || first_expiry <= now {
                    survey.unproven.insert(item);
                }
            }
        }
        survey
    }
}
