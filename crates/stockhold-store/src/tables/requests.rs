//! `stock_requests`: the idempotency keys of stock writes.

use stockhold_core::{ShopId, Time};

use super::of_names;
use crate::db::{NOW, Select, Write, from_row, pack, sql};

pub struct Request {
    pub fingerprint: Vec<u8>,
    pub superseded: Vec<usize>,
}

from_row! {
    Request => |row| Self { fingerprint: row.get()?, superseded: row.unpack()? };
}

pub fn read(shop: ShopId, id: &str) -> Select<Request> {
    Select::new([sql!(
        "SELECT fingerprint, superseded FROM stock_requests WHERE shop_id = {} AND request_id = {}",
        shop,
        id
    )])
}

/// Fails with a conflict if the id is taken, and waits if another transaction is inserting it.
pub fn insert(shop: ShopId, id: &str, fingerprint: &[u8]) -> Write {
    let row = (shop, id, fingerprint, pack::<[usize]>(&[]), NOW);
    super::insert(
        "stock_requests (shop_id, request_id, fingerprint, superseded, created_at)",
        [row],
        "",
    )
}

pub fn set_superseded(shop: ShopId, id: &str, entries: &[usize]) -> Write {
    Write::new([sql!(
        "UPDATE stock_requests SET superseded = {} WHERE shop_id = {} AND request_id = {}",
        pack(entries),
        shop,
        id
    )])
}

pub fn due(until: Time, limit: usize) -> Select<(ShopId, String)> {
    Select::new([sql!(
        "SELECT shop_id, request_id FROM stock_requests FORCE INDEX (due) WHERE created_at <= {} LIMIT {}",
        until,
        limit
    )])
}

/// Deletes those of `ids` that have not been used again since `until`.
pub fn purge<'a>(ids: impl IntoIterator<Item = (ShopId, &'a str)>, until: Time) -> Write {
    let still = |ids| sql!("{} AND created_at + 0 <= {}", ids, until);
    super::delete("stock_requests", of_names("request_id", ids).into_iter().map(still).collect())
}
