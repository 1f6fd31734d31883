//! A counter row for each level. These transactions serve one cart or a batch of them.
//!
//! The ledger is updated last and in the same round trip as the COMMIT, so that its rows are
//! locked as briefly as they can be.

use std::collections::HashSet;

use itertools::Itertools;
use sqlx::Row;

use super::{
    database::Lease,
    failure::Failure,
    ledger::{self, CartId, Quantities},
};

/// The statement that records carts and their holds.
pub fn record(carts: &[(&CartId, &Quantities)], claimed: bool) -> String {
    let rows = carts.iter().map(|(id, holds)| {
        let holds =
            holds.iter().format_with(",", |(level, n), f| f(&format_args!("[{level},{n}]")));
        format!("({},'[{holds}]',{claimed})", id.sql())
    });
    format!("INSERT INTO reservations VALUES {}", rows.format(","))
}

/// Holds all of the carts or none.
pub async fn reserve(
    lease: &mut Lease<'_>,
    carts: &[(&CartId, &Quantities)],
) -> Result<(), Failure> {
    let units = ledger::total(carts.iter().flat_map(|(_, holds)| (*holds).clone()));
    let sql = format!("BEGIN; {}; {}; COMMIT", record(carts, false), ledger::issue(&units));
    lease.finish(sql).await.map(drop)
}

/// Sells all of the carts or none.
pub async fn claim(lease: &mut Lease<'_>, carts: &[&CartId]) -> Result<(), Failure> {
    let distinct: HashSet<_> = carts.iter().collect();
    let keys = distinct.iter().map(|id| format!("({})", id.sql())).join(",");
    let (hint, filter) =
        ("/*+ INDEX(reservations PRIMARY) */", format!("(shop_id, reservation_id) IN ({keys})"));
    let rows = lease
        .begin(format!(
            "BEGIN; SELECT {hint} claimed, holds FROM reservations WHERE {filter} FOR UPDATE"
        ))
        .await?;
    let mut holds = Vec::new();
    for row in &rows {
        if !row.try_get::<bool, _>(0)? {
            holds.extend(serde_json::from_slice::<Vec<(i64, i64)>>(row.try_get(1)?)?);
        }
    }
    let unknown = rows.len() < distinct.len();
    if unknown || holds.is_empty() {
        lease.finish("ROLLBACK".into()).await?;
        return Err(if unknown { Failure::UnknownReservation } else { Failure::Repeat });
    }
    let sell = ledger::sell_issued(&ledger::total(holds));
    let sql =
        format!("UPDATE {hint} reservations SET claimed = TRUE WHERE {filter}; {sell}; COMMIT");
    lease.finish(sql).await.map(drop)
}
