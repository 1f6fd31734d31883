//! The closing books: a movement for each sale and stock write and no other, adding up to each
//! level, and an event for each movement and each end of a reservation.

use std::collections::HashMap;

use itertools::Itertools;
use stockhold_proto::v1::stock_count::Guard;
use stockhold_proto::v1::{ErrorReason, Movement, MovementKind, ReservationState, event};

use super::bounds::Change;
use super::{Breach, Level, Verdict, units};
use crate::history::{Answer, Call, History, Span, Write};

/// Returns the counts and adjustments that took effect.
pub fn check<'a>(history: &'a History, verdict: &mut Verdict) -> Vec<Change<'a>> {
    let movements = &history.closing.movements;
    let by_cause = movements.iter().into_group_map_by(|moved| (&*moved.reference, level_of(moved)));
    let mut ledger = Ledger { movements, unexplained: by_cause, changes: Vec::new(), verdict };
    for sold in history.reservations().filter(|it| it.state() == ReservationState::Claimed) {
        for (level, units) in units(sold) {
            ledger.expect(&sold.reservation_id, level, MovementKind::Sale, -units);
        }
    }
    history.writes.iter().for_each(|(id, story)| ledger.explain_write(id, story));
    let Ledger { unexplained, changes, .. } = ledger;
    for moved in unexplained.into_values().flatten() {
        verdict.report(Breach::ExtraWrite, format!("no request explains {moved:?}"));
    }
    check_levels(history, verdict);
    check_endings(history, verdict);
    changes
}

fn level_of(moved: &Movement) -> Level<'_> {
    (&moved.sku, &moved.location)
}

struct Ledger<'a, 'v> {
    movements: &'a [Movement],
    /// By reference and level.
    unexplained: HashMap<(&'a str, Level<'a>), Vec<&'a Movement>>,
    changes: Vec<Change<'a>>,
    verdict: &'v mut Verdict,
}

impl<'a> Ledger<'a, '_> {
    /// Ticks off one movement. A change of nothing has none.
    fn expect(&mut self, id: &'a str, level: Level<'a>, kind: MovementKind, delta: i64) {
        let moved = self.unexplained.get_mut(&(id, level)).and_then(Vec::pop);
        if moved.map_or((kind, 0), |moved| (moved.kind(), moved.delta)) != (kind, delta) {
            let evidence =
                format!("{id} moved {level:?} by {delta}, but the history has {moved:?}");
            self.verdict.report(Breach::LostWrite, evidence);
        }
    }

    fn explain_write(&mut self, id: &'a str, story: &'a [Call<Write>]) {
        let Some(first) = story.first() else { return };
        let mut applied = None;
        for call in story {
            match (&call.answer, call.request == first.request) {
                (Answer::Done(()), true) | (Answer::Refused(ErrorReason::IdReused), false) => {
                    applied.get_or_insert(Span { start: first.span.start, end: call.span.end });
                }
                (Answer::Refused(ErrorReason::InsufficientStock | ErrorReason::Stale), true)
                    if applied.is_none() => {}
                (Answer::Unknown, _) | (Answer::Done(()), false) => {}
                _ => self.verdict.report(Breach::WrongAnswer, format!("{id}: {call:?}")),
            }
        }
        let Some(span) = applied else { return };
        match &first.request {
            Write::Adjust(request) => {
                for entry in &request.adjustments {
                    let (level, delta) = ((&*entry.sku, &*entry.location), entry.delta);
                    self.expect(id, level, MovementKind::Adjustment, delta);
                    self.changes.push(Change { level, span, delta });
                }
            }
            Write::Count(request) => {
                for entry in &request.counts {
                    let level = (&*entry.sku, &*entry.location);
                    let delta = entry.unsold() - self.replaced(id, level, entry.unsold());
                    if matches!(entry.guard, Some(Guard::ExpectedUnsold(it)) if it + delta != entry.unsold())
                    {
                        self.verdict
                            .report(Breach::ExtraWrite, format!("{id} passed a stale guard"));
                    }
                    self.expect(id, level, MovementKind::Count, delta);
                    self.changes.push(Change { level, span, delta });
                }
            }
        }
    }

    /// The `unsold` that a count replaced. One with no movement must have found its own value.
    fn replaced(&self, id: &'a str, level: Level<'a>, count: i64) -> i64 {
        let was_once = |moved: &Movement| level_of(moved) == level && moved.unsold_after == count;
        match self.unexplained.get(&(id, level)).and_then(|moved| moved.last()) {
            Some(moved) => moved.unsold_after - moved.delta,
            None if self.movements.iter().any(was_once) => count,
            None => 0,
        }
    }
}

fn check_levels(history: &History, verdict: &mut Verdict) {
    let (mut told, mut latest) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    for event in &history.closing.events {
        match event {
            event::Change::StockMoved(moved) => {
                told.entry(level_of(moved)).or_default().push(moved)
            }
            event::Change::LevelChanged(it) => {
                latest.insert((&*it.sku, &*it.location), it.unsold);
            }
            event::Change::ReservationChanged(_) => {}
        }
    }
    let mut listed = history.closing.movements.iter().into_group_map_by(|moved| level_of(moved));
    for read in &history.closing.levels {
        let level = (&*read.sku, &*read.location);
        let listed = listed.remove(&level).unwrap_or_default();
        let sum = listed.iter().try_fold(0, |unsold, moved| {
            Some(unsold + moved.delta).filter(|&unsold| unsold == moved.unsold_after)
        });
        if sum != Some(read.unsold) {
            verdict.report(Breach::Books, format!("the movements do not add up to {read:?}"));
        }
        if told.remove(&level).unwrap_or_default() != listed {
            verdict.report(Breach::Books, format!("the events of {level:?} are not its movements"));
        }
        if latest.get(&level) != Some(&read.unsold) {
            verdict.report(Breach::Books, format!("the last event differs from {read:?}"));
        }
        if read.held != 0 {
            verdict.report(Breach::Leak, format!("every hold has ended, but {read:?}"));
        }
    }
}

/// A hold may expire and be revived many times, but is claimed or released once, and last.
fn check_endings(history: &History, verdict: &mut Verdict) {
    let told = history.closing.events.iter().filter_map(|event| match event {
        event::Change::ReservationChanged(told) => Some((&*told.reservation_id, told)),
        _ => None,
    });
    let mut told = told.into_group_map();
    for listed in history.reservations() {
        let events = told.remove(&*listed.reservation_id).unwrap_or_default();
        let ends = events.iter().filter(|event| event.end_time.is_some()).count();
        if ends > 1 || events.iter().tuple_windows().any(|(one, next)| one == next) {
            verdict.report(Breach::ExtraWrite, format!("a reservation ended twice: {events:?}"));
        } else if events.last() != Some(&listed) {
            verdict.report(Breach::Books, format!("{events:?} do not end with {listed:?}"));
        }
    }
    for events in told.values() {
        verdict.report(Breach::LostWrite, format!("no reservation is left of {events:?}"));
    }
}
