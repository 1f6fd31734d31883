//! A read replica. It answers GetStock with `allow_stale`, and nothing else.
//!
//! Its lag is measured with a heartbeat that the primary writes. That needs no privilege and no
//! agreement of clocks, and unlike `Seconds_Behind_Source` it shows a stream that has gone silent.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::metrics::Counter;
use parking_lot::Mutex;
use stockhold_core::Time;
use tokio::time::timeout;

use crate::background::Job;
use crate::catalog::Catalog;
use crate::db::{Conn, Db, Dialect, Script, Tag};
use crate::read::{self, Stock, StockQuery};
use crate::tables::{self, NO_SHOP, heartbeat};
use crate::{Error, Result, Store};

const MOST_LAG: Duration = Duration::from_secs(2);
const BEAT: Duration = Duration::from_millis(400);
/// A replica that takes longer is passed over, and the primary answers.
const PATIENCE: Duration = Duration::from_millis(500);

static STALE_READS: LazyLock<Counter<u64>> = LazyLock::new(|| {
    let meter = opentelemetry::global::meter("stockhold");
    let counter = meter.u64_counter("stockhold.stale_reads");
    counter.with_description("Reads that allowed a replica, by who answered").build()
});

pub struct Replica {
    pub db: Db,
    /// Its own, so that nothing which a replica said can reach a decision.
    catalog: Catalog,
    /// The primary's clock, and a moment before it was read. `None` while the replica is unusable.
    clock: Mutex<Option<(Time, Instant)>>,
}

impl Store {
    pub fn use_replica(self: &Arc<Self>, url: &str) -> Result<()> {
        // Reads may have a quarter of a `Db`'s connections, and here they are all that there is.
        let db = Db::new(url, 4 * self.settings.max_connections)?;
        self.replica.get_or_init(|| Replica {
            db,
            catalog: Catalog::new(),
            clock: Mutex::default(),
        });
        self.repeat("heartbeat", Heartbeat { was_usable: None });
        self.refuse_shards()
    }

    fn refuse_shards(&self) -> Result<()> {
        match self.db.dialect() {
            Some(Dialect::Vitess) => Err(Error::Unfit(
                "one heartbeat cannot show the lag of every Vitess shard".to_owned(),
            )),
            _ => Ok(()),
        }
    }
}

impl Replica {
    /// `None` if the primary must answer.
    pub async fn get_stock(&self, query: &StockQuery<'_>) -> Option<Stock> {
        let clock = *self.clock.lock();
        let mut stock = None;
        if let Some(clock) = clock {
            let read = async |conn: &mut Conn, beat| {
                let mut stock = read::stock(conn, &self.catalog, query).await?;
                // Clients keep the answer with the latest time, and the copy may be no later than this.
                stock.page.entries.iter_mut().for_each(|level| level.read_at = beat);
                Ok(stock)
            };
            // A refusal is no answer either: a location may be newer than the copy.
            stock = self.read(Tag::Read, clock, read).await.ok();
        }
        let source = if stock.is_some() { "replica" } else { "primary" };
        STALE_READS.add(1, &[KeyValue::new("source", source)]);
        stock
    }

    /// The heartbeat is read on the same connection, since the URL may lead to several replicas.
    async fn read<T>(
        &self,
        tag: Tag,
        (then, since): (Time, Instant),
        read: impl AsyncFnOnce(&mut Conn, Time) -> Result<T>,
    ) -> Result<T> {
        let fresh = async {
            let mut conn = self.db.conn(tag).await?;
            match conn.fetch_optional(heartbeat::latest()).await? {
                Some(beat) if beat + MOST_LAG >= then + since.elapsed() => {
                    read(&mut conn, beat).await
                }
                _ => Err(Error::Unavailable("it is more than 2 s behind".to_owned())),
            }
        };
        let late = |_| Err(Error::Unavailable("no answer in time".to_owned()));
        timeout(PATIENCE, fresh).await.unwrap_or_else(late)
    }
}

struct Heartbeat {
    was_usable: Option<bool>,
}

impl Job for Heartbeat {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let replica = store.replica.get().expect("the heartbeat starts with the replica");
        let mut conn = store.db.conn(Tag::Heartbeat).await?;
        store.refuse_shards()?;
        let mut script = Script::from([heartbeat::beat()]);
        let (since, now) = (Instant::now(), script.select(tables::now(NO_SHOP)));
        let clock = (conn.run(script).await?.one(now)?, since);
        drop(conn);

        let outcome = replica.read(Tag::Heartbeat, clock, async |_, _| Ok(())).await;
        *replica.clock.lock() = outcome.is_ok().then_some(clock);
        match &outcome {
            _ if self.was_usable == Some(outcome.is_ok()) => {}
            Ok(()) => tracing::info!("the replica is in use"),
            Err(error) => tracing::warn!(%error, "the replica is not in use"),
        }
        self.was_usable = Some(outcome.is_ok());
        Ok(BEAT)
    }
}
