//! `stock_movements`: each level's history.

use itertools::Itertools;
use stockhold_core::{LevelKey, Movement, MovementKind, Time};

use super::{of_level, of_levels, within_levels};
use crate::db::{Select, Write, from_row, pack, sql};

from_row! {
    Vec<Movement> => |row| row.unpack()?;
}

pub fn insert<'a>(
    rows: impl IntoIterator<Item = (LevelKey, Time, &'a [Movement])>,
    effective_at: Option<Time>,
) -> Write {
    let fields = |(level, moved_at, movements): (LevelKey, Time, &[Movement])| {
        let traded: i64 =
            movements.iter().filter(|it| it.kind != MovementKind::Count).map(|it| it.delta).sum();
        (level, moved_at, effective_at, traded, pack(movements))
    };
    super::insert(
        "stock_movements (shop_id, item_id, location_id, moved_at, effective_at, traded, movements)",
        rows.into_iter().map(fields),
        "",
    )
}

/// The sum of each level's sales and adjustments that took effect after its time.
pub fn traded_since(times: &[(LevelKey, Time)]) -> Select<(LevelKey, i64)> {
    let by_time = times.iter().map(|&(level, time)| (time, level)).into_group_map();
    Select::new(by_time.into_iter().flat_map(|(time, levels)| {
        of_levels(levels).into_iter().map(move |levels| {
            sql!(
                "SELECT shop_id, item_id, location_id, SUM(traded) FROM stock_movements FORCE INDEX (PRIMARY) \
                 WHERE {0} AND moved_at > {1} AND COALESCE(effective_at, moved_at) > {1} \
                 GROUP BY shop_id, item_id, location_id",
                levels,
                time
            )
        })
    }))
}

/// The time and size of a level's rows from `first` on.
pub fn sizes(level: LevelKey, first: Time, limit: usize) -> Select<(Time, usize)> {
    Select::new([sql!(
        "SELECT moved_at, LENGTH(movements) FROM stock_movements FORCE INDEX (PRIMARY) WHERE {} AND moved_at >= {} ORDER BY moved_at LIMIT {}",
        of_level(level),
        first,
        limit
    )])
}

pub fn between(level: LevelKey, first: Time, last: Time) -> Select<(Time, Vec<Movement>)> {
    Select::new([sql!(
        "SELECT moved_at, movements FROM stock_movements FORCE INDEX (PRIMARY) WHERE {} AND moved_at BETWEEN {} AND {} ORDER BY moved_at",
        of_level(level),
        first,
        last
    )])
}

pub fn before(
    levels: impl IntoIterator<Item = LevelKey>,
    time: Time,
    limit: usize,
) -> Select<(LevelKey, i64)> {
    Select::new(of_levels(levels).into_iter().map(|levels| {
        sql!(
            "SELECT shop_id, item_id, location_id, moved_at, traded FROM stock_movements FORCE INDEX (PRIMARY) WHERE {} AND moved_at < {} LIMIT {}",
            levels,
            time,
            limit
        )
    }))
}

pub fn delete(rows: impl IntoIterator<Item = (LevelKey, i64)>) -> Write {
    super::delete("stock_movements", within_levels("moved_at", rows))
}
