//! Where a cart's units come from, worked out by brute force.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;

use super::books::*;
use crate::support::*;

/// The units that a level can give to this cart.
pub type Supply<'a> = &'a dyn Fn(&Key) -> i64;

impl Books {
    /// The allocations for `cart`, with nothing yet marked as backordered.
    ///
    /// When an earlier line has to make room, many arrangements are right. The server's is then
    /// given as `witness`, and is accepted if it is one of them.
    pub fn route(
        &self,
        cart: &Cart,
        supply: Supply,
        witness: &[Allocation],
    ) -> Verdict<Vec<Allocation>> {
        if !cart.lines.iter().all(|line| self.knows(&line.sku)) {
            return refuse("UNKNOWN_SKU");
        }
        let mut named = cart.lines.iter().flat_map(|line| &line.locations).chain(&cart.locations);
        if named.any(|name| self.location(name).is_none()) {
            return refuse("UNKNOWN_LOCATION");
        }

        let lines = self.with_locations(cart);
        let single = best_single_location(&lines, supply);
        let stays_together = match cart.routing {
            Routing::SingleLocation => true,
            Routing::PreferSingleLocation => short(&lines, &per_line(&lines, &single)).is_empty(),
            Routing::InOrder | Routing::Unspecified => false,
        };
        let (simple, got) = if stays_together {
            (single.clone(), per_line(&lines, &single))
        } else {
            (in_turn(&lines, supply), most_per_line(&lines, supply))
        };

        let shortages = short(&lines, &got);
        let some_will_do = cart.allow_partial && got.iter().any(|&units| units > 0);
        if !shortages.is_empty() && !some_will_do {
            return Err(vec![Refusal { shortages, ..Refusal::new("INSUFFICIENT_STOCK") }]);
        }
        if per_line(&lines, &simple) == got {
            return Ok(simple);
        }
        let arrangement = as_witnessed(&lines, supply, witness);
        assert_eq!(per_line(&lines, &arrangement), got, "no way to meet the cart: {witness:?}");
        Ok(arrangement)
    }

    /// The cart's lines, each with the locations that it may use.
    fn with_locations(&self, cart: &Cart) -> Vec<Line> {
        let by_priority = self.locations.iter().sorted_by_key(|l| (l.priority, &l.name));
        let all = by_priority.map(|location| location.name.clone()).collect();
        let fill = |line: &Line| {
            let list = [&line.locations, &cart.locations].into_iter().find(|list| !list.is_empty());
            let locations = list.unwrap_or(&all).iter().unique().cloned().collect();
            Line { locations, ..line.clone() }
        };
        cart.lines.iter().map(fill).collect()
    }
}

pub fn per_line(lines: &[Line], allocations: &[Allocation]) -> Vec<i32> {
    let mut units = vec![0; lines.len()];
    allocations.iter().for_each(|a| units[a.line as usize] += a.quantity);
    units
}

fn short(lines: &[Line], got: &[i32]) -> Vec<(i32, i32)> {
    (0..).zip(got.iter().copied()).filter(|&(n, got)| got < lines[n as usize].quantity).collect()
}

/// Goes through each line's locations, taking no more than is wanted, there, and `allowed`.
fn take(lines: &[Line], supply: Supply, allowed: impl Fn(i32, &Key) -> i64) -> Vec<Allocation> {
    let (mut left, mut allocations) = (BTreeMap::new(), vec![]);
    for (line, Line { sku, quantity, locations }) in (0..).zip(lines) {
        let mut wanted = i64::from(*quantity);
        for location in locations {
            let at = key(sku, location);
            let there = left.entry(at.clone()).or_insert_with(|| supply(&at));
            let units = wanted.min(*there).min(allowed(line, &at));
            if units > 0 {
                (wanted, *there) = (wanted - units, *there - units);
                let ((sku, location), quantity) = (at, units as i32);
                allocations.push(Allocation {
                    line,
                    sku,
                    location,
                    quantity,
                    ..Default::default()
                });
            }
        }
    }
    allocations
}

fn in_turn(lines: &[Line], supply: Supply) -> Vec<Allocation> {
    take(lines, supply, |_, _| i64::MAX)
}

/// As much of `witness` as is possible.
fn as_witnessed(lines: &[Line], supply: Supply, witness: &[Allocation]) -> Vec<Allocation> {
    take(lines, supply, |line, at| {
        witness.iter().find(|a| a.line == line && is_at(a, at)).map_or(0, |a| a.quantity.into())
    })
}

/// What the first of the locations that all lines share, and that has most of the cart, can give.
fn best_single_location(lines: &[Line], supply: Supply) -> Vec<Allocation> {
    let shared =
        lines[0].locations.iter().filter(|l| lines.iter().all(|x| x.locations.contains(l)));
    let offers =
        shared.map(|only| take(lines, supply, |_, at| i64::MAX * i64::from(&at.1 == only)));
    let size = |offer: &Vec<Allocation>| Reverse(offer.iter().map(|a| a.quantity).sum::<i32>());
    offers.min_by_key(size).unwrap_or_default()
}

/// The most that each line can get without an earlier line getting less.
fn most_per_line(lines: &[Line], supply: Supply) -> Vec<i32> {
    let gain = |n: usize| {
        let upto =
            |end| lines.iter().take(end).filter(|line| line.sku == lines[n].sku).collect_vec();
        (most_in_all(&upto(n + 1), supply) - most_in_all(&upto(n), supply)) as i32
    };
    (0..lines.len()).map(gain).collect()
}

/// The most units that lines of one SKU can get together, as the smallest cut: for some set of
/// locations, all that those have, plus all that is wanted by lines that can go elsewhere.
fn most_in_all(lines: &[&Line], supply: Supply) -> i64 {
    let cut = |set: Vec<&String>| {
        let inside: i64 = set.iter().map(|name| supply(&key(&lines[0].sku, name))).sum();
        let escapes = lines.iter().filter(|line| line.locations.iter().any(|l| !set.contains(&l)));
        inside + escapes.map(|line| i64::from(line.quantity)).sum::<i64>()
    };
    lines.iter().flat_map(|line| &line.locations).unique().powerset().map(cut).min().unwrap()
}
