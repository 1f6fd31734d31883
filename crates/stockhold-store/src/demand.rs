//! How fast each pool is being drawn, and so how large it should be. All of it is a hint.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use stockhold_core::LevelKey;
use tokio::sync::Notify;

const HALF_LIFE: Duration = Duration::from_secs(3);
/// How long a pool keeps its extra rows after it was last busy.
pub const BUSY_FOR: Duration = Duration::from_mins(1);
/// Rows that a pool earns for each unit recently drawn: from a quarter of a minute's supply to most of
/// a minute's, as demand grows. One that sells some 35 units a second, or 100 at once, gets 1,000. A sale
/// has many slow sellers, and growing their pools takes MySQL's time when there is least of it.
const ROWS_PER_RECENT_UNIT: RangeInclusive<i64> = 3..=10;
/// A single draw of no more than this is only replaced. In a large catalogue most levels sell once
/// in a long while, and each extra row would be written only to be trimmed.
const STRAY_UNITS: i64 = 10;
/// Claims wait for each refill's commit, so pools that are merely low are refilled together: after
/// this long, or as soon as one is about to run out.
const GATHER_TIME: Duration = Duration::from_millis(400);
/// Levels followed at once. Pools beyond that are left to the scan and to inline refills.
const FOLLOWED: usize = 200_000;

#[derive(Clone, Copy, Default)]
struct Draw {
    /// Units drawn, halved every [`HALF_LIFE`].
    recent: i64,
    /// Whether that was more than a stray sale.
    in_demand: bool,
    /// How long it has not been drawn.
    idle: Duration,
    /// The pool's size after its last refill, and the units drawn since.
    filled: i64,
    owed: i64,
}

struct State {
    draws: HashMap<LevelKey, Draw>,
    low: BTreeSet<LevelKey>,
    /// Whether a pool in `low` cannot wait.
    urgent: bool,
    /// When `low` was last empty.
    caught_up: Instant,
    /// The size of an idle pool. `None` until the levels have been counted.
    share: Option<i64>,
    halved: Instant,
}

pub struct Demand {
    pool_size: i64,
    state: Mutex<State>,
    wake: Notify,
}

impl Demand {
    pub fn new(pool_size: i64) -> Self {
        let state = State {
            draws: HashMap::new(),
            low: BTreeSet::new(),
            urgent: false,
            caught_up: Instant::now(),
            share: None,
            halved: Instant::now(),
        };
        Self { pool_size, state: Mutex::new(state), wake: Notify::new() }
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let elapsed = state.halved.elapsed();
        let halvings = elapsed.as_secs() / HALF_LIFE.as_secs();
        if halvings > 0 {
            state.halved = Instant::now();
            state.draws.retain(|_, draw| {
                draw.recent >>= halvings.min(62);
                draw.idle += elapsed;
                // Were its size forgotten, the pool would be counted at its next sale.
                draw.recent > 0 || (draw.in_demand && draw.idle < BUSY_FOR)
            });
        }
        state
    }

    fn state_for_adding(&self) -> parking_lot::MutexGuard<'_, State> {
        let mut state = self.state();
        if state.low.is_empty() {
            (state.caught_up, state.urgent) = (Instant::now(), false);
        }
        state
    }

    /// Notes units that carts asked of pools, and tells the replenisher of each that is half gone.
    pub fn record(&self, drawn: impl IntoIterator<Item = (LevelKey, i64)>) {
        let state = &mut *self.state_for_adding();
        for (key, units) in drawn {
            if state.draws.len() >= FOLLOWED && !state.draws.contains_key(&key) {
                continue;
            }
            let idle = Draw { filled: state.share.unwrap_or_default(), ..Draw::default() };
            let draw = state.draws.entry(key).or_insert(idle);
            let units = units.min(self.pool_size);
            draw.in_demand |= draw.recent > 0 || units > STRAY_UNITS;
            draw.recent += units;
            draw.owed += units;
            draw.idle = Duration::ZERO;
            if draw.owed * 2 >= draw.filled && state.low.len() < FOLLOWED {
                state.low.insert(key);
                // `recent` is some four seconds of demand, or less at the start of a sale.
                let runs_out = (draw.filled - draw.owed) * 4 < draw.recent;
                state.urgent |= draw.in_demand && (runs_out || draw.recent * 2 >= self.pool_size);
                self.wake.notify_one();
            }
        }
    }

    /// Notes pools that gave a take fewer units than it asked for.
    pub fn ran_dry(&self, keys: impl IntoIterator<Item = LevelKey>) {
        let draws = &mut self.state().draws;
        for key in keys.into_iter().take(FOLLOWED.saturating_sub(draws.len())) {
            draws.entry(key).or_default().filled = 0;
        }
    }

    /// Whether the pool is likely to be empty.
    pub fn is_dry(&self, key: LevelKey) -> bool {
        self.state().draws.get(&key).is_none_or(|draw| draw.owed >= draw.filled)
    }

    /// Asks the replenisher to look at these pools.
    pub fn suggest(&self, keys: impl IntoIterator<Item = LevelKey>) {
        let mut state = self.state_for_adding();
        let room = FOLLOWED.saturating_sub(state.low.len());
        state.low.extend(keys.into_iter().take(room));
        state.urgent = true;
        self.wake.notify_one();
    }

    /// Notes a pool's size after it was looked at.
    pub fn refilled(&self, key: LevelKey, units: i64) {
        let mut state = self.state();
        state.low.remove(&key);
        if let Some(draw) = state.draws.get_mut(&key) {
            (draw.filled, draw.owed) = (units, 0);
        }
    }

    /// Waits for pools that are low, and hands over some of them, with the time since when any have waited.
    pub async fn low(&self, most: usize) -> (Vec<LevelKey>, Instant) {
        loop {
            let wait = {
                let mut state = self.state();
                let wait = GATHER_TIME.saturating_sub(state.caught_up.elapsed());
                if state.low.is_empty() {
                    Duration::MAX
                } else if state.urgent || wait.is_zero() {
                    let keys = std::iter::from_fn(|| state.low.pop_first()).take(most).collect();
                    return (keys, state.caught_up);
                } else {
                    wait
                }
            };
            // Whether the time is up or a pool has run low, the state is looked at again.
            let _ = tokio::time::timeout(wait, self.wake.notified()).await;
        }
    }

    /// The pools with the most units recently drawn, busiest first.
    pub fn hottest(&self, most: usize) -> Vec<LevelKey> {
        let state = self.state();
        let busiest = state
            .draws
            .iter()
            .filter(|(_, draw)| draw.recent > 0)
            .k_largest_by_key(most, |(_, draw)| draw.recent);
        busiest.map(|(&key, _)| key).collect()
    }

    /// Units drawn from the pool, halved every few seconds.
    pub fn recent(&self, key: LevelKey) -> i64 {
        self.state().draws.get(&key).map_or(0, |draw| draw.recent)
    }

    pub fn set_share(&self, share: i64) {
        self.state().share = Some(share);
    }

    pub fn share(&self) -> i64 {
        self.state().share.unwrap_or_default()
    }

    /// The size that recent demand alone has earned the pool.
    pub fn earned(&self, key: LevelKey) -> i64 {
        let Draw { recent, in_demand, .. } =
            self.state().draws.get(&key).copied().unwrap_or_default();
        let (fewest, most) = ROWS_PER_RECENT_UNIT.into_inner();
        (recent * if in_demand { (recent / most).clamp(fewest, most) } else { 1 })
            .min(self.pool_size)
    }

    /// The size that the pool should have, stock permitting.
    pub fn target(&self, key: LevelKey) -> i64 {
        self.earned(key).max(self.share())
    }
}
