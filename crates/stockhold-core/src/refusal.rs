//! Why a request is turned down.

use thiserror::Error;

/// A line, or an entry of a stock write, that could not have all that it asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub line: usize,
    pub available: i64,
}

/// A definite "no". The request changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Refusal {
    #[error("{}", describe(.0))]
    InsufficientStock(Vec<Shortage>),
    #[error("removes units that are held or not there; set allow_deficit to accept that")]
    Deficit(Vec<Shortage>),
    #[error("the shop has never stocked SKU {0:?}")]
    UnknownSku(String),
    #[error("the shop has no location {0:?}")]
    UnknownLocation(String),
    #[error("no reservation has this id")]
    UnknownReservation,
    #[error("this id was used for a different request")]
    IdReused,
    #[error("the reservation has been claimed")]
    Claimed,
    #[error("the reservation has been released")]
    Released,
    #[error("the hold has expired{}", if .0.is_empty() { "" } else { " and its units are not free" })]
    Expired(Vec<Shortage>),
    #[error("partial.units[{0}] asks for more than is held")]
    NotHeld(usize),
    #[error("the reservation is at version {0}")]
    StaleVersion(i64),
    #[error("unsold is now {0}")]
    StaleCount(i64),
    #[error("the level exists with {0} unsold; set expected_unsold, count_time or overwrite")]
    GuardRequired(i64),
    #[error("the events after this cursor are no longer kept")]
    CursorExpired,
    /// A field that only the stored data shows to be wrong.
    #[error("{field}: {problem}")]
    Invalid { field: String, problem: String },
    /// The refusal of one entry of a stock write.
    #[error("entry {0}: {1}")]
    Entry(usize, Box<Refusal>),
}

impl Refusal {
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }

    pub fn at_entry(self, entry: usize) -> Self {
        Self::Entry(entry, Box::new(self))
    }
}

fn describe(shortages: &[Shortage]) -> String {
    match shortages {
        [] => "the cart cannot be met".to_owned(),
        [only] => format!("line {} can have {} units", only.line, only.available),
        [first, ..] => format!("{} lines are short, from line {}", shortages.len(), first.line),
    }
}
