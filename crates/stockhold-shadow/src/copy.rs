//! Brings a hold's two copies together. MySQL's is right, unless it is owed an answer.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use stockhold_core::{Action, Refusal, Reservation, ShopId, State, Time};
use stockhold_store::Error::Refused;

use crate::redis::{BATCH, Record};
use crate::shadow::Grant;
use crate::units;
use crate::{Bridge, Error, Mismatch, Result};

/// The ttl for the copy of a hold that has already run out, so that a late Claim finds it.
const MOMENT: Duration = Duration::from_micros(1);
/// The ttl for a hold that has run out, while it is given the Amend that it is owed.
const TO_AMEND: Duration = Duration::from_secs(5);
/// A difference in expiry that is put down to the two clocks, and not to an Extend.
const SKEW: Duration = Duration::from_millis(500);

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
            stored = match self.pay(view, stored, record.read_at).await {
                Ok(stored) => Some(stored),
                // The buyer was told yes, so the units stay taken and it is tried again.
                Err(Error::Store(Refused(refusal))) if view.state == State::Held => {
                    if self.redis.mark_unbacked(shop, &id).await? {
                        self.tally.mismatch(shop, Mismatch::Unbacked, &id, refusal);
                    }
                    return Ok(());
                }
                Err(Error::Store(Refused(refusal))) => self.write_off(view, refusal).await?,
                Err(error) => return Err(error),
            };
        }
        self.redis.mend(shop, (&id, record.revision), stored.as_ref()).await
    }

    /// Gives up an answer that MySQL refuses for a hold that is over. Returns what MySQL then has.
    async fn write_off(&self, view: &Reservation, refusal: Refusal) -> Result<Option<Reservation>> {
        let stored = self.stored(view.shop, &view.id).await?;
        let lacks_amend = |it: &Reservation| {
            it.ended_at().is_none() && it.contents.version < view.contents.version
        };
        if !stored.as_ref().is_some_and(lacks_amend) {
            return Ok(stored);
        }
        if self.redis.mark_unbacked(view.shop, &view.id).await? {
            self.tally.mismatch(view.shop, Mismatch::Unbacked, &view.id, refusal);
        }
        // A late Claim must not sell the cart that the buyer replaced.
        let release = Action::Release { keep_claimable: false };
        match self.store.checkout(view.shop, view.id.clone(), release).await {
            Err(Refused(_)) => self.stored(view.shop, &view.id).await,
            released => Ok(Some(released?)),
        }
    }

    /// Gives MySQL every answer that it is owed for a shop, as far as it takes them.
    pub(crate) async fn pay_all(&self, shop: ShopId) -> Result<()> {
        for ids in self.redis.owed(shop).await?.chunks(BATCH) {
            let mut pairs = self.pairs(shop, ids).await?;
            pairs.retain(|pair| pair.record.owed);
            self.mend(shop, pairs).await?;
        }
        Ok(())
    }

    /// Gives MySQL the answer that it is owed for a hold, ahead of a new request about that hold.
    pub(crate) async fn pay_first(&self, grant: &Grant) -> Result<()> {
        let Some(view) = &grant.record.view else { return Ok(()) };
        match self.pay(view, self.stored(grant.shop, &grant.id).await?, grant.at).await {
            Err(Error::Store(Refused(Refusal::InsufficientStock(short))))
                if grant.action.cart().is_none() =>
            {
                Err(Refusal::Expired(short).into())
            }
            paid => paid.map(drop),
        }
    }

    /// Sends MySQL the requests that turn `stored` into `view`. Each is harmless if repeated.
    async fn pay(
        &self,
        view: &Reservation,
        stored: Option<Reservation>,
        now: Time,
    ) -> Result<Reservation> {
        let send = |action| self.store.checkout(view.shop, view.id.clone(), action);
        let (cart, version) = (&view.contents.cart, view.contents.version);
        let left = u64::try_from(view.due_at.0 - now.0).unwrap_or_default();
        let ttl = Duration::from_micros(left).max(MOMENT);
        Ok(match (view.state, stored) {
            (_, Some(stored)) if stored.ended_at().is_some() => stored,
            (State::Released, _) => send(Action::Release { keep_claimable: false }).await?,
            (_, None) => send(Action::Reserve { cart: cart.clone(), ttl }).await?,
            (State::Held, Some(mut stored)) => {
                if stored.state != State::Held || stored.due_at + SKEW < view.due_at {
                    stored = send(Action::Extend { ttl }).await?;
                }
                if stored.contents.version < version {
                    stored =
                        send(Action::Amend { version: version - 1, cart: cart.clone() }).await?;
                }
                stored
            }
            (_, Some(stored)) => {
                // A late Claim sells the last cart, and only a live hold can be amended.
                if stored.contents.version < version {
                    if stored.state != State::Held || stored.due_at < now + TO_AMEND {
                        send(Action::Extend { ttl: TO_AMEND }).await?;
                    }
                    send(Action::Amend { version: version - 1, cart: cart.clone() }).await?;
                }
                send(Action::Release { keep_claimable: true }).await?
            }
        })
    }
}
