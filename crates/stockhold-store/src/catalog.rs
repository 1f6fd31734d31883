//! What a server remembers of shops and items.
//!
//! An item's id is checked when it leads to no level. A shop's locations are checked against their
//! version before anything rests on them. The rest are hints, and a wrong hint only costs time.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Weighter};
use stockhold_core::{Cart, Item, ItemId, LevelKey, LocationId, Locations, ShopId, Time};

use crate::db::Conn;
use crate::tables::{items, shops};
use crate::{Error, Result};

/// About 20 MB with short SKUs, and 45 MB with the longest.
const CACHED_ITEMS: usize = 100_000;
const CACHED_LOCATIONS: u64 = 100_000;

pub type Shops = HashMap<ShopId, Arc<Locations>>;
pub type Items<'a> = HashMap<(ShopId, &'a str), Arc<KnownItem>>;

pub struct KnownItem {
    pub id: ItemId,
    pub hints: Mutex<Vec<PoolHint>>,
}

#[derive(Clone, Copy, Debug)]
pub struct PoolHint {
    pub location: LocationId,
    /// Where this server's next take starts, past the units that it has deleted.
    pub from: i64,
    /// Whether the unit `from` is likely to be there, since no other server seems to use the pool.
    pub undisturbed: bool,
    /// Units that may be taken before the level is surveyed again.
    pub credit: i64,
    /// Whether the last survey needed the level's holds.
    pub scarce: bool,
}

#[derive(Clone)]
struct ByLocations;

impl Weighter<ShopId, Arc<Locations>> for ByLocations {
    fn weight(&self, _: &ShopId, locations: &Arc<Locations>) -> u64 {
        2 + locations.ranked().len() as u64
    }
}

/// Looks up a `(ShopId, String)` without making the `String`.
#[derive(Hash)]
struct SkuRef<'a>(ShopId, &'a str);

impl Equivalent<(ShopId, String)> for SkuRef<'_> {
    fn equivalent(&self, (shop, sku): &(ShopId, String)) -> bool {
        self.0 == *shop && self.1 == sku
    }
}

pub struct Catalog {
    shops: Cache<ShopId, Arc<Locations>, ByLocations>,
    items: Cache<(ShopId, String), Arc<KnownItem>>,
}

impl Catalog {
    pub fn new() -> Self {
        // Few shards, so that one has room for the shop with the most locations.
        let options = quick_cache::OptionsBuilder::new()
            .shards(2)
            .estimated_items_capacity(10_000)
            .weight_capacity(CACHED_LOCATIONS)
            .build();
        let shops = Cache::with_options(
            options.expect("the options are constant"),
            ByLocations,
            Default::default(),
            Default::default(),
        );
        Self { shops, items: Cache::new(CACHED_ITEMS) }
    }

    /// The items and the shops that these carts name.
    pub async fn look_up<'a>(
        &self,
        conn: &mut Conn,
        carts: &[(ShopId, &'a Cart)],
    ) -> Result<(Items<'a>, Shops)> {
        let skus = |&(shop, cart): &(ShopId, &'a Cart)| {
            cart.lines.iter().map(move |line| (shop, line.sku.as_str()))
        };
        let skus = carts.iter().flat_map(skus).collect();
        let items = self.items(conn, skus).await?;
        Ok((items, self.shops(conn, carts.iter().map(|&(shop, _)| shop).collect()).await?))
    }

    /// Those of `skus` that their shops have stocked.
    pub async fn items<'a>(
        &self,
        conn: &mut Conn,
        skus: Vec<(ShopId, &'a str)>,
    ) -> Result<Items<'a>> {
        let mut found = Items::with_capacity(skus.len());
        let mut missing = Vec::new();
        for (shop, sku) in skus.into_iter().unique() {
            match self.items.get(&SkuRef(shop, sku)) {
                Some(item) => _ = found.insert((shop, sku), item),
                None => missing.push((shop, sku)),
            }
        }
        let mut ids: HashMap<_, _> = conn.fetch(items::ids(missing.iter().copied())).await?;
        for (shop, sku) in missing {
            if let Some((key, id)) = ids.remove_entry(&(shop, sku.to_owned())) {
                let item = Arc::new(KnownItem { id, hints: Mutex::default() });
                self.items.insert(key, Arc::clone(&item));
                found.insert((shop, sku), item);
            }
        }
        Ok(found)
    }

    /// Fails with a conflict if any of the `known` items that `lacks_levels` has another id by now. A
    /// database that has lost commits gives a new one to a SKU that is stocked again.
    pub async fn confirm_items(
        &self,
        conn: &mut Conn,
        known: &Items<'_>,
        lacks_levels: impl Fn(ShopId, ItemId) -> bool,
    ) -> Result<()> {
        let doubtful =
            known.iter().filter(|((shop, _), item)| lacks_levels(*shop, item.id)).collect_vec();
        let select = items::ids(doubtful.iter().map(|&(&sku, _)| sku));
        let ids: HashMap<_, _> = conn.fetch(select).await?;
        let mut outcome = Ok(());
        for (&(shop, sku), item) in doubtful {
            if ids.get(&SkuRef(shop, sku)) != Some(&item.id) {
                self.items.remove(&SkuRef(shop, sku));
                outcome = Err(Error::Conflict("an item's id changed"));
            }
        }
        outcome
    }

    /// The shops' locations as last seen. See [`Catalog::confirm`].
    pub async fn shops(&self, conn: &mut Conn, wanted: Vec<ShopId>) -> Result<Shops> {
        let mut found = Shops::new();
        let mut missing = Vec::new();
        for shop in wanted.into_iter().unique() {
            match self.shops.get(&shop) {
                Some(locations) => _ = found.insert(shop, locations),
                None => missing.push(shop),
            }
        }
        for (shop, locations) in load(conn, missing).await? {
            self.shops.insert(shop, Arc::clone(&locations));
            found.insert(shop, locations);
        }
        Ok(found)
    }

    /// Fails with a conflict unless `shops` have the `versions` that were just read. Versions never
    /// repeat, so the locations were then the same all the while since they were loaded.
    pub fn confirm(&self, shops: &Shops, versions: &[(ShopId, i64, Time)]) -> Result<()> {
        let versions: HashMap<_, _> =
            versions.iter().map(|&(shop, version, _)| (shop, version)).collect();
        let mut outcome = Ok(());
        for (shop, locations) in shops {
            if locations.version != versions.get(shop).copied().unwrap_or_default() {
                self.shops.remove(shop);
                outcome = Err(Error::Conflict("locations changed"));
            }
        }
        outcome
    }

    /// A shop's locations as they are now. Not for a transaction that has changed them.
    pub async fn current(&self, conn: &mut Conn, shop: ShopId) -> Result<Arc<Locations>> {
        let mut shops = self.shops(conn, vec![shop]).await?;
        let versions: Vec<_> = conn.fetch(shops::versions([shop])).await?;
        if self.confirm(&shops, &versions).is_err() {
            shops = load(conn, vec![shop]).await?;
        }
        Ok(shops.remove(&shop).unwrap_or_default())
    }
}

/// The items that have these levels.
pub fn group_by_item(
    levels: impl IntoIterator<Item = LevelKey>,
) -> HashMap<(ShopId, ItemId), Item> {
    let mut items = HashMap::new();
    for LevelKey { shop, item, location } in levels {
        let new = || Item { id: item, locations: Vec::new() };
        items.entry((shop, item)).or_insert_with(new).locations.push(location);
    }
    items
}

/// Reads the shops' locations from the database.
pub async fn load(conn: &mut Conn, wanted: Vec<ShopId>) -> Result<Shops> {
    let rows: Vec<_> = conn.fetch(shops::locations(wanted.iter().copied())).await?;
    let mut rows = rows.into_iter().into_group_map();
    let locations = |shop| {
        let (versions, list): (Vec<i64>, _) =
            rows.remove(&shop).unwrap_or_default().into_iter().unzip();
        (shop, Arc::new(Locations::new(versions.first().copied().unwrap_or_default(), list)))
    };
    Ok(wanted.into_iter().map(locations).collect())
}
