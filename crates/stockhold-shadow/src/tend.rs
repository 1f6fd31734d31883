//! The background work of the move. Every server does it, and any number may at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use stockhold_core::ShopId;
use stockhold_store::{Mode, ShopMode};
use tokio::time::sleep;

use crate::redis::{BATCH, Correction, Fence, FenceStep, Turn};
use crate::{Bridge, LEASE, Result, Rollout};

const READ_MODES: Duration = Duration::from_millis(500);
/// For a server without Redis while no shop is moving. It still hears within [`LEASE`].
const READ_IDLY: Duration = Duration::from_secs(2);
const DO_CHORES: Duration = Duration::from_millis(200);
const OPEN_FENCES: Duration = Duration::from_secs(1);
const SAVE_TALLIES: Duration = Duration::from_secs(3);
/// Longer than [`LEASE`], so that a catching up sees the holds of servers that were slow to hear.
const CATCH_UP: Duration = Duration::from_secs(5);
/// The lease, and as long again for the requests that began under it.
const HAND_OVER: Duration = LEASE.saturating_mul(2);

impl Rollout {
    pub(crate) fn start_tending(self: &Arc<Self>) {
        let warned = Arc::new(AtomicBool::new(false));
        self.repeat("read modes", READ_MODES, Arc::clone(self), move |rollout| {
            let warned = Arc::clone(&warned);
            async move {
                let is_idle = rollout.bridge.is_none() && rollout.modes.all_mysql();
                rollout
                    .modes
                    .refresh_within(if is_idle { READ_IDLY } else { Duration::ZERO })
                    .await?;
                let lacks_redis = rollout.bridge.is_none() && !rollout.modes.all_mysql();
                if !warned.swap(lacks_redis, Ordering::Relaxed) && lacks_redis {
                    tracing::error!(
                        "some shops are moving from Redis, and this server has no --redis-url: it \
                         refuses those in shadow mode, and those in cutover mode will drift"
                    );
                }
                Ok(())
            }
        });
        let Some(bridge) = &self.bridge else { return };
        self.repeat("chores", DO_CHORES, Arc::clone(bridge), Bridge::do_chores);
        self.repeat("open fences", OPEN_FENCES, Arc::clone(bridge), Bridge::open_fences);
        self.repeat("catch up", Duration::ZERO, Arc::clone(bridge), Bridge::catch_up);
        self.repeat("save tallies", SAVE_TALLIES, Arc::clone(bridge), |bridge| async move {
            Ok(bridge.tally.flush(&bridge.store).await?)
        });
    }

    /// Runs `step` until the server stops. Of a run of failures, only the first is logged.
    fn repeat<T: Send + Sync + 'static, F: Future<Output = Result<()>> + Send>(
        &self,
        task: &'static str,
        pause: Duration,
        subject: Arc<T>,
        step: impl Fn(Arc<T>) -> F + Send + 'static,
    ) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let mut failing = false;
            loop {
                let outcome = step(Arc::clone(&subject)).await;
                if let (Err(error), false) = (&outcome, failing) {
                    tracing::warn!(task, %error, "a task of the move from Redis is failing");
                }
                failing = outcome.is_err();
                sleep(pause).await;
            }
        }));
    }
}

impl Bridge {
    /// Expires holds, settles those that are in doubt or owed, and rereads dirty SKUs.
    async fn do_chores(self: Arc<Self>) -> Result<()> {
        while !self.modes.all_mysql() {
            let shops = self.redis.due_shops().await?;
            let mut has_backlog = shops.len() == BATCH;
            for shop in shops {
                if self.modes.last_known(shop).mode == Mode::Mysql {
                    // It may have just been given a mode, of which this server has yet to hear.
                    self.modes.refresh().await?;
                    if self.modes.last_known(shop).mode == Mode::Mysql {
                        self.redis.drop_chores(shop).await?;
                        continue;
                    }
                }
                let (ids, skus) = self.redis.chores(shop).await?;
                has_backlog |= ids.len() == BATCH;
                self.pay_in_turn(shop, Turn::URGENT).await?;
                self.mend(shop, self.pairs(shop, &ids).await?).await?;
                self.rebase(shop, &skus, Correction::None).await?;
            }
            if !has_backlog {
                break;
            }
        }
        Ok(())
    }

    /// Lets Redis answer alone for the shops whose hand-over has ended, once it has all their holds.
    async fn open_fences(self: Arc<Self>) -> Result<()> {
        let mut outcome = Ok(());
        for shops in self.modes.in_mode(Mode::Shadow, HAND_OVER).chunks(BATCH) {
            let fences = self.redis.fences(shops).await?;
            for (&shop, fence) in shops.iter().zip(fences) {
                outcome = outcome.and(match fence {
                    Fence::Waiting => self.open_fence(shop).await,
                    // The new epoch also fails the cut-over, should it still be running.
                    Fence::Abandoned => self.modes.set(shop, Mode::Shadow, None).await,
                    Fence::Open | Fence::Closed => Ok(()),
                });
            }
        }
        outcome
    }

    async fn open_fence(&self, shop: ShopMode) -> Result<()> {
        if self.redis.move_fence(shop, FenceStep::Begin).await? {
            self.reconcile(shop.shop, Correction::Lower).await?;
            // A Redis that has lost its data has also forgotten that a cut-over closed the fence.
            self.modes.refresh().await?;
            if self.modes.last_known(shop.shop) == shop {
                self.redis.move_fence(shop, FenceStep::Open).await?;
            }
        }
        Ok(())
    }

    /// Reconciles the shops for which this server lost a write to Redis.
    async fn catch_up(self: Arc<Self>) -> Result<()> {
        let shops: Vec<_> = self.behind.lock().iter().copied().collect();
        sleep(CATCH_UP).await;
        let mut outcome = Ok(());
        for shop in shops {
            self.behind.lock().remove(&shop);
            if let Err(error) = self.catch_up_on(shop).await {
                self.behind.lock().insert(shop);
                outcome = Err(error);
            }
        }
        outcome
    }

    async fn catch_up_on(&self, shop: ShopId) -> Result<()> {
        let known = self.modes.last_known(shop);
        // The lost write may be the closing of the fence, behind which a server that cannot hear of
        // the new mode still answers alone.
        if known.mode != Mode::Shadow {
            self.redis.move_fence(known, FenceStep::Close).await?;
        }
        if known.mode != Mode::Mysql {
            self.reconcile(shop, Correction::None).await?;
        }
        Ok(())
    }
}
