//! The model's state: one shop's books in plain maps, with no pools, batches or sweeping.

use std::{collections::BTreeMap, time::SystemTime};

use crate::support::*;

/// A SKU and a location.
pub type Key = (String, String);

pub fn key(sku: &str, location: &str) -> Key {
    (sku.into(), location.into())
}

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub reason: String,
    pub shortages: Vec<(i32, i32)>,
    pub entry: Option<usize>,
}

impl Refusal {
    pub fn new(reason: &str) -> Self {
        Self { reason: reason.into(), shortages: vec![], entry: None }
    }
}

/// The right answer, or the refusals of which the server must give one.
pub type Verdict<T> = Result<T, Vec<Refusal>>;

pub fn refuse<T>(reason: &str) -> Verdict<T> {
    Err(vec![Refusal::new(reason)])
}

#[derive(Clone, Default)]
pub struct Level {
    pub unsold: i64,
    pub safety_stock: i64,
    pub backorder_limit: i64,
    pub untracked: bool,
    pub counted_at: Option<SystemTime>,
    /// Sales and adjustments, by when they took effect.
    pub effects: Vec<(SystemTime, i64)>,
    pub history: Vec<Movement>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Cart {
    pub lines: Vec<Line>,
    pub locations: Vec<String>,
    pub routing: Routing,
    pub allow_partial: bool,
}

#[derive(Clone, Default)]
pub struct Hold {
    /// What `GetReservation` must answer.
    pub shown: Reservation,
    /// The cart of each version. An id that was released before it was reserved has none.
    pub carts: Vec<Cart>,
    /// The allocations before any claim cut them down.
    pub reserved: Vec<Allocation>,
    /// The levels that were untracked when their units were taken.
    pub uncounted: Vec<Key>,
    pub events: Vec<Announcement>,
}

/// An event about a reservation. One that ran out is announced only if the sweeper sees it so.
#[derive(Clone, Copy, Debug)]
pub struct Announcement {
    pub state: ReservationState,
    pub certain: bool,
}

impl Hold {
    /// The units that count as held at a level.
    pub fn held(&self, level: &Key) -> i64 {
        let live = self.shown.state() == ReservationState::Held && !self.uncounted.contains(level);
        if live { total(&self.shown.allocations, level, |a| a.quantity) } else { 0 }
    }
}

pub fn is_at(allocation: &Allocation, level: &Key) -> bool {
    (&allocation.sku, &allocation.location) == (&level.0, &level.1)
}

pub fn total(allocations: &[Allocation], level: &Key, of: fn(&Allocation) -> i32) -> i64 {
    allocations.iter().filter(|a| is_at(a, level)).map(|a| i64::from(of(a))).sum()
}

#[derive(Default)]
pub struct Books {
    pub shop_id: i64,
    /// In order of creation.
    pub locations: Vec<Location>,
    pub levels: BTreeMap<Key, Level>,
    pub holds: BTreeMap<String, Hold>,
    /// By request id: the request, and the entries that were superseded.
    pub requests: BTreeMap<String, (String, Vec<i32>)>,
    /// Readings of the database's clock, one between any two steps.
    pub clock: Vec<SystemTime>,
}

impl Books {
    /// A time that orders against every reading as the current step does.
    pub fn now(&self) -> SystemTime {
        *self.clock.last().unwrap_or(&SystemTime::UNIX_EPOCH) + Duration::from_nanos(1)
    }

    pub fn location(&self, name: &str) -> Option<&Location> {
        self.locations.iter().find(|location| location.name == name)
    }

    pub fn is_paused(&self, name: &str) -> bool {
        self.location(name).is_some_and(Location::paused)
    }

    pub fn knows(&self, sku: &str) -> bool {
        self.levels.keys().any(|level| level.0 == sku)
    }

    /// The reasons to refuse a level by its names.
    pub fn unknown(&self, (sku, location): &Key) -> Vec<&'static str> {
        let sku = (!self.knows(sku)).then_some("UNKNOWN_SKU");
        let location = self.location(location).is_none().then_some("UNKNOWN_LOCATION");
        sku.into_iter().chain(location).collect()
    }

    pub fn held(&self, level: &Key) -> i64 {
        self.holds.values().map(|hold| hold.held(level)).sum()
    }

    /// How many more units a level can give.
    pub fn can_give(&self, at: &Key) -> i64 {
        match self.levels.get(at).filter(|_| !self.is_paused(&at.1)) {
            None => 0,
            Some(level) if level.untracked => i32::MAX.into(),
            Some(level) => {
                (level.unsold - level.safety_stock + level.backorder_limit - self.held(at)).max(0)
            }
        }
    }

    /// A level as the server must show it, less its `read_time`.
    pub fn show(&self, at: &Key) -> StockLevel {
        let (level, held) = (&self.levels[at], self.held(at));
        StockLevel {
            sku: at.0.clone(),
            location: at.1.clone(),
            unsold: level.unsold,
            held,
            available: level.unsold - held - level.safety_stock,
            policy: Some(Policy {
                safety_stock: Some(level.safety_stock),
                backorder_limit: Some(level.backorder_limit),
                untracked: Some(level.untracked),
            }),
            sellable: self.can_give(at) > 0,
            read_time: None,
        }
    }

    /// Changes `unsold`, and writes the movement, less its time.
    pub fn record(&mut self, at: &Key, kind: MovementKind, delta: i64, cause: (&str, &str)) {
        let level = self.levels.entry(at.clone()).or_default();
        level.unsold += delta;
        if delta != 0 {
            level.history.push(Movement {
                sku: at.0.clone(),
                location: at.1.clone(),
                kind: kind.into(),
                delta,
                unsold_after: level.unsold,
                reference: cause.0.into(),
                reason: cause.1.into(),
                time: None,
            });
        }
    }
}
