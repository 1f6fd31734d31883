//! Values as the contract's messages. A quantity was an `int32` when it came in, and fits one still.

use prost_types::Timestamp;
use stockhold_core::{
    Allocation, Line, Location, MovementKind, Reservation, State, StockLevel, Time,
};
use stockhold_proto::v1::{self, event::Change};
use stockhold_store::{Event, TimedMovement};

pub fn time(Time(micros): Time) -> Option<Timestamp> {
    Some(Timestamp {
        seconds: micros.div_euclid(1_000_000),
        nanos: micros.rem_euclid(1_000_000) as i32 * 1_000,
    })
}

pub fn reservation(reservation: Reservation) -> v1::Reservation {
    let allocation = |units: &Allocation| v1::Allocation {
        line: units.line as i32,
        sku: reservation.sku(units).to_owned(),
        location: units.location_name.clone(),
        quantity: units.quantity as i32,
        backordered: units.backordered as i32,
        shortfall: units.shortfall as i32,
    };
    let line =
        |Line { sku, quantity, locations }| v1::Line { sku, quantity: quantity as i32, locations };
    let state = match reservation.state {
        State::Held => v1::ReservationState::Held,
        State::Claimed => v1::ReservationState::Claimed,
        State::Released => v1::ReservationState::Released,
        State::Expired => v1::ReservationState::Expired,
    };
    v1::Reservation {
        allocations: reservation.allocations().iter().map(allocation).collect(),
        end_time: reservation.ended_at().and_then(time),
        shop_id: reservation.shop.0,
        reservation_id: reservation.id,
        state: state.into(),
        lines: reservation.contents.cart.lines.into_iter().map(line).collect(),
        version: reservation.contents.version,
        create_time: time(reservation.contents.created_at),
        expire_time: time(reservation.contents.expire_at),
    }
}

pub fn level(level: StockLevel) -> v1::StockLevel {
    v1::StockLevel {
        available: level.available(),
        sellable: level.sellable(),
        sku: level.sku,
        location: level.location,
        unsold: level.unsold,
        held: level.held,
        policy: Some(v1::Policy {
            safety_stock: Some(level.policy.safety_stock),
            backorder_limit: Some(level.policy.backorder_limit),
            untracked: Some(level.policy.untracked),
        }),
        read_time: time(level.read_at),
    }
}

pub fn levels(levels: Vec<StockLevel>) -> Vec<v1::StockLevel> {
    levels.into_iter().map(level).collect()
}

pub fn location(location: Location) -> v1::Location {
    v1::Location {
        name: location.name,
        priority: Some(location.priority),
        paused: Some(location.paused),
    }
}

pub fn movement(
    TimedMovement { sku, location, time: at, movement }: TimedMovement,
) -> v1::Movement {
    let kind = match movement.kind {
        MovementKind::Sale => v1::MovementKind::Sale,
        MovementKind::Count => v1::MovementKind::Count,
        MovementKind::Adjustment => v1::MovementKind::Adjustment,
    };
    v1::Movement {
        sku,
        location,
        kind: kind.into(),
        delta: movement.delta,
        unsold_after: movement.unsold_after,
        reference: movement.reference,
        reason: movement.reason,
        time: time(at),
    }
}

pub fn event(event: Event) -> v1::Event {
    let change = match event {
        Event::Reservation(changed) => Change::ReservationChanged(reservation(changed)),
        Event::Moved(moved) => Change::StockMoved(movement(moved)),
        Event::Level(changed) => Change::LevelChanged(level(changed)),
    };
    v1::Event { change: Some(change) }
}
