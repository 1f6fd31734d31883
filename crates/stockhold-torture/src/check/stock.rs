//! Never oversell and never undersell: grants, refusals and readings against each level's bounds.

use itertools::Itertools;
use stockhold_proto::v1::ErrorReason;

use super::bounds::{Bounds, LevelBounds, margin};
use super::hops::{Cart, Hop};
use super::timeline::FOREVER;
use super::want::{BySku, Want, by_sku, claimed};
use super::{Breach, Verdict, units};
use crate::history::{Answer, History, Span, Step};

pub fn check(history: &History, carts: &[Cart], bounds: &Bounds, verdict: &mut Verdict) {
    for cart in carts {
        for hop in &cart.hops {
            check_takes(cart, hop, bounds, verdict);
            if let Some(decision) = Decision::of(hop) {
                decision.check(cart, hop, bounds, verdict);
            }
        }
    }
    check_readings(history, bounds, verdict);
}

fn check_takes(cart: &Cart, hop: &Hop, bounds: &Bounds, verdict: &mut Verdict) {
    let Some(span) = hop.taking() else { return };
    for level in hop.taken() {
        let room = bounds.levels.get(&level).map_or(-1, |level| level.room_after_take(span));
        verdict.reach.takes += 1;
        verdict.reach.last_units += u64::from(room == 0);
        if room < 0 {
            let evidence = format!("{}: {level:?} was {} short: {:?}", cart.id, -room, hop.call);
            verdict.report(Breach::Oversell, evidence);
        }
    }
}

/// What a request got of the stock that it wanted.
struct Decision<'a> {
    want: Want<'a>,
    got: BySku<'a>,
    span: Span,
}

impl<'a> Decision<'a> {
    fn of(hop: &Hop<'a>) -> Option<Self> {
        let refusal = |want| Self { want, got: BySku::new(), span: hop.call.span };
        match (&hop.call.answer, &hop.call.request) {
            (Answer::Refused(ErrorReason::InsufficientStock), step) => {
                Want::of_cart(step).map(refusal)
            }
            (Answer::Refused(ErrorReason::ReservationExpired), step) => {
                // After an unanswered Amend there is no telling which units it needed.
                let held =
                    hop.before.filter(|_| !hop.any(|step| matches!(step, Step::Amend(_))))?;
                Some(refusal(Want::Again(match step {
                    Step::Claim(claim) => claimed(claim, held.reservation),
                    Step::Extend(_) => units(held.reservation),
                    _ => return None,
                })))
            }
            (Answer::Done(held), _) if hop.before.is_none() && !held.lines.is_empty() => {
                let want = hop.causes.iter().find_map(|cause| Want::of_cart(&cause.request))?;
                Some(Self { want, got: by_sku(&units(held)), span: hop.taking()? })
            }
            _ => None,
        }
    }

    fn check(&self, cart: &Cart, hop: &Hop, bounds: &Bounds, verdict: &mut Verdict) {
        let Self { want, got, span } = self;
        let supply =
            |level, bound: &dyn Fn(&LevelBounds) -> i64| bounds.levels.get(&level).map_or(0, bound);
        let least = |level| supply(level, &|it| it.least_supply(*span, |at| cart.most(level, at)));
        let reach = &mut verdict.reach;
        if *got == want.demand() {
            reach.full_carts += 1;
            reach.guarded_carts +=
                u64::from(want.is_owed_more(&BySku::new(), &bounds.locations, least));
            return;
        }
        let is_right_at = |at| {
            let most = |level| supply(level, &|it| it.most_supply(at)) + cart.most(level, at);
            !want.is_owed_more(got, &bounds.locations, most)
        };
        let is_wrong = want.is_owed_more(got, &bounds.locations, least);
        reach.refusals += 1;
        reach.judged_refusals +=
            u64::from(is_wrong || is_right_at(span.start) || is_right_at(span.end));
        if is_wrong {
            let demand = want.demand();
            let levels = bounds.levels.keys().filter(|(sku, _)| demand.contains_key(sku));
            let there = levels.map(|&level| (level, least(level))).collect_vec();
            let evidence = format!("{}: {there:?} were there throughout {:?}", cart.id, hop.call);
            verdict.report(Breach::Undersell, evidence);
        }
    }
}

fn check_readings(history: &History, bounds: &Bounds, verdict: &mut Verdict) {
    for call in &history.readings {
        for read in call.reply().into_iter().flatten() {
            let Some(level) = bounds.levels.get(&(&read.sku, &read.location)) else {
                verdict.report(Breach::LostWrite, format!("a level is gone: {read:?}"));
                continue;
            };
            if read.held < 0 || read.unsold - read.held > level.most_spare(call.span) {
                verdict.report(
                    Breach::Books,
                    format!("too much is free: {read:?} in {:?}", call.span),
                );
            }
            if !level.margin.possible(call.span).contains(&margin(read.policy)) {
                verdict.report(
                    Breach::LostWrite,
                    format!("an old policy: {read:?} in {:?}", call.span),
                );
            }
        }
    }
    let closing = Span { start: history.closing.time, end: FOREVER };
    for read in &history.closing.locations {
        let level = bounds.levels.iter().find(|((_, location), _)| *location == read.name);
        if level.is_some_and(|(_, it)| !it.paused.possible(closing).contains(&read.paused().into()))
        {
            verdict.report(Breach::LostWrite, format!("an old location: {read:?}"));
        }
    }
}
