//! Writes the history of a small shop by hand. It has one level, and keeps its books honestly.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use stockhold_proto::v1::event::Change;
use stockhold_proto::v1::*;

use crate::check::{Breach, Verdict, check};
use crate::history::{Answer, Call, Closing, History, Span, Step, Time, Write};

const SKU: &str = "mug";
const LOCATION: &str = "east";
/// Every hold lasts this long.
pub const TTL: Time = 1_000;
const CLOSING: Time = 1_000_000;

/// The start and the end of a call.
type When = (Time, Time);

fn stamp(time: Time) -> Option<Timestamp> {
    Some((SystemTime::UNIX_EPOCH + Duration::from_micros(time.cast_unsigned())).into())
}

fn span((start, end): When) -> Span {
    Span { start, end }
}

pub fn reserve(quantity: i32) -> Step {
    let lines = vec![Line { sku: SKU.into(), quantity, locations: vec![] }];
    let ttl = Duration::from_micros(TTL.cast_unsigned()).try_into().ok();
    Step::Reserve(ReserveRequest { lines, ttl, ..Default::default() })
}

pub fn claim() -> Step {
    Step::Claim(ClaimRequest { expected_version: 1, ..Default::default() })
}

pub fn release() -> Step {
    Step::Release(ReleaseRequest::default())
}

#[derive(Default)]
pub struct Script {
    pub history: History,
    unsold: i64,
    /// As the server has them.
    pub reservations: Vec<Reservation>,
}

impl Script {
    pub fn stocked(units: i64) -> Self {
        let mut script = Self::default();
        script.deliver("opening", units, (0, 1));
        script
    }

    pub fn deliver(&mut self, id: &str, delta: i64, when: When) {
        let adjustments =
            vec![StockAdjustment { sku: SKU.into(), location: LOCATION.into(), delta }];
        let request = Write::Adjust(AdjustStockRequest { adjustments, ..Default::default() });
        let call = Call { span: span(when), request, answer: Answer::Done(()) };
        self.history.writes.entry(id.into()).or_default().push(call);
        self.move_stock(id, MovementKind::Adjustment, delta);
    }

    pub fn pause(&mut self, paused: bool, when: When, answer: Answer<()>) {
        let location = Location { name: LOCATION.into(), priority: None, paused: Some(paused) };
        let request = PutLocationRequest { shop_id: 0, location: Some(location) };
        self.history.pauses.push(Call { span: span(when), request, answer });
    }

    fn move_stock(&mut self, id: &str, kind: MovementKind, delta: i64) {
        self.unsold += delta;
        let movement = Movement {
            sku: SKU.into(),
            location: LOCATION.into(),
            kind: kind.into(),
            delta,
            unsold_after: self.unsold,
            reference: id.into(),
            ..Default::default()
        };
        self.history.closing.movements.push(movement.clone());
        self.history.closing.events.push(Change::StockMoved(movement));
    }

    pub fn record(&mut self, id: &str, request: Step, when: When, answer: Answer<Reservation>) {
        let call = Call { span: span(when), request, answer };
        self.history.carts.entry(id.into()).or_default().push(call);
    }

    /// The server carries out a step, and its caller is told.
    pub fn grant(&mut self, id: &str, step: Step, when: When) {
        let reservation = self.apply(id, &step, when.1);
        self.record(id, step, when, Answer::Done(reservation));
    }

    pub fn sold_out(&mut self, id: &str, quantity: i32, when: When) {
        self.record(id, reserve(quantity), when, Answer::Refused(ErrorReason::InsufficientStock));
    }

    /// The server carries out a step, whether or not there is stock for it.
    pub fn apply(&mut self, id: &str, step: &Step, time: Time) -> Reservation {
        let reservation = match step {
            Step::Reserve(ReserveRequest { lines, .. }) => Reservation {
                reservation_id: id.into(),
                state: ReservationState::Held.into(),
                lines: lines.clone(),
                allocations: vec![Allocation {
                    sku: SKU.into(),
                    location: LOCATION.into(),
                    quantity: lines[0].quantity,
                    ..Default::default()
                }],
                version: 1,
                create_time: stamp(time),
                expire_time: stamp(time + TTL),
                ..Default::default()
            },
            _ => self.end(id, matches!(step, Step::Claim(_)), time),
        };
        self.reservations.push(reservation.clone());
        reservation
    }

    fn end(&mut self, id: &str, sell: bool, time: Time) -> Reservation {
        let index = self.reservations.iter().position(|it| it.reservation_id == id).unwrap();
        let mut reservation = self.reservations.remove(index);
        reservation.end_time = stamp(time);
        reservation.set_state(if sell {
            ReservationState::Claimed
        } else {
            ReservationState::Released
        });
        if sell {
            self.move_stock(id, MovementKind::Sale, (-reservation.allocations[0].quantity).into());
        }
        self.history.closing.events.push(Change::ReservationChanged(reservation.clone()));
        reservation
    }

    pub fn level(&self, held: i64) -> StockLevel {
        let (sku, location) = (SKU.into(), LOCATION.into());
        StockLevel { sku, location, unsold: self.unsold, held, ..Default::default() }
    }

    /// Lets the holds expire and reads the books.
    pub fn close(mut self) -> History {
        for mut listed in std::mem::take(&mut self.reservations) {
            if listed.end_time.is_none() {
                listed.set_state(ReservationState::Expired);
                self.history.closing.events.push(Change::ReservationChanged(listed.clone()));
            }
            let (id, get) = (listed.reservation_id.clone(), Step::Get(Default::default()));
            self.record(&id, get, (CLOSING, CLOSING), Answer::Done(listed));
        }
        let level = self.level(0);
        self.history.closing.events.push(Change::LevelChanged(level.clone()));
        let locations = vec![Location { name: LOCATION.into(), ..Default::default() }];
        self.history.closing =
            Closing { time: CLOSING, levels: vec![level], locations, ..self.history.closing };
        self.history
    }

    pub fn verdict(self) -> Verdict {
        check(&self.close())
    }
}

#[track_caller]
pub fn assert_breaches(verdict: &Verdict, expected: &[Breach]) {
    let mut found: Vec<_> = verdict.breaches.iter().map(|&(breach, _)| breach).collect();
    found.sort();
    found.dedup();
    assert_eq!(found, expected, "{:#?}", verdict.breaches);
}
