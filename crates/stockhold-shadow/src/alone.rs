//! The answers that Redis gives by itself, when MySQL is slow or away.

use std::time::Duration;

use itertools::Itertools;
use stockhold_core::{
    Action, Allocation, BatchId, Cart, ItemId, Line, LocationId, Reservation, Routing, State,
};
use stockhold_store::ShopMode;

use crate::redis::Fence;
use crate::shadow::Grant;
use crate::{Bridge, Result};

impl Bridge {
    /// `None` if only MySQL can answer.
    pub(crate) async fn answer_alone(
        &self,
        mode: ShopMode,
        grant: &Grant,
    ) -> Result<Option<Reservation>> {
        let mut allocations = None;
        if let Some(cart) = grant.action.cart().filter(|_| grant.whole) {
            let skus = cart.lines.iter().map(|line| line.sku.clone()).collect_vec();
            let items = self.redis.items(grant.shop, &skus).await?;
            allocations = allocate(cart, items.into_iter().map(|item| item.place).collect());
        }
        let Some(answer) = predict(grant, allocations, self.store.settings().max_hold) else {
            return Ok(None);
        };
        // A repeat promises nothing new, but behind a shut fence the record may be stale.
        let may = if grant.record.view.as_ref() == Some(&answer) {
            self.redis.fence(mode).await? == Fence::Open
        } else {
            self.redis.promise(mode, grant.revision(), &answer).await?
        };
        Ok(may.then_some(answer))
    }
}

/// `places` has each line's only location, or "" if it has several. `None` if the counters cannot
/// show that the cart's locations have its units.
fn allocate(cart: &Cart, places: Vec<String>) -> Option<Vec<Allocation>> {
    let one_place = places.iter().all_equal_value().is_ok_and(|place| !place.is_empty());
    if cart.routing == Routing::Single && !one_place {
        return None;
    }
    // Any other name may be one that MySQL refuses as unknown.
    let mut named = cart.lines.iter().flat_map(|line| &line.locations).chain(&cart.locations);
    if !named.all(|name| places.contains(name)) {
        return None;
    }
    let allocation = |(index, (line, place)): (usize, (&Line, String))| {
        let accepted = if line.locations.is_empty() { &cart.locations } else { &line.locations };
        (accepted.is_empty() || accepted.contains(&place)).then(|| Allocation {
            line: index,
            item: ItemId::default(),
            location: LocationId::default(),
            location_name: place,
            quantity: line.quantity,
            backordered: 0,
            shortfall: 0,
            counted: true,
        })
    };
    cart.lines.iter().zip(places).enumerate().map(allocation).collect()
}

/// What MySQL would answer. `None` for a Claim, a refusal, and whatever else Redis cannot know.
fn predict(
    grant: &Grant,
    allocations: Option<Vec<Allocation>>,
    max_hold: Duration,
) -> Option<Reservation> {
    let Grant { shop, id, action, record, at: now, .. } = grant;
    let Some(mut view) = record.view.clone() else {
        let Action::Reserve { cart, ttl } = action else { return None };
        let made = (BatchId::default(), *now);
        let hold = Reservation::hold((*shop, id), cart.clone(), allocations?, made, *ttl);
        return (!record.ended).then_some(hold);
    };
    let contents = &mut view.contents;
    match (action, view.state) {
        (Action::Reserve { cart, .. }, _) => view.check_repeat(cart, *now).ok()?,
        (Action::Release { .. }, State::Released)
        | (Action::Release { keep_claimable: true }, State::Expired) => {}
        (Action::Release { keep_claimable: true }, State::Held) => {
            (view.state, view.due_at, contents.expire_at) = (State::Expired, *now, *now);
        }
        (Action::Release { .. }, State::Held | State::Expired) => {
            (view.state, view.due_at) = (State::Released, *now);
        }
        (Action::Extend { ttl }, State::Held) if *now + *ttl <= contents.created_at + max_hold => {
            contents.expire_at = contents.expire_at.max(*now + *ttl);
            view.due_at = contents.expire_at;
        }
        (Action::Amend { version, cart }, State::Held)
            if *version == contents.version - 1 && *cart == contents.cart => {}
        // MySQL is owed one cart at most, so that no earlier one has to be held again on the way.
        (Action::Amend { version, cart }, State::Held)
            if *version == contents.version && !record.owed =>
        {
            let previous = std::mem::replace(&mut contents.cart, cart.clone());
            contents.first_cart.get_or_insert_with(|| Box::new(previous));
            contents.allocations = allocations?;
            contents.version += 1;
        }
        _ => return None,
    }
    Some(view)
}
