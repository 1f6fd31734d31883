//! The levels: their names, kept in memory, and the statements that change their rows.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use sqlx::Row;
use stockhold_proto::v1::{Line, StockCount};

use super::{
    database::{Database, literal},
    failure::Failure,
};

pub type LevelId = i64;
/// Units by level, in the order in which ledger rows are locked.
pub type Quantities = BTreeMap<LevelId, i64>;

/// Names a reservation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CartId {
    pub shop: i64,
    pub token: String,
}

impl CartId {
    /// The values of `shop_id, reservation_id`.
    pub fn sql(&self) -> String {
        format!("{},{}", self.shop, literal(&self.token))
    }
}

/// A cart's units of one SKU, and the SKU's levels in the order of their locations' names.
pub struct Demand {
    pub levels: Vec<LevelId>,
    pub quantity: i64,
}

/// The cart of a design that serves each SKU from one location.
pub fn at_only_location(demands: &[Demand]) -> Result<Quantities, Failure> {
    let only = |demand: &Demand| match demand.levels[..] {
        [level] => Ok((level, demand.quantity)),
        _ => Err(Failure::Unsupported("routing over several locations")),
    };
    demands.iter().map(only).collect()
}

#[derive(Default)]
pub struct Catalog {
    shops: HashMap<i64, HashMap<String, BTreeMap<String, LevelId>>>,
    last_id: LevelId,
}

impl Catalog {
    pub async fn load(database: &Database) -> Result<Self, Failure> {
        let sql = "SELECT level_id, shop_id, CONVERT(sku USING utf8mb4), \
                   CONVERT(location USING utf8mb4) FROM levels";
        let mut catalog = Self::default();
        for row in database.lease().await?.finish(sql.into()).await? {
            catalog.insert(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
        }
        Ok(catalog)
    }

    fn insert(&mut self, id: LevelId, shop: i64, sku: String, location: String) {
        self.shops.entry(shop).or_default().entry(sku).or_default().insert(location, id);
        self.last_id = self.last_id.max(id);
    }

    /// Names new levels. Returns their stock and the statement that creates their rows.
    pub fn add(
        &mut self,
        shop: i64,
        counts: &[StockCount],
    ) -> Result<(Quantities, String), Failure> {
        let exists = |count: &StockCount| {
            self.levels(shop, &count.sku).is_some_and(|levels| levels.contains_key(&count.location))
        };
        if counts.iter().any(exists) {
            return Err(Failure::Unsupported("way to change a level that exists"));
        }
        let (mut stock, mut rows) = (Quantities::new(), Vec::new());
        for count in counts {
            let (id, unsold) = (self.last_id + 1, count.unsold());
            self.insert(id, shop, count.sku.clone(), count.location.clone());
            stock.insert(id, unsold);
            let (sku, location) = (literal(&count.sku), literal(&count.location));
            rows.push(format!("({id},{shop},{sku},{location},{unsold})"));
        }
        let columns = "level_id, shop_id, sku, location, unsold";
        Ok((stock, format!("INSERT INTO levels ({columns}) VALUES {}", rows.join(","))))
    }

    fn levels(&self, shop: i64, sku: &str) -> Option<&BTreeMap<String, LevelId>> {
        self.shops.get(&shop)?.get(sku)
    }

    pub fn demands(&self, shop: i64, lines: &[Line]) -> Result<Vec<Demand>, Failure> {
        let mut by_sku = BTreeMap::<&str, i64>::new();
        for line in lines {
            *by_sku.entry(&line.sku).or_default() += i64::from(line.quantity);
        }
        let demand = |(sku, quantity)| {
            let levels = self.levels(shop, sku).ok_or(Failure::UnknownSku)?;
            Ok(Demand { levels: levels.values().copied().collect(), quantity })
        };
        by_sku.into_iter().map(demand).collect()
    }
}

pub fn total(quantities: impl IntoIterator<Item = (LevelId, i64)>) -> Quantities {
    let mut total = Quantities::new();
    for (level, quantity) in quantities {
        *total.entry(level).or_default() += quantity;
    }
    total
}

/// Sets units aside. The table's CHECK constraint refuses more than there are.
pub fn issue(units: &Quantities) -> String {
    update(units, |units| format!("issued = issued + {units}"))
}

/// Sells units that were set aside.
pub fn sell_issued(units: &Quantities) -> String {
    update(units, |units| format!("unsold = unsold - {units}, issued = issued - {units}"))
}

/// Sells units that were held outside the database.
pub fn sell(units: &Quantities) -> String {
    update(units, |units| format!("unsold = unsold - {units}"))
}

fn update(units: &Quantities, assignments: impl Fn(&str) -> String) -> String {
    let cases =
        units.iter().format_with(" ", |(level, n), f| f(&format_args!("WHEN {level} THEN {n}")));
    format!(
        "UPDATE /*+ INDEX(levels PRIMARY) */ levels SET {} WHERE level_id IN ({})",
        assignments(&format!("CASE level_id {cases} END")),
        units.keys().format(",")
    )
}
