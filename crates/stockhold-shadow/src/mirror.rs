//! Writes to Redis that no checkout waits for, and what follows when one is lost.

use std::sync::Arc;

use stockhold_core::ShopId;
use tokio::task::JoinHandle;

use crate::{Bridge, Mismatch, Result};

impl Bridge {
    /// Runs a write to Redis in the background, unless too many are waiting.
    pub(crate) fn mirror(
        self: &Arc<Self>,
        shop: ShopId,
        id: String,
        write: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        let Ok(turn) = Arc::clone(&self.mirrors).try_acquire_owned() else {
            self.fell_behind(shop, &id, "too many writes are waiting for Redis");
            return None;
        };
        let bridge = Arc::clone(self);
        Some(self.tasks.spawn(async move {
            if let Err(error) = write.await {
                bridge.fell_behind(shop, &id, error);
            }
            drop(turn);
        }))
    }

    /// Records that Redis missed something, and has the shop reconciled once Redis answers.
    pub(crate) fn fell_behind(&self, shop: ShopId, id: &str, cause: impl std::fmt::Display) {
        self.tally.mismatch(shop, Mismatch::RedisFailed, id, cause);
        self.behind.lock().insert(shop);
    }
}
