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

#[cfg(test)]
mod tests {
    use stockhold_core::{Allocation, Cart, Contents, Line, MovementKind, Routing, State};

    use super::*;
    use crate::db::unpack_next;

    /// A variant with data is stored as a map from its name.
    fn stored(variant: &str, fields: impl Serialize) -> Change<'static> {
        unpack_next(&mut pack(&BTreeMap::from([(variant, fields)])).as_slice()).unwrap()
    }

    #[test]
    fn a_reservation_stored_in_the_first_format_still_opens() {
        let cart = ([("A", 3, ["x"])], ["y"], "Single", true);
        let units = [(0, 11, 12, "x", 3, 2, 1, true)];
        let fields =
            (7, "r1", "Claimed", 99, (cart, 2, 10, 20, 30, units, Some(units), Some(cart)));

        let Change::Reservation(read) = stored("Reservation", fields) else {
            panic!("not a reservation")
        };

        let lines = vec![Line { sku: "A".into(), quantity: 3, locations: vec!["x".into()] }];
        let cart = Cart {
            lines,
            locations: vec!["y".into()],
            routing: Routing::Single,
            allow_partial: true,
            ration: None,
        };
        let (item, location, location_name) = (ItemId(11), LocationId(12), "x".into());
        let allocations = vec![Allocation {
            line: 0,
            item,
            location,
            location_name,
            quantity: 3,
            backordered: 2,
            shortfall: 1,
            counted: true,
        }];
        let (sold, first_cart) = (Some(allocations.clone()), Some(Box::new(cart.clone())));
        let (created_at, expire_at, batch) = (Time(10), Time(20), BatchId(30));
        let contents = Contents {
            cart,
            version: 2,
            created_at,
            expire_at,
            batch,
            allocations,
            sold,
            first_cart,
        };
        assert_eq!(
            *read,
            Reservation {
                shop: ShopId(7),
                id: "r1".into(),
                state: State::Claimed,
                due_at: Time(99),
                contents
            }
        );
    }

    #[test]
    fn a_movement_stored_in_the_first_format_still_opens() {
        let fields = (11, 12, 99, [("Adjustment", -2, 5, "id", "damaged")]);

        let Change::Moved(ItemId(11), LocationId(12), Time(99), read) = stored("Moved", fields)
        else {
            panic!("not that level's movement")
        };

        let (kind, reference, reason) = (MovementKind::Adjustment, "id".into(), "damaged".into());
        assert_eq!(*read, [Movement { kind, delta: -2, unsold_after: 5, reference, reason }]);
    }
}
