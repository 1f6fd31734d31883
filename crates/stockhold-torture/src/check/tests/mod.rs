//! The checker can fail, and does not fail on what overlapping or unanswered calls explain.

mod script;

use stockhold_proto::v1::event::Change;
use stockhold_proto::v1::{ErrorReason, GetStockRequest};

use self::script::{Script, TTL, assert_breaches, claim, release, reserve};
use super::Breach::{Books, ExtraWrite, Leak, LostWrite, Oversell, Undersell, WrongAnswer};
use super::check;
use crate::history::{Answer, Call, Span};

/// A shop with this many units, of which `ann` holds one.
fn one_held_of(units: i64) -> Script {
    let mut script = Script::stocked(units);
    script.grant("ann", reserve(1), (10, 20));
    script
}

#[test]
fn an_honest_sell_out_passes_and_its_refusal_is_judged() {
    let mut script = one_held_of(1);
    script.sold_out("bob", 1, (30, 40));
    script.grant("ann", release(), (50, 60));
    script.grant("cat", reserve(1), (70, 80));
    script.grant("cat", claim(), (90, 100));
    let verdict = script.verdict();
    assert_breaches(&verdict, &[]);
    let reach = verdict.reach;
    assert_eq!((reach.judged_refusals, reach.guarded_carts, reach.last_units), (1, 2, 2));
}

#[test]
fn an_oversell_is_caught_even_when_the_calls_overlap() {
    let mut script = one_held_of(1);
    script.grant("bob", reserve(1), (5, 25));
    assert_breaches(&script.verdict(), &[Oversell]);
}

#[test]
fn a_late_claim_of_a_unit_that_another_cart_holds_is_an_oversell() {
    let mut script = one_held_of(1);
    script.grant("bob", reserve(1), (TTL + 30, TTL + 40));
    script.grant("ann", claim(), (TTL + 50, TTL + 60));
    assert_breaches(&script.verdict(), &[Oversell]);
}

#[test]
fn stock_lowered_under_a_hold_or_during_its_reserve_is_no_oversell() {
    let mut script = Script::stocked(1);
    script.deliver("breakage", -1, (12, 14));
    script.grant("ann", reserve(1), (10, 20));
    script.grant("ann", claim(), (30, 40));
    assert_breaches(&script.verdict(), &[]);
}

#[test]
fn a_hold_at_a_paused_location_is_an_oversell() {
    let mut script = one_held_of(1);
    script.pause(true, (2, 3), Answer::Done(()));
    script.pause(false, (30, 40), Answer::Done(()));
    assert_breaches(&script.verdict(), &[Oversell]);
}

#[test]
fn a_false_sold_out_is_caught() {
    let mut script = one_held_of(2);
    script.sold_out("bob", 1, (15, 40));
    assert_breaches(&script.verdict(), &[Undersell]);
}

#[test]
fn an_expired_hold_is_no_reason_to_refuse() {
    let mut script = one_held_of(1);
    script.sold_out("bob", 1, (TTL + 30, TTL + 40));
    assert_breaches(&script.verdict(), &[Undersell]);
}

#[test]
fn a_refusal_that_an_overlapping_call_may_explain_is_left_open() {
    let mut script = one_held_of(1);
    script.grant("ann", release(), (30, 60));
    script.sold_out("bob", 1, (40, 70));
    let verdict = script.verdict();
    assert_breaches(&verdict, &[]);
    assert_eq!((verdict.reach.refusals, verdict.reach.judged_refusals), (1, 0));
}

#[test]
fn an_unanswered_reserve_may_land_after_its_retry_was_refused() {
    let mut script = Script::stocked(0);
    script.record("ann", reserve(1), (10, 20), Answer::Unknown);
    script.sold_out("ann", 1, (30, 40));
    script.deliver("delivery", 1, (50, 60));
    script.apply("ann", &reserve(1), 70);
    script.sold_out("bob", 1, (80, 90));
    script.grant("ann", release(), (100, 110));
    assert_breaches(&script.verdict(), &[]);
}

#[test]
fn an_unanswered_pause_may_land_after_a_later_one() {
    let mut script = Script::stocked(1);
    script.pause(true, (2, 3), Answer::Unknown);
    script.pause(false, (4, 5), Answer::Done(()));
    script.sold_out("bob", 1, (80, 90));
    assert_breaches(&script.verdict(), &[]);
}

#[test]
fn a_lost_claim_is_caught() {
    let mut forgetful = one_held_of(1);
    let sold = one_held_of(1).apply("ann", &claim(), 40);
    forgetful.record("ann", claim(), (30, 40), Answer::Done(sold));
    assert_breaches(&forgetful.verdict(), &[LostWrite]);
}

#[test]
fn an_unanswered_claim_may_be_applied_or_not() {
    for applied in [false, true] {
        let mut script = one_held_of(1);
        script.record("ann", claim(), (30, 40), Answer::Unknown);
        if applied {
            script.apply("ann", &claim(), 50);
        }
        assert_breaches(&script.verdict(), &[]);
    }
}

#[test]
fn a_sale_that_nobody_asked_for_is_caught() {
    let mut script = one_held_of(1);
    script.apply("ann", &claim(), 50);
    assert_breaches(&script.verdict(), &[ExtraWrite]);
}

#[test]
fn a_live_hold_may_not_be_refused_as_expired() {
    let mut script = one_held_of(1);
    script.deliver("breakage", -1, (22, 24));
    script.record("ann", claim(), (30, 40), Answer::Refused(ErrorReason::ReservationExpired));
    assert_breaches(&script.verdict(), &[WrongAnswer]);
}

/// Of two units, `bob` holds one, and `ann` has released the other and then sent that again.
fn released_twice() -> Script {
    let mut script = one_held_of(2);
    script.grant("bob", reserve(1), (10, 20));
    script.grant("ann", release(), (30, 40));
    let released = script.reservations.last().unwrap().clone();
    script.record("ann", release(), (50, 60), Answer::Done(released));
    script
}

#[test]
fn a_double_release_is_caught_by_the_next_cart_the_next_reading_or_its_event() {
    assert_breaches(&released_twice().verdict(), &[]);

    let mut script = released_twice();
    script.grant("cat", reserve(2), (70, 80));
    assert_breaches(&script.verdict(), &[Oversell]);

    let mut script = released_twice();
    let (request, answer) = (GetStockRequest::default(), Answer::Done(vec![script.level(0)]));
    script.history.readings.push(Call { span: Span::at(70), request, answer });
    assert_breaches(&script.verdict(), &[Books]);

    let mut script = released_twice();
    let events = &mut script.history.closing.events;
    events.extend(events.last().cloned());
    assert_breaches(&script.verdict(), &[ExtraWrite]);
}

#[test]
fn a_delivery_that_is_applied_again_when_repeated_is_caught() {
    let mut script = Script::stocked(1);
    script.deliver("delivery", 5, (10, 20));
    script.deliver("delivery", 5, (30, 40));
    assert_breaches(&script.verdict(), &[ExtraWrite]);
}

#[test]
fn a_lost_delivery_is_caught() {
    let (mut honest, mut forgetful) = (Script::stocked(1), Script::stocked(1));
    honest.deliver("delivery", 5, (10, 20));
    forgetful.history.writes = honest.history.writes;
    assert_breaches(&forgetful.verdict(), &[LostWrite]);
}

#[test]
fn any_missing_event_is_caught() {
    let mut script = one_held_of(1);
    script.grant("ann", claim(), (30, 40));
    let whole = script.close();
    assert!(matches!(
        whole.closing.events[1..],
        [Change::StockMoved(_), Change::ReservationChanged(_), Change::LevelChanged(_)]
    ));
    for missing in 0..whole.closing.events.len() {
        let mut history = whole.clone();
        history.closing.events.remove(missing);
        assert_breaches(&check(&history), &[Books]);
    }
}

#[test]
fn a_level_that_differs_from_its_movements_or_is_still_held_is_caught() {
    let mut history = one_held_of(1).close();
    history.closing.levels[0].held = 1;
    assert_breaches(&check(&history), &[Leak]);
    history.closing.levels[0].unsold = 2;
    assert_breaches(&check(&history), &[Books, Leak]);
}
