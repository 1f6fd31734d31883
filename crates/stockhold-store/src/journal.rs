//! What a transaction leaves in the outbox.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};
use stockhold_core::{
    BatchId, Books, ItemId, LevelKey, LocationId, Movement, Reservation, ShopId, Time,
};

use crate::db::{Write, pack};
use crate::tables::outbox::{self, Key, Payload, Touch};

/// A stored event. A level that moved has changed too, and is not listed again.
#[derive(Serialize, Deserialize)]
pub enum Change<'a> {
    Reservation(Cow<'a, Reservation>),
    Moved(ItemId, LocationId, Time, Cow<'a, [Movement]>),
}

pub struct Journal {
    enabled: bool,
    /// The high half of this process's batch ids.
    origin: i64,
    batches: AtomicU32,
}

impl Journal {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, origin: rand::random_range(1..1 << 31), batches: AtomicU32::new(0) }
    }

    pub fn next_batch(&self) -> BatchId {
        BatchId(self.origin << 32 | i64::from(self.batches.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn is_own(&self, batch: BatchId) -> bool {
        batch.0 >> 32 == self.origin
    }

    /// The outbox rows for units drawn from pools.
    pub fn of_takes(
        &self,
        batch: BatchId,
        now: Time,
        drawn: impl Iterator<Item = (LevelKey, i64)>,
    ) -> Write {
        let mut shops = BTreeMap::<ShopId, Payload>::new();
        for (LevelKey { shop, item, location }, drawn) in drawn.filter(|_| self.enabled) {
            shops.entry(shop).or_default().levels.push(Touch { item, location, drawn });
        }
        rows(shops, batch, now)
    }

    /// The outbox rows for all that was done to the books.
    pub fn of_books(&self, books: &Books) -> Write {
        let mut shops = BTreeMap::<ShopId, Payload>::new();
        let mut written_at = books.now;
        if self.enabled {
            for reservation in &books.ended {
                shops
                    .entry(reservation.shop)
                    .or_default()
                    .changes
                    .extend(pack(&Change::Reservation(Cow::Borrowed(reservation))));
            }
            for key @ &LevelKey { shop, item, location } in &books.changed {
                let payload = shops.entry(shop).or_default();
                let moved_at = books.levels[key].moved_at;
                // Keeps a level's events in order even if the database's clock steps back.
                written_at = written_at.max(moved_at);
                match books.movements.get(key) {
                    Some(movements) => payload.changes.extend(pack(&Change::Moved(
                        item,
                        location,
                        moved_at,
                        movements.into(),
                    ))),
                    None => payload.levels.push(Touch { item, location, drawn: 0 }),
                }
            }
        }
        rows(shops, books.batch, written_at)
    }
}

fn rows(shops: BTreeMap<ShopId, Payload>, batch: BatchId, written_at: Time) -> Write {
    outbox::insert(
        shops.into_iter().map(|(shop, payload)| (Key { shop, written_at, batch }, payload)),
    )
}
