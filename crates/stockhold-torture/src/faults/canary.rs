//! Checkouts of an item that never sells out, which show whether and when the service works.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use stockhold_loadtest::workload::PLENTY;
use stockhold_proto::v1::*;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use crate::caller::{Caller, Manner};
use crate::fleet::{Fleet, SERVERS};
use crate::history::Step;

/// Stands out in a query.
pub const SHOP: i64 = 987_654_321_987;
const SKU: &str = "canary";
const LOCATION: &str = "mine";

/// The retry policy of the example clients.
const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const BACKOFF_MULTIPLIER: u32 = 3;
const MAX_BACKOFF: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(5);

pub async fn stock(fleet: &Arc<Fleet>) -> Result<()> {
    let (sku, location) = (SKU.into(), LOCATION.into());
    let counts = vec![StockCount { sku, location, unsold: Some(PLENTY), ..Default::default() }];
    let request =
        SetStockRequest { shop_id: SHOP, counts, create_locations: true, ..Default::default() };
    Caller::new(fleet, Manner::Steady, 0).require(&request).await
}

/// A write that locks the item's ledger row.
pub fn delivery() -> AdjustStockRequest {
    let adjustments =
        vec![StockAdjustment { sku: SKU.into(), location: LOCATION.into(), delta: 1 }];
    AdjustStockRequest { shop_id: SHOP, adjustments, request_id: new_id(), ..Default::default() }
}

fn new_id() -> String {
    format!("{:x}", rand::random::<u128>())
}

fn checkout() -> [Step; 2] {
    let (shop_id, reservation_id) = (SHOP, new_id());
    let lines = vec![Line { sku: SKU.into(), quantity: 1, locations: vec![] }];
    let claim =
        ClaimRequest { shop_id, reservation_id: reservation_id.clone(), ..Default::default() };
    let reserve = ReserveRequest { shop_id, reservation_id, lines, ..Default::default() };
    [Step::Reserve(reserve), Step::Claim(claim)]
}

/// How long it takes until each of these servers has completed a checkout.
pub async fn time_to_serve(
    fleet: &Arc<Fleet>,
    servers: impl Iterator<Item = usize>,
) -> Result<Duration> {
    let start = Instant::now();
    try_join_all(servers.map(|server| async move {
        let mut caller = Caller::new(fleet, Manner::Loyal(server), 0);
        for step in checkout() {
            caller.require(&step).await?;
        }
        anyhow::Ok(())
    }))
    .await?;
    Ok(start.elapsed())
}

/// Checks out with the documented retry policy until `stop`. Returns how each call ended.
pub async fn shop_until(fleet: &Fleet, stop: &CancellationToken) -> Vec<Result<(), Status>> {
    let (mut calls, mut server) = (Vec::new(), 0);
    while !stop.is_cancelled() {
        for step in checkout() {
            calls.push(call_with_retries(fleet, &mut server, &step).await);
        }
    }
    calls
}

/// Each attempt goes to the next server, as with gRPC's `round_robin`.
async fn call_with_retries(fleet: &Fleet, server: &mut usize, step: &Step) -> Result<(), Status> {
    let (start, mut backoff, mut attempts) = (Instant::now(), FIRST_BACKOFF, 0);
    loop {
        (*server, attempts) = ((*server + 1) % SERVERS, attempts + 1);
        match fleet.send(*server, step, DEADLINE.saturating_sub(start.elapsed())).await {
            Err(status) if status.code() == Code::Unavailable && attempts < ATTEMPTS => {}
            answer => return answer.map(drop),
        }
        tokio::time::sleep(backoff.mul_f64(rand::random_range(0.8..1.2))).await;
        backoff = MAX_BACKOFF.min(backoff * BACKOFF_MULTIPLIER);
    }
}
