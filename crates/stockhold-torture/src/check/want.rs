//! What a request is owed, given what each level can supply.

use std::collections::BTreeMap;

use itertools::Itertools;
use stockhold_proto::v1::{ClaimRequest, Line, Reservation, Routing};

use super::{Level, Units, total, units};
use crate::history::Step;

pub type BySku<'a> = BTreeMap<&'a str, i64>;

pub fn by_sku<'a>(units: &Units<'a>) -> BySku<'a> {
    total(units.iter().map(|(&(sku, _), &units)| (sku, units)))
}

/// The units that a Claim names. The workload's partial claims always give the location.
pub fn claimed<'a>(claim: &'a ClaimRequest, held: &'a Reservation) -> Units<'a> {
    let Some(partial) = &claim.partial else { return units(held) };
    total(partial.units.iter().map(|it| ((it.sku.as_str(), it.location.as_str()), it.quantity)))
}

pub enum Want<'a> {
    /// The workload's lines name no locations of their own, and its partial carts are routed in order.
    Cart { lines: &'a [Line], locations: &'a [String], single: bool, partial: bool },
    /// What an expired hold needs in order to be claimed or extended.
    Again(Units<'a>),
}

impl<'a> Want<'a> {
    pub fn of_cart(step: &'a Step) -> Option<Self> {
        let (lines, locations, routing, partial) = match step {
            Step::Reserve(it) => (&it.lines, &it.locations, it.routing(), it.allow_partial),
            Step::Amend(it) => (&it.lines, &it.locations, it.routing(), it.allow_partial),
            _ => return None,
        };
        Some(Self::Cart { lines, locations, single: routing == Routing::SingleLocation, partial })
    }

    pub fn demand(&self) -> BySku<'a> {
        match self {
            Self::Cart { lines, .. } => {
                total(lines.iter().map(|it| (it.sku.as_str(), it.quantity)))
            }
            Self::Again(units) => by_sku(units),
        }
    }

    /// Whether a reservation has this cart's lines, with the right units from allowed locations.
    pub fn is_met_by(&self, reservation: &Reservation) -> bool {
        let Self::Cart { lines, locations, single, partial } = *self else { return false };
        let (got, demand) = (by_sku(&units(reservation)), self.demand());
        let within = |(sku, got): (&&str, &i64)| demand.get(sku).is_some_and(|most| got <= most);
        let sources = || reservation.allocations.iter().map(|units| &units.location);
        reservation.lines == lines
            && (got == demand || partial && !got.is_empty() && got.iter().all(within))
            && (locations.is_empty() || sources().all(|source| locations.contains(source)))
            && (!single || sources().all_equal())
    }

    /// Whether levels that can give `supply` owe it more than it `got`. `all` is the shop's locations.
    pub fn is_owed_more(
        &self,
        got: &BySku,
        all: &[&'a str],
        supply: impl Fn(Level<'a>) -> i64,
    ) -> bool {
        let (named, single, partial) = match *self {
            Self::Again(ref units) => {
                return got.is_empty()
                    && units.iter().all(|(&level, &units)| supply(level) >= units);
            }
            Self::Cart { locations, single, partial, .. } => (locations, single, partial),
        };
        let named = named.iter().map(String::as_str).collect_vec();
        let locations = if named.is_empty() { all } else { &named };
        let demand = self.demand();
        let at =
            |sku, locations: &[&'a str]| locations.iter().map(|&at| supply((sku, at))).sum::<i64>();
        if partial {
            let got = |sku| got.get(sku).copied().unwrap_or(0);
            return demand.iter().any(|(&sku, &units)| got(sku) < units.min(at(sku, locations)));
        }
        let has_all = |locations| demand.iter().all(|(&sku, &units)| at(sku, locations) >= units);
        got.is_empty() && if single { locations.chunks(1).any(has_all) } else { has_all(locations) }
    }
}
