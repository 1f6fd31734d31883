//! Requests and reservations in the counters' terms: units by SKU, wherever they are.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use stockhold_core::{Action, Cart, Ration, Refusal, Reservation, Routing, Shortage, State};

use crate::redis::Record;

pub type Units = BTreeMap<String, i64>;

/// The units that a hold must have in Redis before a request goes to MySQL.
#[derive(Clone, Debug, Default)]
pub struct Want {
    pub units: Units,
    pub partial: bool,
    /// How long from now the request would have them held, if it says.
    pub ttl: Duration,
}

pub fn sum<'a>(lines: impl Iterator<Item = (&'a str, i64)>) -> Units {
    let mut units = Units::new();
    for (sku, quantity) in lines {
        *units.entry(sku.to_owned()).or_default() += quantity;
    }
    units
}

pub fn allocated(reservation: &Reservation) -> Units {
    let counted = reservation.allocations().iter().filter(|units| units.counted);
    sum(counted.map(|units| (reservation.sku(units), units.quantity)))
}

/// The reservation's units if it is in `state`, and otherwise none.
pub fn in_state(reservation: Option<&Reservation>, state: State) -> Units {
    reservation.filter(|it| it.state == state).map(allocated).unwrap_or_default()
}

/// The cart, with a [`Ration`] if it is one that may get less than it asks for.
pub fn rationed(cart: &Cart, most: Units, least: i64) -> Cart {
    let ration = cart.allow_partial.then(|| Box::new(Ration { most, least }));
    Cart { ration, ..cart.clone() }
}

/// Whether a cart may be refused although its SKUs' totals cover it.
pub fn minds_locations(cart: &Cart) -> bool {
    cart.routing == Routing::Single
        || !cart.locations.is_empty()
        || cart.lines.iter().any(|line| !line.locations.is_empty())
}

pub fn is_for_stock(refusal: &Refusal) -> bool {
    match refusal {
        Refusal::InsufficientStock(_) => true,
        Refusal::Expired(shortages) => !shortages.is_empty(),
        _ => false,
    }
}

impl Want {
    pub fn of_cart(cart: &Cart) -> Self {
        let units = sum(cart.lines.iter().map(|line| (line.sku.as_str(), line.quantity)));
        Self { units, partial: cart.allow_partial, ..Self::default() }
    }

    /// Nothing for a request that only gives back, is a repeat, or that MySQL will refuse anyway.
    pub fn of(action: &Action, record: &Record) -> Self {
        let open = record.view.as_ref().filter(|view| view.ended_at().is_none());
        match (action, open) {
            (Action::Reserve { cart, ttl }, _) if record.view.is_none() => {
                Self { ttl: *ttl, ..Self::of_cart(cart) }
            }
            (Action::Amend { version, cart }, Some(view))
                if view.state == State::Held && *version == view.contents.version =>
            {
                Self::of_cart(cart)
            }
            (Action::Extend { ttl }, Some(view)) => {
                Self { units: allocated(view), ttl: *ttl, ..Self::default() }
            }
            (Action::Claim { partial, .. }, Some(view)) => {
                let mut units = allocated(view);
                if let Some(partial) = partial {
                    let named = sum(partial.iter().map(|it| (it.sku.as_str(), it.quantity)));
                    let part = |(sku, held): (String, i64)| {
                        named.get(&sku).map(|&quantity| (sku, quantity.min(held)))
                    };
                    units = units.into_iter().filter_map(part).collect();
                }
                Self { units, ..Self::default() }
            }
            _ => Self::default(),
        }
    }

    /// The units that it gets in all, given those of the SKUs that are `short`.
    pub fn granted(&self, short: &Units) -> i64 {
        self.units.iter().map(|(sku, wanted)| short.get(sku).unwrap_or(wanted)).sum()
    }

    pub fn skus(&self) -> Vec<String> {
        self.units.keys().cloned().collect()
    }

    /// The units, as in `"MUG":2 "CAP":1`.
    pub fn describe(&self) -> String {
        self.units.iter().take(10).map(|(sku, units)| format!("{sku:?}:{units}")).join(" ")
    }
}

/// Redis's refusal of a request, given the units that each short SKU could have.
pub fn refusal(action: &Action, view: Option<&Reservation>, mut short: Units) -> Refusal {
    let mut shortages = |lines: Vec<(&str, i64)>| -> Vec<Shortage> {
        let shortage = |(line, (sku, quantity)): (usize, (&str, i64))| {
            let left = short.get_mut(sku)?;
            let available = quantity.min(*left);
            *left -= available;
            (available < quantity).then_some(Shortage { line, available })
        };
        lines.into_iter().enumerate().filter_map(shortage).collect()
    };
    match (action.cart(), view) {
        (Some(cart), _) => Refusal::InsufficientStock(shortages(
            cart.lines.iter().map(|line| (line.sku.as_str(), line.quantity)).collect(),
        )),
        (None, Some(view)) => {
            let mut lines =
                view.contents.cart.lines.iter().map(|it| (it.sku.as_str(), 0)).collect_vec();
            view.allocations().iter().for_each(|units| lines[units.line].1 += units.quantity);
            Refusal::Expired(shortages(lines))
        }
        (None, None) => Refusal::UnknownReservation,
    }
}
