//! Asks whether the other store would have refused a cart too, without holding anything there.

use std::sync::Arc;

use stockhold_core::ShopId;

use crate::drift::SETTLE;
use crate::redis::{Correction, Verdict};
use crate::tally::Side;
use crate::units::Want;
use crate::{Bridge, Mismatch, Result};

impl Bridge {
    /// In the background, and not at all while too many comparisons are under way.
    pub(crate) fn compare_refusal(
        self: &Arc<Self>,
        shop: ShopId,
        id: String,
        want: Want,
        by: Side,
    ) {
        let Ok(turn) = Arc::clone(&self.comparisons).try_acquire_owned() else { return };
        let bridge = Arc::clone(self);
        self.tasks.spawn(async move {
            let (other, refused, failed) = match by {
                Side::Redis => (Side::Mysql, Mismatch::RedisRefused, Mismatch::MysqlFailed),
                Side::Mysql => (Side::Redis, Mismatch::MysqlRefused, Mismatch::RedisFailed),
            };
            match bridge.differs(shop, &want, by, other).await {
                Ok(None) => {}
                Ok(Some(false)) => bridge.tally.agreed(shop),
                Ok(Some(true)) => {
                    bridge.tally.mismatch(shop, refused, &id, want.describe());
                    // Redis may have missed a change of stock. A failure leaves the SKUs dirty, or Redis away.
                    let _ = bridge.rebase(shop, &want.skus(), Correction::None).await;
                }
                Err(error) => bridge.tally.mismatch(shop, failed, &id, error),
            }
            drop(turn);
        });
    }

    /// `None` if it cannot be told, since units were on their way from one store to the other.
    async fn differs(
        &self,
        shop: ShopId,
        want: &Want,
        by: Side,
        other: Side,
    ) -> Result<Option<bool>> {
        if !self.would_grant(other, shop, want).await? {
            return Ok(Some(false));
        }
        let figures = || async {
            let items = self.redis.items(shop, &want.skus()).await?;
            Result::<Vec<_>>::Ok(items.iter().map(|it| (it.counter, it.base, it.held)).collect())
        };
        let before = figures().await?;
        tokio::time::sleep(SETTLE).await;
        let lasts = self.would_grant(other, shop, want).await?
            && !self.would_grant(by, shop, want).await?
            && figures().await? == before;
        Ok(lasts.then_some(true))
    }

    async fn would_grant(&self, side: Side, shop: ShopId, want: &Want) -> Result<bool> {
        if side == Side::Redis {
            return Ok(matches!(self.redis.take(shop, None, want).await?, Verdict::Granted(_)));
        }
        let supplies = self.supplies(shop, &want.skus()).await?;
        let has = |sku, units| supplies.get(sku).is_some_and(|it| it.untracked || it.free >= units);
        Ok(if want.partial {
            want.units.keys().any(|sku| has(sku, 1))
        } else {
            want.units.iter().all(|(sku, &units)| has(sku, units))
        })
    }
}
