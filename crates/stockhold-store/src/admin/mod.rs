//! What operators ask: how pools stand, and who holds the database's connections.

mod holders;
mod pools;

use std::collections::HashMap;

use itertools::Itertools;
use stockhold_core::LevelKey;

pub use self::holders::{Holder, Holders};
pub use self::pools::{PoolChoice, PoolStatus};
use crate::db::Conn;
use crate::tables::items;
use crate::{Result, catalog};

/// The SKU and the location of each level.
pub async fn names(conn: &mut Conn, keys: &[LevelKey]) -> Result<Vec<(String, String)>> {
    let skus: HashMap<_, _> =
        conn.fetch(items::skus(keys.iter().map(|key| (key.shop, key.item)))).await?;
    let shops = catalog::load(conn, keys.iter().map(|key| key.shop).unique().collect()).await?;
    let name = |key: &LevelKey| {
        let location = shops[&key.shop].get(key.location).map(|at| at.name.clone());
        (skus.get(&(key.shop, key.item)).cloned().unwrap_or_default(), location.unwrap_or_default())
    };
    Ok(keys.iter().map(name).collect())
}
