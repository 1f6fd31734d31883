//! Each change to a reservation needs a request that explains it, and each answered request must
//! show in the reservation from then on.

use stockhold_proto::v1::ReservationState::{Claimed, Expired, Held, Released};
use stockhold_proto::v1::{ErrorReason, Reservation};

use super::Breach::{self, ExtraWrite, LostWrite, WrongAnswer};
use super::hops::{Cart, Hop};
use super::want::{Want, claimed};
use super::{Verdict, units};
use crate::history::{Answer, Span, Step, micros, time};

type Outcome = Result<(), (Breach, &'static str)>;

fn need(holds: bool, breach: Breach, otherwise: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err((breach, otherwise)) }
}

pub fn check(cart: &Cart, verdict: &mut Verdict) {
    let last = cart.hops.iter().rev().find_map(|hop| hop.call.reply());
    for hop in &cart.hops {
        let outcome = match &hop.call.answer {
            Answer::Done(after) => change(hop, after).and_then(|()| effect(hop, after)),
            Answer::Refused(reason) => refusal(hop, *reason, last),
            Answer::Unknown => Ok(()),
        };
        if let Err((breach, what)) = outcome {
            let before = hop.before.map(|before| before.reservation);
            verdict.report(breach, format!("{}: {what}: {:?} after {before:?}", cart.id, hop.call));
        }
    }
}

/// Whether some of the hop's causes, each applied once, lead to `after`.
fn change(hop: &Hop, after: &Reservation) -> Outcome {
    let Some(before) = hop.before.map(|before| before.reservation) else {
        return creation(hop, after).and_then(|()| ending(hop, after));
    };
    if before.end_time.is_some() {
        return need(after == before, LostWrite, "a reservation changed after its end");
    }
    need(after.create_time == before.create_time, LostWrite, "it was made again")?;
    need(after.version >= before.version, LostWrite, "an Amend was undone")?;
    if after.version > before.version {
        let amended = hop.any(|step| {
            matches!(step, Step::Amend(amend) if amend.expected_version == before.version)
                && is_granted(step, after)
        });
        need(amended && after.version == before.version + 1, ExtraWrite, "no Amend explains it")?;
    } else if after.state() == Claimed {
        let sold = units(after);
        let asked = hop.any(|step| {
            matches!(step, Step::Claim(claim)
                if claim.expected_version == after.version && claimed(claim, before) == sold)
        });
        need(asked, ExtraWrite, "no Claim explains the sale")?;
    } else {
        let same = after.lines == before.lines && units(after) == units(before);
        need(same, ExtraWrite, "the units changed without an Amend")?;
    }
    if after.expire_time != before.expire_time {
        let earlier = time(after.expire_time) < time(before.expire_time);
        let breach = if earlier { LostWrite } else { ExtraWrite };
        need(explains_expiry(hop, after), breach, "nothing explains the new expiry")?;
    }
    ending(hop, after)
}

fn creation(hop: &Hop, after: &Reservation) -> Outcome {
    if after.lines.is_empty() {
        return need(after.state() == Released, WrongAnswer, "it has no lines");
    }
    let reserved = hop.any(|step| matches!(step, Step::Reserve(_)) && is_granted(step, after));
    need(reserved && after.version == 1, ExtraWrite, "no Reserve explains it")?;
    let on_time = hop.taking().is_some_and(|span| span.contains(time(after.create_time)));
    need(on_time && explains_expiry(hop, after), WrongAnswer, "its times are not the database's")
}

fn is_granted(step: &Step, after: &Reservation) -> bool {
    Want::of_cart(step).is_some_and(|want| want.is_met_by(after))
}

fn explains_expiry(hop: &Hop, after: &Reservation) -> bool {
    let expiry = time(after.expire_time);
    hop.causes.iter().any(|cause| {
        let ttl = match &cause.request {
            Step::Reserve(reserve) if hop.before.is_none() => micros(reserve.ttl),
            Step::Extend(extend) => micros(extend.ttl),
            Step::Release(release) if release.keep_claimable => 0,
            _ => return false,
        };
        Span { start: cause.span.start, end: hop.call.span.end }.contains(expiry - ttl)
    })
}

fn ending(hop: &Hop, after: &Reservation) -> Outcome {
    let (expiry, span) = (time(after.expire_time), hop.call.span);
    let explained = match after.state() {
        Held => expiry > span.start,
        Expired => expiry <= span.end,
        Claimed => hop.any(
            |step| matches!(step, Step::Claim(claim) if claim.expected_version == after.version),
        ),
        Released => hop.any(|step| matches!(step, Step::Release(it) if !it.keep_claimable)),
        _ => false,
    };
    need(explained, ExtraWrite, "nothing explains its state")
}

/// Whether the call did what its success says.
fn effect(hop: &Hop, after: &Reservation) -> Outcome {
    let done = match &hop.call.request {
        Step::Reserve(_) => matches!(after.state(), Held | Claimed | Expired),
        Step::Claim(claim) => after.state() == Claimed && claimed(claim, after) == units(after),
        Step::Release(release) => {
            after.state() == Released || release.keep_claimable && after.state() == Expired
        }
        Step::Extend(extend) => time(after.expire_time) >= hop.call.span.start + micros(extend.ttl),
        Step::Amend(amend) => {
            after.version == amend.expected_version + 1 && after.lines == amend.lines
        }
        Step::Get(_) => true,
    };
    need(done, LostWrite, "the answer does not show the request")
}

/// Whether the reservation can have been in a state that calls for this refusal. `last` is its end.
fn refusal(hop: &Hop, reason: ErrorReason, last: Option<&Reservation>) -> Outcome {
    let step = &hop.call.request;
    let Some(before) = hop.before.map(|before| before.reservation) else {
        let fits = match step {
            // An unanswered attempt has held the cart, and the hold has run out since.
            Step::Reserve(_) if reason == ErrorReason::ReservationExpired => {
                hop.taking().is_some()
                    && last.is_some_and(|last| time(last.expire_time) <= hop.call.span.end)
            }
            Step::Reserve(_) => reason == ErrorReason::InsufficientStock,
            _ => reason == ErrorReason::UnknownReservation,
        };
        return need(fits, WrongAnswer, "a new id cannot be refused so");
    };
    let may_be = |state, cause: fn(&Step) -> bool| {
        last.is_some_and(|last| last.state() == state)
            && (before.state() == state || hop.any(cause))
    };
    let may_have_expired = time(before.expire_time) <= hop.call.span.end
        || hop.any(|step| matches!(step, Step::Release(_)));
    let may_be_stale =
        |version| version != before.version || hop.any(|step| matches!(step, Step::Amend(_)));
    let is_open = before.end_time.is_none();
    let fits = match (reason, step) {
        (ErrorReason::UnknownReservation, _)
        | (ErrorReason::InsufficientStock, Step::Reserve(_)) => {
            return Err((LostWrite, "the reservation is gone"));
        }
        (ErrorReason::InsufficientStock, Step::Amend(_)) => is_open,
        (ErrorReason::ReservationClaimed, _) => may_be(Claimed, |it| matches!(it, Step::Claim(_))),
        (ErrorReason::ReservationReleased, _) => {
            may_be(Released, |it| matches!(it, Step::Release(_)))
        }
        (ErrorReason::ReservationExpired, _) => is_open && may_have_expired,
        (ErrorReason::Stale, Step::Claim(claim)) => may_be_stale(claim.expected_version),
        (ErrorReason::Stale, Step::Amend(amend)) => may_be_stale(amend.expected_version),
        _ => false,
    };
    need(fits, WrongAnswer, "the refusal does not fit the reservation")
}
