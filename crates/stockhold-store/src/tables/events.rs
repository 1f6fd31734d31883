//! `feeds` and `events`: each shop's numbered changes.

use stockhold_core::{ShopId, Time};

use super::of_shops;
use super::outbox::Payload;
use crate::db::{Cell, Keyword, Select, Write, matching, pack, sql};

fn select_heads(
    shops: impl IntoIterator<Item = ShopId>,
    locking: Keyword,
) -> Select<(ShopId, i64)> {
    let statement = |shops| {
        sql!("SELECT shop_id, head FROM feeds FORCE INDEX (PRIMARY) WHERE {} {}", shops, locking)
    };
    Select::new(of_shops(shops).into_iter().map(statement))
}

pub fn heads(shops: impl IntoIterator<Item = ShopId>) -> Select<(ShopId, i64)> {
    select_heads(shops, Keyword(""))
}

/// Leaves out the feeds that another sequencer is working on.
pub fn lock_heads(shops: impl IntoIterator<Item = ShopId>) -> Select<(ShopId, i64)> {
    select_heads(shops, Keyword("FOR UPDATE SKIP LOCKED"))
}

/// Fails with a conflict if another sequencer has just created one of them.
pub fn create_feeds(heads: impl IntoIterator<Item = (ShopId, i64)>) -> Write {
    super::insert("feeds (shop_id, head)", heads, "")
}

/// Writes the heads of feeds that this transaction has locked.
pub fn raise_heads(heads: impl IntoIterator<Item = (ShopId, i64)>) -> Write {
    super::insert("feeds (shop_id, head)", heads, "ON DUPLICATE KEY UPDATE head = VALUES(head)")
}

pub fn insert(rows: impl IntoIterator<Item = (ShopId, i64, Payload)>, now: Time) -> Write {
    let fields = |(shop, number, payload): (ShopId, i64, Payload)| {
        (shop, number, now, pack(&payload.levels), payload.changes)
    };
    super::insert(
        "events (shop_id, number, created_at, levels, changes)",
        rows.into_iter().map(fields),
        "",
    )
}

/// The number and size of a feed's rows from `first` on.
pub fn sizes(shop: ShopId, first: i64, limit: usize) -> Select<(i64, usize)> {
    Select::new([sql!(
        "SELECT number, bytes FROM events FORCE INDEX (PRIMARY) \
         WHERE shop_id = {} AND number >= {} ORDER BY number LIMIT {}",
        shop,
        first,
        limit
    )])
}

pub fn between(shop: ShopId, first: i64, last: i64) -> Select<(i64, Payload)> {
    Select::new([sql!(
        "SELECT number, levels, changes FROM events FORCE INDEX (PRIMARY) WHERE shop_id = {} AND number BETWEEN {} AND {} ORDER BY number",
        shop,
        first,
        last
    )])
}

pub fn due(until: Time, limit: usize) -> Select<(ShopId, i64)> {
    Select::new([sql!(
        "SELECT shop_id, number FROM events FORCE INDEX (due) WHERE created_at <= {} ORDER BY created_at LIMIT {}",
        until,
        limit
    )])
}

pub fn delete(rows: &[(ShopId, i64)]) -> Write {
    super::delete(
        "events",
        matching(
            ["shop_id", "number"],
            rows.iter().map(|&(shop, number)| [shop.0, number].map(Cell::Number)),
        ),
    )
}
