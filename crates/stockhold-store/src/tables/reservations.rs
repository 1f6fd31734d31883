//! `reservations`: each cart's state, and its idempotency key.

use itertools::Itertools;
use stockhold_core::{Reservation, ShopId, State, Time};

use super::of_names;
use crate::Error;
use crate::db::{Keyword, Patience, Select, Sql, Write, from_row, pack, sql};

pub type Id<'a> = (ShopId, &'a str);

const STATES: [State; 4] = [State::Held, State::Claimed, State::Released, State::Expired];

pub(super) fn code(state: State) -> usize {
    1 + STATES.iter().position(|&known| known == state).expect("every state is listed")
}

/// Enough of a row to say whether a list wants it.
pub struct Outline {
    pub id: String,
    pub state: State,
    pub due_at: Time,
    pub bytes: usize,
    /// False if the row certainly lacks a name that the list filters on.
    pub may_match: bool,
}

from_row! {
    State => |row| *STATES.get(row.get::<usize>()?.wrapping_sub(1)).ok_or_else(|| Error::Internal("unknown state".into()))?;
    Reservation => |row| Self { shop: row.get()?, id: row.get()?, state: row.get()?, due_at: row.get()?, contents: row.unpack()? };
    Outline => |row| Self { id: row.get()?, state: row.get()?, due_at: row.get()?, bytes: row.get()?, may_match: row.get()? };
}

fn of_ids<'a>(ids: impl IntoIterator<Item = Id<'a>>) -> Vec<Sql> {
    of_names("reservation_id", ids)
}

fn select<'a>(ids: impl IntoIterator<Item = Id<'a>>, locking: Keyword) -> Select<Reservation> {
    Select::new(of_ids(ids).into_iter().map(|ids| {
        sql!("SELECT shop_id, reservation_id, state, due_at, contents FROM reservations FORCE INDEX (PRIMARY) WHERE {} {}", ids, locking)
    }))
}

pub fn read<'a>(ids: impl IntoIterator<Item = Id<'a>>) -> Select<Reservation> {
    select(ids, Keyword(""))
}

pub fn lock<'a>(ids: impl IntoIterator<Item = Id<'a>>, patience: Patience) -> Select<Reservation> {
    select(ids, patience.for_update())
}

/// Reservations of all shops in one of `states` whose time came after `after` and by `until`, with that time.
pub fn due(
    states: &[State],
    (after, until): (Time, Time),
    limit: usize,
) -> Select<(ShopId, String, Time)> {
    Select::new([sql!(
        "SELECT shop_id, reservation_id, due_at FROM reservations FORCE INDEX (due) WHERE state IN ({}) AND due_at > {} AND due_at <= {} LIMIT {}",
        Sql::join(",", states.iter().map(|&state| code(state))),
        after,
        until,
        limit
    )])
}

/// No row: the shop has no holds.
pub fn last_expiry(shop: ShopId) -> Select<Time> {
    Select::new([sql!(
        "SELECT due_at FROM reservations FORCE INDEX (due) WHERE state = {} AND shop_id = {} ORDER BY due_at DESC LIMIT 1",
        code(State::Held),
        shop
    )])
}

fn outlines(names: &[&str], rest: Sql) -> Select<Outline> {
    let has_names =
        names.iter().map(|name| sql!("INSTR(contents, {}) > 0", name)).chain([sql!("TRUE")]);
    Select::new([sql!(
        "SELECT reservation_id, state, due_at, LENGTH(contents), {} AS may_match FROM reservations {}",
        Sql::join(" AND ", has_names),
        rest
    )])
}

/// A shop's reservations in order of id.
pub fn by_id(shop: ShopId, after: &str, names: &[&str], limit: usize) -> Select<Outline> {
    let rest = sql!(
        "FORCE INDEX (PRIMARY) WHERE shop_id = {} AND reservation_id > {} ORDER BY reservation_id LIMIT {}",
        shop,
        after,
        limit
    );
    outlines(names, rest)
}

/// A shop's holds in order of expiry, then of id.
pub fn by_expiry(
    shop: ShopId,
    (due_at, id): (Time, &str),
    names: &[&str],
    limit: usize,
) -> Select<Outline> {
    let rest = sql!(
        "FORCE INDEX (due) WHERE state = {0} AND shop_id = {1} AND due_at >= {2} AND (due_at > {2} OR reservation_id > {3}) \
         ORDER BY due_at, shop_id, reservation_id LIMIT {4}",
        code(State::Held),
        shop,
        due_at,
        id,
        limit
    );
    outlines(names, rest)
}

fn write<'a>(reservations: impl IntoIterator<Item = &'a Reservation>, then: &'static str) -> Write {
    let in_key_order = reservations
        .into_iter()
        .sorted_unstable_by_key(|reservation| (reservation.shop, &reservation.id));
    let rows =
        in_key_order.map(|it| (it.shop, &it.id, code(it.state), it.due_at, pack(&it.contents)));
    super::insert("reservations (shop_id, reservation_id, state, due_at, contents)", rows, then)
}

/// Fails with a conflict if any id is taken, and waits if another transaction is inserting it.
pub fn insert<'a>(reservations: impl IntoIterator<Item = &'a Reservation>) -> Write {
    write(reservations, "")
}

/// Rewrites rows that this transaction has locked.
pub fn update<'a>(reservations: impl IntoIterator<Item = &'a Reservation>) -> Write {
    write(
        reservations,
        "ON DUPLICATE KEY UPDATE state = VALUES(state), due_at = VALUES(due_at), contents = VALUES(contents)",
    )
}

/// Writes only the state and time of rows that this transaction has locked.
pub fn update_states<'a>(reservations: impl IntoIterator<Item = &'a Reservation>) -> Write {
    // An expiry keeps each row's own time, so that a sweep is one statement.
    let change = |it: &Reservation| (it.state, it.ended_at());
    let groups = reservations
        .into_iter()
        .map(|it| (change(it), (it.shop, it.id.as_str())))
        .sorted()
        .chunk_by(|(change, _)| *change);
    Write::new(groups.into_iter().flat_map(|((state, ended_at), group)| {
        let time = ended_at.map(|at| sql!(", due_at = {}", at)).unwrap_or_default();
        let statement = move |ids| {
            sql!(
                "UPDATE reservations FORCE INDEX (PRIMARY) SET state = {} {} WHERE {}",
                code(state),
                time,
                ids
            )
        };
        of_ids(group.map(|(_, id)| id)).into_iter().map(statement)
    }))
}

pub fn delete<'a>(ids: impl IntoIterator<Item = Id<'a>>) -> Write {
    super::delete("reservations", of_ids(ids))
}

/// Deletes those of `ids` that are still over and done with since `until`.
pub fn purge<'a>(ids: impl IntoIterator<Item = Id<'a>>, until: Time) -> Write {
    let still =
        |ids| sql!("{} AND state + 0 <> {} AND due_at + 0 <= {}", ids, code(State::Held), until);
    super::delete("reservations", of_ids(ids).into_iter().map(still).collect())
}
