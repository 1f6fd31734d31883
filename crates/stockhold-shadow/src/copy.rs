//! Brings a hold's two copies together. MySQL's is right, unless it is owed an answer.

use std::collections::HashMap;

use futures::future::join_all;
use stockhold_core::{Action, Refusal, Reservation, ShopId, State};
use stockhold_store::Error::Refused;

use crate::redis::{BATCH, Record, Turn};
use crate::units;
use crate::{Bridge, Error, Mismatch, Result};

/// One reservation id in both stores. Redis was read first.
pub struct Pair {
    pub id: String,
    pub record: Record,
    pub stored: Option<Reservation>,
}

impl Pair {
    pub fn agrees(&self) -> bool {
        let Self { record, stored, .. } = self;
        let outline = |it: &Reservation| (it.due_at, it.contents.version);
        !record.owed
            && record.units == units::in_state(stored.as_ref(), State::Held)
            && (record.units.is_empty()
                || record.view.as_ref().map(outline) == stored.as_ref().map(outline))
    }
}

/// Whether MySQL has sold a cart that Redis released or replaced, as a forced cut-over lets it.
fn is_sold_against(stored: &Reservation, view: &Reservation) -> bool {
    stored.state == State::Claimed
        && (view.state == State::Released || stored.contents.version < view.contents.version)
}

impl Bridge {
    pub(crate) async fn stored(&self, shop: ShopId, id: &str) -> Result<Option<Reservation>> {
        Ok(self.store.get_reservations(shop, &[id.to_owned()]).await?.pop())
    }

    pub(crate) async fn pairs(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Pair>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let records = self.redis.look(shop, ids).await?;
        let stored = self.store.get_reservations(shop, ids).await?;
        let mut stored: HashMap<_, _> = stored.into_iter().map(|it| (it.id.clone(), it)).collect();
        let pair =
            |(id, record): (&String, _)| Pair { id: id.clone(), record, stored: stored.remove(id) };
        Ok(ids.iter().zip(records).map(pair).collect())
    }

    pub(crate) async fn mend(&self, shop: ShopId, pairs: Vec<Pair>) -> Result<()> {
        join_all(pairs.into_iter().map(|pair| self.mend_one(shop, pair)))
            .await
            .into_iter()
            .collect()
    }

    async fn mend_one(&self, shop: ShopId, Pair { id, record, mut stored }: Pair) -> Result<()> {
        if let Some(view) = record.view.as_ref().filter(|_| record.owed) {
            stored = match self.pay(view, &record, stored).await {
                Ok(stored) if is_sold_against(&stored, view) => {
                    self.report_unbacked(view, &record, Refusal::Claimed).await?;
                    Some(stored)
                }
                Ok(stored) => Some(stored),
                // The buyer was told yes, so the units stay taken and it is tried again.
                Err(Error::Store(Refused(refusal)))
                    if matches!(view.state, State::Held | State::Claimed) =>
                {
                    return self.report_unbacked(view, &record, refusal).await;
                }
                Err(Error::Store(Refused(refusal))) => {
                    self.write_off(view, &record, refusal).await?
                }
                Err(error) => return Err(error),
            };
        }
        self.redis.mend((shop, &id), &record, stored.as_ref()).await
    }

    async fn report_unbacked(
        &self,
        view: &Reservation,
        record: &Record,
        why: Refusal,
    ) -> Result<()> {
        if self.redis.mark_unbacked(view.shop, &view.id, record.revision).await? {
            self.tally.mismatch(view.shop, Mismatch::Unbacked, &view.id, why);
        }
        Ok(())
    }

    /// Gives up an answer that MySQL refuses for a hold that is over. Returns what MySQL then has.
    async fn write_off(
        &self,
        view: &Reservation,
        record: &Record,
        refusal: Refusal,
    ) -> Result<Option<Reservation>> {
        let stored = self.stored(view.shop, &view.id).await?;
        let lacks_amend = |it: &Reservation| {
            it.ended_at().is_none() && it.contents.version < view.contents.version
        };
        if !stored.as_ref().is_some_and(lacks_amend) {
            return Ok(stored);
        }
        self.report_unbacked(view, record, refusal).await?;
        // A late Claim must not sell the cart that the buyer replaced.
        let release = Action::Release { keep_claimable: false };
        match self.store.checkout(view.shop, view.id.clone(), release).await {
            Err(Refused(_)) => self.stored(view.shop, &view.id).await,
            released => Ok(Some(released?)),
        }
    }

    /// Gives MySQL the answers that it is owed in these turns, as far as it takes them.
    pub(crate) async fn pay_in_turn(&self, shop: ShopId, turns: &[Turn]) -> Result<()> {
        for ids in self.redis.owed(shop, turns).await? {
            for ids in ids.chunks(BATCH) {
                let mut pairs = self.pairs(shop, ids).await?;
                pairs.retain(|pair| pair.record.owed);
                self.mend(shop, pairs).await?;
            }
        }
        Ok(())
    }
}
