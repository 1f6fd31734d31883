//! Gives MySQL an answer that Redis gave alone, as the requests that lead to it.

use std::time::Duration;

use stockhold_core::{
    Action, Allocation, Cart, ClaimedUnits, Contents, Refusal, Reservation, State,
};
use stockhold_store::Error::{Conflict, Refused};

use crate::redis::Record;
use crate::units;
use crate::{Bridge, Result};

/// The ttl for the copy of a hold that has already run out, so that a late Claim finds it.
const MOMENT: Duration = Duration::from_micros(1);
/// The least ttl for a hold that is yet to be given an Amend or a Claim.
const NEXT_STEP: Duration = Duration::from_secs(5);
/// A difference in expiry that is put down to the two clocks, and not to an Extend.
const SKEW: Duration = Duration::from_millis(500);
/// Each further try means that someone else has taken one of the few steps.
const TRIES: usize = 10;

impl Bridge {
    /// Turns `stored` into `view`, which is `record`'s. Any number of servers may do so at once.
    pub(crate) async fn pay(
        &self,
        view: &Reservation,
        record: &Record,
        mut stored: Option<Reservation>,
    ) -> Result<Reservation> {
        for _ in 0..TRIES {
            let refusal = match self.replay(view, record, stored.clone()).await {
                Err(Refused(refusal)) => refusal,
                outcome => return Ok(outcome?),
            };
            let latest = self.stored(view.shop, &view.id).await?;
            if latest == stored {
                return Err(refusal.into());
            }
            stored = latest;
        }
        Err(Conflict("the hold keeps changing in MySQL").into())
    }

    /// Each step is harmless if repeated.
    async fn replay(
        &self,
        view: &Reservation,
        record: &Record,
        stored: Option<Reservation>,
    ) -> stockhold_store::Result<Reservation> {
        let send = |action| self.store.checkout(view.shop, view.id.clone(), action);
        let (version, now) = (view.contents.version, record.read_at);
        let is_amended = stored.as_ref().map_or(1, |it| it.contents.version) < version;
        let left = Duration::from_micros(u64::try_from(view.due_at.0 - now.0).unwrap_or_default());
        let ttl =
            left.max(if is_amended || view.state == State::Claimed { NEXT_STEP } else { MOMENT });

        let mut stored = match (view.state, stored) {
            // MySQL says whether it is the same sale.
            (State::Claimed, Some(stored)) if stored.ended_at().is_some() => stored,
            (_, Some(stored)) if stored.ended_at().is_some() => return Ok(stored),
            (State::Released, _) => return send(Action::Release { keep_claimable: false }).await,
            (_, Some(stored)) => stored,
            (_, None) => send(Action::Reserve { cart: first_cart(view, record), ttl }).await?,
        };
        // Only a live hold can be amended. A Claim revives one by itself.
        let ends_early = stored.state != State::Held || stored.due_at + SKEW < now + ttl;
        if ends_early && (is_amended || view.state == State::Held) {
            stored = send(Action::Extend { ttl }).await?;
        }
        // The carts in between do not matter, but the count of them does.
        while stored.contents.version < version {
            let version = stored.contents.version;
            stored = send(Action::Amend { version, cart: last_cart(view) }).await?;
        }
        match view.state {
            State::Expired if stored.state == State::Held => {
                send(Action::Release { keep_claimable: true }).await
            }
            State::Held => check_covers(&stored, view).map(|()| stored),
            State::Claimed => {
                check_covers(&stored, view)?;
                send(claim(view)).await
            }
            _ => Ok(stored),
        }
    }
}

/// The cart that a repeat of the Reserve must find.
fn first_cart(view: &Reservation, record: &Record) -> Cart {
    match &view.contents.first_cart {
        Some(first) => units::rationed(first, record.units.clone(), 0),
        None => last_cart(view),
    }
}

/// The cart, bound to get just the units that it was promised.
fn last_cart(view: &Reservation) -> Cart {
    let Contents { cart, allocations, .. } = &view.contents;
    let lines = cart.lines.iter().map(|line| (line.sku.as_str(), 0));
    let promised =
        units::sum(lines.chain(allocations.iter().map(|it| (view.sku(it), it.quantity))));
    units::rationed(cart, promised, total(view))
}

fn total(reservation: &Reservation) -> i64 {
    reservation.contents.allocations.iter().map(|units| units.quantity).sum()
}

/// MySQL may have had the id before Redis did, or have been the first to fill a partial cart.
fn check_covers(stored: &Reservation, view: &Reservation) -> stockhold_store::Result<()> {
    if stored.contents.version > view.contents.version || stored.state == State::Released {
        Ok(())
    } else if stored.contents.cart != view.contents.cart {
        Err(Refusal::IdReused.into())
    } else if total(stored) < total(view) {
        Err(Refusal::InsufficientStock(Vec::new()).into())
    } else {
        Ok(())
    }
}

fn claim(view: &Reservation) -> Action {
    let claimed = |units: &Allocation| ClaimedUnits {
        sku: view.sku(units).to_owned(),
        quantity: units.quantity,
        location: Some(units.location_name.clone()).filter(|name| !name.is_empty()),
    };
    let partial = view.contents.sold.as_ref().map(|sold| sold.iter().map(claimed).collect());
    Action::Claim { version: view.contents.version, partial }
}
