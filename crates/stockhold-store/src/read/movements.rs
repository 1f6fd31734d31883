//! A level's history.

use stockhold_core::{LevelKey, Movement, Refusal, ShopId, Time};

use super::Page;
use crate::budget::within;
use crate::db::Tag;
use crate::tables::movements;
use crate::{Result, Store};

/// No stored movement is larger, with the longest reference and reason.
const MOVEMENT_BYTES: usize = 448;

pub struct TimedMovement {
    pub sku: String,
    pub location: String,
    pub time: Time,
    pub movement: Movement,
}

impl Store {
    /// Oldest first. A position is the time of a transaction, and an index into its movements.
    pub async fn list_movements(
        &self,
        shop: ShopId,
        sku: &str,
        location: &str,
        size: usize,
        from: Option<(Time, usize)>,
    ) -> Result<Page<TimedMovement, (Time, usize)>> {
        let conn = &mut self.db.conn(Tag::Read).await?;
        let item = self.catalog.items(conn, vec![(shop, sku)]).await?.remove(&(shop, sku));
        let item = item.ok_or_else(|| Refusal::UnknownSku(sku.to_owned()))?.id;
        let key = LevelKey {
            shop,
            item,
            location: self.catalog.current(conn, shop).await?.named(location)?.id,
        };

        let from = from.unwrap_or_default();
        let sizes: Vec<(Time, usize)> = conn.fetch(movements::sizes(key, from.0, size + 2)).await?;
        // The first row may be all but used up, so it is not counted.
        let enough =
            within(
                (size + 1) * MOVEMENT_BYTES,
                &sizes,
                |&&(time, bytes)| if time == from.0 { 0 } else { bytes },
            );
        let Some(&&(last, _)) = enough.last() else {
            return Ok(Page { entries: Vec::new(), next: None });
        };
        let rows: Vec<(Time, Vec<Movement>)> =
            conn.fetch(movements::between(key, from.0, last)).await?;

        let all = rows.into_iter().flat_map(|(time, moved)| {
            moved.into_iter().enumerate().map(move |(index, it)| ((time, index), it))
        });
        let mut rest = all.skip_while(|&(position, _)| position < from);
        let timed = |((time, _), movement)| TimedMovement {
            sku: sku.to_owned(),
            location: location.to_owned(),
            time,
            movement,
        };
        let entries = rest.by_ref().take(size).map(timed).collect();
        Ok(Page { entries, next: rest.next().map(|(position, _)| position) })
    }
}
