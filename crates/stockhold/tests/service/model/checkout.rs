//! The reservation service's rules.
//!
//! `seen` is the server's answer. The model takes from it only what it cannot know: the times, and
//! the choice among equally good routes.

use ReservationState::{Claimed, Expired, Held, Released};
use itertools::Itertools;

use super::{books::*, routing::per_line};
use crate::support::*;

impl Books {
    pub fn reserve(
        &mut self,
        request: &ReserveRequest,
        seen: &Reservation,
    ) -> Verdict<Reservation> {
        let ReserveRequest { reservation_id: id, lines, locations, allow_partial, .. } = request;
        let cart = Cart::new(lines, locations, request.routing(), *allow_partial);
        if let Some(hold) = self.holds.get(id) {
            if hold.carts.first().is_some_and(|first| *first != cart) {
                return refuse("ID_REUSED");
            }
            return self.hold_in(id, &[Held, Claimed]).map(|hold| hold.shown);
        }
        let mut hold = self.new_hold(id, seen);
        self.fill(&mut hold, cart, seen)?;
        let ttl = request.ttl.map_or(HOUR / 6, |ttl| ttl.try_into().unwrap());
        hold.shown.expire_time = seen.create_time.map(|time| (instant(Some(time)) + ttl).into());
        hold.shown.set_state(Held);
        Ok(self.store(hold))
    }

    pub fn amend(&mut self, request: &AmendRequest, seen: &Reservation) -> Verdict<Reservation> {
        let AmendRequest { reservation_id: id, lines, locations, allow_partial, .. } = request;
        let cart = Cart::new(lines, locations, request.routing(), *allow_partial);
        let mut hold = self.hold_in(id, &[Held])?;
        match hold.shown.version - request.expected_version {
            1 if hold.carts.last() == Some(&cart) => return Ok(hold.shown),
            0 => self.fill(&mut hold, cart, seen)?,
            _ => return refuse("STALE"),
        }
        hold.shown.version += 1;
        Ok(self.store(hold))
    }

    pub fn extend(&mut self, request: &ExtendRequest, seen: &Reservation) -> Verdict<Reservation> {
        let mut hold = self.hold_in(&request.reservation_id, &[Held, Expired])?;
        if hold.shown.state() == Expired {
            self.revive(&mut hold)?;
            hold.reserved = hold.shown.allocations.clone();
        }
        let ttl = request.ttl.map_or(HOUR / 6, |ttl| ttl.try_into().unwrap());
        let at_least = instant(hold.shown.expire_time).max(self.now() + ttl);
        hold.shown.expire_time = seen.expire_time.filter(|&time| instant(Some(time)) >= at_least);
        hold.shown.set_state(Held);
        Ok(self.store(hold))
    }

    pub fn claim(&mut self, request: &ClaimRequest, seen: &Reservation) -> Verdict<Reservation> {
        let mut hold = self.hold_in(&request.reservation_id, &[Held, Expired, Claimed])?;
        if request.expected_version.max(1) != hold.shown.version {
            return refuse("STALE");
        }
        let chosen = match &request.partial {
            Some(partial) => choose(&hold.reserved, &partial.units),
            None => Some(hold.reserved.clone()),
        };
        if hold.shown.state() == Claimed {
            let units = |all: &[Allocation]| {
                all.iter().map(|a| (a.line, a.location.clone(), a.quantity)).collect_vec()
            };
            let same = chosen.is_some_and(|all| units(&all) == units(&hold.shown.allocations));
            return if same { Ok(hold.shown) } else { refuse("RESERVATION_CLAIMED") };
        }
        let Some(chosen) = chosen else { return refuse("NOT_HELD") };

        hold.shown.allocations = chosen;
        if hold.shown.state() == Expired {
            self.revive(&mut hold)?;
        } else {
            for at in counted(&hold) {
                let sold = total(&hold.shown.allocations, &at, |a| a.quantity);
                let backordered = still_backordered(&hold.reserved, &at, sold);
                mark_backordered(&mut hold.shown.allocations, &at, backordered);
            }
        }
        for at in counted(&hold) {
            self.sell(&mut hold.shown, &at);
        }
        hold.shown.end_time = seen.end_time.or(Some(Default::default()));
        Ok(self.announce(hold, Claimed))
    }

    pub fn release(
        &mut self,
        request: &ReleaseRequest,
        seen: &Reservation,
    ) -> Verdict<Reservation> {
        let id = &request.reservation_id;
        let mut hold = self.holds.get(id).cloned().unwrap_or_else(|| self.new_hold(id, seen));
        match (hold.shown.state(), request.keep_claimable) {
            (Claimed, _) => refuse("RESERVATION_CLAIMED"),
            (Released, _) | (Expired, true) => Ok(hold.shown),
            (Held, true) => {
                hold.shown.expire_time = seen.expire_time;
                Ok(self.announce(hold, Expired))
            }
            _ => {
                hold.shown.end_time = seen.end_time.or(Some(Default::default()));
                Ok(self.announce(hold, Released))
            }
        }
    }

    /// A hold has reached its expiry.
    pub fn run_out(&mut self, id: &str) {
        let hold = self.holds.get_mut(id).unwrap();
        hold.shown.set_state(Expired);
        hold.events.push(Announcement { state: Expired, certain: false });
    }

    pub fn list_reservations(&self, request: &ListReservationsRequest) -> Vec<Reservation> {
        let ListReservationsRequest { sku, location, .. } = request;
        let fits = |filter: &str, value: &str| filter.is_empty() || filter == value;
        let matches = |r: &&Reservation| {
            let in_lines = sku.is_empty() || r.lines.iter().any(|line| &line.sku == sku);
            let in_allocations =
                r.allocations.iter().any(|a| fits(sku, &a.sku) && fits(location, &a.location));
            (request.state == 0 || request.state == r.state)
                && if location.is_empty() { in_lines } else { in_allocations }
        };
        let found = self.holds.values().map(|hold| &hold.shown).filter(matches).cloned();
        found.sorted_by_key(|r| (request.state() == Held).then(|| instant(r.expire_time))).collect()
    }

    /// A copy of a reservation, provided that it is in one of `states`.
    pub fn hold_in(&self, id: &str, states: &[ReservationState]) -> Verdict<Hold> {
        match self.holds.get(id) {
            None => refuse("UNKNOWN_RESERVATION"),
            Some(hold) if states.contains(&hold.shown.state()) => Ok(hold.clone()),
            Some(hold) => refuse(&hold.shown.state().as_str_name().replace("STATE_", "")),
        }
    }

    fn new_hold(&self, id: &str, seen: &Reservation) -> Hold {
        let shown = Reservation {
            shop_id: self.shop_id,
            reservation_id: id.into(),
            version: 1,
            create_time: seen.create_time,
            expire_time: seen.expire_time,
            ..Default::default()
        };
        Hold { shown, ..Default::default() }
    }

    fn store(&mut self, hold: Hold) -> Reservation {
        self.holds.insert(hold.shown.reservation_id.clone(), hold.clone());
        hold.shown
    }

    fn announce(&mut self, mut hold: Hold, state: ReservationState) -> Reservation {
        hold.shown.set_state(state);
        hold.events.push(Announcement { state, certain: true });
        self.store(hold)
    }

    /// Gives `hold` the units for `cart`, in place of any that it has.
    fn fill(&self, hold: &mut Hold, cart: Cart, seen: &Reservation) -> Verdict<()> {
        let mut taken =
            self.route(&cart, &|at| hold.held(at) + self.can_give(at), &seen.allocations)?;
        let (uncounted, counted): (Vec<_>, Vec<_>) =
            levels_of(&taken).into_iter().partition(|at| self.levels[at].untracked);
        for at in counted {
            let units = total(&taken, &at, |a| a.quantity);
            let kept = units.min(hold.held(&at));
            let backordered = still_backordered(&hold.reserved, &at, kept);
            mark_backordered(&mut taken, &at, backordered + self.beyond_stock(&at, units - kept));
        }
        hold.shown.lines = cart.lines.clone();
        hold.shown.allocations = taken.clone();
        hold.reserved = taken;
        hold.uncounted = uncounted;
        hold.carts.push(cart);
        Ok(())
    }

    /// Takes an expired hold's allocations again, if they are free.
    fn revive(&self, hold: &mut Hold) -> Verdict<()> {
        let Reservation { lines, allocations, .. } = &mut hold.shown;
        let mut free = allocations.clone();
        for at in levels_of(allocations) {
            let mut left = self.can_give(&at);
            for allocation in free.iter_mut().filter(|a| is_at(a, &at)) {
                allocation.quantity = left.min(allocation.quantity.into()) as i32;
                left -= i64::from(allocation.quantity);
            }
        }
        let got = (0..).zip(per_line(lines, &free)).zip(per_line(lines, allocations));
        let shortages = got.filter(|((_, got), needed)| got < needed).map(|x| x.0).collect_vec();
        if !shortages.is_empty() {
            return Err(vec![Refusal { shortages, ..Refusal::new("RESERVATION_EXPIRED") }]);
        }
        hold.uncounted.clear();
        for at in levels_of(allocations) {
            let mut units = total(allocations, &at, |a| a.quantity);
            if self.levels[&at].untracked {
                hold.uncounted.push(at.clone());
                units = 0;
            }
            mark_backordered(allocations, &at, self.beyond_stock(&at, units));
        }
        Ok(())
    }

    /// How many of `units` more would go beyond a level's stock.
    fn beyond_stock(&self, at: &Key, units: i64) -> i64 {
        (self.held(at) + units - self.levels[at].unsold).clamp(0, units)
    }

    fn sell(&mut self, sale: &mut Reservation, at: &Key) {
        let (now, level) = (self.now(), self.levels.get_mut(at).unwrap());
        let units = total(&sale.allocations, at, |a| a.quantity);
        let promised = units - total(&sale.allocations, at, |a| a.backordered);
        let missing = (units - (level.unsold + level.backorder_limit).max(0)).clamp(0, promised);
        let mut missing = missing as i32;
        for allocation in sale.allocations.iter_mut().rev().filter(|a| is_at(a, at)) {
            allocation.shortfall = missing.min(allocation.quantity - allocation.backordered);
            missing -= allocation.shortfall;
        }
        level.effects.push((now, -units));
        self.record(at, MovementKind::Sale, -units, (&sale.reservation_id, ""));
    }
}

impl Cart {
    fn new(lines: &[Line], locations: &[String], routing: Routing, allow_partial: bool) -> Self {
        let routing = routing.max(Routing::InOrder);
        Self { lines: lines.into(), locations: locations.into(), routing, allow_partial }
    }
}

fn levels_of(allocations: &[Allocation]) -> Vec<Key> {
    allocations.iter().map(|a| key(&a.sku, &a.location)).unique().collect()
}

fn counted(hold: &Hold) -> Vec<Key> {
    let levels = levels_of(&hold.shown.allocations).into_iter();
    levels.filter(|at| !hold.uncounted.contains(at)).collect()
}

/// How many are backordered among `kept` of a level's units, those being the first to go.
fn still_backordered(before: &[Allocation], at: &Key, kept: i64) -> i64 {
    (kept - total(before, at, |a| a.quantity - a.backordered)).max(0)
}

fn mark_backordered(allocations: &mut [Allocation], at: &Key, mut units: i64) {
    for allocation in allocations.iter_mut().rev().filter(|a| is_at(a, at)) {
        allocation.backordered = units.min(allocation.quantity.into()) as i32;
        units -= i64::from(allocation.backordered);
    }
}

/// The part of `held` that a partial claim names, picked a unit at a time.
fn choose(held: &[Allocation], units: &[ClaimedUnits]) -> Option<Vec<Allocation>> {
    let mut chosen = held.iter().map(|a| Allocation { quantity: 0, ..a.clone() }).collect_vec();
    for wanted in units.iter().sorted_by_key(|units| units.location.is_empty()) {
        for _ in 0..wanted.quantity {
            let (next, _) = chosen.iter_mut().zip(held).find(|(chosen, held)| {
                let place = wanted.location.is_empty() || wanted.location == held.location;
                held.sku == wanted.sku && place && chosen.quantity < held.quantity
            })?;
            next.quantity += 1;
        }
    }
    chosen.retain(|allocation| allocation.quantity > 0);
    Some(chosen)
}
