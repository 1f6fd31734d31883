//! Which of a hold's units a claim sells, and the sale itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::{Allocation, Books, LevelKey, MovementKind, Refusal, Reservation, ShopId};

/// One entry of a partial claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimedUnits {
    pub sku: String,
    pub quantity: i64,
    /// `None`: from the SKU's allocations in order.
    pub location: Option<String>,
}

/// The allocations that a claim of `partial` sells. Backordered units are the first to be left out.
pub(crate) fn select(
    reservation: &Reservation,
    partial: Option<&[ClaimedUnits]>,
) -> Result<Vec<Allocation>, Refusal> {
    let held = &reservation.contents.allocations;
    let Some(partial) = partial else { return Ok(held.clone()) };
    let by_sku = (0..held.len()).into_group_map_by(|&index| reservation.sku(&held[index]));
    let mut sold = vec![0; held.len()];
    // Entries that name a location go first, so that the others cannot use up their units.
    for (entry, units) in
        partial.iter().enumerate().sorted_by_key(|(_, units)| units.location.is_none())
    {
        let mut short = units.quantity;
        for &index in by_sku.get(units.sku.as_str()).into_iter().flatten() {
            if units.location.as_ref().is_none_or(|name| *name == held[index].location_name) {
                let more = short.min(held[index].quantity - sold[index]);
                sold[index] += more;
                short -= more;
            }
        }
        if short > 0 {
            return Err(Refusal::NotHeld(entry));
        }
    }
    let part = |(held, quantity): (&Allocation, i64)| Allocation {
        quantity,
        backordered: (held.backordered - (held.quantity - quantity)).max(0),
        ..held.clone()
    };
    Ok(held.iter().zip(sold).filter(|&(_, quantity)| quantity > 0).map(part).collect())
}

/// Units, and how many of them are backordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Total {
    pub units: i64,
    pub backordered: i64,
}

pub(crate) fn totals<'a>(
    shop: ShopId,
    allocations: impl IntoIterator<Item = &'a Allocation>,
) -> BTreeMap<LevelKey, Total> {
    let mut totals = BTreeMap::<_, Total>::new();
    for allocation in allocations {
        let total = totals.entry(allocation.level(shop)).or_default();
        total.units += allocation.quantity;
        total.backordered += allocation.backordered;
    }
    totals
}

impl Books {
    /// Deducts sold units, which are neither held nor issued any more, and marks their shortfalls.
    pub(crate) fn sell(&mut self, shop: ShopId, id: &str, sold: &mut [Allocation]) {
        let mut missing = BTreeMap::new();
        for (key, total) in totals(shop, sold.iter().filter(|units| units.counted)) {
            let shortfall = self.level(key).shortfall(total.units, total.backordered);
            if shortfall > 0 {
                missing.insert(key, shortfall);
            }
            self.move_stock(key, MovementKind::Sale, -total.units, id, "");
        }
        for units in sold.iter_mut().rev() {
            if let Some(left) = missing.get_mut(&units.level(shop)) {
                units.shortfall = (units.quantity - units.backordered).min(*left);
                *left -= units.shortfall;
            }
        }
    }
}
