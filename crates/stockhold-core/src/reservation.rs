//! A reservation and what it holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    BatchId, Cart, HoldKey, ItemId, LevelKey, LocationId, Locations, Refusal, ShopId, Take, Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Held,
    Claimed,
    Released,
    Expired,
}

impl State {
    /// A hold is expired from its time on, whether or not it has been swept.
    pub fn at(self, due_at: Time, now: Time) -> Self {
        if self == Self::Held && due_at <= now { Self::Expired } else { self }
    }
}

/// The units of one line at one location.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub line: usize,
    pub item: ItemId,
    pub location: LocationId,
    pub location_name: String,
    pub quantity: i64,
    pub backordered: i64,
    pub shortfall: i64,
    /// False if the level was untracked when the units were taken: they touch no ledger.
    pub counted: bool,
}

impl Allocation {
    pub fn new(take: Take, locations: &Locations, counted: bool) -> Self {
        let Take { line, level: LevelKey { item, location, .. }, quantity } = take;
        let location_name = locations.get(location).map(|at| at.name.clone()).unwrap_or_default();
        Self {
            line,
            item,
            location,
            location_name,
            quantity,
            backordered: 0,
            shortfall: 0,
            counted,
        }
    }

    pub fn level(&self, shop: ShopId) -> LevelKey {
        LevelKey { shop, item: self.item, location: self.location }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub shop: ShopId,
    pub id: String,
    /// As stored: `Held` until the sweeper comes. See [`Reservation::seen_at`].
    pub state: State,
    /// When it was claimed or released; otherwise its expiry.
    pub due_at: Time,
    pub contents: Contents,
}

/// The part of a reservation that a plain claim, release or expiry leaves alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// No lines for an unknown id that was released.
    pub cart: Cart,
    pub version: i64,
    pub created_at: Time,
    pub expire_at: Time,
    /// The transaction whose hold rows carry the allocations.
    pub batch: BatchId,
    pub allocations: Vec<Allocation>,
    /// What a claim sold, if that differs from `allocations`.
    pub sold: Option<Vec<Allocation>>,
    /// The cart of the first request, once it has been amended.
    pub first_cart: Option<Box<Cart>>,
}

impl Reservation {
    /// A hold made at `now` by the transaction `batch`.
    pub fn hold(
        (shop, id): (ShopId, &str),
        cart: Cart,
        allocations: Vec<Allocation>,
        (batch, now): (BatchId, Time),
        ttl: Duration,
    ) -> Self {
        let expire_at = now + ttl;
        let contents = Contents {
            cart,
            version: 1,
            created_at: now,
            expire_at,
            batch,
            allocations,
            ..Contents::default()
        };
        Self { shop, id: id.to_owned(), state: State::Held, due_at: expire_at, contents }
    }

    /// The record of a Release that came before its Reserve.
    pub fn tombstone(shop: ShopId, id: &str, now: Time) -> Self {
        let contents =
            Contents { version: 1, created_at: now, expire_at: now, ..Contents::default() };
        Self { shop, id: id.to_owned(), state: State::Released, due_at: now, contents }
    }

    /// The reservation as a caller sees it at `now`.
    pub fn seen_at(mut self, now: Time) -> Self {
        self.state = self.state.at(self.due_at, now);
        self
    }

    pub fn ended_at(&self) -> Option<Time> {
        matches!(self.state, State::Claimed | State::Released).then_some(self.due_at)
    }

    /// What is or was held; once claimed, what was sold.
    pub fn allocations(&self) -> &[Allocation] {
        self.contents.sold.as_deref().unwrap_or(&self.contents.allocations)
    }

    pub fn sku(&self, allocation: &Allocation) -> &str {
        &self.contents.cart.lines[allocation.line].sku
    }

    /// The reservation's share of each hold row, unless it has given them up.
    pub fn holds(&self) -> Vec<(HoldKey, i64)> {
        let Contents { expire_at, batch, ref allocations, .. } = self.contents;
        let held = allocations.iter().filter(|held| held.counted && self.state == State::Held);
        let mut holds: Vec<_> = held
            .map(|held| (HoldKey { level: held.level(self.shop), expire_at, batch }, held.quantity))
            .collect();
        holds.sort_unstable();
        holds.dedup_by(|(key, units), (kept, sum)| (key == kept).then(|| *sum += *units).is_some());
        holds
    }

    /// Answers a Reserve whose id is already this reservation's.
    pub fn check_repeat(&self, cart: &Cart, now: Time) -> Result<(), Refusal> {
        let first = self.contents.first_cart.as_deref().unwrap_or(&self.contents.cart);
        if !first.lines.is_empty() && first != cart {
            return Err(Refusal::IdReused);
        }
        match self.state.at(self.due_at, now) {
            State::Held | State::Claimed => Ok(()),
            State::Released => Err(Refusal::Released),
            State::Expired => Err(Refusal::Expired(Vec::new())),
        }
    }

    /// Whether it has to do with this SKU and this location. `None` matches anything.
    pub fn concerns(&self, sku: Option<&str>, location: Option<&str>) -> bool {
        match (sku, location) {
            (None, None) => true,
            (Some(sku), None) => self.contents.cart.lines.iter().any(|line| line.sku == sku),
            (sku, Some(location)) => self.allocations().iter().any(|units| {
                units.location_name == location && sku.is_none_or(|sku| sku == self.sku(units))
            }),
        }
    }

    /// Roughly what the reservation takes up in a row, and at most in a message.
    pub fn bytes(&self) -> usize {
        let each = |units: &Allocation| self.sku(units).len() + units.location_name.len() + 32;
        let Contents { cart, first_cart, allocations, sold, .. } = &self.contents;
        let carts = cart.bytes() + first_cart.as_deref().map_or(0, Cart::bytes);
        self.id.len()
            + 80
            + carts
            + allocations.iter().chain(sold.iter().flatten()).map(each).sum::<usize>()
    }
}
