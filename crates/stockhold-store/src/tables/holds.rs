//! `reserved_quantities`: the held units of each level.

use stockhold_core::{HoldKey, LevelKey, Time};

use super::of_levels;
use crate::db::{Cell, Select, Sql, Write, from_row, matching, sql};

const TABLE: &str =
    "reserved_quantities (shop_id, item_id, location_id, expire_at, batch_id, quantity)";

from_row! {
    HoldKey => |row| Self { level: row.get()?, expire_at: row.get()?, batch: row.get()? };
}

fn of_holds(keys: impl IntoIterator<Item = HoldKey>) -> Vec<Sql> {
    let cells = |HoldKey { level, expire_at, batch }| {
        [level.shop.0, level.item.0, level.location.0, expire_at.0, batch.0].map(Cell::Number)
    };
    matching(
        ["shop_id", "item_id", "location_id", "expire_at", "batch_id"],
        keys.into_iter().map(cells),
    )
}

fn select(condition: Sql) -> Sql {
    sql!(
        "SELECT shop_id, item_id, location_id, expire_at, batch_id, quantity FROM reserved_quantities FORCE INDEX (PRIMARY) WHERE {}",
        condition
    )
}

/// Needs no locking clause: the ledger lock guards these rows.
pub fn read(keys: impl IntoIterator<Item = HoldKey>) -> Select<(HoldKey, i64)> {
    Select::new(of_holds(keys).into_iter().map(select))
}

pub fn expired(
    levels: impl IntoIterator<Item = LevelKey>,
    now: Time,
    limit: usize,
) -> Select<(HoldKey, i64)> {
    Select::new(
        of_levels(levels)
            .into_iter()
            .map(|levels| select(sql!("{} AND expire_at <= {} LIMIT {}", levels, now, limit))),
    )
}

pub fn insert(holds: impl IntoIterator<Item = (HoldKey, i64)>) -> Write {
    super::insert(TABLE, holds, "")
}

pub fn update(holds: impl IntoIterator<Item = (HoldKey, i64)>) -> Write {
    super::insert(TABLE, holds, "ON DUPLICATE KEY UPDATE quantity = VALUES(quantity)")
}

pub fn delete(keys: impl IntoIterator<Item = HoldKey>) -> Write {
    super::delete("reserved_quantities", of_holds(keys))
}
