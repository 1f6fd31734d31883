//! Asks whether the other store would have refused a cart too, without holding anything there.

use std::sync::Arc;

use itertools::Itertools;
use stockhold_core::ShopId;

use crate::drift::SETTLE;
use crate::redis::Verdict;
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
            let differs = async {
                if !bridge.would_grant(other, shop, &want).await? {
                    return Ok(false);
                }
                // The last units may have been on their way from one store to the other.
                tokio::time::sleep(SETTLE).await;
                Result::<_>::Ok(
                    bridge.would_grant(other, shop, &want).await?
                        && !bridge.would_grant(by, shop, &want).await?,
                )
            };
            match differs.await {
                Ok(false) => bridge.tally.agreed(shop),
                Ok(true) => bridge.tally.mismatch(shop, refused, &id, want.describe()),
                Err(error) => bridge.tally.mismatch(shop, failed, &id, error),
            }
            drop(turn);
        });
    }

    async fn would_grant(&self, side: Side, shop: ShopId, want: &Want) -> Result<bool> {
        if side == Side::Redis {
            return Ok(matches!(self.redis.take(shop, None, want).await?, Verdict::Granted { .. }));
        }
        let supplies = self.supplies(shop, &want.units.keys().cloned().collect_vec()).await?;
        let has = |sku, units| supplies.get(sku).is_some_and(|it| it.untracked || it.free >= units);
        Ok(if want.partial {
            want.units.keys().any(|sku| has(sku, 1))
        } else {
            want.units.iter().all(|(sku, &units)| has(sku, units))
        })
    }
}
