//! Stockhold's MySQL storage: all SQL, group commit, the pools, expiry and the event feed.
//!
//! Locks are taken in one order everywhere: reservation or request rows, the shop's row, ledger
//! rows, units; each kind in key order.

mod admin;
mod audit;
mod background;
mod budget;
mod catalog;
mod db;
mod demand;
mod doctor;
mod error;
mod feed;
mod journal;
mod lane;
mod ledger;
mod locations;
mod metrics;
mod probe;
mod read;
mod replica;
mod rollout;
mod schema;
mod settle;
mod stock;
mod tables;
mod take;
mod tidy;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use stockhold_core::{Action, Reservation, ShopId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::admin::{Holder, Holders, PoolChoice, PoolStatus};
pub use crate::audit::{Audit, AuditMode, Discrepancy};
pub use crate::db::is_loopback;
pub use crate::doctor::{Finding, Verdict};
pub use crate::error::{Error, Result};
pub use crate::feed::{Event, EventCursor, Watch};
pub use crate::metrics::{Caller, Origin, SECONDS, TRACE_TARGET};
pub use crate::read::{Page, ReservationFilter, Stock, StockQuery, TimedMovement};
pub use crate::rollout::{Example, Mode, ShopMode, Tallies};
pub use crate::schema::migrate;
pub use crate::stock::Written;

#[derive(Clone, Debug)]
pub struct Settings {
    pub max_connections: usize,
    /// The most units in one pool.
    pub pool_size: i64,
    /// The rows that idle pools share.
    pub pool_budget: i64,
    /// How long after its creation a hold may end.
    pub max_hold: Duration,
    /// How long ended reservations, request ids and events are kept.
    pub retention: Duration,
    /// How long movements are kept. `None`: for good.
    pub history_retention: Option<Duration>,
    /// Whether changes are written to the feed.
    pub events: bool,
}

impl Settings {
    pub const DEFAULT: Self = Self {
        max_connections: 8,
        pool_size: 1_000,
        pool_budget: 1_000_000,
        max_hold: Duration::from_hours(7 * 24),
        retention: Duration::from_hours(30 * 24),
        history_retention: None,
        events: true,
    };
}

/// One server's way to the database. Any of its futures may be dropped at any point.
pub struct Store {
    settings: Settings,
    db: db::Db,
    catalog: catalog::Catalog,
    demand: demand::Demand,
    journal: journal::Journal,
    lanes: lane::Lanes,
    watchers: feed::Watchers,
    /// Whether [`Store::check`] has yet to prove that the database locks rows.
    must_probe: AtomicBool,
    /// Whether the arms of a `UNION` have been proved to lock their rows.
    unions_lock: AtomicBool,
    /// Whether the schema has been seen to fit.
    has_schema: AtomicBool,
    replica: OnceLock<replica::Replica>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Store {
    /// Starts the tasks that requests need. The first connection is made on first use.
    pub fn open(database_url: &str, settings: Settings) -> Result<Arc<Self>> {
        let store = Arc::new(Self {
            db: db::Db::new(database_url, settings.max_connections)?,
            catalog: catalog::Catalog::new(),
            demand: demand::Demand::new(settings.pool_size),
            journal: journal::Journal::new(settings.events),
            lanes: lane::Lanes::new(),
            watchers: feed::Watchers::default(),
            must_probe: AtomicBool::new(false),
            unions_lock: AtomicBool::new(false),
            has_schema: AtomicBool::new(false),
            replica: OnceLock::new(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            settings,
        });
        metrics::METRICS.connection_limit.record(store.settings.max_connections as u64, &[]);
        store.start_lanes();
        store.repeat("watch", feed::PollHeads);
        Ok(store)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Applies a request to a reservation, in a transaction shared with whoever else is waiting.
    pub async fn checkout(&self, shop: ShopId, id: String, action: Action) -> Result<Reservation> {
        self.lanes.submit(lane::Request { shop, id, action }, self.db.shard(shop))?.await
    }

    /// Whether a Reserve of this shop would now fail with [`Error::Overloaded`].
    pub fn sheds_carts(&self, shop: ShopId) -> bool {
        self.lanes.sheds_carts(shop)
    }

    /// Lets the batches that are under way commit, then stops every task and closes the connections.
    pub async fn close(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.db.close().await;
        if let Some(replica) = self.replica.get() {
            replica.db.close().await;
        }
    }
}
