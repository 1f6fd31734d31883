//! How the contract's messages look in a table and in JSON.

use std::{
    io::{self, Write},
    sync::LazyLock,
};

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use stockhold_proto::v1::{event::Change, *};

use super::{
    output::Column::{self, Number, Text},
    time,
};

static CONTRACT: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(stockhold_proto::FILE_DESCRIPTOR_SET)
        .expect("the contract is compiled in")
});

/// Protobuf's JSON, but with the contract's field names, zeros included and numbers as numbers.
pub fn write_message(name: &str, message: &impl Message, out: &mut impl Write) -> io::Result<()> {
    let descriptor = CONTRACT.get_message_by_name(name).expect("the message is in the contract");
    let message = DynamicMessage::decode(descriptor, &*message.encode_to_vec())?;
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    Ok(message.serialize_with_options(&mut serde_json::Serializer::new(out), &options)?)
}

macro_rules! view {
    ($message:ident, $columns:expr, $rows:expr) => {
        impl $crate::client::output::View for $message {
            const COLUMNS: &[$crate::client::output::Column] = &$columns;

            fn rows(&self) -> Vec<Vec<String>> {
                $rows(self)
            }

            fn write_json(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
                $crate::client::views::write_message(
                    concat!("stockhold.v1.", stringify!($message)),
                    self,
                    out,
                )
            }
        }
    };
}
pub(super) use view;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use row;

fn yes_or_no(yes: bool) -> &'static str {
    if yes { "yes" } else { "no" }
}

/// `MOVEMENT_KIND_SALE` as `sale`.
pub fn word(enum_name: &str) -> String {
    enum_name.rsplit('_').next().unwrap_or_default().to_lowercase()
}

view!(StockLevel, LEVEL, |level| vec![level_row(level)]);
view!(Location, LOCATION, |location| vec![location_row(location)]);
view!(Movement, MOVEMENT, |movement| vec![movement_row(movement)]);
view!(Reservation, RESERVATION, |reservation| vec![reservation_row(reservation)]);
view!(WatchEventsResponse, EVENT, event_rows);

const LEVEL: [Column; 8] = [
    Text("SKU"),
    Text("LOCATION"),
    Number("UNSOLD"),
    Number("HELD"),
    Number("AVAILABLE"),
    Number("SAFETY"),
    Number("BACKORDER"),
    Text("SELLABLE"),
];

fn level_row(level: &StockLevel) -> Vec<String> {
    let policy = level.policy.unwrap_or_default();
    let untracked = if policy.untracked() { " (untracked)" } else { "" };
    row![
        level.sku,
        level.location,
        level.unsold,
        level.held,
        level.available,
        policy.safety_stock(),
        policy.backorder_limit(),
        format_args!("{}{untracked}", yes_or_no(level.sellable)),
    ]
}

const LOCATION: [Column; 3] = [Text("LOCATION"), Number("PRIORITY"), Text("PAUSED")];

fn location_row(location: &Location) -> Vec<String> {
    row![location.name, location.priority(), yes_or_no(location.paused())]
}

const MOVEMENT: [Column; 6] = [
    Text("TIME"),
    Text("KIND"),
    Number("CHANGE"),
    Number("UNSOLD"),
    Text("REFERENCE"),
    Text("REASON"),
];

fn movement_row(movement: &Movement) -> Vec<String> {
    row![
        time::show(movement.time),
        word(movement.kind().as_str_name()),
        format_args!("{:+}", movement.delta),
        movement.unsold_after,
        movement.reference,
        movement.reason,
    ]
}

const RESERVATION: [Column; 8] = [
    Text("RESERVATION"),
    Text("STATE"),
    Number("VERSION"),
    Number("LINES"),
    Number("UNITS"),
    Text("CREATED"),
    Text("EXPIRES"),
    Text("ENDED"),
];

fn reservation_row(reservation: &Reservation) -> Vec<String> {
    row![
        reservation.reservation_id,
        word(reservation.state().as_str_name()),
        reservation.version,
        reservation.lines.len(),
        reservation.allocations.iter().map(|units| i64::from(units.quantity)).sum::<i64>(),
        time::show(reservation.create_time),
        time::show(reservation.expire_time),
        time::show(reservation.end_time),
    ]
}

pub const CART: [Column; 7] = [
    Number("LINE"),
    Text("SKU"),
    Number("ASKED"),
    Text("LOCATION"),
    Number("UNITS"),
    Number("BACKORDERED"),
    Number("SHORTFALL"),
];

/// A row for each allocation, and one for each line that got nothing.
pub fn cart_rows(reservation: &Reservation) -> Vec<Vec<String>> {
    let mut allocations = reservation.allocations.iter().peekable();
    let mut rows = Vec::new();
    for (index, line) in (0..).zip(&reservation.lines) {
        let row = |asked: &str, units: &Allocation| {
            row![
                index,
                line.sku,
                asked,
                units.location,
                units.quantity,
                units.backordered,
                units.shortfall
            ]
        };
        let mut next = || allocations.next_if(|units| units.line == index);
        rows.push(row(&line.quantity.to_string(), next().unwrap_or(&Allocation::default())));
        rows.extend(std::iter::from_fn(next).map(|units| row("", units)));
    }
    rows
}

const EVENT: [Column; 4] = [Text("TIME"), Text("EVENT"), Text("SUBJECT"), Text("DETAIL")];

fn event_rows(message: &WatchEventsResponse) -> Vec<Vec<String>> {
    let changes = message.events.iter().filter_map(|event| event.change.as_ref());
    let row = |change: &Change| match change {
        Change::ReservationChanged(reservation) => row![
            time::show(reservation.end_time.or(reservation.expire_time)),
            word(reservation.state().as_str_name()),
            reservation.reservation_id,
        ],
        Change::StockMoved(movement) => row![
            time::show(movement.time),
            word(movement.kind().as_str_name()),
            format_args!("{} at {}", movement.sku, movement.location),
            format_args!(
                "{:+} to {}  {}  {}",
                movement.delta, movement.unsold_after, movement.reference, movement.reason
            ),
        ],
        Change::LevelChanged(level) => row![
            time::show(level.read_time),
            "level",
            format_args!("{} at {}", level.sku, level.location),
            format_args!(
                "{} unsold, {} held, {} available",
                level.unsold, level.held, level.available
            ),
        ],
    };
    changes.map(row).collect()
}
