//! Requests and answers in a short notation. Entries are separated by spaces.
//!
//! | Text | Means |
//! |---|---|
//! | `A@x` | SKU A at location x; a bare `A` is at [`MAIN`] |
//! | `A@x=5` | a count of 5, or an adjustment by 5 |
//! | `A:2`, `A@x,y:2` | a line of 2 units: from the cart's locations, or from x and then y |
//!
//! Requests leave `shop_id` for [`Shop::send`](super::Shop::send) to fill in.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use stockhold_proto::v1::{stock_count::Guard, *};

/// The location of a level that names none.
pub const MAIN: &str = "main";

/// `A@x` as a SKU and a location.
pub fn level_key(text: &str) -> (String, String) {
    let (sku, location) = text.split_once('@').unwrap_or((text, MAIN));
    (sku.into(), location.into())
}

/// `x,y` as a list.
pub fn names(text: &str) -> Vec<String> {
    text.split_terminator(',').map(Into::into).collect()
}

pub fn lines(text: &str) -> Vec<Line> {
    let line = |entry: &str| {
        let (item, quantity) = entry.split_once(':').expect("a line is SKU:QUANTITY");
        let (sku, locations) = item.split_once('@').unwrap_or((item, ""));
        Line { sku: sku.into(), quantity: quantity.parse().unwrap(), locations: names(locations) }
    };
    text.split_whitespace().map(line).collect()
}

fn amounts(text: &str) -> impl Iterator<Item = ((String, String), i64)> {
    text.split_whitespace().map(|entry| {
        let (level, amount) = entry.split_once('=').expect("an entry is LEVEL=AMOUNT");
        (level_key(level), amount.parse().unwrap())
    })
}

fn fresh_id() -> String {
    format!("request-{:016x}", rand::random::<u64>())
}

pub fn ttl(duration: Duration) -> Option<prost_types::Duration> {
    Some(duration.try_into().unwrap())
}

/// A time that the server must have set.
pub fn instant(time: Option<Timestamp>) -> SystemTime {
    time.expect("the time is unset").try_into().unwrap()
}

pub fn cart(id: &str, text: &str) -> ReserveRequest {
    ReserveRequest { reservation_id: id.into(), lines: lines(text), ..Default::default() }
}

pub fn claim(id: &str) -> ClaimRequest {
    ClaimRequest { reservation_id: id.into(), ..Default::default() }
}

pub fn partial_claim(id: &str, text: &str) -> ClaimRequest {
    let units = lines(text).into_iter().map(|Line { sku, quantity, locations }| ClaimedUnits {
        sku,
        quantity,
        location: locations.concat(),
    });
    ClaimRequest { partial: Some(PartialClaim { units: units.collect() }), ..claim(id) }
}

pub fn release(id: &str) -> ReleaseRequest {
    ReleaseRequest { reservation_id: id.into(), ..Default::default() }
}

pub fn extension(id: &str, duration: Duration) -> ExtendRequest {
    ExtendRequest { reservation_id: id.into(), ttl: ttl(duration), ..Default::default() }
}

pub fn amendment(id: &str, expected_version: i64, text: &str) -> AmendRequest {
    let (reservation_id, lines) = (id.into(), lines(text));
    AmendRequest { reservation_id, expected_version, lines, ..Default::default() }
}

/// Counts under one guard, or none, at locations that must exist.
pub fn counts(text: &str, guard: Option<Guard>) -> SetStockRequest {
    let counts = amounts(text).map(|((sku, location), unsold)| StockCount {
        sku,
        location,
        unsold: Some(unsold),
        guard,
        overwrite: false,
    });
    SetStockRequest { counts: counts.collect(), ..Default::default() }
}

/// Counts that replace whatever is there and create their locations, under a new request id.
pub fn overwrite(text: &str) -> SetStockRequest {
    let mut request = counts(text, None);
    request.counts.iter_mut().for_each(|count| count.overwrite = true);
    SetStockRequest { request_id: fresh_id(), create_locations: true, ..request }
}

/// Adjustments under a new request id.
pub fn adjustments(text: &str) -> AdjustStockRequest {
    let adjustments = amounts(text)
        .map(|((sku, location), delta)| StockAdjustment { sku, location, delta })
        .collect();
    AdjustStockRequest { adjustments, request_id: fresh_id(), ..Default::default() }
}

pub fn policy_change(level: &str, policy: Policy) -> SetPolicyRequest {
    let (sku, location) = level_key(level);
    let changes = vec![PolicyChange { sku, location, policy: Some(policy) }];
    SetPolicyRequest { changes, ..Default::default() }
}

pub fn safety_stock(units: i64) -> Policy {
    Policy { safety_stock: Some(units), ..Default::default() }
}

pub fn backorder_limit(units: i64) -> Policy {
    Policy { backorder_limit: Some(units), ..Default::default() }
}

pub fn untracked(untracked: bool) -> Policy {
    Policy { untracked: Some(untracked), ..Default::default() }
}

pub fn location(name: &str, priority: Option<i32>, paused: Option<bool>) -> PutLocationRequest {
    let location = Some(Location { name: name.into(), priority, paused });
    PutLocationRequest { location, ..Default::default() }
}

/// A reservation's allocations, as in `A@x:1 B:3(backordered=2)`.
pub fn placed(reservation: &Reservation) -> String {
    let allocation = |Allocation { sku, location, quantity, backordered, shortfall, .. }: &_| {
        let mut text = match location.as_str() {
            MAIN => format!("{sku}:{quantity}"),
            _ => format!("{sku}@{location}:{quantity}"),
        };
        for (name, &units) in [("backordered", backordered), ("shortfall", shortfall)] {
            if units != 0 {
                text += &format!("({name}={units})");
            }
        }
        text
    };
    reservation.allocations.iter().map(allocation).collect::<Vec<_>>().join(" ")
}
