//! The move from Redis: shadow mode, cut-over and the kill switch.
//!
//! In every mode a hold passes through MySQL, which never grants or sells what the ledger lacks.
//! So servers that disagree about a mode still share a judge. The one exception is a shop in
//! shadow mode whose MySQL is slow or away: Redis then answers alone, and MySQL is *owed* that
//! answer. A *fence* in Redis permits this. It opens once every server must have heard of shadow
//! mode and Redis has been given all of MySQL's holds. A cut-over closes it, and then pays what is
//! owed before it changes the mode.

mod alone;
mod checkout;
mod compare;
mod copy;
mod cutover;
mod drift;
mod follow;
mod keys;
mod mirror;
mod modes;
mod moves;
mod owed;
mod predict;
mod readiness;
mod redis;
mod replay;
mod report;
mod shadow;
mod stock;
mod tally;
mod tend;
mod units;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stockhold_core::{Refusal, ShopId};
use stockhold_store::Store;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::drift::{Drift, SkuDrift};
pub use crate::keys::KeyTemplate;
pub use crate::modes::LEASE;
use crate::modes::Modes;
pub use crate::moves::Choice;
use crate::readiness::Pulse;
pub use crate::readiness::Readiness;
use crate::redis::Redis;
pub use crate::report::{Latency, Report};
pub use crate::tally::Mismatch;
use crate::tally::Tally;

/// Writes to Redis that may be waiting. A few seconds of a server's checkouts.
const WAITING_MIRRORS: usize = 20_000;
/// Refusals that are compared at a time. Each costs MySQL a read, and a sold-out crowd is large.
const COMPARISONS: usize = 16;
/// How long a stopping server waits for what it has yet to tell either store.
const LAST_WRITES: Duration = Duration::from_secs(3);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No text in here holds the Redis URL.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] stockhold_store::Error),
    #[error("Redis failed: {0}")]
    Redis(String),
    #[error("the shop is in shadow mode, and this server has no --redis-url")]
    NoRedis,
    /// An operator's request that is not safe or not possible as things stand.
    #[error("{0}")]
    Refused(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Store(refusal.into())
    }
}

pub struct Settings {
    pub url: String,
    pub keys: KeyTemplate,
    /// How long a call waits for the store that does not decide.
    pub patience: Duration,
}

/// The store, as each shop's mode has it used. Any of its futures may be dropped at any point.
pub struct Rollout {
    store: Arc<Store>,
    modes: Arc<Modes>,
    bridge: Option<Arc<Bridge>>,
    stop: CancellationToken,
}

/// Both stores, on a server that has a Redis.
struct Bridge {
    store: Arc<Store>,
    redis: Redis,
    modes: Arc<Modes>,
    tally: Tally,
    patience: Duration,
    /// Shops for which a write to Redis was lost.
    behind: Mutex<HashSet<ShopId>>,
    enrolling: tokio::sync::Mutex<()>,
    pulse: Mutex<Option<Pulse>>,
    mirrors: Arc<Semaphore>,
    comparisons: Arc<Semaphore>,
    /// Work that must outlive its caller.
    tasks: TaskTracker,
}

impl Rollout {
    /// Starts to follow the shops' modes. Neither store has to be reachable yet.
    pub async fn open(store: Arc<Store>, settings: Option<Settings>) -> Result<Arc<Self>> {
        let (modes, stop) = (Arc::new(Modes::new(Arc::clone(&store))), CancellationToken::new());
        let bridge = match settings {
            None => None,
            Some(Settings { url, keys, patience }) => Some(Arc::new(Bridge {
                store: Arc::clone(&store),
                redis: Redis::new(&url, keys)?,
                modes: Arc::clone(&modes),
                tally: Tally::new(),
                patience,
                behind: Mutex::default(),
                enrolling: tokio::sync::Mutex::default(),
                pulse: Mutex::default(),
                mirrors: Arc::new(Semaphore::new(WAITING_MIRRORS)),
                comparisons: Arc::new(Semaphore::new(COMPARISONS)),
                tasks: TaskTracker::new(),
            })),
        };
        if let Some(bridge) = &bridge
            && let Err(error) = bridge.redis.check().await
        {
            tracing::warn!(%error, "starting without Redis; shops in shadow mode take no holds until it answers");
        }
        let rollout = Arc::new(Self { store, modes, bridge, stop });
        rollout.start_tending();
        Ok(rollout)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// To be called before the store is closed.
    pub async fn close(&self) {
        self.stop.cancel();
        if let Some(bridge) = &self.bridge {
            bridge.tasks.close();
            let last_writes = async {
                bridge.tasks.wait().await;
                bridge.tally.flush(&self.store).await
            };
            if !matches!(tokio::time::timeout(LAST_WRITES, last_writes).await, Ok(Ok(()))) {
                tracing::warn!("stopping with writes undone; run `stockhold rollout reconcile`");
            }
        }
    }

    /// For an operator's request.
    fn bridge(&self) -> Result<&Arc<Bridge>> {
        self.bridge.as_ref().ok_or_else(|| Error::Refused("this server has no --redis-url".into()))
    }
}

/// The outcome of a task of the [`Bridge`].
fn joined<T>(outcome: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    outcome.map_err(|error| stockhold_store::Error::Internal(error.to_string()))?
}
