//! Reads: no locks, no transactions, and pages that cost the same wherever they start.

mod movements;
mod reservations;
mod stock;

pub use movements::TimedMovement;
pub use reservations::ReservationFilter;
pub use stock::{Stock, StockQuery, levels, stock};

/// Some entries of a list, and the position from which it goes on. A filtered page may be short.
pub struct Page<T, Position> {
    pub entries: Vec<T>,
    pub next: Option<Position>,
}
