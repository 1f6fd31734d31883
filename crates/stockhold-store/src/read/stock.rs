//! Levels and locations.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use stockhold_core::{
    ItemId, LevelKey, Location, LocationId, Locations, ShopId, StockLevel, limits,
};

use super::Page;
use crate::catalog::Catalog;
use crate::db::{Conn, Tag, retrying};
use crate::tables::levels::Surveyed;
use crate::tables::{self, items, shops};
use crate::{Result, Store};

/// Level keys that one statement reads while a page is being found. One item never has more.
const KEYS_READ: usize = limits::SHOP_LOCATIONS + 1;

/// Asks for the levels of `skus` at `at`, or everywhere if that is empty.
pub struct StockQuery<'a> {
    pub shop: ShopId,
    pub skus: &'a [String],
    pub at: &'a [String],
    pub size: usize,
    pub from: Option<(usize, LocationId)>,
}

pub struct Stock {
    /// A position is an index into the distinct SKUs, and the last location already listed for it.
    pub page: Page<StockLevel, (usize, LocationId)>,
    pub unknown_skus: Vec<String>,
}

impl Store {
    /// With `allow_stale`, a replica answers if it can.
    pub async fn get_stock(&self, query: &StockQuery<'_>, allow_stale: bool) -> Result<Stock> {
        if let Some(replica) = self.replica.get().filter(|_| allow_stale)
            && let Some(stock) = replica.get_stock(query).await
        {
            return Ok(stock);
        }
        retrying(|| {
            self.db.transact(Tag::Read, async |conn| stock(conn, &self.catalog, query).await)
        })
        .await
    }

    /// All levels in order of SKU. A position is the last SKU and location already listed.
    pub async fn list_stock(
        &self,
        shop: ShopId,
        at: &[String],
        size: usize,
        from: Option<(String, LocationId)>,
    ) -> Result<Page<StockLevel, (String, LocationId)>> {
        let conn = &mut self.db.conn(Tag::Read).await?;
        let (sku, after) = from.unwrap_or_default();
        // The first item may be used up, and one more shows whether the list goes on.
        let window = if at.is_empty() { size } else { limits::PAGE } + 2;
        let items: Vec<_> = conn.fetch(items::from(shop, &sku, window)).await?;
        let Page { entries, next } =
            page_of_levels(conn, &self.catalog, shop, &items, after, at, size).await?;
        let window_end = (items.len() == window).then_some((window - 1, LocationId(i64::MAX)));
        Ok(Page {
            entries,
            next: next.or(window_end).map(|(item, location)| (items[item].0.clone(), location)),
        })
    }

    /// Locations in order of name. A position is the last name already listed.
    pub async fn list_locations(
        &self,
        shop: ShopId,
        size: usize,
        from: Option<String>,
    ) -> Result<Page<Location, String>> {
        let select = shops::locations_after(shop, &from.unwrap_or_default(), size + 1);
        let mut entries: Vec<Location> = self.db.conn(Tag::Read).await?.fetch(select).await?;
        let next = (entries.len() > size).then(|| entries[size - 1].name.clone());
        entries.truncate(size);
        Ok(Page { entries, next })
    }
}

pub async fn stock(conn: &mut Conn, catalog: &Catalog, query: &StockQuery<'_>) -> Result<Stock> {
    let &StockQuery { shop, skus, at, size, from } = query;
    let (first, after) = from.unwrap_or_default();
    let skus = skus.iter().map(String::as_str).unique().enumerate().skip(first).collect_vec();
    let known = catalog.items(conn, skus.iter().map(|&(_, sku)| (shop, sku)).collect()).await?;
    let is_known = |&(_, sku): &(usize, &str)| known.contains_key(&(shop, sku));
    let (skus, unknown): (Vec<_>, Vec<_>) = skus.into_iter().partition(is_known);
    let items = skus.iter().map(|&(_, sku)| (sku.to_owned(), known[&(shop, sku)].id)).collect_vec();

    let Page { entries, next } =
        page_of_levels(conn, catalog, shop, &items, after, at, size).await?;
    let listed: HashSet<_> = entries.iter().map(|level| level.sku.as_str()).collect();
    let passed = items.iter().take(next.map_or(items.len(), |(item, _)| item));
    let unlisted: HashSet<_> =
        passed.filter(|(sku, _)| !listed.contains(sku.as_str())).map(|&(_, id)| id).collect();
    catalog.confirm_items(conn, &known, |_, item| unlisted.contains(&item)).await?;
    let page = Page { entries, next: next.map(|(item, location)| (skus[item].0, location)) };
    let unknown_skus =
        unknown.into_iter().filter(|_| from.is_none()).map(|(_, sku)| sku.to_owned()).collect();
    Ok(Stock { page, unknown_skus })
}

/// The first `size` levels of `items` in their order, leaving out the first item's up to `after`.
async fn page_of_levels(
    conn: &mut Conn,
    catalog: &Catalog,
    shop: ShopId,
    items: &[(String, ItemId)],
    after: LocationId,
    at: &[String],
    size: usize,
) -> Result<Page<StockLevel, (usize, LocationId)>> {
    let mut locations = catalog.current(conn, shop).await?;
    let at: Vec<_> =
        at.iter().map(|name| locations.named(name).map(|location| location.id)).try_collect()?;

    // Items are read in growing runs, starting with as many as could fill the page.
    let widest = if at.is_empty() { locations.ranked().len() } else { at.len() };
    let mut run = (size + 2).div_ceil(widest.max(1));
    let (mut found, mut done) = (Vec::new(), 0);
    while found.len() <= size && done < items.len() {
        run = run.min(items.len() - done).min(KEYS_READ / at.len().max(1));
        let ids = items[done..done + run].iter().map(|&(_, id)| id);
        let rows: Vec<_> =
            conn.fetch(tables::levels::stocked_at(shop, ids, &at, KEYS_READ)).await?;
        if rows.len() == KEYS_READ && run > 1 {
            run /= 2;
            continue;
        }
        let mut rows = rows.into_iter().into_group_map();
        for (index, (_, id)) in items.iter().enumerate().skip(done).take(run) {
            let stocked =
                rows.remove(id).unwrap_or_default().into_iter().map(|location| (index, location));
            found.extend(stocked.filter(|&position| position > (0, after)));
        }
        done += run;
        run *= 2;
    }
    let next = (found.len() > size).then(|| found[size - 1]);
    found.truncate(size);
    if found.iter().any(|&(_, location)| locations.get(location).is_none()) {
        locations = catalog.current(conn, shop).await?;
    }
    let named = |(index, location): (usize, _)| {
        (LevelKey { shop, item: items[index].1, location }, items[index].0.clone())
    };
    Ok(Page {
        entries: levels(conn, found.into_iter().map(named).collect(), &locations).await?,
        next,
    })
}

/// The levels `named`, each given with its SKU, as they stand now and in that order.
pub async fn levels(
    conn: &mut Conn,
    named: Vec<(LevelKey, String)>,
    locations: &Locations,
) -> Result<Vec<StockLevel>> {
    let (mut rows, mut held) = (HashMap::new(), HashMap::new());
    let select = tables::levels::with_holds(named.iter().map(|&(key, _)| key));
    for row in conn.fetch::<_, Vec<_>>(select).await? {
        match row {
            Surveyed::Level(row, read_at) => _ = rows.insert(row.key, (row.level, read_at)),
            Surveyed::Held { key, units, .. } => _ = held.insert(key, units),
        }
    }
    let level = |(key, sku): (LevelKey, String)| {
        let (&(level, read_at), location) = (rows.get(&key)?, locations.get(key.location)?);
        let held = held.get(&key).copied().unwrap_or_default();
        let (unsold, policy, paused) = (level.unsold, level.policy, location.paused);
        Some(StockLevel {
            sku,
            location: location.name.clone(),
            unsold,
            held,
            policy,
            paused,
            read_at,
        })
    };
    Ok(named.into_iter().filter_map(level).collect())
}
