//! Creating and changing locations.

use stockhold_core::{Location, LocationId, Locations, Refusal, ShopId, limits};

use crate::db::{Conn, Script, Tag, retrying};
use crate::tables::shops;
use crate::{Result, Store, catalog};

impl Store {
    /// Creates the location if it is new. Every Reserve that starts after this returns, on any
    /// server, reads the shop's new version and so obeys it.
    pub async fn put_location(
        &self,
        shop: ShopId,
        name: &str,
        priority: Option<i32>,
        paused: Option<bool>,
    ) -> Result<Location> {
        retrying(|| {
            self.db.transact(Tag::StockWrite, async |conn| {
                let mut location = lock_with(conn, shop, &[name]).await?.named(name)?.clone();
                location.priority = priority.unwrap_or(location.priority);
                location.paused = paused.unwrap_or(location.paused);
                conn.commit(Script::from([shops::put_locations(shop, [&location])])).await?;
                Ok(location)
            })
        })
        .await
    }
}

/// Locks the shop's row, creates those of the distinct `names` that it lacks, and returns all of
/// its locations. They are not committed, and so must not be cached.
pub async fn lock_with(conn: &mut Conn, shop: ShopId, names: &[&str]) -> Result<Locations> {
    let version = rand::random_range(1..i64::MAX);
    conn.begin();
    conn.run(Script::from([shops::begin_change(shop, version)])).await?;
    let stored = catalog::load(conn, vec![shop]).await?.remove(&shop).unwrap_or_default();
    let mut all = stored.ranked().to_vec();
    for &name in names.iter().filter(|name| stored.named(name).is_err()) {
        all.push(Location {
            id: LocationId(all.len() as i64 + 1),
            name: name.to_owned(),
            priority: 0,
            paused: false,
        });
    }
    if all.len() > limits::SHOP_LOCATIONS {
        return Err(Refusal::invalid(
            "location",
            format!("a shop has at most {} locations", limits::SHOP_LOCATIONS),
        )
        .into());
    }
    conn.run(Script::from([shops::put_locations(shop, &all[stored.ranked().len()..])])).await?;
    Ok(Locations::new(version, all))
}
