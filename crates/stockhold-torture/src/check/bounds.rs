//! The least and the most that each level can have had at each time.

use std::collections::BTreeMap;

use itertools::Itertools;
use stockhold_proto::v1::Policy;

use super::Level;
use super::hops::Cart;
use super::timeline::{FOREVER, Piece, Setting, Timeline};
use crate::history::{Call, History, Span, Time};
use crate::rpc::Rpc;

/// A count or an adjustment that took effect at some instant of a span.
pub struct Change<'a> {
    pub level: Level<'a>,
    pub span: Span,
    pub delta: i64,
}

/// How far a policy lets a level be sold past its stock.
pub fn margin(policy: Option<Policy>) -> i64 {
    policy.map_or(0, |policy| policy.backorder_limit() - policy.safety_stock())
}

pub struct LevelBounds {
    /// All that counts and adjustments have put in. Sales are not taken off.
    least_stocked: Timeline,
    most_stocked: Timeline,
    /// All that is held or sold.
    least_taken: Timeline,
    most_taken: Timeline,
    pub margin: Setting,
    pub paused: Setting,
}

impl LevelBounds {
    fn may_be_paused(&self, span: Span, paused: bool) -> bool {
        self.paused.possible(span).contains(&i64::from(paused))
    }

    fn most_margin(&self, span: Span) -> i64 {
        self.margin.possible(span).max().unwrap_or(0)
    }

    /// What a cart could certainly have had throughout a span. `own` is its share of `most_taken`.
    pub fn least_supply(&self, span: Span, own: impl Fn(Time) -> i64) -> i64 {
        if self.may_be_paused(span, true) {
            return 0;
        }
        let instants = self.least_stocked.instants(span).chain(self.most_taken.instants(span));
        let spare = instants.map(|at| self.least_stocked.at(at) - self.most_taken.at(at) + own(at));
        (spare.min().unwrap_or(0) + self.margin.possible(span).min().unwrap_or(0)).max(0)
    }

    /// The most that was unsold and not held at any time in a span.
    pub fn most_spare(&self, span: Span) -> i64 {
        let instants = self.most_stocked.instants(span).chain(self.least_taken.instants(span));
        instants.map(|at| self.most_stocked.at(at) - self.least_taken.at(at)).max().unwrap_or(0)
    }

    /// The most that a new hold could have had at a time.
    pub fn most_supply(&self, time: Time) -> i64 {
        let span = Span::at(time);
        let open = self.may_be_paused(span, false);
        if open { (self.most_spare(span) + self.most_margin(span)).max(0) } else { 0 }
    }

    /// The most that can have been left after a hold took units in a span. Below zero is an oversell.
    ///
    /// The last take before the span's end lies within the span. All that is taken at the end was
    /// taken by then, so it must have fitted what the level offered at some instant of the span.
    pub fn room_after_take(&self, span: Span) -> i64 {
        if !self.may_be_paused(span, false) {
            return -1;
        }
        let stocked = self.most_stocked.instants(span).map(|at| self.most_stocked.at(at)).max();
        stocked.unwrap_or(0) + self.most_margin(span) - self.least_taken.at(span.end)
    }
}

pub struct Bounds<'a> {
    pub levels: BTreeMap<Level<'a>, LevelBounds>,
    pub locations: Vec<&'a str>,
}

impl<'a> Bounds<'a> {
    pub fn new(history: &'a History, carts: &[Cart<'a>], changes: &[Change<'a>]) -> Self {
        let certain = carts.iter().flat_map(|cart| cart.certain.iter().copied()).into_group_map();
        let possible = carts.iter().flat_map(|cart| cart.possible.iter().copied()).into_group_map();
        let bound = |level @ (sku, location): Level<'a>| {
            let stocked = |early: fn(i64) -> bool| {
                let piece = |&Change { span, delta, .. }: &Change| Piece {
                    from: if early(delta) { span.start } else { span.end },
                    until: FOREVER,
                    value: delta,
                };
                changes.iter().filter(|change| change.level == level).map(piece).collect()
            };
            let margins = history.policies.iter().flat_map(|call| {
                let changes = call.request.changes.iter();
                let changes = changes.filter(|it| it.sku == sku && it.location == location);
                changes.map(|change| (effective(call), margin(change.policy)))
            });
            let pauses = history.pauses.iter().filter_map(|call| {
                let put = call.request.location.as_ref().filter(|put| put.name == location)?;
                Some((effective(call), put.paused?.into()))
            });
            let bounds = LevelBounds {
                least_stocked: stocked(i64::is_negative),
                most_stocked: stocked(i64::is_positive),
                least_taken: certain.get(&level).into_iter().flatten().copied().collect(),
                most_taken: possible.get(&level).into_iter().flatten().copied().collect(),
                margin: Setting::new(margins),
                paused: Setting::new(pauses),
            };
            (level, bounds)
        };
        let levels = history.closing.levels.iter();
        Self {
            levels: levels.map(|level| bound((&level.sku, &level.location))).collect(),
            locations: history.closing.locations.iter().map(|it| it.name.as_str()).collect(),
        }
    }
}

/// When a write that has no idempotency key may have taken effect.
fn effective<Q: Rpc>(call: &Call<Q>) -> Span {
    if call.is_unknown() { Span { end: FOREVER, ..call.span } } else { call.span }
}
