//! Checks a sale's history against the contract.
//!
//! The checker never guesses an order for calls that overlap. It works out what was certainly so
//! and what was possibly so at each instant, and reports only what no order could explain.

mod books;
mod bounds;
mod carts;
mod hops;
mod stock;
#[cfg(test)]
mod tests;
mod timeline;
mod want;

use std::collections::BTreeMap;

use stockhold_proto::v1::Reservation;

use crate::history::History;

/// A SKU and a location.
type Level<'a> = (&'a str, &'a str);
type Units<'a> = BTreeMap<Level<'a>, i64>;

fn units(reservation: &Reservation) -> Units<'_> {
    let allocations = reservation.allocations.iter();
    total(allocations.map(|units| ((units.sku.as_str(), units.location.as_str()), units.quantity)))
}

fn total<K: Ord>(parts: impl Iterator<Item = (K, impl Into<i64>)>) -> BTreeMap<K, i64> {
    let mut totals = BTreeMap::new();
    for (key, units) in parts {
        *totals.entry(key).or_default() += units.into();
    }
    totals
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// A hold was granted on stock that was not there.
    Oversell,
    /// A cart was refused, or cut short, though the stock was there for the whole call.
    Undersell,
    /// An acknowledged write is missing from a later answer.
    LostWrite,
    /// Something happened twice, or without a request for it.
    ExtraWrite,
    /// Levels, movements and events disagree.
    Books,
    /// Stock was still held after every hold had ended.
    Leak,
    /// Any other answer that the contract does not allow.
    WrongAnswer,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub breaches: Vec<(Breach, String)>,
    pub reach: Reach,
}

impl Verdict {
    fn report(&mut self, breach: Breach, evidence: String) {
        self.breaches.push((breach, evidence));
    }
}

/// How much the checker was able to decide.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    /// Carts refused or cut short for lack of stock.
    pub refusals: u64,
    /// Those that it proved right or wrong. Overlapping calls leave the others open.
    pub judged_refusals: u64,
    /// Reserves that got their whole cart.
    pub full_carts: u64,
    /// Those whose refusal it would have reported.
    pub guarded_carts: u64,
    /// The times that a hold took units from a level.
    pub takes: u64,
    /// Those at which it would have reported a single unit more.
    pub last_units: u64,
}

impl std::ops::AddAssign for Reach {
    fn add_assign(&mut self, other: Self) {
        self.refusals += other.refusals;
        self.judged_refusals += other.judged_refusals;
        self.full_carts += other.full_carts;
        self.guarded_carts += other.guarded_carts;
        self.takes += other.takes;
        self.last_units += other.last_units;
    }
}

pub fn check(history: &History) -> Verdict {
    let mut verdict = Verdict::default();
    let carts: Vec<_> =
        history.carts.iter().map(|(id, story)| hops::Cart::new(id, story)).collect();
    carts.iter().for_each(|cart| carts::check(cart, &mut verdict));
    let changes = books::check(history, &mut verdict);
    stock::check(history, &carts, &bounds::Bounds::new(history, &carts, &changes), &mut verdict);
    verdict
}
