//! How a shop's move is going.

use std::time::Duration;

use stockhold_core::ShopId;
use stockhold_store::{Example, Mode, SECONDS, ShopMode, Tallies};
use strum::VariantArray;

use crate::redis::Fence;
use crate::tally::{Figure, Side};
use crate::{Drift, Mismatch, Result, Rollout};

pub struct Report {
    pub agreed: i64,
    /// The kinds that have occurred, with their counts and their latest examples.
    pub mismatches: Vec<(Mismatch, i64, Vec<Example>)>,
    pub redis: Latency,
    pub mysql: Latency,
    /// Whether Redis would answer without MySQL.
    pub redis_answers_alone: bool,
    /// `None` if it was not asked for, or the shop is in mysql mode.
    pub drift: Option<Result<Drift>>,
}

/// The percentiles are upper bounds.
pub struct Latency {
    pub calls: i64,
    pub mean: Duration,
    pub p50: Duration,
    pub p99: Duration,
}

fn total(tallies: &Tallies, figure: Figure) -> i64 {
    tallies.totals.get(&figure.name()).copied().unwrap_or_default()
}

fn latency(tallies: &Tallies, side: Side) -> Latency {
    let mut calls = 0;
    let within: [i64; SECONDS.len()] = std::array::from_fn(|bound| {
        calls += total(tallies, Figure::Calls(side, bound));
        calls
    });
    let percentile = |percent: i64| {
        let bound = within.partition_point(|&some| some * 100 < calls * percent);
        Duration::from_secs_f64(if calls == 0 { 0.0 } else { SECONDS[bound] })
    };
    let mean = total(tallies, Figure::Micros(side)) / calls.max(1);
    let mean = Duration::from_micros(mean.unsigned_abs());
    Latency { calls, mean, p50: percentile(50), p99: percentile(99) }
}

impl Rollout {
    /// Other servers' counts are a few seconds old. Finding drift reads all of the shop's stock
    /// and holds.
    pub async fn report(&self, shop: ShopMode, find_drift: bool) -> Result<Report> {
        let mut redis_answers_alone = false;
        if let Some(bridge) = &self.bridge {
            bridge.tally.flush(&self.store).await?;
            redis_answers_alone = shop.mode == Mode::Shadow
                && matches!(bridge.redis.fence(shop).await, Ok(Fence::Open));
        }
        let tallies = self.store.tallies(shop.shop).await?;
        let mismatch = |&kind: &Mismatch| {
            let examples = tallies.examples.iter().filter(|it| it.kind == <&str>::from(kind));
            let count = total(&tallies, Figure::Mismatch(kind));
            (count > 0).then(|| (kind, count, examples.cloned().collect()))
        };
        let mut drift = None;
        if find_drift && shop.mode != Mode::Mysql {
            drift = Some(async { self.bridge()?.drift(shop.shop).await }.await);
        }
        Ok(Report {
            agreed: total(&tallies, Figure::Agreed),
            mismatches: Mismatch::VARIANTS.iter().filter_map(mismatch).collect(),
            redis: latency(&tallies, Side::Redis),
            mysql: latency(&tallies, Side::Mysql),
            redis_answers_alone,
            drift,
        })
    }

    /// Starts the shop's counts again from zero.
    pub async fn clear_counts(&self, shop: ShopId) -> Result<()> {
        self.bridge()?.tally.flush(&self.store).await?;
        Ok(self.store.clear_tallies(shop).await?)
    }
}
