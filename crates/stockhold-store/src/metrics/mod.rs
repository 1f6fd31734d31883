//! What the store reports, through OpenTelemetry's global meter.
//!
//! Nothing here is recorded for each request: a batch is recorded once. No label names a shop or a SKU.

mod origin;
mod usage;

use std::sync::LazyLock;
use std::time::Instant;

use opentelemetry::metrics::{Counter, Gauge, Histogram};
use opentelemetry::{KeyValue, global};

pub use self::origin::{Caller, Origin, TRACE_TARGET, in_batch};
pub use self::usage::Usage;
use crate::Error;

/// The bounds of every histogram of time.
pub const SECONDS: [f64; 15] =
    [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0];
const FAULTS: [&str; 5] = ["deadlock", "conflict", "lock_timeout", "unavailable", "other"];

pub struct Metrics {
    connection_wait: Counter<f64>,
    connection_hold: Counter<f64>,
    transaction: Histogram<f64>,
    lock_wait: Histogram<f64>,
    faults: Counter<u64>,
    batch_size: Histogram<u64>,
    pub connection_limit: Gauge<u64>,
    pub retries: Counter<u64>,
    pub depletions: Counter<u64>,
    pub inline_refills: Counter<u64>,
    pub replenisher_lag: Histogram<f64>,
    pub task_lag: Gauge<f64>,
    pub task_failures: Counter<u64>,
    pub history_length: Gauge<i64>,
    pub oldest_transaction: Gauge<i64>,
    pub discrepancies: Gauge<u64>,
    pub audits: Counter<u64>,
}

/// Made on first use, so the meter provider must be set before a store is opened.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let meter = global::meter("stockhold");
    let time = |name, what| meter.f64_counter(name).with_unit("s").with_description(what).build();
    let times = |name, what| {
        let histogram = meter.f64_histogram(name).with_unit("s").with_description(what);
        histogram.with_boundaries(SECONDS.into()).build()
    };
    let count = |name, what| meter.u64_counter(name).with_description(what).build();
    let gauge = |name, what| meter.u64_gauge(name).with_description(what).build();
    let metrics = Metrics {
        connection_wait: time("stockhold.connection.wait", "Time spent waiting for a connection"),
        connection_hold: time("stockhold.connection.hold", "Time for which connections were held"),
        transaction: times("stockhold.transaction.duration", "Time from BEGIN to its end"),
        lock_wait: times("stockhold.lock.wait", "Time taken to lock ledger rows or whole pools"),
        faults: count("stockhold.db.errors", "Round trips to the database that failed"),
        batch_size: meter
            .u64_histogram("stockhold.batch.size")
            .with_description("Requests that shared a transaction")
            .with_boundaries((0..10).map(|power| f64::from(1 << power)).collect())
            .build(),
        connection_limit: gauge("stockhold.connection.limit", "The most connections opened"),
        retries: count("stockhold.retries", "Transactions tried again after a race or a lock"),
        depletions: count("stockhold.pool.depletions", "Reserves that pools could not serve"),
        inline_refills: count("stockhold.pool.inline_refills", "Pools refilled while carts waited"),
        replenisher_lag: times("stockhold.replenisher.lag", "Time from running low to a refill"),
        task_lag: meter
            .f64_gauge("stockhold.task.lag")
            .with_unit("s")
            .with_description("How long a background task's oldest work has been due")
            .build(),
        task_failures: count("stockhold.task.failures", "Background steps that failed"),
        history_length: meter
            .i64_gauge("stockhold.db.history_length")
            .with_description("Transactions whose old rows InnoDB has yet to purge")
            .build(),
        oldest_transaction: meter
            .i64_gauge("stockhold.db.oldest_transaction")
            .with_unit("s")
            .with_description("The age of the oldest open transaction of any application")
            .build(),
        discrepancies: gauge("stockhold.audit.discrepancies", "Faulty levels at the last audit"),
        audits: count("stockhold.audit.rounds", "Background audits that were finished"),
    };
    // Prometheus sees no increase in a series that first appears at 1.
    for counter in [&metrics.retries, &metrics.depletions, &metrics.inline_refills, &metrics.audits]
    {
        counter.add(0, &[]);
    }
    FAULTS.into_iter().for_each(|kind| metrics.faults.add(0, &[KeyValue::new("kind", kind)]));
    metrics
});

/// Counts a round trip that failed.
pub fn fault(error: &Error) {
    let [deadlock, conflict, lock_timeout, unavailable, other] = FAULTS;
    let kind = match error {
        Error::Conflict("deadlock") => deadlock,
        Error::Conflict(_) => conflict,
        Error::Locked => lock_timeout,
        Error::Unavailable(_) => unavailable,
        _ => other,
    };
    METRICS.faults.add(1, &[KeyValue::new("kind", kind)]);
}

/// Times a round trip that takes locks.
pub async fn locking<T>(lock: &'static str, round_trip: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = round_trip.await;
    METRICS.lock_wait.record(started.elapsed().as_secs_f64(), &[KeyValue::new("lock", lock)]);
    outcome
}
