//! Makes up calls. Few names and small numbers keep them running into each other.

use itertools::Itertools;
use rand::{
    Rng,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom},
};
use stock_count::Guard;

use super::books::*;
use crate::support::*;

/// The `ttl` of a hold that is left to run out before the next step.
pub const MOMENT: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub enum Call {
    Reserve(ReserveRequest),
    Claim(ClaimRequest),
    Release(ReleaseRequest),
    Extend(ExtendRequest),
    Amend(AmendRequest),
    GetReservation(String),
    ListReservations(ListReservationsRequest),
    SetStock(SetStockRequest),
    AdjustStock(AdjustStockRequest),
    SetPolicy(SetPolicyRequest),
    PutLocation(Location),
    GetStock(GetStockRequest),
    ListStock(ListStockRequest),
    ListLocations(ListLocationsRequest),
    ListMovements(ListMovementsRequest),
}

pub struct Generator<'a> {
    pub rng: &'a mut StdRng,
    pub books: &'a Books,
    pub past: &'a [Call],
}

impl Generator<'_> {
    pub fn call(&mut self) -> Call {
        if self.books.levels.len() < 5 {
            return Call::SetStock(self.set_stock());
        }
        let page_size = self.rng.random_range(0..8);
        match self.rng.random_range(0..100) {
            0..22 => Call::Reserve(self.reserve()),
            22..36 => Call::Claim(self.claim()),
            36..46 => {
                let keep_claimable = self.chance(0.6);
                Call::Release(ReleaseRequest { keep_claimable, ..release(&self.id()) })
            }
            46..51 => {
                Call::Extend(ExtendRequest { ttl: self.ttl(), ..extension(&self.id(), HOUR) })
            }
            51..60 => Call::Amend(self.amend()),
            60..69 => Call::SetStock(self.set_stock()),
            69..75 => Call::AdjustStock(self.adjust_stock()),
            75..80 => Call::SetPolicy(self.set_policy()),
            80..83 => Call::PutLocation(Location {
                name: self.location(),
                priority: self.maybe(0.5, |g| g.rng.random_range(-1..2)),
                paused: self.maybe(0.8, |g| g.chance(0.3)),
            }),
            83..90 => self.past[self.recent(self.past.len(), 12)].clone(),
            90..93 => {
                let carts = self.past.iter().filter(|call| matches!(call, Call::Reserve(_)));
                carts.choose(self.rng).cloned().unwrap_or_else(|| Call::Reserve(self.reserve()))
            }
            93 => Call::GetReservation(self.id()),
            94..96 => Call::ListReservations(ListReservationsRequest {
                state: self.rng.random_range(0..5),
                sku: self.maybe(0.4, Self::sku).unwrap_or_default(),
                location: self.maybe(0.4, Self::location).unwrap_or_default(),
                page_size,
                ..Default::default()
            }),
            96 => Call::GetStock(GetStockRequest {
                skus: self.several(Self::sku),
                locations: self.locations(0.5),
                page_size,
                ..Default::default()
            }),
            97 => Call::ListStock(ListStockRequest {
                location: self.maybe(0.6, Self::location).unwrap_or_default(),
                page_size,
                ..Default::default()
            }),
            98 => Call::ListLocations(ListLocationsRequest { page_size, ..Default::default() }),
            _ => {
                let (sku, location) = (self.sku(), self.location());
                let all = ListMovementsRequest { page_size, ..Default::default() };
                Call::ListMovements(ListMovementsRequest { sku, location, ..all })
            }
        }
    }

    fn reserve(&mut self) -> ReserveRequest {
        let line = |g: &mut Self| Line {
            sku: g.sku(),
            quantity: g.rng.random_range(1..5),
            locations: g.locations(0.4),
        };
        ReserveRequest {
            shop_id: 0,
            reservation_id: if self.chance(0.07) { self.id() } else { self.new_id() },
            lines: self.several(line),
            locations: self.locations(0.3),
            ttl: if self.chance(0.2) { ttl(MOMENT) } else { self.ttl() },
            routing: self.rng.random_range(0..4),
            allow_partial: self.chance(0.25),
        }
    }

    fn amend(&mut self) -> AmendRequest {
        let ReserveRequest { mut lines, locations, routing, allow_partial, .. } = self.reserve();
        let (shown, expected_version) = self.reservation();
        if !shown.lines.is_empty() && self.chance(0.6) {
            lines = shown.lines;
            lines.iter_mut().for_each(|line| line.quantity = self.rng.random_range(1..6));
        }
        let unchanged = amendment(&shown.reservation_id, expected_version, "");
        AmendRequest { lines, locations, routing, allow_partial, ..unchanged }
    }

    fn claim(&mut self) -> ClaimRequest {
        let (shown, expected_version) = self.reservation();
        let units = |g: &mut Self| {
            let held = shown.allocations.choose(g.rng).unwrap();
            ClaimedUnits {
                sku: held.sku.clone(),
                quantity: g.rng.random_range(1..=held.quantity),
                location: g.maybe(0.5, |_| held.location.clone()).unwrap_or_default(),
            }
        };
        let partial = (!shown.allocations.is_empty() && self.chance(0.4))
            .then(|| PartialClaim { units: self.several(units) });
        let expected_version = if self.chance(0.2) { 0 } else { expected_version };
        ClaimRequest { partial, expected_version, ..claim(&shown.reservation_id) }
    }

    fn set_stock(&mut self) -> SetStockRequest {
        let counts = self.entries(|g, at| {
            let unsold = g.books.levels.get(&at).map_or(0, |level| level.unsold);
            let (guard, overwrite) = match g.rng.random_range(0..12) {
                0..4 => (None, true),
                4..8 => (g.past_time().map(Guard::CountTime), false),
                8..11 => (Some(Guard::ExpectedUnsold(unsold + i64::from(g.chance(0.2)))), false),
                _ => (None, false),
            };
            let unsold = Some(if g.chance(0.15) { unsold } else { g.rng.random_range(-1..14) });
            StockCount { sku: at.0, location: at.1, unsold, guard, overwrite }
        });
        let needs_id = counts.iter().any(|count| count.overwrite) || self.chance(0.5);
        SetStockRequest {
            shop_id: 0,
            counts,
            request_id: if needs_id { self.request_id() } else { String::new() },
            reason: "counted".into(),
            create_locations: self.chance(0.8),
        }
    }

    fn adjust_stock(&mut self) -> AdjustStockRequest {
        AdjustStockRequest {
            shop_id: 0,
            adjustments: self.entries(|g, (sku, location)| StockAdjustment {
                sku,
                location,
                delta: g.rng.random_range(-4..7),
            }),
            request_id: self.request_id(),
            reason: "adjusted".into(),
            allow_deficit: self.chance(0.4),
            effective_time: self.maybe(0.4, Self::past_time).flatten(),
        }
    }

    fn set_policy(&mut self) -> SetPolicyRequest {
        let changes = self.entries(|g, (sku, location)| {
            let policy = Policy {
                safety_stock: g.maybe(0.4, |g| g.rng.random_range(0..3)),
                backorder_limit: g.maybe(0.4, |g| g.rng.random_range(0..6)),
                untracked: g.maybe(0.6, |g| g.chance(0.25)),
            };
            PolicyChange { sku, location, policy: Some(policy) }
        });
        SetPolicyRequest { shop_id: 0, changes }
    }

    /// A few entries for different levels.
    fn entries<T>(&mut self, entry: impl Fn(&mut Self, Key) -> T) -> Vec<T> {
        let levels = self.several(|g| (g.sku(), g.location()));
        levels.into_iter().unique().map(|at| entry(self, at)).collect()
    }

    /// A reservation as far as it is known, and a version that is mostly its own.
    fn reservation(&mut self) -> (Reservation, i64) {
        let reservation_id = self.id();
        let known = self.books.holds.get(&reservation_id).map(|hold| hold.shown.clone());
        let shown = known.unwrap_or(Reservation { reservation_id, ..Default::default() });
        let off_by = self.maybe(0.25, |g| g.rng.random_range(-1..2)).unwrap_or(0);
        let version = (shown.version + off_by).max(1);
        (shown, version)
    }

    /// Mostly the id of a live hold, or else of an expired one.
    fn id(&mut self) -> String {
        let state = match self.rng.random_range(0..10) {
            0..6 => Some(ReservationState::Held),
            6..8 => Some(ReservationState::Expired),
            _ => None,
        };
        let in_state = |hold: &Hold| state.is_none_or(|state| hold.shown.state() == state);
        let holds = self.books.holds.iter().filter(|(_, hold)| in_state(hold));
        let known = holds.choose(self.rng).filter(|_| self.chance(0.95));
        known.map_or_else(|| self.new_id(), |(id, _)| id.clone())
    }

    fn new_id(&self) -> String {
        format!("r{}", self.past.len())
    }

    fn request_id(&mut self) -> String {
        let used = self.books.requests.keys().choose(self.rng).filter(|_| self.chance(0.05));
        used.cloned().unwrap_or_else(|| self.new_id())
    }

    fn sku(&mut self) -> String {
        self.name(&["A", "A", "a", "B"], "rare")
    }

    fn location(&mut self) -> String {
        self.name(&["x", "y", "z"], "remote")
    }

    fn name(&mut self, usual: &[&str], unusual: &str) -> String {
        if self.chance(0.015) { unusual } else { usual.choose(self.rng).unwrap() }.into()
    }

    fn locations(&mut self, chance: f64) -> Vec<String> {
        self.maybe(chance, |g| g.several(Self::location)).unwrap_or_default()
    }

    fn ttl(&mut self) -> Option<prost_types::Duration> {
        self.maybe(0.6, |g| ttl(HOUR * g.rng.random_range(1..4))).flatten()
    }

    fn past_time(&mut self) -> Option<prost_types::Timestamp> {
        let clock = &self.books.clock;
        (!clock.is_empty()).then(|| clock[self.recent(clock.len(), 25)].into())
    }

    /// One of the last `span` indexes below `len`.
    fn recent(&mut self, len: usize, span: usize) -> usize {
        self.rng.random_range(len.saturating_sub(span)..len)
    }

    fn several<T>(&mut self, one: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.random_range(1..4)).map(|_| one(self)).collect()
    }

    fn maybe<T>(&mut self, chance: f64, one: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.chance(chance).then(|| one(self))
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.rng.random_bool(chance)
    }
}
