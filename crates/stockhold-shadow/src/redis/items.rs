//! Counters, and what Redis knows of the ledger behind each.

use serde_json::json;
use stockhold_core::ShopId;

use super::{ITEMS, REBASE, Redis};
use crate::stock::Supply;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Item {
    /// `None` if the key is missing or holds no integer.
    pub counter: Option<i64>,
    /// [`Supply::base`] as Redis has it, if it has ever been told.
    pub base: Option<i64>,
    pub held: i64,
    /// Whether the ledger is about to be read again.
    pub dirty: bool,
    /// [`Supply::places`].
    pub places: Vec<String>,
    sold: i64,
    ticket: i64,
}

impl Item {
    /// The units that someone other than Stockhold has taken from the counter, or added if negative.
    pub fn taken_by_others(&self) -> Option<i64> {
        Some((self.base? - self.held).saturating_sub(self.counter?))
    }
}

/// What to do with a counter that others have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    None,
    /// Take away what the ledger does not have.
    Lower,
    /// Also hand back what is missing, which may be the old system's holds.
    LowerAndRaise,
}

impl Redis {
    /// One item for each of `skus`.
    pub async fn items(&self, shop: ShopId, skus: &[String]) -> Result<Vec<Item>> {
        self.read_items(shop, skus, false).await
    }

    /// To be called before the ledger is read for [`Redis::rebase`].
    pub async fn begin_rebase(&self, shop: ShopId, skus: &[String]) -> Result<Vec<Item>> {
        self.read_items(shop, skus, true).await
    }

    async fn read_items(&self, shop: ShopId, skus: &[String], begin: bool) -> Result<Vec<Item>> {
        let rows: Vec<redis::Value> =
            self.run(&ITEMS, shop, json!({ "skus": skus, "begin": begin })).await?;
        let item = |row| {
            let (counter, base, held, sold, ticket, dirty, places): (_, _, _, _, _, _, String) =
                redis::from_owned_redis_value(row)
                    .map_err(|error| Error::Redis(error.to_string()))?;
            let places = serde_json::from_str(&places).unwrap_or_default();
            Ok(Item { counter, base, held, dirty, places, sold, ticket })
        };
        rows.into_iter().map(item).collect()
    }

    pub async fn rebase(
        &self,
        shop: ShopId,
        readings: Vec<(&String, &Item, Option<&Supply>)>,
        correction: Correction,
    ) -> Result<()> {
        let reading = |(sku, item, supply): (&String, &Item, Option<&Supply>)| match supply {
            None => json!({ "sku": sku, "known": false }),
            Some(supply) => json!({
                "sku": sku, "known": true, "ticket": item.ticket, "sold": item.sold,
                "base": supply.base(), "held": supply.held, "untracked": supply.untracked,
                "steady": !supply.overheld, "places": json!(supply.places()).to_string(),
            }),
        };
        let request = json!({
            "readings": readings.into_iter().map(reading).collect::<Vec<_>>(),
            "lower": correction != Correction::None,
            "raise": correction == Correction::LowerAndRaise,
        });
        self.run(&REBASE, shop, request).await
    }
}
