//! Shadow mode: gives MySQL a request that Redis has granted, and Redis the outcome.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use stockhold_core::{Action, Refusal, Reservation, ShopId, State};
use stockhold_store::Error::{Refused, Unavailable};
use tokio::time::sleep;

use crate::redis::{Ask, Consent, Correction, RENEW_EVERY, Record};
use crate::tally::Side;
use crate::units::{self, Want};
use crate::{Bridge, Error, Mismatch, Result};

/// The pauses, in milliseconds, of a request that waits for MySQL to catch up. In all about as long
/// as one waits for a locked row.
const BACK_OFF: [u64; 7] = [25, 50, 100, 200, 400, 800, 1_600];

/// A request to which Redis has consented.
pub struct Grant {
    pub shop: ShopId,
    pub id: String,
    pub action: Action,
    pub ask: Ask,
    pub want: Want,
    /// The record as it was before.
    pub record: Record,
    pub consent: Consent,
    /// Whether MySQL may give a partial cart less than Redis did, so that Redis cannot answer for it.
    pub takes_less: bool,
    /// MySQL's decision, from before Redis is told of it.
    pub decided: OnceLock<Result<Reservation, Refusal>>,
}

impl Grant {
    /// The record's revision after the grant.
    pub fn revision(&self) -> i64 {
        self.record.revision + 1
    }
}

impl Bridge {
    pub(crate) async fn follow(self: Arc<Self>, grant: Arc<Grant>) -> Result<Reservation> {
        let Grant { shop, ref id, ref action, .. } = *grant;
        let outcome = tokio::select! {
            outcome = self.ask_mysql(&grant) => outcome?,
            never = self.keep_renewing(&grant) => match never {},
        };
        let _ = grant.decided.set(outcome.clone());
        match &outcome {
            Err(refusal) if units::is_for_stock(refusal) => {
                let by_location = action.cart().is_some_and(units::minds_locations);
                let kind = if by_location { Mismatch::Location } else { Mismatch::MysqlRefused };
                self.tally.mismatch(shop, kind, id, grant.want.describe());
            }
            _ => self.tally.agreed(shop),
        }
        let told = match &outcome {
            Ok(answer) => self.confirm(&grant, answer).await,
            Err(refusal) => self.undo(&grant, refusal).await,
        };
        if let Err(error @ Error::Redis(_)) = told {
            self.fell_behind(shop, id, error);
        }
        Ok(outcome?)
    }

    /// MySQL's decision. Without one, the hold stays in Redis's queue until MySQL says what it has.
    async fn ask_mysql(&self, grant: &Grant) -> Result<Result<Reservation, Refusal>> {
        let Grant { shop, ref id, ref action, ref record, .. } = *grant;
        // A Release needs no units, and makes all that came before it moot.
        if !matches!(action, Action::Release { keep_claimable: false }) {
            if grant.consent.behind {
                self.wait_for_turn(grant).await?;
            }
            if let Some(view) = record.view.as_ref().filter(|_| record.owed) {
                self.pay_first(grant, view).await?;
            }
        }
        let checkout = self.store.checkout(shop, id.clone(), action.clone());
        match self.tally.timed(shop, Side::Mysql, checkout).await {
            Err(Refused(refusal)) => Ok(Err(refusal)),
            outcome => Ok(Ok(outcome?)),
        }
    }

    async fn keep_renewing(&self, grant: &Grant) -> Infallible {
        loop {
            sleep(RENEW_EVERY).await;
            if let Ok(false) = self.redis.renew((grant.shop, &grant.id), &grant.ask).await {
                return std::future::pending().await;
            }
        }
    }

    /// The chores do the paying. A crowd of carts that each did it would swamp MySQL.
    async fn wait_for_turn(&self, grant: &Grant) -> Result<()> {
        for pause in BACK_OFF {
            sleep(Duration::from_millis(pause)).await;
            // Once Redis has answered it, it could only arrive after the hold's next request.
            if !self.redis.renew((grant.shop, &grant.id), &grant.ask).await? {
                break;
            }
            if !self.redis.is_behind(grant.shop, grant.consent.at).await? {
                return Ok(());
            }
        }
        Err(Unavailable("it has yet to catch up with Redis".to_owned()).into())
    }

    /// Gives MySQL the answer that it is owed for a hold, ahead of a new request about that hold.
    async fn pay_first(&self, grant: &Grant, view: &Reservation) -> Result<()> {
        let hold = (grant.shop, grant.id.as_str());
        let refusal = match self.pay(view, &grant.record, self.stored(hold.0, hold.1).await?).await
        {
            // Or a chore would take this request's effect for a difference, and pay it away.
            Ok(paid) => {
                let record = Record { revision: grant.revision(), ..grant.record.clone() };
                return self.redis.mend(hold, &record, Some(&paid)).await;
            }
            Err(Error::Store(Refused(Refusal::InsufficientStock(short))))
                if grant.action.cart().is_none() =>
            {
                Refusal::Expired(short)
            }
            Err(Error::Store(Refused(refusal))) => refusal,
            Err(error) => return Err(error),
        };
        let _ = grant.decided.set(Err(refusal.clone()));
        // An undo would also drop the answer that is still owed.
        if let Err(error) = self.redis.withdraw(hold, &grant.ask).await {
            self.fell_behind(grant.shop, &grant.id, error);
        }
        Err(refusal.into())
    }

    async fn confirm(&self, grant: &Grant, answer: &Reservation) -> Result<()> {
        self.redis.confirm(&grant.ask, grant.revision(), answer).await?;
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
        self.redis
            .undo((grant.shop, &grant.id), &grant.ask, grant.revision(), stored.as_ref())
            .await
    }
}
