//! Whether a server that has lost MySQL should still be sent checkouts.
//!
//! It should if all servers have lost it, since Redis goes on answering for shops in shadow mode.
//! It should not if it is the only one, since the others serve every shop. So those that have MySQL
//! keep up a *pulse* in Redis.

use std::sync::Arc;
use std::time::Duration;

use stockhold_store::Mode;
use tokio::time::Instant;

use crate::redis::{BATCH, Fence};
use crate::{Bridge, Result, Rollout};

/// A pulse that has stood still for this long has missed several health checks.
const STOPPED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// Only for checkouts of shops in shadow mode.
    OnRedis,
    NotReady,
}

/// What this server has seen since it lost MySQL.
#[derive(Clone, Copy)]
pub struct Pulse {
    beats: i64,
    moved_at: Option<Instant>,
}

impl Rollout {
    /// To be called with the outcome of each check of the store.
    pub async fn readiness(&self, check: &stockhold_store::Result<()>) -> Readiness {
        match (check, self.bridge.as_ref().filter(|_| !self.modes.all_mysql())) {
            (Ok(()), Some(bridge)) => {
                *bridge.pulse.lock() = None;
                // A task, so that a slow Redis holds up no health check.
                let beating = Arc::clone(bridge);
                bridge.tasks.spawn(async move { beating.redis.pulse(1).await });
                Readiness::Ready
            }
            (Ok(()), None) => Readiness::Ready,
            (Err(_), Some(bridge)) if matches!(bridge.is_last_resort().await, Ok(true)) => {
                Readiness::OnRedis
            }
            (Err(_), _) => Readiness::NotReady,
        }
    }
}

impl Bridge {
    /// Whether no server has MySQL, and Redis answers alone for some shop.
    async fn is_last_resort(&self) -> Result<bool> {
        let beats = self.redis.pulse(0).await?;
        let moved_at = match *self.pulse.lock() {
            Some(last) if last.beats != beats => Some(Instant::now()),
            last => last.and_then(|last| last.moved_at),
        };
        *self.pulse.lock() = Some(Pulse { beats, moved_at });
        if moved_at.is_some_and(|at| at.elapsed() < STOPPED) {
            return Ok(false);
        }
        for shops in self.modes.in_mode(Mode::Shadow, Duration::ZERO).chunks(BATCH) {
            if self.redis.fences(shops).await?.contains(&Fence::Open) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
