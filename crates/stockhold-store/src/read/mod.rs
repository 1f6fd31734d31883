//! Reads: no locks, no transactions, and pages that cost the same wherever they start.

mod movements;
mod reservations;
mod stock;

pub use movements::TimedMovement;
pub use reservations::ReservationFilter;
pub use stock::{Stock, levels};

/// Some entries of a list, and the position from which it goes on. A filtered page may be short.
pub struct Page<T, Position> {
    pub entries: Vec<T>,
    pub next: Option<Position>,
}

/// The first of `rows`, up to and including the one whose size fills `budget`.
pub fn within<T>(
    budget: usize,
    rows: impl IntoIterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |row: &T| {
        let before = used;
        used += size(row);
        before < budget
    };
    rows.into_iter().take_while(fits).collect()
}
