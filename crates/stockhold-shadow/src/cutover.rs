//! Cutover mode: MySQL decides, and Redis is told afterwards. No checkout waits for Redis.

use std::sync::Arc;

use stockhold_core::{Action, Refusal, Reservation, ShopId};
use stockhold_store::Error::{Internal, Refused, Unavailable};

use crate::drift::SETTLE;
use crate::tally::Side;
use crate::units::{self, Want};
use crate::{Bridge, Mismatch, Result};

/// A request that may have committed. Unless it is answered, Redis is told to ask MySQL later.
struct InDoubt<'a> {
    bridge: &'a Arc<Bridge>,
    shop: ShopId,
    id: Option<String>,
}

impl Drop for InDoubt<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let (bridge, shop) = (Arc::clone(self.bridge), self.shop);
            self.bridge.mirror(
                shop,
                id.clone(),
                async move { bridge.redis.doubt(shop, &id).await },
            );
        }
    }
}

impl Bridge {
    pub(crate) async fn cutover(
        self: &Arc<Self>,
        shop: ShopId,
        id: String,
        action: Action,
    ) -> Result<Reservation> {
        let comparable = match &action {
            Action::Reserve { cart, .. } if !units::minds_locations(cart) => {
                Some(Want::of_cart(cart))
            }
            _ => None,
        };
        let mut in_doubt = InDoubt { bridge: self, shop, id: Some(id.clone()) };
        let checkout = self.store.checkout(shop, id.clone(), action);
        let outcome = self.tally.timed(shop, Side::Mysql, checkout).await;
        if !matches!(outcome, Err(Unavailable(_) | Internal(_))) {
            in_doubt.id = None;
        }
        match (&outcome, comparable) {
            (Ok(answer), _) => {
                let (bridge, answer) = (Arc::clone(self), answer.clone());
                self.mirror(shop, id, async move { bridge.tell_redis(&answer).await });
            }
            (Err(Refused(Refusal::InsufficientStock(_))), Some(want)) => {
                self.compare_refusal(shop, id, want, Side::Mysql);
            }
            _ => {}
        }
        Ok(outcome?)
    }

    async fn tell_redis(&self, answer: &Reservation) -> Result<()> {
        let shop = answer.shop;
        if self.tally.timed(shop, Side::Redis, self.redis.tell(answer)).await? {
            // The units may come from a release or a delivery that is still on its way to Redis.
            tokio::time::sleep(SETTLE).await;
            let want = Want::of_cart(&answer.contents.cart);
            let items = self.redis.items(shop, &want.skus()).await?;
            if items.iter().any(|item| item.counter.is_some_and(i64::is_negative)) {
                self.tally.mismatch(shop, Mismatch::RedisRefused, &answer.id, want.describe());
                return Ok(());
            }
        }
        self.tally.agreed(shop);
        Ok(())
    }
}
