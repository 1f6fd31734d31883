//! Measures how far the background tasks and InnoDB's purge are behind, and audits now and then.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;
use stockhold_core::{State, Time};

use super::Job;
use crate::db::{Dialect, Script, Tag};
use crate::metrics::METRICS;
use crate::tables::{self, backlog, server};
use crate::{AuditMode, Result, Store};

/// Shorter than any usual interval between scrapes.
const INTERVAL: Duration = Duration::from_secs(5);
/// A process that has just started has more urgent work than an audit.
const FIRST_AUDIT: Duration = Duration::from_mins(1);

impl Store {
    /// Starts measuring the lags. They are read from the database, so every server reports the same.
    pub fn start_monitor(self: &Arc<Self>) {
        self.repeat("monitor", Monitor { warned: false });
    }

    /// Starts auditing slowly, with a rest of `interval` between rounds.
    pub fn start_audits(self: &Arc<Self>, interval: Duration) {
        self.repeat("audit", Audits { interval, wait: interval.min(FIRST_AUDIT) });
    }
}

struct Monitor {
    warned: bool,
}

impl Job for Monitor {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let mut script = Script::default();
        let held = script.select(backlog::first_due(&[State::Held]));
        let ended =
            script.select(backlog::first_due(&[State::Claimed, State::Released, State::Expired]));
        let unsequenced = script.select(backlog::first_unsequenced());
        let now = script.select(tables::now(tables::NO_SHOP));
        let mut conn = store.db.conn(Tag::Monitor).await?;
        let answers = conn.run(script).await?;
        let now = answers.one(now)?;
        for (task, times, due) in [
            ("sweep", held, now),
            ("purge", ended, now - store.settings.retention),
            ("sequence", unsequenced, now),
        ] {
            let oldest = answers.rows::<_, Vec<Time>>(times)?.into_iter().fold(due, Time::min);
            METRICS
                .task_lag
                .record((due.0 - oldest.0) as f64 / 1e6, &[KeyValue::new("task", task)]);
        }

        // vtgate would pass the question to any one shard.
        if conn.dialect() == Dialect::Vitess {
            return Ok(INTERVAL);
        }
        match conn.fetch_one(server::purge_state()).await {
            Ok((history, oldest)) => {
                METRICS.history_length.record(history, &[]);
                METRICS.oldest_transaction.record(oldest, &[]);
            }
            // The account may do without PROCESS.
            Err(error) if !std::mem::replace(&mut self.warned, true) => {
                tracing::warn!(%error, "cannot measure InnoDB's purge lag; see `stockhold doctor`");
            }
            Err(_) => {}
        }
        Ok(INTERVAL)
    }
}

struct Audits {
    interval: Duration,
    wait: Duration,
}

impl Job for Audits {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        tokio::time::sleep(std::mem::replace(&mut self.wait, self.interval)).await;
        let audit = store.audit(AuditMode::Paced).await?;
        METRICS.discrepancies.record(audit.faulty_levels, &[]);
        METRICS.audits.add(1, &[]);
        if let Some(first) = audit.discrepancies.first() {
            tracing::error!(levels = audit.faulty_levels, %first, "the audit found discrepancies");
        }
        Ok(Duration::ZERO)
    }
}
