//! What was asked of the servers during one sale, and what they answered.

use std::collections::BTreeMap;
use std::io::{self, Write as _};
use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use stockhold_proto::v1::*;

use crate::rpc::Rpc;

/// Microseconds since 1970. MySQL runs on this machine, so its clock is the same.
pub type Time = i64;

pub fn now() -> Time {
    time(Some(SystemTime::now().into()))
}

pub fn time(timestamp: Option<Timestamp>) -> Time {
    timestamp.map_or(0, |at| at.seconds * 1_000_000 + i64::from(at.nanos) / 1_000)
}

pub fn micros(ttl: Option<prost_types::Duration>) -> Time {
    ttl.and_then(|ttl| Duration::try_from(ttl).ok()).unwrap_or_default().as_micros() as Time
}

/// Both ends are included.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    pub fn at(time: Time) -> Self {
        Self { start: time, end: time }
    }

    pub fn contains(self, time: Time) -> bool {
        (self.start..=self.end).contains(&time)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer<A> {
    Done(A),
    Refused(ErrorReason),
    /// The call may have taken effect, or may yet, however much later.
    Unknown,
}

/// One attempt. Each retry is a call of its own.
#[derive(Clone, Debug)]
pub struct Call<Q: Rpc> {
    pub span: Span,
    pub request: Q,
    pub answer: Answer<Q::Reply>,
}

impl<Q: Rpc> Call<Q> {
    pub fn reply(&self) -> Option<&Q::Reply> {
        match &self.answer {
            Answer::Done(reply) => Some(reply),
            _ => None,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.answer, Answer::Unknown)
    }
}

/// A request about one reservation.
#[derive(Clone, Debug)]
pub enum Step {
    Reserve(ReserveRequest),
    Claim(ClaimRequest),
    Release(ReleaseRequest),
    Extend(ExtendRequest),
    Amend(AmendRequest),
    Get(GetReservationRequest),
}

/// A request that changes `unsold`.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Count(SetStockRequest),
    Adjust(AdjustStockRequest),
}

/// The calls about one id. None starts before the one ahead of it has ended or been given up.
pub type Story<Q> = Vec<Call<Q>>;

#[derive(Clone, Debug, Default)]
pub struct History {
    /// By reservation id. Each story ends with what the closing listing showed.
    pub carts: BTreeMap<String, Story<Step>>,
    /// By request id. If a story's outcome was in doubt, it ends with a different request that
    /// changes nothing: its answer tells whether the id was used, and uses it up.
    pub writes: BTreeMap<String, Story<Write>>,
    pub policies: Vec<Call<SetPolicyRequest>>,
    pub pauses: Vec<Call<PutLocationRequest>>,
    pub readings: Vec<Call<GetStockRequest>>,
    pub closing: Closing,
}

/// The shop after every hold has ended.
#[derive(Clone, Debug, Default)]
pub struct Closing {
    /// No later than any of these was read.
    pub time: Time,
    pub levels: Vec<StockLevel>,
    pub locations: Vec<Location>,
    /// Oldest first within each level.
    pub movements: Vec<Movement>,
    /// The whole feed.
    pub events: Vec<event::Change>,
}

impl History {
    pub fn absorb(&mut self, other: Self) {
        self.carts.extend(other.carts);
        self.writes.extend(other.writes);
        self.policies.extend(other.policies);
        self.pauses.extend(other.pauses);
        self.readings.extend(other.readings);
    }

    /// The latest that was seen of each reservation.
    pub fn reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.carts.values().filter_map(|story| story.iter().rev().find_map(Call::reply))
    }

    /// Each call's method, and whether it was answered.
    pub fn methods(&self) -> impl Iterator<Item = (&'static str, bool)> {
        fn method<Q: Rpc>(call: &Call<Q>) -> (&'static str, bool) {
            (call.request.method(), !call.is_unknown())
        }
        // The last of a cart's story is no call of its own.
        let carts = self.carts.values().flat_map(|story| story.iter().rev().skip(1));
        (carts.map(method))
            .chain(self.writes.values().flatten().map(method))
            .chain(self.policies.iter().map(method))
            .chain(self.pauses.iter().map(method))
            .chain(self.readings.iter().map(method))
    }

    /// A line for each call, movement and event.
    pub fn write_to(&self, out: impl io::Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        let mut line = |record: &dyn std::fmt::Debug| writeln!(out, "{record:?}");
        self.carts.values().flatten().try_for_each(|call| line(call))?;
        self.writes.values().flatten().try_for_each(|call| line(call))?;
        self.policies.iter().try_for_each(|call| line(call))?;
        self.pauses.iter().try_for_each(|call| line(call))?;
        self.readings.iter().try_for_each(|call| line(call))?;
        line(&(self.closing.time, &self.closing.levels, &self.closing.locations))?;
        self.closing.movements.iter().try_for_each(|movement| line(movement))?;
        self.closing.events.iter().try_for_each(|event| line(event))?;
        out.flush()
    }
}
