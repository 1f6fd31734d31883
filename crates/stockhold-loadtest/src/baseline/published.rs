//! The published design: a row for each sellable unit, taken with `SKIP LOCKED`, in a transaction
//! for each cart.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;
use sqlx::Row;

use super::{
    database::{Database, Lease},
    failure::Failure,
    ledger::{self, CartId, Demand, LevelId, Quantities},
    pools::{POOL_SIZE, Pools},
};

/// How often a cart finds its pools short before it gives up.
const MAX_TAKES: usize = 1_000;
/// The wait for other carts to commit, when they have locked the last units.
const LOCKED_PAUSE: Duration = Duration::from_millis(1);

pub async fn reserve(
    database: &Database,
    pools: &Pools,
    id: &CartId,
    demands: &[Demand],
) -> Result<(), Failure> {
    if demands.iter().any(|demand| demand.quantity > POOL_SIZE) {
        return Err(Failure::Unsupported("way to hold more than a pool"));
    }
    let mut lease = database.lease().await?;
    for _ in 0..MAX_TAKES {
        let holds = route(pools, demands)?;
        let units = take(&mut lease, &holds).await?;
        let got = |level| units.get(level).map_or(0, Vec::len) as i64;
        let Some((&short, _)) = holds.iter().find(|(level, wanted)| got(*level) < **wanted) else {
            lease.finish(hold(id, &holds, &units)).await?;
            pools.taken(&holds);
            return Ok(());
        };
        lease.finish("ROLLBACK".into()).await?;
        if !pools.refill_inline(&mut lease, short).await? {
            tokio::time::sleep(LOCKED_PAUSE).await;
        }
    }
    Err(Failure::Storage("the pool stayed locked".into()))
}

/// Each SKU takes what it can from each of its locations in turn.
fn route(pools: &Pools, demands: &[Demand]) -> Result<Quantities, Failure> {
    let mut holds = Quantities::new();
    for demand in demands {
        let mut wanted = demand.quantity;
        for &level in &demand.levels {
            let quantity = wanted.min(pools.unheld(level));
            if quantity > 0 {
                holds.insert(level, quantity);
                wanted -= quantity;
            }
        }
        if wanted > 0 {
            return Err(Failure::SoldOut);
        }
    }
    Ok(holds)
}

async fn take(
    lease: &mut Lease<'_>,
    holds: &Quantities,
) -> Result<BTreeMap<LevelId, Vec<i64>>, Failure> {
    let mut arms = holds.iter().map(|(level, quantity)| {
        format!(
            "(SELECT level_id, unit_id FROM reservation_units WHERE level_id = {level} \
             ORDER BY unit_id LIMIT {quantity} FOR UPDATE SKIP LOCKED)"
        )
    });
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for row in lease.begin(format!("BEGIN; {}", arms.join(" UNION ALL "))).await? {
        units.entry(row.try_get(0)?).or_default().push(row.try_get(1)?);
    }
    Ok(units)
}

fn hold(id: &CartId, holds: &Quantities, units: &BTreeMap<LevelId, Vec<i64>>) -> String {
    let mut taken = units.iter().map(|(level, ids)| {
        format!("(level_id = {level} AND unit_id IN ({}))", ids.iter().format(","))
    });
    let cart = id.sql();
    let mut rows =
        holds.iter().map(|(level, quantity)| format!("({cart},{level},{quantity},FALSE)"));
    format!(
        "DELETE /*+ INDEX(reservation_units PRIMARY) */ FROM reservation_units WHERE {}; \
         INSERT INTO reserved_quantities VALUES {}; COMMIT",
        taken.join(" OR "),
        rows.join(",")
    )
}

pub async fn claim(database: &Database, id: &CartId) -> Result<(), Failure> {
    let hint = "/*+ INDEX(reserved_quantities PRIMARY) */";
    let cart = format!("(shop_id, reservation_id) = ({})", id.sql());
    let mut lease = database.lease().await?;
    let rows = lease
        .begin(format!(
            "BEGIN; SELECT {hint} level_id, quantity, claimed FROM reserved_quantities \
             WHERE {cart} FOR UPDATE"
        ))
        .await?;
    let mut holds = Quantities::new();
    for row in &rows {
        if !row.try_get::<bool, _>(2)? {
            holds.insert(row.try_get(0)?, row.try_get(1)?);
        }
    }
    if holds.is_empty() {
        lease.finish("ROLLBACK".into()).await?;
        return Err(if rows.is_empty() { Failure::UnknownReservation } else { Failure::Repeat });
    }
    let sell = ledger::sell_issued(&holds);
    let sql = format!(
        "UPDATE {hint} reserved_quantities SET claimed = TRUE WHERE {cart}; {sell}; COMMIT"
    );
    lease.finish(sql).await.map(drop)
}
