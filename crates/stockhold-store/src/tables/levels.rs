//! `inventory_levels`: the ledger.

use itertools::Itertools;
use stockhold_core::{ItemId, Level, LevelKey, LocationId, Policy, ShopId, Time};

use super::items::of_items;
use super::of_levels;
use crate::db::{Keyword, NOW, Patience, Select, Sql, Write, from_row, sql};

const COLUMNS: Keyword = Keyword(
    "shop_id, item_id, location_id, unsold, issued, safety_stock, backorder_limit, untracked, \
     counted_at, moved_at, pool_floor, next_unit, busy_at",
);

/// What the ledger knows of a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    /// No unit has a lower id. A scan that starts here skips the deleted rows that InnoDB still keeps.
    pub floor: i64,
    pub next_unit: i64,
    pub busy_at: Time,
}

impl Pool {
    /// The pool has no more units than this.
    pub fn span(&self) -> i64 {
        self.next_unit - self.floor
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LevelRow {
    pub key: LevelKey,
    pub level: Level,
    pub pool: Pool,
}

/// A row of [`survey`]: a ledger row, or a level's unexpired holds.
pub enum Surveyed {
    Level(LevelRow, Time),
    Held { key: LevelKey, units: i64, first_expiry: Time },
}

from_row! {
    LevelRow => |row| Self {
        key: row.get()?,
        level: Level {
            unsold: row.get()?,
            issued: row.get()?,
            policy: Policy { safety_stock: row.get()?, backorder_limit: row.get()?, untracked: row.get()? },
            counted_at: row.get()?,
            moved_at: row.get()?,
            pool: 0,
        },
        pool: Pool { floor: row.get()?, next_unit: row.get()?, busy_at: row.get()? },
    };
    Surveyed => |row| match row.get()? {
        Some(now) => Self::Level(row.get()?, Time(now)),
        None => Self::Held { key: row.get()?, units: row.get()?, first_expiry: row.get()? },
    };
}

fn select(keys: impl IntoIterator<Item = LevelKey>, locking: Keyword) -> Select<LevelRow> {
    let statement = |keys| {
        sql!(
            "SELECT {} FROM inventory_levels FORCE INDEX (PRIMARY) WHERE {} {}",
            COLUMNS,
            keys,
            locking
        )
    };
    Select::new(of_levels(keys).into_iter().map(statement))
}

pub fn read(keys: impl IntoIterator<Item = LevelKey>) -> Select<LevelRow> {
    select(keys, Keyword(""))
}

pub fn lock(keys: impl IntoIterator<Item = LevelKey>, patience: Patience) -> Select<LevelRow> {
    select(keys, patience.for_update())
}

/// Every level of these items.
pub fn keys(items: impl IntoIterator<Item = (ShopId, ItemId)>) -> Select<LevelKey> {
    let statement = |items| {
        sql!(
            "SELECT shop_id, item_id, location_id, unsold FROM inventory_levels FORCE INDEX (PRIMARY) WHERE {}",
            items
        )
    };
    Select::new(of_items(items).into_iter().map(statement))
}

/// The first `limit` levels of these items, by item and location, at the given locations or at any.
pub fn stocked_at(
    shop: ShopId,
    items: impl IntoIterator<Item = ItemId>,
    locations: &[LocationId],
    limit: usize,
) -> Select<(ItemId, LocationId)> {
    let only = match locations {
        [] => Sql::default(),
        _ => sql!("AND location_id IN ({})", Sql::join(",", locations)),
    };
    Select::new(of_items(items.into_iter().map(|item| (shop, item))).into_iter().map(|items| {
        sql!(
            "SELECT item_id, location_id, unsold FROM inventory_levels FORCE INDEX (PRIMARY) WHERE {} {} \
             ORDER BY item_id, location_id LIMIT {}",
            items,
            only,
            limit
        )
    }))
}

/// Every level of `items`, and the unexpired holds of the levels `summed`.
pub fn survey(
    items: impl IntoIterator<Item = (ShopId, ItemId)>,
    summed: impl IntoIterator<Item = LevelKey>,
) -> Select<Surveyed> {
    Select::new([snapshot(of_items(items), of_levels(summed))])
}

/// These levels and their unexpired holds. Each level agrees with its own holds.
pub fn with_holds(keys: impl IntoIterator<Item = LevelKey>) -> Select<Surveyed> {
    Select::new(of_levels(keys).into_iter().map(|keys| snapshot(vec![keys.clone()], vec![keys])))
}

/// One statement without a locking clause, hence one snapshot. Starting at the present skips the
/// hold rows that ended long ago, however many of them an old snapshot keeps from being purged.
fn snapshot(levels: Vec<Sql>, holds: Vec<Sql>) -> Sql {
    let levels = levels.into_iter().map(|keys| {
        sql!(
            "SELECT {} AS read_at, {} FROM inventory_levels FORCE INDEX (PRIMARY) WHERE {}",
            NOW,
            COLUMNS,
            keys
        )
    });
    let holds = holds.into_iter().map(|keys| {
        sql!(
            "SELECT NULL, shop_id, item_id, location_id, SUM(quantity), MIN(expire_at), 0, 0, 0, 0, 0, 0, 0, 0 \
             FROM reserved_quantities FORCE INDEX (PRIMARY) WHERE {} AND expire_at > {} GROUP BY shop_id, item_id, location_id",
            keys,
            NOW
        )
    });
    Sql::join(" UNION ALL ", levels.chain(holds))
}

/// The next `limit` levels of all shops, in key order.
fn after(key: LevelKey, limit: usize) -> Sql {
    sql!(
        "FROM inventory_levels l FORCE INDEX (PRIMARY) WHERE shop_id > {0} OR (shop_id = {0} AND item_id > {1}) \
         OR (shop_id = {0} AND item_id = {1} AND location_id > {2}) ORDER BY shop_id, item_id, location_id LIMIT {3}",
        key.shop,
        key.item,
        key.location,
        limit
    )
}

const OWN_ROWS: Keyword =
    Keyword("shop_id = l.shop_id AND item_id = l.item_id AND location_id = l.location_id");

pub fn walk(key: LevelKey, limit: usize) -> Select<LevelRow> {
    Select::new([sql!("SELECT {} {}", COLUMNS, after(key, limit))])
}

/// As [`walk`], with the units in each level's hold rows, expired or not.
pub fn walk_with_holds(key: LevelKey, limit: usize) -> Select<(LevelRow, i64)> {
    Select::new([sql!(
        "SELECT {}, (SELECT COALESCE(SUM(quantity), 0) FROM reserved_quantities FORCE INDEX (PRIMARY) WHERE {}) {}",
        COLUMNS,
        OWN_ROWS,
        after(key, limit)
    )])
}

/// As [`walk`], with only the most that each level could keep in its pool.
pub fn walk_ceilings(key: LevelKey, limit: usize) -> Select<(LevelKey, i64)> {
    Select::new([sql!(
        "SELECT shop_id, item_id, location_id, IF(untracked, 0, LEAST(unsold, unsold - safety_stock + backorder_limit)) {}",
        after(key, limit)
    )])
}

/// In one snapshot: each level, its held units, its pool's rows, and those of them that lie outside
/// the ids that the ledger gives the pool.
pub fn audit(keys: impl IntoIterator<Item = LevelKey>) -> Select<(LevelRow, i64, i64, i64)> {
    Select::new(of_levels(keys).into_iter().map(|keys| {
        sql!(
            "SELECT {0}, (SELECT COALESCE(SUM(quantity), 0) FROM reserved_quantities FORCE INDEX (PRIMARY) WHERE {1}), \
             (SELECT COUNT(*) FROM reservation_units FORCE INDEX (PRIMARY) WHERE {1}), \
             (SELECT COUNT(*) FROM reservation_units FORCE INDEX (PRIMARY) WHERE {1} AND (unit_id < l.pool_floor OR unit_id >= l.next_unit)) \
             FROM inventory_levels l FORCE INDEX (PRIMARY) WHERE {2}",
            COLUMNS,
            OWN_ROWS,
            keys
        )
    }))
}

fn write(rows: &[LevelRow], then: Keyword) -> Write {
    let fields = |&LevelRow { key, level, pool }: &LevelRow| {
        let policy =
            (level.policy.safety_stock, level.policy.backorder_limit, level.policy.untracked);
        (
            key,
            (level.unsold, level.issued),
            policy,
            (level.counted_at, level.moved_at),
            (pool.floor, pool.next_unit, pool.busy_at),
        )
    };
    let statement =
        |rows| sql!("INSERT INTO inventory_levels ({}) VALUES {} {}", COLUMNS, rows, then);
    Write::new(crate::db::values(rows.iter().map(fields)).into_iter().map(statement))
}

pub fn insert(rows: &[LevelRow]) -> Write {
    write(rows, Keyword(""))
}

/// Fewer levels than this are not worth a statement of their own, beside the one for the rest.
const LEVELS_PER_UPDATE: usize = 8;

/// Writes back rows that this transaction has locked, each given as it was and as it is to be.
///
/// In a batch of claims most levels change alike, and an UPDATE of those costs MySQL half of what
/// rewriting their rows does.
pub fn update(changes: Vec<(LevelRow, LevelRow)>) -> Write {
    let sale = |(before, after): &(LevelRow, LevelRow)| {
        let Level { unsold, issued, moved_at, .. } = after.level;
        let only_sold = *after
            == LevelRow { level: Level { unsold, issued, moved_at, ..before.level }, ..*before };
        let moved_at = Some(moved_at).filter(|&at| at != before.level.moved_at);
        only_sold.then_some((before.level.unsold - unsold, before.level.issued - issued, moved_at))
    };
    let (mut statements, mut rewritten) = (Vec::new(), Vec::new());
    let enough = LEVELS_PER_UPDATE.min(changes.len());
    for (sale, alike) in changes.into_iter().into_group_map_by(sale) {
        let rows = alike.iter().map(|&(_, after)| after);
        let Some((sold, returned, moved_at)) = sale.filter(|_| alike.len() >= enough) else {
            rewritten.extend(rows);
            continue;
        };
        let time = moved_at.map(|at| sql!(", moved_at = {}", at)).unwrap_or_default();
        statements.extend(of_levels(rows.map(|row| row.key)).into_iter().map(|keys| {
            sql!(
                "UPDATE inventory_levels FORCE INDEX (PRIMARY) SET unsold = unsold - ({}), issued = issued - ({}) {} WHERE {}",
                sold,
                returned,
                time,
                keys
            )
        }));
    }
    Write::new(statements).and(rewrite(&rewritten))
}

/// Writes back whole rows that this transaction has locked.
pub fn rewrite(rows: &[LevelRow]) -> Write {
    write(
        rows,
        Keyword(
            "ON DUPLICATE KEY UPDATE unsold = VALUES(unsold), issued = VALUES(issued), safety_stock = VALUES(safety_stock), \
             backorder_limit = VALUES(backorder_limit), untracked = VALUES(untracked), counted_at = VALUES(counted_at), \
             moved_at = VALUES(moved_at), pool_floor = VALUES(pool_floor), next_unit = VALUES(next_unit), busy_at = VALUES(busy_at)",
        ),
    )
}
