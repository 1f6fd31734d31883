//! A cart's story as hops from one sight of its reservation to the next, and what it held meanwhile.

use stockhold_proto::v1::{Reservation, ReservationState};

use super::timeline::{FOREVER, Piece};
use super::{Level, Units, units};
use crate::history::{Answer, Call, Span, Step, Time, time};

/// A reservation as it stood at some instant of a span.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub reservation: &'a Reservation,
    pub span: Span,
}

impl Sight<'_> {
    /// When its units go back if nothing more is done. Sold units never do.
    fn lapses(self) -> Time {
        match self.reservation.state() {
            ReservationState::Claimed => FOREVER,
            ReservationState::Released => Time::MIN,
            _ => time(self.reservation.expire_time),
        }
    }
}

/// An answered call, with what was known before it.
pub struct Hop<'a> {
    pub before: Option<Sight<'a>>,
    pub call: &'a Call<Step>,
    /// The calls that may have had an effect since `before`: every unanswered one so far, however
    /// old, and this one unless it was refused.
    pub causes: Vec<&'a Call<Step>>,
}

impl<'a> Hop<'a> {
    fn first(&self, matches: impl Fn(&Step) -> bool) -> Option<Time> {
        let causes = self.causes.iter().filter(|call| matches(&call.request));
        causes.map(|call| call.span.start).min()
    }

    pub fn any(&self, matches: impl Fn(&Step) -> bool) -> bool {
        self.first(matches).is_some()
    }

    /// When the reservation may have taken units or kept them for longer.
    pub fn taking(&self) -> Option<Span> {
        let start = match self.before {
            None => self.first(|step| matches!(step, Step::Reserve(_)))?,
            Some(before) if before.reservation.end_time.is_some() => return None,
            Some(before) => self
                .first(|step| matches!(step, Step::Claim(_) | Step::Extend(_) | Step::Amend(_)))?
                .max(before.span.start),
        };
        Some(Span { start, end: self.call.span.end })
    }

    /// The levels from which it certainly took units during [`Self::taking`].
    pub fn taken(&self) -> Vec<Level<'a>> {
        let (Some(after), Some(span)) = (self.call.reply(), self.taking()) else { return vec![] };
        let mut kept = Units::new();
        if let Some(before) = self.before {
            let renewed = after.state() == ReservationState::Claimed
                || time(after.expire_time) > before.lapses();
            if !(renewed && before.lapses() < span.start) {
                kept = units(before.reservation);
            }
        }
        let grew = |(level, units): &(Level, i64)| *units > kept.get(level).copied().unwrap_or(0);
        units(after).into_iter().filter(grew).map(|(level, _)| level).collect()
    }
}

pub struct Cart<'a> {
    pub id: &'a str,
    pub hops: Vec<Hop<'a>>,
    /// The least and the most that it had held or bought at each time.
    pub certain: Vec<(Level<'a>, Piece)>,
    pub possible: Vec<(Level<'a>, Piece)>,
}

impl<'a> Cart<'a> {
    pub fn new(id: &'a str, story: &'a [Call<Step>]) -> Self {
        let mut cart = Self { id, hops: Vec::new(), certain: Vec::new(), possible: Vec::new() };
        let (mut before, mut unanswered) = (None, Vec::new());
        for call in story {
            let mut hop = Hop { before, call, causes: unanswered.clone() };
            match &call.answer {
                Answer::Unknown => {
                    unanswered.push(call);
                    continue;
                }
                Answer::Refused(_) => {}
                Answer::Done(reservation) => {
                    hop.causes.push(call);
                    cart.bound(&hop, reservation);
                    before = Some(Sight { reservation, span: call.span });
                }
            }
            cart.hops.push(hop);
        }
        if let Some(last) = before {
            cart.certain.extend(pieces(units(last.reservation), last.span.end, last.lapses()));
            cart.possible.extend(pieces(units(last.reservation), last.span.end, last.lapses()));
        }
        cart
    }

    /// Covers the time from the previous sight to this one.
    fn bound(&mut self, hop: &Hop<'a>, after: &'a Reservation) {
        let mut most = units(after);
        if let Some(before) = hop.before {
            let (held, since) = (units(before.reservation), before.span.end);
            let until = before.lapses().min(hop.call.span.end);
            let giving = hop.first(|step| match step {
                Step::Claim(claim) => claim.partial.is_some(),
                step => matches!(step, Step::Release(_) | Step::Amend(_)),
            });
            let giving = giving.filter(|_| before.reservation.end_time.is_none());
            let taking = hop.taking().map(|span| span.start);
            self.certain.extend(pieces(held.clone(), since, until.min(giving.unwrap_or(FOREVER))));
            self.possible.extend(pieces(held.clone(), since, until.min(taking.unwrap_or(FOREVER))));
            // Amends and claims name a version that was seen, so no third cart lies between the two.
            for (level, units) in held {
                most.entry(level).and_modify(|most| *most = units.max(*most)).or_insert(units);
            }
        }
        if let Some(span) = hop.taking() {
            self.possible.extend(pieces(most, span.start, span.end));
        }
    }

    /// The most that it may have had of a level at a time.
    pub fn most(&self, level: Level, time: Time) -> i64 {
        let pieces = self.possible.iter().filter(|(of, _)| *of == level).map(|(_, piece)| piece);
        pieces
            .filter(|piece| (piece.from..piece.until).contains(&time))
            .map(|piece| piece.value)
            .sum()
    }
}

fn pieces(units: Units<'_>, from: Time, until: Time) -> impl Iterator<Item = (Level<'_>, Piece)> {
    units.into_iter().map(move |(level, value)| (level, Piece { from, until, value }))
}
