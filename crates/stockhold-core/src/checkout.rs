//! What each request does to a reservation and to the books.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use crate::sale::{self, Total};
use crate::{
    Allocation, Books, Cart, ClaimedUnits, Demand, LevelKey, Locations, Refusal, Reservation,
    ShopId, Shortage, State, Time, route,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Reserve {
        cart: Cart,
        ttl: Duration,
    },
    Claim {
        version: i64,
        partial: Option<Vec<ClaimedUnits>>,
    },
    Release {
        keep_claimable: bool,
    },
    Extend {
        ttl: Duration,
    },
    Amend {
        version: i64,
        cart: Cart,
    },
    /// The sweeper's: records an expiry that has come.
    Expire,
}

impl Action {
    pub fn cart(&self) -> Option<&Cart> {
        match self {
            Self::Reserve { cart, .. } | Self::Amend { cart, .. } => Some(cart),
            _ => None,
        }
    }

    /// Whether it makes a reservation when the id is new.
    pub fn creates(&self) -> bool {
        matches!(self, Self::Reserve { .. } | Self::Release { .. })
    }
}

/// One request, with what the store has looked up for it.
pub struct Context<'a> {
    pub shop: ShopId,
    pub id: &'a str,
    pub action: &'a Action,
    /// The action's cart, resolved.
    pub demand: Option<&'a Result<Demand, Refusal>>,
    /// Must be current if [`Books::wants`] names any level.
    pub locations: &'a Locations,
    /// How long after its creation a hold may end.
    pub max_hold: Duration,
}

impl Context<'_> {
    fn demand(&self) -> Result<&Demand, Refusal> {
        self.demand
            .expect("a cart is resolved before it is applied")
            .as_ref()
            .map_err(Refusal::clone)
    }
}

impl Books {
    /// The most that a request could newly take from each level.
    pub fn wants(
        &self,
        action: &Action,
        demand: Option<&Result<Demand, Refusal>>,
        stored: Option<&Reservation>,
    ) -> Vec<(LevelKey, i64)> {
        match (action, demand, stored) {
            (Action::Reserve { .. }, Some(Ok(demand)), None)
            | (Action::Amend { .. }, Some(Ok(demand)), Some(_)) => demand.levels().collect(),
            (Action::Claim { .. } | Action::Extend { .. }, _, Some(lapsed))
                if lapsed.ended_at().is_none() && !self.is_live(lapsed) =>
            {
                lapsed
                    .allocations()
                    .iter()
                    .map(|units| (units.level(lapsed.shop), units.quantity))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Applies a request and returns the reservation as it is to be stored. A refusal changes nothing.
    pub fn apply(
        &mut self,
        request: &Context,
        stored: Option<&Reservation>,
    ) -> Result<Reservation, Refusal> {
        let Some(stored) = stored else {
            return match request.action {
                Action::Reserve { cart, ttl } => self.reserve(request, cart, *ttl),
                Action::Release { .. } => {
                    let tombstone = Reservation::tombstone(request.shop, request.id, self.now);
                    Ok(self.end(tombstone, State::Released, self.now))
                }
                _ => Err(Refusal::UnknownReservation),
            };
        };
        let reservation = stored.clone();
        match (request.action, stored.state) {
            (Action::Reserve { cart, .. }, _) => {
                stored.check_repeat(cart, self.now).map(|()| reservation)
            }
            (Action::Expire, State::Held) if stored.due_at <= self.now => {
                Ok(self.expire(reservation))
            }
            (Action::Expire, _) | (Action::Release { .. }, State::Released) => Ok(reservation),
            (_, State::Released) => Err(Refusal::Released),
            (Action::Claim { version, partial }, _) => {
                self.claim(request, reservation, *version, partial.as_deref())
            }
            (_, State::Claimed) => Err(Refusal::Claimed),
            (Action::Release { keep_claimable: true }, State::Held) => Ok(self.expire(reservation)),
            (Action::Release { keep_claimable: true }, _) => Ok(reservation),
            (Action::Release { keep_claimable: false }, _) => {
                self.give_back(stored);
                Ok(self.end(reservation, State::Released, self.now))
            }
            (Action::Extend { ttl }, _) => self.extend(request, reservation, *ttl),
            (Action::Amend { version, cart }, _) => {
                self.amend(request, reservation, *version, cart)
            }
        }
    }

    fn reserve(
        &mut self,
        request: &Context,
        cart: &Cart,
        ttl: Duration,
    ) -> Result<Reservation, Refusal> {
        let plan = route(request.demand()?, |key| self.supply(key, request.locations))?;
        let mut allocations = plan
            .into_iter()
            .map(|take| Allocation::new(take, request.locations, true))
            .collect_vec();
        self.acquire(request.shop, &mut allocations, BTreeMap::new());
        let mut reservation = Reservation::hold(
            (request.shop, request.id),
            cart.clone(),
            allocations,
            (self.batch, self.now),
            ttl,
        );
        self.add_holds(&mut reservation);
        Ok(reservation)
    }

    fn claim(
        &mut self,
        request: &Context,
        mut reservation: Reservation,
        version: i64,
        partial: Option<&[ClaimedUnits]>,
    ) -> Result<Reservation, Refusal> {
        if version != reservation.contents.version {
            return Err(Refusal::StaleVersion(reservation.contents.version));
        }
        let sold = sale::select(&reservation, partial);
        if reservation.state == State::Claimed {
            let units = |sold: &[Allocation]| {
                sold.iter().map(|a| (a.line, a.location, a.quantity)).collect_vec()
            };
            let same = sold.is_ok_and(|sold| units(&sold) == units(reservation.allocations()));
            return if same { Ok(reservation) } else { Err(Refusal::Claimed) };
        }
        let mut sold = sold?;
        if self.is_live(&reservation) {
            self.give_back(&reservation);
        } else {
            self.revive(request, &reservation, &mut sold)?;
            for units in sold.iter().filter(|units| units.counted) {
                self.level(units.level(request.shop)).issued -= units.quantity;
            }
        }
        self.sell(request.shop, request.id, &mut sold);
        reservation.contents.sold =
            Some(sold).filter(|sold| *sold != reservation.contents.allocations);
        Ok(self.end(reservation, State::Claimed, self.now))
    }

    fn extend(
        &mut self,
        request: &Context,
        mut reservation: Reservation,
        ttl: Duration,
    ) -> Result<Reservation, Refusal> {
        let expire_at = self.now + ttl;
        let live = self.is_live(&reservation);
        if live && expire_at <= reservation.contents.expire_at {
            return Ok(reservation);
        }
        if expire_at > reservation.contents.created_at + request.max_hold {
            let problem = format!(
                "the hold would end more than {} s after its creation",
                request.max_hold.as_secs()
            );
            return Err(Refusal::invalid("ttl", problem));
        }
        if live {
            self.remove_holds(&reservation);
        } else {
            let mut allocations = reservation.contents.allocations.clone();
            self.revive(request, &reservation, &mut allocations)?;
            reservation.contents.allocations = allocations;
        }
        (reservation.state, reservation.due_at, reservation.contents.expire_at) =
            (State::Held, expire_at, expire_at);
        self.add_holds(&mut reservation);
        Ok(reservation)
    }

    fn amend(
        &mut self,
        request: &Context,
        mut reservation: Reservation,
        version: i64,
        cart: &Cart,
    ) -> Result<Reservation, Refusal> {
        let contents = &reservation.contents;
        if !self.is_live(&reservation) {
            return Err(Refusal::Expired(Vec::new()));
        }
        if version == contents.version - 1 && *cart == contents.cart {
            return Ok(reservation);
        }
        if version != contents.version {
            return Err(Refusal::StaleVersion(contents.version));
        }
        let shop = request.shop;
        // Units taken while a level was untracked are no claim on it once it is tracked.
        let untracked = |units: &Allocation| {
            self.levels.get(&units.level(shop)).is_some_and(|l| l.policy.untracked)
        };
        let own = sale::totals(
            shop,
            contents.allocations.iter().filter(|units| units.counted || untracked(units)),
        );
        let supply =
            |key| own.get(&key).map_or(0, |own| own.units) + self.supply(key, request.locations);
        let plan = route(request.demand()?, supply)?;

        let mut allocations = plan
            .into_iter()
            .map(|take| Allocation::new(take, request.locations, true))
            .collect_vec();
        self.remove_holds(&reservation);
        self.acquire(
            shop,
            &mut allocations,
            sale::totals(shop, contents.allocations.iter().filter(|units| units.counted)),
        );
        let contents = &mut reservation.contents;
        let previous = std::mem::replace(&mut contents.cart, cart.clone());
        contents.first_cart.get_or_insert_with(|| Box::new(previous));
        contents.allocations = allocations;
        contents.version += 1;
        self.add_holds(&mut reservation);
        Ok(reservation)
    }

    fn expire(&mut self, mut reservation: Reservation) -> Reservation {
        self.give_back(&reservation);
        let expire_at = reservation.contents.expire_at.min(self.now);
        reservation.contents.expire_at = expire_at;
        self.end(reservation, State::Expired, expire_at)
    }

    fn end(&mut self, mut reservation: Reservation, state: State, at: Time) -> Reservation {
        (reservation.state, reservation.due_at) = (state, at);
        self.ended.push(reservation.clone());
        reservation
    }

    /// What a level can give to a new hold.
    fn supply(&self, key: LevelKey, locations: &Locations) -> i64 {
        self.levels
            .get(&key)
            .filter(|_| locations.is_open(key.location))
            .map_or(0, |level| level.free())
    }

    /// Takes the same units at the same locations again for a hold that has lapsed.
    fn revive(
        &mut self,
        request: &Context,
        lapsed: &Reservation,
        allocations: &mut [Allocation],
    ) -> Result<(), Refusal> {
        let mut left = BTreeMap::new();
        let mut shortages = Vec::new();
        for (line, wanted) in &allocations.iter().chunk_by(|units| units.line) {
            let (mut available, mut short) = (0, false);
            for units in wanted {
                let key = units.level(request.shop);
                let left = left.entry(key).or_insert_with(|| self.supply(key, request.locations));
                let got = units.quantity.min(*left);
                *left -= got;
                available += got;
                short |= got < units.quantity;
            }
            if short {
                shortages.push(Shortage { line, available });
            }
        }
        if !shortages.is_empty() {
            return Err(Refusal::Expired(shortages));
        }
        self.give_back(lapsed);
        self.acquire(request.shop, allocations, BTreeMap::new());
        Ok(())
    }

    /// Issues the units of `allocations`, which the levels can supply, in exchange for the issued
    /// units in `own`. Marks which are counted and which are backordered.
    fn acquire(
        &mut self,
        shop: ShopId,
        allocations: &mut [Allocation],
        mut own: BTreeMap<LevelKey, Total>,
    ) {
        for units in &mut *allocations {
            units.counted = !self.level(units.level(shop)).policy.untracked;
        }
        let mut backordered = BTreeMap::new();
        for (key, wanted) in sale::totals(shop, allocations.iter().filter(|units| units.counted)) {
            let own = own.remove(&key).unwrap_or_default();
            let given_up = (own.units - wanted.units).max(0);
            let level = self.level(key);
            level.issued -= given_up;
            let new = level.take((wanted.units - own.units).max(0));
            backordered.insert(key, (own.backordered - given_up).max(0) + new);
        }
        for (key, own) in own {
            self.level(key).issued -= own.units;
        }
        for units in allocations.iter_mut().rev() {
            let left = backordered.entry(units.level(shop)).or_default();
            units.backordered = units.quantity.min(*left);
            *left -= units.backordered;
        }
    }
}
