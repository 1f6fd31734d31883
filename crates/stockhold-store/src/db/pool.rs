//! The server's few connections, and who may have how many.
//!
//! sqlx's own pool pings every connection that comes back, with no time limit. That costs a round
//! trip for each batch, and a silent peer would keep the slot for good.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deadpool::managed::{self, Metrics, PoolError, RecycleError, RecycleResult};
use parking_lot::RwLock;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{ConnectOptions, MySqlConnection};
use stockhold_core::ShopId;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::shards::Shards;
use super::{Conn, Dialect, Shard, Tag, connect_options};
use crate::metrics::Usage;
use crate::{Error, Result};

/// A connection idle for longer is too close to its `wait_timeout` to be trusted.
const MAX_IDLE: Duration = Duration::from_secs(4);
/// How long a request may wait for its turn, and then for a connection.
const WAIT: Duration = Duration::from_secs(3);

pub struct Connector {
    options: MySqlConnectOptions,
    pub(super) backend: Arc<Backend>,
}

/// What the connections have found out about their database.
pub struct Backend {
    pub(super) dialect: OnceLock<Dialect>,
    pub(super) shards: Shards,
}

impl managed::Manager for Connector {
    type Type = MySqlConnection;
    type Error = Error;

    async fn create(&self) -> Result<MySqlConnection> {
        let mut connection = self.options.connect().await?;
        let dialect = match self.backend.dialect.get() {
            Some(&known) => known,
            None => Dialect::of(&mut connection).await?,
        };
        self.backend.dialect.get_or_init(|| dialect);
        dialect.start_session(&mut connection).await?;
        Ok(connection)
    }

    async fn recycle(&self, _: &mut MySqlConnection, metrics: &Metrics) -> RecycleResult<Error> {
        if metrics.last_used() < MAX_IDLE { Ok(()) } else { Err(RecycleError::message("idle")) }
    }
}

pub struct Db {
    pub(super) pool: managed::Pool<Connector>,
    /// Stock writes, reads and background work may each have a quarter of the connections, so
    /// that checkouts always find one.
    writes: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    background: Arc<Semaphore>,
    /// Why the database must not be used, if the latest check found a reason.
    unfit: RwLock<Option<String>>,
}

impl Db {
    /// Connects on first use.
    pub fn new(url: &str, max_connections: usize) -> Result<Self> {
        Self::with(connect_options(url)?, max_connections)
    }

    /// One more connection to the same database, outside this one's limit.
    pub fn sibling(&self) -> Result<Self> {
        Self::with(self.pool.manager().options.clone(), 1)
    }

    fn with(options: MySqlConnectOptions, max_connections: usize) -> Result<Self> {
        let backend = Arc::new(Backend { dialect: OnceLock::new(), shards: Shards::new() });
        let pool = managed::Pool::builder(Connector { options, backend })
            .max_size(max_connections)
            .build();
        let pool = pool.map_err(|error| Error::Internal(error.to_string()))?;
        let quarter = || Arc::new(Semaphore::new((max_connections / 4).max(1)));
        Ok(Self {
            pool,
            writes: quarter(),
            reads: quarter(),
            background: quarter(),
            unfit: RwLock::default(),
        })
    }

    /// `None` until the first connection is made.
    pub fn dialect(&self) -> Option<Dialect> {
        self.pool.manager().backend.dialect.get().copied()
    }

    /// The shop's shard, as far as that is known without asking.
    pub fn shard(&self, shop: ShopId) -> Shard {
        self.pool.manager().backend.shards.of(self.dialect(), shop)
    }

    pub fn set_unfit(&self, reason: Option<String>) {
        *self.unfit.write() = reason;
    }

    pub async fn conn(&self, tag: Tag) -> Result<Conn> {
        if let Some(reason) = self.unfit.read().clone().filter(|_| tag != Tag::Health) {
            return Err(Error::Unfit(reason));
        }
        let share = match tag {
            Tag::Reserve
            | Tag::Claim
            | Tag::Release
            | Tag::Extend
            | Tag::Amend
            | Tag::Expire
            | Tag::Checkout
            | Tag::Heartbeat
            | Tag::Health => None,
            Tag::StockWrite => Some(&self.writes),
            Tag::Read | Tag::Watch | Tag::Admin => Some(&self.reads),
            Tag::Replenish
            | Tag::Sweep
            | Tag::Sequence
            | Tag::Purge
            | Tag::Audit
            | Tag::Monitor => Some(&self.background),
        };
        let usage = Usage::start(tag);
        let mut turn = None;
        if let Some(share) = share {
            turn = timeout(WAIT, Arc::clone(share).acquire_owned())
                .await
                .map_err(|_| Error::Overloaded)?
                .ok();
        }
        match timeout(WAIT, self.pool.get()).await {
            Ok(Ok(connection)) => Ok(Conn::new(
                connection,
                Arc::clone(&self.pool.manager().backend),
                tag,
                turn,
                usage,
            )),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            Ok(Err(error)) => Err(Error::Unavailable(error.to_string())),
            Err(_) => Err(Error::Unavailable("no connection in time".to_owned())),
        }
    }

    /// Lends `work` a connection, and rolls back whatever it leaves uncommitted.
    pub async fn transact<T>(
        &self,
        tag: Tag,
        work: impl AsyncFnOnce(&mut Conn) -> Result<T>,
    ) -> Result<T> {
        let mut conn = self.conn(tag).await?;
        let outcome = work(&mut conn).await;
        conn.finish(outcome).await
    }

    /// Says goodbye on every idle connection.
    pub async fn close(&self) {
        for connection in self.pool.retain(|_, _| false).removed {
            // A connection that is already broken needs no goodbye.
            let _ = timeout(WAIT, sqlx::Connection::close(connection)).await;
        }
    }
}
