//! `items`: the number of each SKU.

use stockhold_core::{ItemId, ShopId};

use super::of_names;
use crate::db::{Cell, Select, Sql, Write, matching, sql};

pub(super) fn of_items(items: impl IntoIterator<Item = (ShopId, ItemId)>) -> Vec<Sql> {
    matching(
        ["shop_id", "item_id"],
        items.into_iter().map(|(shop, item)| [shop.0, item.0].map(Cell::Number)),
    )
}

pub fn ids<'a>(
    skus: impl IntoIterator<Item = (ShopId, &'a str)>,
) -> Select<((ShopId, String), ItemId)> {
    let statement =
        |skus| sql!("SELECT shop_id, sku, item_id FROM items FORCE INDEX (PRIMARY) WHERE {}", skus);
    Select::new(of_names("sku", skus).into_iter().map(statement))
}

pub fn skus(
    items: impl IntoIterator<Item = (ShopId, ItemId)>,
) -> Select<((ShopId, ItemId), String)> {
    let statement =
        |items| sql!("SELECT shop_id, item_id, sku FROM items FORCE INDEX (by_id) WHERE {}", items);
    Select::new(of_items(items).into_iter().map(statement))
}

/// A shop's items in order of SKU, from `first` on.
pub fn from(shop: ShopId, first: &str, limit: usize) -> Select<(String, ItemId)> {
    Select::new([sql!(
        "SELECT sku, item_id FROM items FORCE INDEX (PRIMARY) WHERE shop_id = {} AND sku >= {} ORDER BY sku LIMIT {}",
        shop,
        first,
        limit
    )])
}

pub fn insert<'a>(shop: ShopId, items: impl IntoIterator<Item = (&'a str, ItemId)>) -> Write {
    super::insert(
        "items (shop_id, sku, item_id)",
        items.into_iter().map(|(sku, item)| (shop, sku, item)),
        "",
    )
}
