//! Every statement, by table.
//!
//! Statements that lock or delete by a list of keys name their index. On a small table MySQL would
//! rather scan, and a scan waits on rows that belong to others. Those that want only keys read
//! one column more: with statistics from before an import, MySQL scans an index that covers them.

pub mod backlog;
pub mod events;
pub mod heartbeat;
pub mod holds;
pub mod items;
pub mod levels;
pub mod movements;
pub mod outbox;
pub mod requests;
pub mod reservations;
pub mod rollout;
pub mod server;
pub mod shops;
pub mod units;

use stockhold_core::{LevelKey, ShopId, Time};

use crate::db::{Cell, Keyword, Literal, NOW, Select, Sql, Write, matching, sql, values};

/// No client can name this shop. Rows that belong to the whole service are its.
pub const NO_SHOP: ShopId = ShopId(0);

/// The clock of the database that has the shop: without a table, vtgate would ask any shard. In a
/// script it is read after the statements before it have got their locks.
pub fn now(shop: ShopId) -> Select<Time> {
    Select::new([sql!("SELECT {}, COUNT(*) FROM shops WHERE shop_id = {}", NOW, shop)])
}

fn of_shops(shops: impl IntoIterator<Item = ShopId>) -> Vec<Sql> {
    matching(["shop_id"], shops.into_iter().map(|shop| [Cell::Number(shop.0)]))
}

/// Matches rows whose key is a shop and a name.
fn of_names<'a>(
    column: &'static str,
    names: impl IntoIterator<Item = (ShopId, &'a str)>,
) -> Vec<Sql> {
    matching(
        ["shop_id", column],
        names.into_iter().map(|(shop, name)| [Cell::Number(shop.0), Cell::Text(name)]),
    )
}

fn of_levels(keys: impl IntoIterator<Item = LevelKey>) -> Vec<Sql> {
    let cells = |key: LevelKey| [key.shop.0, key.item.0, key.location.0].map(Cell::Number);
    matching(["shop_id", "item_id", "location_id"], keys.into_iter().map(cells))
}

/// Matches rows whose key is a level and one number more.
fn within_levels(
    column: &'static str,
    keys: impl IntoIterator<Item = (LevelKey, i64)>,
) -> Vec<Sql> {
    let cells = |(key, number): (LevelKey, i64)| {
        [key.shop.0, key.item.0, key.location.0, number].map(Cell::Number)
    };
    matching(["shop_id", "item_id", "location_id", column], keys.into_iter().map(cells))
}

fn of_level(key: LevelKey) -> Sql {
    sql!("shop_id = {} AND item_id = {} AND location_id = {}", key.shop, key.item, key.location)
}

/// `into` is a table with its columns, and `then` what follows the rows.
fn insert<T: Literal>(
    into: &'static str,
    rows: impl IntoIterator<Item = T>,
    then: &'static str,
) -> Write {
    Write::new(
        values(rows)
            .into_iter()
            .map(|rows| sql!("INSERT INTO {} VALUES {} {}", Keyword(into), rows, Keyword(then))),
    )
}

fn delete(table: &'static str, conditions: Vec<Sql>) -> Write {
    let statement =
        |keys| sql!("DELETE /*+ INDEX({0} PRIMARY) */ FROM {0} WHERE {1}", Keyword(table), keys);
    Write::new(conditions.into_iter().map(statement))
}
