//! The sweeper: records expiries and returns their units to the ledger.
//!
//! No cart depends on it. One that needs the units of an expired hold takes them back itself.

use std::time::{Duration, Instant};

use futures::future::join_all;
use stockhold_core::{Action, State, Time};

use super::Job;
use crate::db::Tag;
use crate::tables::{self, reservations};
use crate::{Error, Result, Store};

/// Expiries go through the ledger lane, where this many leave half a batch to claims.
const HOLDS_PER_STEP: usize = 256;
const IDLE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Sweep {
    /// Holds that were due by this time have failed in this round, and must not keep later ones waiting.
    after: Time,
}

impl Job for Sweep {
    async fn step(&mut self, store: &Store) -> Result<Duration> {
        let mut conn = store.db.conn(Tag::Sweep).await?;
        let started = Instant::now();
        let now = conn.fetch_one(tables::now(tables::NO_SHOP)).await?;
        let due: Vec<_> = conn
            .fetch(reservations::due(&[State::Held], (self.after, now), HOLDS_PER_STEP))
            .await?;
        drop(conn);
        // Under an old snapshot the search walks entries that InnoDB cannot purge, and so runs less often.
        let rest = if due.len() < HOLDS_PER_STEP {
            IDLE.max(started.elapsed() * 10)
        } else {
            Duration::ZERO
        };
        let last = due.get(HOLDS_PER_STEP - 1).map(|&(_, _, due_at)| due_at);
        let expiries =
            due.into_iter().map(|(shop, id, _)| store.checkout(shop, id, Action::Expire));
        let mut failures = join_all(expiries).await.into_iter().filter_map(Result::err);
        // Refused: another server has swept and purged it.
        let failure = failures.find(|error| !matches!(error, Error::Refused(_)));
        self.after = match (last, &failure) {
            (None, _) => Time::default(),
            (Some(last), Some(_)) => last,
            (Some(_), None) => self.after,
        };
        failure.map_or(Ok(rest), Err)
    }
}
