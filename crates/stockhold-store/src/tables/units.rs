//! `reservation_units`: the pools.

use std::ops::Range;

use stockhold_core::{ItemId, LevelKey, ShopId};

use super::{of_level, within_levels};
use crate::db::{FromRow, Keyword, Patience, Select, Sql, Write, from_row, shares_of, sql};

/// Each arm opens the table once more. Past about this many, MySQL's cost for an arm starts to grow.
pub const ARMS_PER_TAKE: usize = 48;

/// What a take wants from one pool.
pub struct Arm {
    pub level: LevelKey,
    /// The lowest unit id worth looking at.
    pub from: i64,
    pub units: i64,
}

/// A pool's rows and its lowest unit id.
#[derive(Clone, Copy, Debug)]
pub struct Census {
    pub units: i64,
    pub first: Option<i64>,
}

impl Census {
    pub const EMPTY: Self = Self { units: 0, first: None };
}

from_row! {
    Census => |row| Self { units: row.get()?, first: row.get()? };
}

/// Locks free units without waiting: those of `named` that are still there, and the first ones of
/// each arm's pool. Two arms on one pool would return the same rows, so a pool must be asked once.
pub fn take(
    arms: &[Arm],
    named: &[(LevelKey, i64)],
    arms_per_statement: usize,
) -> Select<(LevelKey, i64)> {
    let select = |rest: Sql| {
        sql!(
            "(SELECT shop_id, item_id, location_id, unit_id FROM reservation_units FORCE INDEX (PRIMARY) \
             WHERE one AND {} FOR UPDATE SKIP LOCKED)",
            rest
        )
    };
    let first = |arm: &Arm| {
        sql!(
            "{} AND unit_id >= {} ORDER BY unit_id LIMIT {}",
            of_level(arm.level),
            arm.from,
            arm.units
        )
    };
    let arms: Vec<Sql> = within_levels("unit_id", named.iter().copied())
        .into_iter()
        .chain(arms.iter().map(first))
        .map(select)
        .collect();
    Select::new(arms.chunks(arms_per_statement).map(|arms| Sql::join(" UNION ALL ", arms)))
}

/// Deletes units that this transaction has locked.
pub fn delete(units: &[(LevelKey, i64)]) -> Write {
    delete_any(units).expecting(shares_of(units.len()))
}

/// Deletes those of `units` that exist.
pub fn delete_any(units: &[(LevelKey, i64)]) -> Write {
    super::delete("reservation_units", within_levels("unit_id", units.iter().copied()))
}

/// Empties a pool that this transaction has locked whole, whatever ids its units have.
pub fn clear(level: LevelKey) -> Write {
    super::delete("reservation_units", vec![of_level(level)])
}

/// Some units of a shop's items with ids below `item`.
pub fn of_items_before(shop: ShopId, item: ItemId) -> Select<(LevelKey, i64)> {
    Select::new([sql!(
        "SELECT shop_id, item_id, location_id, unit_id FROM reservation_units WHERE shop_id = {} AND item_id < {} LIMIT 100",
        shop,
        item
    )])
}

/// Locks whole pools, waiting for those who are taking from them. It is one pool to a statement,
/// by equality alone: a range scan would also wait on the first row of the next pool.
pub fn lock_all(levels: &[LevelKey], patience: Patience) -> Select<Census> {
    Select::new(levels.iter().map(|&level| {
        sql!("SELECT COUNT(*), MIN(unit_id) FROM reservation_units FORCE INDEX (PRIMARY) WHERE {} {}", of_level(level), patience.for_update())
    }))
}

/// Those of `units` that exist, found without locks.
pub fn existing(units: impl IntoIterator<Item = (LevelKey, i64)>) -> Select<(LevelKey, i64)> {
    Select::new(within_levels("unit_id", units).into_iter().map(|units| {
        sql!("SELECT shop_id, item_id, location_id, unit_id FROM reservation_units FORCE INDEX (PRIMARY) WHERE one AND {}", units)
    }))
}

/// The lowest unit id of each pool, found from its floor without locks.
pub fn first(floors: &[(LevelKey, i64)]) -> Select<(LevelKey, Option<i64>)> {
    from_floors(floors, "MIN(unit_id)", "")
}

/// Counts pools from their floors, without locks. Units that are being taken still count.
pub fn count(floors: &[(LevelKey, i64)]) -> Select<(LevelKey, Census)> {
    from_floors(floors, "COUNT(*), MIN(unit_id)", "AND one")
}

fn from_floors<T: FromRow>(
    floors: &[(LevelKey, i64)],
    columns: &'static str,
    also: &'static str,
) -> Select<T> {
    // An arm for each, since an OR of ranges would test every row against all of them.
    let arm = |&(level, floor): &(LevelKey, i64)| {
        sql!(
            "SELECT {}, {} FROM reservation_units FORCE INDEX (PRIMARY) WHERE {} AND unit_id >= {} {}",
            level,
            Keyword(columns),
            of_level(level),
            floor,
            Keyword(also)
        )
    };
    Select::new(
        floors.chunks(ARMS_PER_TAKE).map(|floors| Sql::join(" UNION ALL ", floors.iter().map(arm))),
    )
}

/// Deletes the first units of pools that this transaction has locked whole.
pub fn trim(arms: &[Arm]) -> Write {
    let statement = |arm: &Arm| {
        sql!(
            "DELETE /*+ INDEX(reservation_units PRIMARY) */ FROM reservation_units WHERE {} AND unit_id >= {} ORDER BY unit_id LIMIT {}",
            of_level(arm.level),
            arm.from,
            arm.units
        )
    };
    Write::new(arms.iter().map(statement)).expecting(arms.iter().map(|arm| arm.units as usize))
}

pub fn insert(pools: &[(LevelKey, Range<i64>)]) -> Write {
    let rows = pools.iter().flat_map(|(level, ids)| ids.clone().map(move |id| (level, id)));
    super::insert("reservation_units (shop_id, item_id, location_id, unit_id)", rows, "")
}
