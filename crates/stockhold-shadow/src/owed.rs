//! Pays MySQL the answers that Redis gave alone: in what order, and what if it refuses one.

use std::collections::HashSet;

use futures::future::join_all;
use stockhold_core::{Action, Refusal, Reservation, ShopId, State};
use stockhold_store::Error::Refused;
use stockhold_store::Mode;

use crate::copy::Pair;
use crate::redis::{BATCH, MOST_OWED, Record, Turn};
use crate::{Bridge, Error, Mismatch, Result};

/// A hold that is over, and whose answer MySQL has refused.
struct Unpaid {
    view: Reservation,
    record: Record,
    refusal: Refusal,
}

/// Whether MySQL has sold a cart that Redis released or replaced, as a forced cut-over lets it.
fn is_sold_against(stored: &Reservation, view: &Reservation) -> bool {
    stored.state == State::Claimed
        && (view.state == State::Released || stored.contents.version < view.contents.version)
}

impl Bridge {
    /// Gives MySQL the answers that it is owed in these turns, as far as it takes them.
    pub(crate) async fn pay_in_turn(&self, shop: ShopId, turns: &[Turn]) -> Result<()> {
        let (mut tried, mut stuck) = (HashSet::new(), vec![0; turns.len()]);
        // Redis may be giving answers as fast as they are paid.
        'pages: while tried.len() < MOST_OWED {
            for (turn, mut ids) in
                self.redis.owed(shop, turns, &stuck).await?.into_iter().enumerate()
            {
                let listed = ids.len();
                ids.retain(|id| tried.insert((turn, id.clone())));
                stuck[turn] += listed - ids.len();
                self.pay_all(shop, self.pairs(shop, &ids).await?).await?;
                // The next turn may need the units of all of this one.
                if listed == BATCH {
                    continue 'pages;
                }
            }
            break;
        }
        Ok(())
    }

    /// Pays those of `pairs` that are owed. Each step frees units that the next may need.
    pub(crate) async fn pay_all(&self, shop: ShopId, mut pairs: Vec<Pair>) -> Result<()> {
        for states in [&[State::Released][..], &[State::Expired], &[State::Held, State::Claimed]] {
            let is_next = |pair: &Pair| {
                pair.record.view.as_ref().is_some_and(|it| states.contains(&it.state))
            };
            let next;
            (next, pairs) = pairs.into_iter().partition(is_next);
            let payments =
                self.still_owed(shop, next).await?.into_iter().map(|it| self.pay_one(it));
            let unpaid: Result<Vec<_>> = join_all(payments).await.into_iter().collect();
            self.pay_singly(shop, unpaid?.into_iter().flatten().collect()).await?;
        }
        Ok(())
    }

    /// Reading MySQL may have taken seconds, and paying an answer that has been overtaken meanwhile
    /// would undo the later one.
    async fn still_owed(&self, shop: ShopId, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
        pairs.retain(|pair| pair.record.owed);
        if pairs.is_empty() {
            return Ok(pairs);
        }
        let ids: Vec<_> = pairs.iter().map(|pair| pair.id.clone()).collect();
        let latest = self.redis.look(shop, &ids).await?;
        let unchanged = |(pair, latest): (Pair, Record)| {
            (latest.owed && latest.revision == pair.record.revision).then_some(pair)
        };
        Ok(pairs.into_iter().zip(latest).filter_map(unchanged).collect())
    }

    /// Holds that had the same units one after another refuse each other when paid at once.
    async fn pay_singly(&self, shop: ShopId, mut unpaid: Vec<Unpaid>) -> Result<()> {
        let mut before = usize::MAX;
        while unpaid.len() < before {
            before = unpaid.len();
            for Unpaid { view, .. } in std::mem::take(&mut unpaid) {
                for pair in self.still_owed(shop, self.pairs(shop, &[view.id]).await?).await? {
                    unpaid.extend(self.pay_one(pair).await?);
                }
            }
        }
        for Unpaid { view, record, refusal } in unpaid {
            let stored = self.write_off(&view, &record, refusal).await?;
            self.redis.mend((shop, &view.id), &record, stored.as_ref()).await?;
        }
        Ok(())
    }

    async fn pay_one(&self, Pair { id, record, stored }: Pair) -> Result<Option<Unpaid>> {
        let Some(view) = record.view.clone() else { return Ok(None) };
        let stored = match self.pay(&view, &record, stored.clone()).await {
            Ok(paid) => {
                if is_sold_against(&paid, &view) {
                    self.report_unbacked(&view, &record, Refusal::Claimed).await?;
                }
                Some(paid)
            }
            Err(Error::Store(Refused(refusal)))
                if matches!(view.state, State::Held | State::Claimed) =>
            {
                self.report_unbacked(&view, &record, refusal).await?;
                // The buyer was told yes, so the units stay taken and it is tried again, unless
                // MySQL has ended the reservation otherwise and is the one that decides.
                let is_final = stored.as_ref().is_some_and(|it| it.ended_at().is_some())
                    && self.modes.last_known(view.shop).mode == Mode::Cutover;
                if !is_final {
                    return Ok(None);
                }
                stored
            }
            Err(Error::Store(Refused(refusal))) => {
                return Ok(Some(Unpaid { view, record, refusal }));
            }
            Err(error) => return Err(error),
        };
        self.redis.mend((view.shop, &id), &record, stored.as_ref()).await?;
        Ok(None)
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
}
