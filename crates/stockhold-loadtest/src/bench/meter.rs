//! What a run costs, measured from outside and in the same way for every design.

use std::time::{Duration, Instant};

use serde::Serialize;
use sqlx::Row;

use super::{process, server::Server};
use crate::drive::Outcome;

/// After a run, background work is already under way, so a short silence shows that it is over.
pub const QUIET_AFTER_RUN: Duration = Duration::from_millis(300);
/// After a set-up, a job may be waiting for its next tick.
pub const QUIET_AFTER_SETUP: Duration = Duration::from_millis(1_200);
/// The share of a core that MySQL and a server may use together and still be at rest.
const IDLE_CPU: f64 = 0.1;
const SETTLE_TIMEOUT: Duration = Duration::from_secs(180);

/// A connection is busy during a transaction, the gaps between its statements included, and
/// during any statement. MySQL times both, in picoseconds.
const COUNTERS: &str = "
    SELECT
      (SELECT COALESCE(SUM(SUM_TIMER_WAIT), 0) / 1e12
       FROM performance_schema.events_transactions_summary_by_user_by_event_name WHERE USER = ?),
      (SELECT COALESCE(SUM(SUM_TIMER_WAIT), 0) / 1e12
       FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE USER = ?),
      (SELECT COALESCE(SUM(CURRENT_CONNECTIONS), 0) + 0e0
       FROM performance_schema.users WHERE USER = ?),
      (SELECT COALESCE(SUM(COUNT_WRITE), 0) + 0e0
       FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ?),
      (SELECT COALESCE(SUM(COUNT_WRITE_EXTERNAL + COUNT_READ_WITH_SHARED_LOCKS), 0) + 0e0
       FROM performance_schema.table_lock_waits_summary_by_table WHERE OBJECT_SCHEMA = ?),
      (SELECT VARIABLE_VALUE + 0e0
       FROM performance_schema.global_status WHERE VARIABLE_NAME = 'Innodb_row_lock_waits'),
      (SELECT COALESCE(SUM(COUNT_READ), 0) + 0e0
       FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ?)";

/// Running totals, but for `connections`.
struct Counters {
    transaction_seconds: f64,
    statement_seconds: f64,
    connections: f64,
    rows_written: f64,
    locking_uses: f64,
    lock_waits: f64,
    rows_read: f64,
    mysql_cpu: f64,
    server_cpu: f64,
    driver_cpu: f64,
}

impl Counters {
    async fn read(server: &Server<'_>) -> anyhow::Result<Self> {
        let query = COUNTERS
            .matches('?')
            .fold(sqlx::query(COUNTERS), |query, _| query.bind(&server.account));
        let row = query.fetch_one(&server.lab.admin).await?;
        Ok(Self {
            transaction_seconds: row.try_get(0)?,
            statement_seconds: row.try_get(1)?,
            connections: row.try_get(2)?,
            rows_written: row.try_get(3)?,
            locking_uses: row.try_get(4)?,
            lock_waits: row.try_get(5)?,
            rows_read: row.try_get(6)?,
            mysql_cpu: process::cpu_seconds(server.lab.mysql.pid())?,
            server_cpu: server.pids().map(process::cpu_seconds).sum::<anyhow::Result<_>>()?,
            driver_cpu: process::cpu_seconds(std::process::id())?,
        })
    }
}

/// A timed run. Its costs include the background work that it left behind.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How long background work went on after the last answer.
    pub settle_seconds: f64,
    pub connections: f64,
    pub peak_server_mb: f64,
    /// These four are microseconds for each success.
    pub connection_us: f64,
    pub mysql_cpu_us: f64,
    pub server_cpu_us: f64,
    pub driver_cpu_us: f64,
    pub rows_read: f64,
    pub rows_written: f64,
    /// How often a statement opened a table in order to write or lock its rows.
    pub locking_uses: f64,
    pub lock_waits: f64,
}

/// Puts `load` on the server, waits for it to come to rest, and audits it.
pub async fn measure(
    server: &Server<'_>,
    load: impl Future<Output = anyhow::Result<Outcome>>,
) -> anyhow::Result<Run> {
    let before = Counters::read(server).await?;
    let outcome = load.await?;
    let connections = Counters::read(server).await?.connections;
    let settle_seconds = settle(server, QUIET_AFTER_RUN).await?.as_secs_f64();
    let after = Counters::read(server).await?;
    server.audit().await?;

    let grew = |counter: fn(&Counters) -> f64| counter(&after) - counter(&before);
    let each = |seconds: f64| seconds * 1e6 / outcome.successes as f64;
    Ok(Run {
        settle_seconds,
        connections,
        peak_server_mb: server.pids().map(process::peak_memory_mb).sum::<anyhow::Result<_>>()?,
        connection_us: each(grew(|c| c.transaction_seconds).max(grew(|c| c.statement_seconds))),
        mysql_cpu_us: each(grew(|c| c.mysql_cpu)),
        server_cpu_us: each(grew(|c| c.server_cpu)),
        driver_cpu_us: each(grew(|c| c.driver_cpu)),
        rows_read: grew(|c| c.rows_read),
        rows_written: grew(|c| c.rows_written),
        locking_uses: grew(|c| c.locking_uses),
        lock_waits: grew(|c| c.lock_waits),
        outcome,
    })
}

/// Waits until for the length of `quiet` no row is written and little CPU is used, so that no
/// design pays for another's refills, purge or flushing. Returns the time before that.
pub async fn settle(server: &Server<'_>, quiet: Duration) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let mut before = Counters::read(server).await?;
    loop {
        let waited = start.elapsed();
        tokio::time::sleep(quiet).await;
        let after = Counters::read(server).await?;
        let cpu = after.mysql_cpu + after.server_cpu - before.mysql_cpu - before.server_cpu;
        if cpu <= IDLE_CPU * quiet.as_secs_f64() && after.rows_written == before.rows_written {
            return Ok(waited);
        }
        if waited > SETTLE_TIMEOUT {
            eprintln!("warning: {} is still busy after {waited:.0?}", server.design.title());
            return Ok(waited);
        }
        before = after;
    }
}
