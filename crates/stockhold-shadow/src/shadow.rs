//! Shadow mode: Redis is asked first, and MySQL follows.
//!
//! Units are taken in Redis before MySQL and given back after it, so a counter that is right never
//! shows more than MySQL could grant.

use std::sync::{Arc, OnceLock};

use stockhold_core::{Action, Refusal, Reservation, ShopId, State, Time};
use stockhold_store::Error::{Conflict, Refused};
use stockhold_store::{Origin, ShopMode};
use tokio::time::timeout;

use crate::redis::{Correction, Record, Verdict};
use crate::tally::Side;
use crate::units::{self, Want};
use crate::{Bridge, Error, Mismatch, Result, joined};

/// Tries for one request: its record can change under it, and its counters may have to be made.
const TRIES: usize = 20;

/// Redis's consent to a request.
pub struct Grant {
    pub shop: ShopId,
    pub id: String,
    pub action: Action,
    pub want: Want,
    /// The record as it was before.
    pub record: Record,
    pub at: Time,
    /// False for a partial cart that got less than it asked for.
    pub whole: bool,
    /// MySQL's decision, from before Redis is told of it.
    decided: OnceLock<Result<Reservation, Refusal>>,
}

impl Grant {
    /// The record's revision after the grant.
    pub fn revision(&self) -> i64 {
        self.record.revision + 1
    }
}

impl Bridge {
    pub(crate) async fn shadow(
        self: &Arc<Self>,
        mode: ShopMode,
        id: String,
        action: Action,
    ) -> Result<Reservation> {
        let shop = mode.shop;
        let grant = match self.ask_redis(shop, &id, &action).await {
            Ok(grant) => Arc::new(grant),
            Err(error @ Error::Redis(_)) => {
                return self.without_redis(shop, id, action, error).await;
            }
            Err(error) => return Err(error),
        };
        let follow = Arc::clone(self).follow(Arc::clone(&grant));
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
        self.tally.mismatch(shop, Mismatch::MysqlFailed, &id, cause);
        match (self.answer_alone(mode, &grant).await, failure) {
            (Ok(Some(answer)), _) => Ok(answer),
            (_, Some(error)) => Err(error),
            (_, None) => joined(mysql.await),
        }
    }

    async fn ask_redis(self: &Arc<Self>, shop: ShopId, id: &str, action: &Action) -> Result<Grant> {
        let mut record = match action {
            Action::Reserve { .. } => Record::default(),
            _ => self.redis.record(shop, id).await?,
        };
        // The units of a hold that Redis has forgotten, or never knew, must be checked too.
        let is_unknown = record.view.is_none() && !record.ended;
        if is_unknown && !action.creates() && self.learn(shop, id, &record).await? {
            record = self.redis.record(shop, id).await?;
        }
        let mut rebased = Vec::new();
        for _ in 0..TRIES {
            let want = Want::of(action, &record);
            let take = self.redis.take(shop, Some((id, record.revision)), &want);
            match self.tally.timed(shop, Side::Redis, take).await? {
                Verdict::Granted { at, whole } => {
                    let (id, action) = (id.to_owned(), action.clone());
                    let decided = OnceLock::new();
                    return Ok(Grant { shop, id, action, want, record, at, whole, decided });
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
            self.redis.put(shop, (id, record.revision), stored.as_ref()).await?;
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

    /// Gives MySQL the request that Redis has granted, and Redis the outcome.
    async fn follow(self: Arc<Self>, grant: Arc<Grant>) -> Result<Reservation> {
        let Grant { shop, ref id, ref action, .. } = *grant;
        if grant.record.owed && !matches!(action, Action::Release { keep_claimable: false }) {
            self.pay_first(&grant).await?;
        }
        let checkout = self.store.checkout(shop, id.clone(), action.clone());
        let outcome = self.tally.timed(shop, Side::Mysql, checkout).await;
        match &outcome {
            Ok(answer) => drop(grant.decided.set(Ok(answer.clone()))),
            Err(Refused(refusal)) => drop(grant.decided.set(Err(refusal.clone()))),
            Err(_) => {}
        }
        match &outcome {
            Err(Refused(refusal)) if units::is_for_stock(refusal) => {
                let by_location = action.cart().is_some_and(units::minds_locations);
                let kind = if by_location { Mismatch::Location } else { Mismatch::MysqlRefused };
                self.tally.mismatch(shop, kind, id, grant.want.describe());
            }
            Ok(_) | Err(Refused(_)) => self.tally.agreed(shop),
            Err(_) => {}
        }
        let told = match &outcome {
            Ok(answer) => self.confirm(&grant, answer).await,
            Err(Refused(refusal)) => self.undo(&grant, refusal).await,
            // The hold stays in Redis's queue until MySQL says whether the request committed.
            Err(_) => Ok(()),
        };
        if let Err(error @ Error::Redis(_)) = told {
            self.fell_behind(shop, id, error);
        }
        Ok(outcome?)
    }

    async fn confirm(&self, grant: &Grant, answer: &Reservation) -> Result<()> {
        self.redis.confirm(grant.revision(), answer).await?;
        // Redis took the repeat of a sold cart for a new one. The next cart may need those units.
        if answer.state == State::Claimed && matches!(grant.action, Action::Reserve { .. }) {
            self.rebase(grant.shop, &grant.want.skus(), Correction::None).await?;
        }
        Ok(())
    }

    async fn undo(&self, grant: &Grant, refusal: &Refusal) -> Result<()> {
        let stored = match (&grant.action, refusal) {
            (Action::Reserve { .. }, Refusal::InsufficientStock(_)) => None,
            _ => self.stored(grant.shop, &grant.id).await?,
        };
        self.redis.put(grant.shop, (&grant.id, grant.revision()), stored.as_ref()).await
    }

    /// Ending a hold takes no new units, so a payment need not fail for want of Redis.
    async fn without_redis(
        &self,
        shop: ShopId,
        id: String,
        action: Action,
        error: Error,
    ) -> Result<Reservation> {
        self.fell_behind(shop, &id, &error);
        let needs_no_units = match action {
            Action::Release { .. } => true,
            Action::Claim { .. } => {
                self.stored(shop, &id).await?.is_some_and(|it| it.state != State::Expired)
            }
            _ => false,
        };
        if needs_no_units { Ok(self.store.checkout(shop, id, action).await?) } else { Err(error) }
    }
}
