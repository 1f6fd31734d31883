//! What an operator does: choosing shops, changing their modes, and reconciling them.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use itertools::Itertools;
use stockhold_core::{ShopId, Time, limits};
use stockhold_store::{Mode, Page, ShopMode};
use tokio::sync::MutexGuard;

use crate::drift::SETTLE;
use crate::redis::{Correction, Fence, FenceStep, Turn};
use crate::{Bridge, Drift, Error, Result, Rollout, joined};

pub enum Choice {
    Listed(Vec<ShopId>),
    /// So many of every hundred shops. A larger share includes a smaller one.
    Percent(u8),
    /// The shops whose mode was ever set.
    Enrolled,
}

/// From 0 to 99, spread evenly whatever the pattern of the ids. It must never change.
fn bucket(shop: ShopId) -> u8 {
    (((shop.0.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * 100) >> 32) as u8
}

/// Whether `to` is the shop's next step. A shop that has finished is not started again.
fn is_next(shop: ShopMode, to: Mode) -> bool {
    match to {
        Mode::Shadow => shop.epoch == Time::default(),
        Mode::Cutover => shop.mode == Mode::Shadow,
        Mode::Mysql => shop.mode == Mode::Cutover,
    }
}

impl Rollout {
    /// The chosen shops that follow `after`, with their current modes. With `step`, a percentage
    /// leaves out those for which that mode is not the next.
    pub async fn choose(
        &self,
        choice: &Choice,
        step: Option<Mode>,
        size: usize,
        after: ShopId,
    ) -> Result<Page<ShopMode, ShopId>> {
        self.modes.refresh().await?;
        let mut next = None;
        let mut shops = match choice {
            Choice::Listed(shops) => {
                shops.iter().copied().filter(|&shop| shop > after).sorted().dedup().collect()
            }
            Choice::Enrolled => self.modes.after(after, size + 1),
            Choice::Percent(percent) => {
                let mut shops = self.store.shops_after(after, limits::PAGE).await?;
                next = shops.get(limits::PAGE - 1).copied();
                let is_ready =
                    |shop| step.is_none_or(|to| is_next(self.modes.last_known(shop), to));
                shops.retain(|&shop| bucket(shop) < *percent && is_ready(shop));
                shops
            }
        };
        if shops.len() > size {
            shops.truncate(size);
            next = shops.last().copied();
        }
        Ok(Page { entries: shops.into_iter().map(|id| self.modes.last_known(id)).collect(), next })
    }

    /// When the kill switch was last thrown. Refuses if that is no longer `seen`, so that a move of
    /// many shops does not carry on past it.
    pub async fn last_kill(&self, seen: Option<Time>) -> Result<Time> {
        let last = self.store.last_kill().await?;
        if seen.is_some_and(|seen| seen != last) {
            return Err(Error::Refused("the kill switch was thrown during this move".to_owned()));
        }
        Ok(last)
    }

    /// Moves a shop. `force` moves it in spite of drift, or of a Redis that does not answer.
    /// `last_kill` is from [`Rollout::last_kill`].
    pub async fn set_mode(
        &self,
        from: ShopMode,
        to: Mode,
        force: bool,
        last_kill: Option<Time>,
    ) -> Result<()> {
        let needs_redis = to != Mode::Mysql || (from.mode != Mode::Mysql && !force);
        if !needs_redis && self.bridge.is_none() {
            return if from.mode == to {
                Ok(())
            } else {
                self.modes.set(from, to, last_kill).await
            };
        }
        // A task, since a fence that was closed must not be left so.
        let bridge = self.bridge()?;
        joined(bridge.tasks.spawn(Arc::clone(bridge).set_mode(from, to, force, last_kill)).await)
    }

    /// Sends every shop in cutover mode back to shadow mode, and returns them.
    pub async fn kill_switch(&self, force: bool) -> Result<Vec<ShopId>> {
        if !force {
            self.bridge()?.redis.check().await.map_err(|error| {
                Error::Refused(format!("{error}; in shadow mode no shop could take a hold"))
            })?;
        }
        let shops = self.store.throw_kill_switch().await?;
        tracing::warn!(shops = shops.len(), "the kill switch was thrown");
        self.modes.refresh().await?;
        Ok(shops)
    }

    /// Mends what can be mended, and returns the drift that is left. `hand_back` also raises the
    /// counters that are low, which is wrong while the old system has holds.
    pub async fn reconcile(&self, shop: ShopMode, hand_back: bool) -> Result<Drift> {
        if shop.mode == Mode::Mysql {
            return Err(Error::Refused("the shop is in mysql mode".to_owned()));
        }
        let bridge = self.bridge()?;
        let correction = if hand_back { Correction::LowerAndRaise } else { Correction::Lower };
        bridge.reconcile(shop.shop, correction).await?;
        bridge.drift(shop.shop).await
    }
}

impl Bridge {
    async fn set_mode(
        self: Arc<Self>,
        from: ShopMode,
        to: Mode,
        force: bool,
        last_kill: Option<Time>,
    ) -> Result<()> {
        let unless_forced = |outcome: Result<()>| match outcome {
            Err(error @ (Error::Redis(_) | Error::Refused(_))) if force => {
                tracing::warn!(shop = from.shop.0, %error, "forcing a change of mode");
                Ok(())
            }
            outcome => outcome,
        };
        let close_and_move = || async {
            let closed = self.close_fence(from).await;
            let may_be_open = matches!(closed, Err(Error::Redis(_)));
            unless_forced(closed)?;
            self.modes.set(from, to, last_kill).await?;
            if may_be_open {
                self.behind.lock().insert(from.shop);
            }
            Ok(())
        };
        let mut _sole_user = None;
        match (from.mode, to) {
            // A new epoch reopens a fence that an interrupted cut-over left closed.
            (Mode::Shadow, Mode::Shadow)
                if matches!(self.redis.fence(from).await?, Fence::Closed | Fence::Abandoned) => {}
            (from, to) if from == to => return Ok(()),
            (Mode::Mysql, _) => {
                _sole_user = self.claim_keys().await?;
                unless_forced(self.reconcile(from.shop, Correction::Lower).await)?;
                if to == Mode::Cutover {
                    unless_forced(self.check_counters(from.shop).await)?;
                }
            }
            // A forced cut-over may have left the fence open and sales unpaid, and mysql mode would
            // never look.
            (Mode::Cutover, Mode::Mysql) => return close_and_move().await,
            (Mode::Cutover, _) => unless_forced(self.redis.check().await)?,
            (Mode::Shadow, _) => {
                if !force {
                    refuse_any(&self.drift(from.shop).await?)?;
                }
                let moved = close_and_move().await;
                if moved.is_err() {
                    // If this fails too, the fence is found abandoned later.
                    let _ = self.modes.set(from, Mode::Shadow, None).await;
                }
                return moved;
            }
        }
        self.modes.set(from, to, last_kill).await?;
        if (from.mode, to) == (Mode::Mysql, Mode::Cutover) {
            // Until every server has heard, some holds pass Redis by.
            self.behind.lock().insert(from.shop);
        }
        Ok(())
    }

    /// Afterwards MySQL has every hold, and Redis grants no more alone.
    async fn close_fence(&self, shop: ShopMode) -> Result<()> {
        self.redis.move_fence(shop, FenceStep::Close).await?;
        self.pay_off(shop.shop).await
    }

    /// Refuses unless MySQL takes every answer that it is owed.
    async fn pay_off(&self, shop: ShopId) -> Result<()> {
        let mut owed = 0;
        // A hold that a checkout is changing is paid by that checkout.
        for _ in 0..5 {
            self.pay_in_turn(shop, Turn::ALL).await?;
            owed = self.redis.all_owed(shop).await?.len();
            if owed == 0 {
                return Ok(());
            }
            tokio::time::sleep(SETTLE).await;
        }
        Err(Error::Refused(format!("drift: MySQL lacks {owed} answers that Redis gave alone")))
    }

    /// For a shop in mysql mode, whose checkouts keep passing Redis by: only what others have done
    /// to the counters matters.
    async fn check_counters(&self, shop: ShopId) -> Result<()> {
        let check = |skus: Vec<String>| async move {
            let items = self.redis.items(shop, &skus).await?;
            match skus.iter().zip(items).find(|(_, item)| item.taken_by_others() != Some(0)) {
                Some((sku, _)) => Err(Error::Refused(format!("drift in the counter of {sku:?}"))),
                None => Ok(()),
            }
        };
        self.skus(shop).try_for_each(check).await
    }

    /// A template without `{shop}` has counters for one shop. The guard keeps a second one out.
    async fn claim_keys(&self) -> Result<Option<MutexGuard<'_, ()>>> {
        if self.redis.keys.names_the_shop() {
            return Ok(None);
        }
        let guard = self.enrolling.lock().await;
        let is_used = |mode| !self.modes.in_mode(mode, Duration::ZERO).is_empty();
        if is_used(Mode::Shadow) || is_used(Mode::Cutover) {
            let problem = "--redis-key has no {shop}, and another shop is using its counters";
            return Err(Error::Refused(problem.to_owned()));
        }
        Ok(Some(guard))
    }
}

fn refuse_any(drift: &Drift) -> Result<()> {
    if drift.is_empty() {
        return Ok(());
    }
    Err(Error::Refused(format!("drift in {} SKUs and {} holds", drift.skus, drift.holds)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_takes_its_share_of_ids_in_any_stride() {
        for stride in [1, 10, 100, 4_096] {
            let chosen = (1..=10_000).filter(|n| bucket(ShopId(n * stride)) < 10).count();
            assert!((950..=1_050).contains(&chosen), "{chosen} with a stride of {stride}");
        }
    }
}
