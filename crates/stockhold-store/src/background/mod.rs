//! Work that no request waits for. Each job takes small steps, rests between them, and is safe to
//! run on any number of servers at once.

mod monitor;
mod purge;
mod replenish;
mod scan;
mod sequence;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;

use crate::error::unless_panicking;
use crate::metrics::METRICS;
use crate::{Result, Store};

const AFTER_FAILURE: Duration = Duration::from_secs(1);

pub trait Job: Send + 'static {
    /// Does a bounded piece of work, and says how long to rest. It may be cancelled at any point.
    fn step(&mut self, store: &Store) -> impl Future<Output = Result<Duration>> + Send;
}

impl Store {
    /// Starts the replenisher, the sweeper, the sequencer and the purges.
    pub fn start_background(self: &Arc<Self>) {
        self.repeat("replenish", replenish::Replenish);
        self.repeat("scan", scan::Scan::default());
        self.repeat("sweep", sweep::Sweep::default());
        self.repeat("sequence", sequence::Sequence::default());
        self.repeat("purge", purge::Purge::default());
        if let Some(retention) = self.settings.history_retention {
            self.repeat("purge history", purge::PurgeHistory::new(retention));
        }
    }

    pub(crate) fn repeat(self: &Arc<Self>, name: &'static str, mut job: impl Job) {
        let store = Arc::clone(self);
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let task = [KeyValue::new("task", name)];
            METRICS.task_failures.add(0, &task);
            loop {
                let rest = unless_panicking(job.step(&store)).await.unwrap_or_else(|error| {
                    tracing::warn!(job = name, %error, "a background step failed");
                    METRICS.task_failures.add(1, &task);
                    AFTER_FAILURE
                });
                if !rest.is_zero() {
                    tokio::time::sleep(rest).await;
                }
            }
        }));
    }
}
