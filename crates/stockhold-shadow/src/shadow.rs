//! Shadow mode: Redis is asked first, and MySQL follows.
//!
//! Units are taken in Redis before MySQL, and given back in MySQL before it sees the next cart that
//! has them. So a counter that is right never shows more than MySQL could grant.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, OnceLock};

use stockhold_core::{Action, Refusal, Reservation, ShopId};
use stockhold_store::Error::{Conflict, Refused};
use stockhold_store::{Origin, ShopMode};
use tokio::time::timeout;

use crate::follow::Grant;
use crate::redis::{Ask, Correction, Record, Verdict};
use crate::tally::Side;
use crate::units::{self, Units, Want};
use crate::{Bridge, Error, Mismatch, Result, joined};

/// Tries for one request: its record can change under it, and its counters may have to be made.
const TRIES: usize = 20;

impl Bridge {
    pub(crate) async fn shadow(
        self: &Arc<Self>,
        mode: ShopMode,
        id: String,
        mut action: Action,
    ) -> Result<Reservation> {
        let shop = mode.shop;
        loop {
            let grant = match self.ask_redis(mode, &id, &action).await {
                Ok(Continue(grant)) => Arc::new(grant),
                Ok(Break(answer)) => return Ok(answer),
                Err(error @ Error::Redis(_)) => {
                    self.fell_behind(shop, &id, &error);
                    self.ended(shop, &id).await.ok_or(error)?;
                    return Ok(self.store.checkout(shop, id, action).await?);
                }
                Err(error) => return Err(error),
            };
            match (self.answer(mode, &grant).await, &mut action) {
                // MySQL lacks some of what Redis gave a partial cart, which now goes once more for
                // what there is. The ration makes it another ask, which contests any repeat's.
                (
                    Err(Error::Store(Refused(Refusal::InsufficientStock(_)))),
                    Action::Reserve { cart, .. } | Action::Amend { cart, .. },
                ) if cart.allow_partial && !grant.takes_less => {
                    *cart = units::rationed(cart, Units::new(), 0);
                }
                (outcome, _) => return outcome,
            }
        }
    }

    /// MySQL's answer if it comes in time, and otherwise Redis's if it may give one.
    async fn answer(self: &Arc<Self>, mode: ShopMode, grant: &Arc<Grant>) -> Result<Reservation> {
        let follow = Arc::clone(self).follow(Arc::clone(grant));
        let mut mysql = self.tasks.spawn(Origin::current().scope(follow));
        let failure = match timeout(self.patience, &mut mysql).await.map(joined) {
            Ok(answer @ (Ok(_) | Err(Error::Store(Refused(_))))) => return answer,
            Ok(Err(error)) => Some(error),
            Err(_) => None,
        };
        if let Some(decided) = grant.decided.get() {
            return Ok(decided.clone()?);
        }
        let cause = failure.as_ref().map_or("no answer in time".to_owned(), Error::to_string);
        self.tally.mismatch(mode.shop, Mismatch::MysqlFailed, &grant.id, cause);
        match (self.answer_alone(mode, grant).await, failure) {
            (Ok(Some(answer)), _) => Ok(answer),
            (_, Some(error)) => Err(error),
            (_, None) => joined(mysql.await),
        }
    }

    /// Breaks with the answer if there is nothing for MySQL to do.
    async fn ask_redis(
        self: &Arc<Self>,
        mode: ShopMode,
        id: &str,
        action: &Action,
    ) -> Result<ControlFlow<Reservation, Grant>> {
        let shop = mode.shop;
        let mut record = match action {
            Action::Reserve { .. } => Record::default(),
            _ => self.redis.record(shop, id).await?,
        };
        // The units of a hold that Redis has forgotten, or never knew, must be checked too.
        if record.view.is_none() && !action.creates() && self.learn(shop, id, &record).await? {
            record = self.redis.record(shop, id).await?;
        }
        let mut rebased = Vec::new();
        for _ in 0..TRIES {
            if let Some(answer) = self.answer_unchanged(mode, (id, action), &record).await? {
                return Ok(Break(answer));
            }
            let (ask, want) = (Ask::of(action, &record), Want::of(action, &record));
            let take = self.redis.take(shop, Some((id, record.revision, &ask)), &want);
            match self.tally.timed(shop, Side::Redis, take).await? {
                Verdict::Granted(consent) => {
                    let (id, mut action, decided) =
                        (id.to_owned(), action.clone(), OnceLock::new());
                    let takes_less = action.cart().is_some_and(|cart| cart.ration.is_some());
                    // MySQL would fill a partial cart with units whose holders only Redis knows, or
                    // with fewer than Redis may be about to promise.
                    if let Action::Reserve { cart, .. } | Action::Amend { cart, .. } = &mut action {
                        let least = if takes_less { 0 } else { want.granted(&consent.short) };
                        *cart = units::rationed(cart, consent.short.clone(), least);
                    }
                    let grant =
                        Grant { shop, id, action, ask, want, record, consent, takes_less, decided };
                    return Ok(Continue(grant));
                }
                Verdict::Changed => {}
                Verdict::Missing(skus) if skus == rebased => {
                    let cause = format!("the counter of SKU {:?} is not an integer", skus[0]);
                    return Err(Error::Redis(cause));
                }
                Verdict::Missing(skus) => {
                    if let Some(sku) = self.rebase(shop, &skus, Correction::None).await?.pop() {
                        return Err(Refusal::UnknownSku(sku).into());
                    }
                    rebased = skus;
                }
                Verdict::Short(_) if self.learn_in_time(shop, id, &record).await => {}
                Verdict::Short(short) => {
                    self.compare_refusal(shop, id.to_owned(), want, Side::Redis);
                    return Err(units::refusal(action, record.view.as_ref(), short).into());
                }
            }
            record = self.redis.record(shop, id).await?;
        }
        Err(Conflict("the hold keeps changing in Redis").into())
    }

    /// Tells Redis what MySQL has for an id. Returns whether that was news.
    async fn learn(&self, shop: ShopId, id: &str, record: &Record) -> Result<bool> {
        let stored = self.stored(shop, id).await?;
        let is_news = !record.owed && stored.is_some() && stored != record.view;
        if is_news {
            self.redis.mend((shop, id), record, stored.as_ref()).await?;
        }
        Ok(is_news)
    }

    /// A request that Redis is about to refuse may repeat one that it has forgotten.
    async fn learn_in_time(self: &Arc<Self>, shop: ShopId, id: &str, record: &Record) -> bool {
        let Ok(turn) = Arc::clone(&self.comparisons).try_acquire_owned() else { return false };
        let (bridge, id, record) = (Arc::clone(self), id.to_owned(), record.clone());
        // A task, since a read that is dropped halfway costs its connection.
        let learning = self.tasks.spawn(async move {
            let _turn = turn;
            bridge.learn(shop, &id, &record).await
        });
        matches!(timeout(self.patience, learning).await, Ok(Ok(Ok(true))))
    }

    /// Without Redis, MySQL speaks only for a reservation that has ended. Any other may have been
    /// released, amended or sold by an answer that only Redis has.
    pub(crate) async fn ended(&self, shop: ShopId, id: &str) -> Option<Reservation> {
        self.stored(shop, id).await.ok()?.filter(|stored| stored.ended_at().is_some())
    }
}
