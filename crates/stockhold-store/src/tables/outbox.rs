//! `outbox`: changes that wait for their place in a feed.

use serde::{Deserialize, Serialize};
use stockhold_core::{BatchId, ItemId, LocationId, ShopId, Time};

use super::of_shops;
use crate::db::{Cell, Select, Sql, Write, from_row, matching, pack, shares_of, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub shop: ShopId,
    pub written_at: Time,
    pub batch: BatchId,
}

/// A level whose availability changed, with the units that were drawn from its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    pub item: ItemId,
    pub location: LocationId,
    pub drawn: i64,
}

/// What one or more transactions did in one shop.
#[derive(Debug, Default)]
pub struct Payload {
    pub levels: Vec<Touch>,
    /// Packed [`crate::journal::Change`]s, end to end, so that payloads merge without being read.
    pub changes: Vec<u8>,
}

from_row! {
    Key => |row| Self { shop: row.get()?, written_at: row.get()?, batch: row.get()? };
    Payload => |row| Self { levels: row.unpack()?, changes: row.get()? };
}

fn of_keys(keys: &[Key]) -> Vec<Sql> {
    let cells = |key: &Key| [key.shop.0, key.written_at.0, key.batch.0].map(Cell::Number);
    matching(["shop_id", "written_at", "batch_id"], keys.iter().map(cells))
}

pub fn insert(rows: impl IntoIterator<Item = (Key, Payload)>) -> Write {
    let fields = |(key, payload): (Key, Payload)| {
        (key.shop, key.written_at, key.batch, pack(&payload.levels), payload.changes)
    };
    super::insert(
        "outbox (shop_id, written_at, batch_id, levels, changes)",
        rows.into_iter().map(fields),
        "",
    )
}

/// The shop of each of the next rows.
pub fn shops_after(shop: ShopId, limit: usize) -> Select<ShopId> {
    Select::new([sql!(
        "SELECT shop_id FROM outbox WHERE shop_id > {} ORDER BY shop_id LIMIT {}",
        shop,
        limit
    )])
}

/// The first rows of these shops, with their sizes.
pub fn first(shops: impl IntoIterator<Item = ShopId>, limit: usize) -> Select<(Key, usize)> {
    Select::new(of_shops(shops).into_iter().map(|shops| {
        sql!(
            "SELECT shop_id, written_at, batch_id, bytes FROM outbox FORCE INDEX (PRIMARY) \
             WHERE {} ORDER BY shop_id, written_at, batch_id LIMIT {}",
            shops,
            limit
        )
    }))
}

pub fn read(keys: &[Key]) -> Select<(Key, Payload)> {
    Select::new(of_keys(keys).into_iter().map(|keys| {
        sql!(
            "SELECT shop_id, written_at, batch_id, levels, changes FROM outbox FORCE INDEX (PRIMARY) \
             WHERE {} ORDER BY shop_id, written_at, batch_id",
            keys
        )
    }))
}

pub fn delete(keys: &[Key]) -> Write {
    super::delete("outbox", of_keys(keys)).expecting(shares_of(keys.len()))
}
