//! Values that change over time.

use itertools::Itertools;

use crate::history::{Span, Time};

pub const FOREVER: Time = Time::MAX;

/// A value from `from` until just before `until`.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub from: Time,
    pub until: Time,
    pub value: i64,
}

/// The sum of some pieces: each time at which one begins or ends, and the sum from then on.
#[derive(Default)]
pub struct Timeline(Vec<(Time, i64)>);

impl FromIterator<Piece> for Timeline {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let pieces = pieces.into_iter().filter(|piece| piece.from < piece.until);
        let changes =
            pieces.flat_map(|piece| [(piece.from, piece.value), (piece.until, -piece.value)]);
        let sums = changes.sorted_unstable().scan(0, |sum, (time, change)| {
            *sum += change;
            Some((time, *sum))
        });
        Self(sums.collect())
    }
}

impl Timeline {
    fn after(&self, time: Time) -> usize {
        self.0.partition_point(|&(change, _)| change <= time)
    }

    pub fn at(&self, time: Time) -> i64 {
        self.0[..self.after(time)].last().map_or(0, |&(_, sum)| sum)
    }

    /// The span's start, and each change within it.
    pub fn instants(&self, span: Span) -> impl Iterator<Item = Time> {
        let changes = self.0[self.after(span.start)..].iter().map(|&(time, _)| time);
        [span.start].into_iter().chain(changes.take_while(move |&time| time <= span.end))
    }
}

/// A setting that starts at zero and that the last writer wins: when each value may have been in force.
pub struct Setting(Vec<Piece>);

impl Setting {
    /// The span of a write that was never answered ends [`FOREVER`].
    pub fn new(writes: impl Iterator<Item = (Span, i64)>) -> Self {
        let writes = writes.chain([(Span::at(Time::MIN), 0)]).collect_vec();
        let piece = |&(span, value): &(Span, i64)| {
            let later = writes.iter().filter(|(other, _)| other.start > span.end);
            let until = later.map(|(other, _)| other.end).min().unwrap_or(FOREVER);
            Piece { from: span.start, until, value }
        };
        Self(writes.iter().map(piece).collect())
    }

    /// Never empty.
    pub fn possible(&self, span: Span) -> impl Iterator<Item = i64> {
        let overlaps = move |piece: &&Piece| piece.from <= span.end && span.start <= piece.until;
        self.0.iter().filter(overlaps).map(|piece| piece.value)
    }
}
