//! This server's copy of the shops' modes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use stockhold_core::{ShopId, Time};
use stockhold_store::{Mode, Result, ShopMode, Store};
use tokio::sync::Mutex;
use tokio::time::Instant;

/// No server with a Redis lets MySQL alone take a request on a reading of the modes older than this.
pub const LEASE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Known {
    /// Every shop whose mode was ever set, and when this server heard of the latest change.
    shops: BTreeMap<ShopId, (ShopMode, Instant)>,
    epoch: Time,
    /// When the latest reading began.
    read_at: Option<Instant>,
}

pub struct Modes {
    store: Arc<Store>,
    known: RwLock<Known>,
    /// Held while the modes are read. It keeps the latest failure, for those who waited meanwhile.
    reading: Mutex<Option<(Instant, stockhold_store::Error)>>,
    all_mysql: AtomicBool,
}

impl Modes {
    pub fn new(store: Arc<Store>) -> Self {
        let all_mysql = AtomicBool::new(false);
        Self { store, known: RwLock::default(), reading: Mutex::default(), all_mysql }
    }

    /// Whether the modes have been read, and no shop uses Redis.
    pub fn all_mysql(&self) -> bool {
        self.all_mysql.load(Ordering::Relaxed)
    }

    /// The shop's mode as last read, however long ago.
    pub fn last_known(&self, shop: ShopId) -> ShopMode {
        let never_set = ShopMode { shop, ..ShopMode::default() };
        self.known.read().shops.get(&shop).map_or(never_set, |&(mode, _)| mode)
    }

    /// The mode to serve a request in. Shadow mode needs no lease: it asks both stores, and the
    /// fence says whether Redis may answer alone.
    pub async fn leased(&self, shop: ShopId) -> Result<ShopMode> {
        if self.last_known(shop).mode != Mode::Shadow {
            self.refresh_within(LEASE).await?;
        }
        Ok(self.last_known(shop))
    }

    /// The first `limit` shops after `shop` whose mode was ever set.
    pub fn after(&self, shop: ShopId, limit: usize) -> Vec<ShopId> {
        let known = self.known.read();
        known.shops.range(shop..).map(|(&id, _)| id).filter(|&id| id != shop).take(limit).collect()
    }

    /// The shops that this server has known to be in `mode` for at least `time`.
    pub fn in_mode(&self, mode: Mode, time: Duration) -> Vec<ShopMode> {
        let known = self.known.read();
        let shops =
            known.shops.values().filter(|(it, since)| it.mode == mode && since.elapsed() >= time);
        shops.map(|&(it, _)| it).collect()
    }

    /// Stores a shop's new mode. This server obeys it at once. With `last_kill`, a later kill
    /// switch refuses the change.
    pub async fn set(
        &self,
        from: ShopMode,
        to: Mode,
        last_kill: Option<Time>,
    ) -> crate::Result<()> {
        if !self.store.set_mode(from, to, last_kill).await? {
            let problem = "someone else has just set its mode, or thrown the kill switch";
            return Err(crate::Error::Refused(problem.to_owned()));
        }
        tracing::info!(shop = from.shop.0, from = ?from.mode, ?to, "changed a shop's mode");
        Ok(self.refresh().await?)
    }

    pub async fn refresh(&self) -> Result<()> {
        self.refresh_within(Duration::ZERO).await
    }

    /// Reads the modes, unless a reading began less than `age` before this call.
    pub async fn refresh_within(&self, age: Duration) -> Result<()> {
        let asked = Instant::now();
        let is_fresh = || self.known.read().read_at.is_some_and(|at| at + age > asked);
        if is_fresh() {
            return Ok(());
        }
        let mut failure = self.reading.lock().await;
        match &*failure {
            _ if is_fresh() => Ok(()),
            Some((at, error)) if *at > asked => Err(error.clone()),
            _ => self
                .read()
                .await
                .inspect_err(|error| *failure = Some((Instant::now(), error.clone()))),
        }
    }

    async fn read(&self) -> Result<()> {
        let (began, since) = (Instant::now(), self.known.read().epoch);
        let (mut epoch, mut changed) = self.store.modes_since(since).await?;
        let restored = epoch < since;
        if restored {
            (epoch, changed) = self.store.modes_since(Time::default()).await?;
        }
        let mut known = self.known.write();
        if restored {
            known.shops.clear();
        }
        if restored || !changed.is_empty() || known.read_at.is_none() {
            known.shops.extend(changed.into_iter().map(|it| (it.shop, (it, Instant::now()))));
            let all_mysql = known.shops.values().all(|(it, _)| it.mode == Mode::Mysql);
            self.all_mysql.store(all_mysql, Ordering::Relaxed);
        }
        (known.epoch, known.read_at) = (epoch, Some(began));
        Ok(())
    }
}
