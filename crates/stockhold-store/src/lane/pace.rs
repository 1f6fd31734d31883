//! When a lane lets more requests gather before it starts a batch.
//!
//! Usually never. In a rush, though, a transaction's fixed cost is what limits throughput, and
//! requests come in bursts, since each batch that ends sets off its callers' next ones.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A batch this large shows a rush, which is taken to last for so long after it.
const RUSH: usize = 16;
const RUSH_LASTS: Duration = Duration::from_millis(50);
/// With so many requests the fixed cost is spread thin. Waiting for more would idle the database.
const GATHERED: usize = 96;
/// The longest wait, unless twice the time of a batch is less.
const LONGEST: Duration = Duration::from_millis(20);
/// A silence this long ends a burst. tokio's timers have no finer step.
const QUIET: Duration = Duration::from_millis(1);

/// Shared by both lanes.
#[derive(Default)]
pub struct Pace(Mutex<State>);

#[derive(Default)]
struct State {
    batches_under_way: usize,
    last_end: Option<Instant>,
    /// When the last large batch ended, and how long it took.
    rush: Option<(Instant, Duration)>,
}

impl Pace {
    pub fn began(&self) {
        self.0.lock().batches_under_way += 1;
    }

    pub fn ended(&self, requests: usize, began: Instant) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.batches_under_way -= 1;
        state.last_end = Some(now);
        if requests >= RUSH {
            state.rush = Some((now, now - began));
        }
    }

    /// How long a lane should wait before it asks again. It could have started `since` then, and
    /// the last of its `waiting` requests came at `latest`.
    pub fn pause(&self, waiting: usize, since: Instant, latest: Instant) -> Option<Duration> {
        let state = self.0.lock();
        let (_, took) = state.rush.filter(|(at, _)| at.elapsed() < RUSH_LASTS)?;
        let more_to_come =
            state.batches_under_way > 0 || latest.max(state.last_end?).elapsed() < QUIET;
        let has_time = since.elapsed() < LONGEST.min(took * 2);
        (waiting < GATHERED && more_to_come && has_time).then_some(QUIET)
    }
}
