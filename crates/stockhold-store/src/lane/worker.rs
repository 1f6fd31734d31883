//! Runs batches, and keeps one request's trouble from becoming its batch's.
//!
//! A batch that fails is halved until the cause stands alone. After a lock timeout a lane is *wary*
//! for a while: it asks for locks with NOWAIT, so that the halving takes no time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::queue::Queue;
use super::{Attempt, Job, Outcome, Request};
use crate::db::{ATTEMPTS, Patience};
use crate::error::{CROSSED_SHARDS, unless_panicking};
use crate::metrics::{self, METRICS};
use crate::{Error, Result, Store};

/// How long a lane stays wary after a lock timeout.
const WARY: Duration = Duration::from_secs(3);
/// Blocked requests, which share no batch with other shops, wait for locks again sooner. If the row
/// is still stuck, their timeout keeps the lane wary. If it is merely busy, NOWAIT would never win it.
const WARY_WHEN_BLOCKED: Duration = Duration::from_secs(1);
/// The pause before a blocked request is tried again, and the age at which it is given up.
const PAUSE: Duration = Duration::from_millis(200);
const GIVE_UP: Duration = Duration::from_secs(3);
/// A batch that fails only after this long may have been too much to do in time.
const SLOW: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Path {
    Pool,
    Ledger,
}

#[derive(Clone)]
struct Worker {
    store: Arc<Store>,
    path: Path,
    timed_out: Arc<Mutex<Option<Instant>>>,
    /// One worker at a time may wait for a row that was stuck, so that the others go on serving.
    may_wait: Arc<Semaphore>,
}

impl Store {
    pub(crate) fn start_lanes(self: &Arc<Self>) {
        for path in [Path::Pool, Path::Ledger] {
            let worker = Worker {
                store: Arc::clone(self),
                path,
                timed_out: Arc::default(),
                may_wait: Arc::new(Semaphore::new(1)),
            };
            for _ in 0..(self.settings.max_connections / 4).max(1) {
                self.tasks.spawn(worker.clone().work());
            }
        }
    }
}

impl Worker {
    fn queue(&self) -> &Queue {
        match self.path {
            Path::Pool => &self.store.lanes.pool,
            Path::Ledger => &self.store.lanes.ledger,
        }
    }

    async fn work(self) {
        // Each hold becomes a claim or a release, so a shop gets no new ones while those lag. Its
        // carts then wait, and are shed, before any work is spent on them.
        let most_batches = |shop| match self.path {
            Path::Pool => self.store.lanes.ledger.takes_batches(shop),
            Path::Ledger => usize::MAX,
        };
        while let Some((batch, _turn)) =
            self.store.stop.run_until_cancelled(self.queue().next_batch(most_batches)).await
        {
            self.run(batch).await;
        }
    }

    async fn run(&self, batch: Vec<Job>) {
        let shared = !is_one_shop(&batch);
        let mut parts = vec![(batch, 0)];
        while let Some((mut jobs, conflicts)) = parts.pop() {
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let blocked = !shared && jobs[0].blocked;
            let wary = if blocked { WARY_WHEN_BLOCKED } else { WARY };
            let is_calm = self.timed_out.lock().is_none_or(|at| at.elapsed() >= wary);
            let turn = (blocked && is_calm).then(|| self.may_wait.try_acquire());
            let waits = is_calm && turn.as_ref().is_none_or(Result::is_ok);
            let (patience, began) =
                (if waits { Patience::Wait } else { Patience::NoWait }, Instant::now());
            match self.attempt(&jobs, Attempt { patience, after_conflict: conflicts > 0 }).await {
                Ok(outcomes) => self.dispatch(jobs, outcomes),
                Err(Error::Conflict(race))
                    if conflicts + 1 < ATTEMPTS && race != CROSSED_SHARDS =>
                {
                    tracing::debug!(race, "trying a batch again");
                    METRICS.retries.add(1, &[]);
                    parts.push((jobs, conflicts + 1));
                }
                Err(Error::Locked) => {
                    if patience == Patience::Wait {
                        *self.timed_out.lock() = Some(Instant::now());
                    }
                    if jobs.iter().all(|job| job.since.elapsed() > GIVE_UP) {
                        jobs.into_iter().for_each(|job| job.answer(Err(Error::Locked)));
                    } else if jobs.len() == 1 {
                        self.postpone(jobs, PAUSE);
                    } else if shared && is_one_shop(&jobs) {
                        self.postpone(jobs, Duration::ZERO);
                    } else {
                        parts.extend(halves(jobs));
                    }
                }
                Err(Error::Conflict(_) | Error::Internal(_)) if jobs.len() > 1 => {
                    parts.extend(halves(jobs))
                }
                Err(error) => {
                    tracing::warn!(%error, requests = jobs.len(), "a batch failed");
                    if began.elapsed() > SLOW {
                        // Its callers will send it again.
                        self.queue().limit_batches(|_| jobs.len() / 8);
                    }
                    jobs.into_iter().for_each(|job| job.answer(Err(error.clone())));
                }
            }
        }
    }

    async fn attempt(&self, jobs: &[Job], attempt: Attempt) -> Result<Vec<Outcome>> {
        let requests: Vec<&Request> = jobs.iter().map(|job| &job.request).collect();
        let work = async {
            match self.path {
                Path::Pool => self.store.take(&requests, attempt).await,
                Path::Ledger => self.store.settle(&requests, attempt.patience).await,
            }
        };
        let work = metrics::in_batch(self.path.into(), jobs.iter().map(|job| &job.origin), work);
        unless_panicking(work).await
    }

    fn dispatch(&self, jobs: Vec<Job>, outcomes: Vec<Outcome>) {
        let (size, mut undecided) = (jobs.len(), Vec::new());
        for (job, outcome) in jobs.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Done(outcome) => job.answer(outcome.map_err(Error::from)),
                Outcome::ToLedger => undecided.push(job),
            }
        }
        // The ledger lane learns the size of a claim only by reading it, and leaves what does not fit.
        let fitted = (matches!(self.path, Path::Ledger) && !undecided.is_empty())
            .then_some(size - undecided.len());
        self.queue().limit_batches(|most| 2 * fitted.unwrap_or(most));
        match self.path {
            Path::Pool => {
                METRICS.depletions.add(undecided.len() as u64, &[]);
                self.store.lanes.ledger.forward(undecided);
            }
            Path::Ledger => self.store.lanes.ledger.resume(undecided),
        }
    }

    fn postpone(&self, mut jobs: Vec<Job>, pause: Duration) {
        METRICS.retries.add(1, &[]);
        jobs.iter_mut().for_each(|job| job.blocked = true);
        let worker = self.clone();
        self.store.tasks.spawn(async move {
            tokio::time::sleep(pause).await;
            worker.queue().resume(jobs);
        });
    }
}

fn is_one_shop(jobs: &[Job]) -> bool {
    jobs.iter().map(|job| job.request.shop).all_equal()
}

/// Splits a batch in two, between shops if it has several.
fn halves(mut jobs: Vec<Job>) -> [(Vec<Job>, usize); 2] {
    jobs.sort_by_key(|job| job.request.shop);
    let middle = jobs.len() / 2;
    let borders = (1..jobs.len()).filter(|&at| jobs[at - 1].request.shop != jobs[at].request.shop);
    let second = jobs.split_off(borders.min_by_key(|at| at.abs_diff(middle)).unwrap_or(middle));
    [(second, 0), (jobs, 0)]
}
