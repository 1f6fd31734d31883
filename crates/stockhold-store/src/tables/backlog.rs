//! The oldest work that waits for each background task.

use stockhold_core::{State, Time};

use super::reservations::code;
use crate::db::{Select, Sql, sql};

/// The earliest `due_at` in each of `states` that has a reservation.
pub fn first_due(states: &[State]) -> Select<Time> {
    let first = |&state| {
        sql!(
            "(SELECT due_at FROM reservations FORCE INDEX (due) WHERE state = {} ORDER BY due_at LIMIT 1)",
            code(state)
        )
    };
    Select::new([Sql::join(" UNION ALL ", states.iter().map(first))])
}

/// The outbox has no index by time, so only its first rows are looked at.
pub fn first_unsequenced() -> Select<Time> {
    Select::new([sql!(
        "SELECT written_at FROM (SELECT written_at FROM outbox ORDER BY shop_id LIMIT 1000) first_rows ORDER BY written_at LIMIT 1"
    )])
}
