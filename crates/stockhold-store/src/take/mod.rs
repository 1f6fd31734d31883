//! The pool lane: a batch of Reserves takes its units with one `SKIP LOCKED` query.
//!
//! It grants a cart only from units that it has locked, and refuses one only on the evidence of a
//! snapshot. Whatever it can do neither to goes to the ledger lane.

mod grant;
mod hints;
mod plan;
mod survey;

use hashbrown::HashMap;
use itertools::Itertools;
use stockhold_core::{Action, Allocation, Reservation};

use self::grant::Candidate;
pub use self::plan::BULK_UNITS;
use self::plan::{Batch, Decision};
use crate::db::{Conn, Script, Tag};
use crate::lane::{Attempt, Outcome, Request};
use crate::tables::{self, reservations, server};
use crate::{Result, Store};

impl Store {
    pub(crate) async fn take(
        &self,
        requests: &[&Request],
        attempt: Attempt,
    ) -> Result<Vec<Outcome>> {
        self.db
            .transact(Tag::Reserve, async |conn| self.take_on(conn, requests, attempt).await)
            .await
    }

    async fn take_on(
        &self,
        conn: &mut Conn,
        requests: &[&Request],
        attempt: Attempt,
    ) -> Result<Vec<Outcome>> {
        conn.learn_shards([requests[0].shop]).await?;
        let mut batch = Batch::look_up(conn, &self.catalog, requests).await?;
        let mut outcomes: Vec<Option<Outcome>> = requests.iter().map(|_| None).collect();
        // Most batches have no repeat, and learn of one from the insert.
        if attempt.after_conflict {
            let all = (0..requests.len()).collect();
            answer_repeats(conn, Script::default(), requests, all, &mut outcomes).await?;
        }
        let open = (0..requests.len()).filter(|&request| outcomes[request].is_none()).collect_vec();
        let (decisions, now) =
            batch.decide(conn, &self.catalog, &open, self.settings.pool_size).await?;

        let stamp = (self.journal.next_batch(), now);
        let (mut refused, mut candidates) = (Vec::new(), Vec::new());
        for (request, decision) in open.into_iter().zip(decisions) {
            match (decision, &requests[request].action) {
                (Decision::Refuse(refusal), _) => {
                    outcomes[request] = Some(Outcome::Done(Err(refusal)));
                    refused.push(request);
                }
                (Decision::Take { plan, leans_on_others }, Action::Reserve { cart, ttl }) => {
                    let locations = batch.locations(requests[request].shop);
                    let allocations = plan
                        .into_iter()
                        .map(|take| Allocation::new(take, locations, batch.is_counted(take.level)));
                    let reservation = Reservation::hold(
                        requests[request].key(),
                        cart.clone(),
                        allocations.collect(),
                        stamp,
                        *ttl,
                    );
                    candidates.push(Candidate { request, reservation, leans_on_others });
                }
                _ => {}
            }
        }
        if !refused.is_empty() {
            // A primary that has been replaced knows nothing of the stock that has come back since.
            let first = Script::from([server::require_writable(conn.route(requests[0].shop))]);
            // Read after the survey: an id that is still new was new when the stock was missing.
            answer_repeats(conn, first, requests, refused, &mut outcomes).await?;
        }

        if !candidates.is_empty() {
            for granted in self.grant(conn, &batch, candidates, now, attempt.patience).await? {
                outcomes[granted.request] = Some(Outcome::Done(Ok(granted.reservation)));
            }
        }
        Ok(outcomes.into_iter().map(|outcome| outcome.unwrap_or(Outcome::ToLedger)).collect())
    }
}

/// Runs `script`, and answers those of the requests `among` whose ids are taken.
async fn answer_repeats(
    conn: &mut Conn,
    mut script: Script,
    requests: &[&Request],
    among: Vec<usize>,
    outcomes: &mut [Option<Outcome>],
) -> Result<()> {
    let stored =
        script.select(reservations::read(among.iter().map(|&request| requests[request].key())));
    let stored: Vec<Reservation> = conn.run(script).await?.rows(stored)?;
    let Some(first) = stored.first() else { return Ok(()) };
    let now = conn.fetch_one(tables::now(first.shop)).await?;
    let by_id: HashMap<_, _> =
        among.into_iter().map(|request| (requests[request].key(), request)).collect();
    for reservation in stored {
        let request = by_id[&(reservation.shop, reservation.id.as_str())];
        let verdict = requests[request]
            .action
            .cart()
            .map_or(Ok(()), |cart| reservation.check_repeat(cart, now));
        outcomes[request] = Some(Outcome::Done(verdict.map(|()| reservation)));
    }
    Ok(())
}
