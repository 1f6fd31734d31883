//! `shops` and their `locations`.

use stockhold_core::{Location, ShopId, Time};

use super::{insert, of_shops};
use crate::db::{NOW, Select, Write, from_row, sql};

from_row! {
    Location => |row| Self { id: row.get()?, name: row.get()?, priority: row.get()?, paused: row.get()? };
}

/// Each shop's `locations_version`, and the time.
pub fn versions(shops: impl IntoIterator<Item = ShopId>) -> Select<(ShopId, i64, Time)> {
    Select::new(
        of_shops(shops).into_iter().map(|shops| {
            sql!("SELECT shop_id, locations_version, {} FROM shops WHERE {}", NOW, shops)
        }),
    )
}

/// Each location with the version that it belongs to.
pub fn locations(shops: impl IntoIterator<Item = ShopId>) -> Select<(ShopId, (i64, Location))> {
    Select::new(of_shops(shops).into_iter().map(|shops| {
        sql!(
            "SELECT shop_id, locations_version, location_id, name, priority, paused \
             FROM shops JOIN locations USING (shop_id) WHERE {}",
            shops
        )
    }))
}

pub fn locations_after(shop: ShopId, name: &str, limit: usize) -> Select<Location> {
    Select::new([sql!(
        "SELECT location_id, name, priority, paused FROM locations WHERE shop_id = {} AND name > {} ORDER BY name LIMIT {}",
        shop,
        name,
        limit
    )])
}

/// Locks the shop's row, creating it if need be, and gives its locations a new version.
pub fn begin_change(shop: ShopId, version: i64) -> Write {
    insert(
        "shops (shop_id, locations_version)",
        [(shop, version)],
        "ON DUPLICATE KEY UPDATE locations_version = VALUES(locations_version)",
    )
}

pub fn put_locations<'a>(shop: ShopId, locations: impl IntoIterator<Item = &'a Location>) -> Write {
    insert(
        "locations (shop_id, name, location_id, priority, paused)",
        locations.into_iter().map(|at| (shop, &at.name, at.id, at.priority, at.paused)),
        "ON DUPLICATE KEY UPDATE priority = VALUES(priority), paused = VALUES(paused)",
    )
}

pub fn history_from(shop: ShopId) -> Select<Time> {
    Select::new([sql!("SELECT history_from FROM shops WHERE shop_id = {}", shop)])
}

pub fn forget_history(shops: impl IntoIterator<Item = ShopId>, before: Time) -> Write {
    Write::new(of_shops(shops).into_iter().map(|shops| {
        sql!("UPDATE shops FORCE INDEX (PRIMARY) SET history_from = GREATEST(history_from, {}) WHERE {}", before, shops)
    }))
}

pub fn after(shop: ShopId, limit: usize) -> Select<ShopId> {
    Select::new([sql!(
        "SELECT shop_id FROM shops WHERE shop_id > {} ORDER BY shop_id LIMIT {}",
        shop,
        limit
    )])
}
