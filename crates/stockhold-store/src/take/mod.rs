//! The pool lane: a batch of Reserves takes its units with one `SKIP LOCKED` query.
//!
//! It grants a cart only from units that it has locked, and refuses one only on the evidence of a
//! snapshot. Whatever it can do neither to goes to the ledger lane.

mod plan;
mod survey;

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use stockhold_core::{Action, Allocation, HoldKey, LevelKey, Reservation, Time};

use self::plan::{Batch, Decision};
use crate::db::{Conn, Patience, Script, Tag};
use crate::lane::{Attempt, Outcome, Request};
use crate::tables::units::{self, ARMS_PER_TAKE, Arm};
use crate::tables::{self, holds, reservations};
use crate::{Result, Store};

/// A cart that is to be held if its units turn up.
struct Candidate {
    request: usize,
    reservation: Reservation,
    /// Its route is right only if the carts before it are granted.
    leans_on_others: bool,
}

impl Store {
    pub(crate) async fn take(
        &self,
        requests: &[&Request],
        attempt: Attempt,
    ) -> Result<Vec<Outcome>> {
        let mut conn = self.db.conn(Tag::Reserve).await?;
        let outcome = self.take_on(&mut conn, requests, attempt).await;
        conn.finish(outcome).await
    }

    async fn take_on(
        &self,
        conn: &mut Conn,
        requests: &[&Request],
        attempt: Attempt,
    ) -> Result<Vec<Outcome>> {
        let mut batch = Batch::look_up(conn, &self.catalog, requests).await?;
        let mut outcomes: Vec<Option<Outcome>> = requests.iter().map(|_| None).collect();
        // Most batches have no repeat, and learn of one from the insert.
        if attempt.after_conflict {
            answer_repeats(conn, requests, (0..requests.len()).collect(), &mut outcomes).await?;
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
        // Read after the survey: an id that is still new was new when the stock was missing.
        answer_repeats(conn, requests, refused, &mut outcomes).await?;

        if !candidates.is_empty() {
            for granted in self.grant(conn, &batch, candidates, now, attempt.patience).await? {
                outcomes[granted.request] = Some(Outcome::Done(Ok(granted.reservation)));
            }
        }
        Ok(outcomes.into_iter().map(|outcome| outcome.unwrap_or(Outcome::ToLedger)).collect())
    }

    /// The transaction. Returns the candidates that it has committed.
    async fn grant(
        &self,
        conn: &mut Conn,
        batch: &Batch<'_>,
        candidates: Vec<Candidate>,
        now: Time,
        patience: Patience,
    ) -> Result<Vec<Candidate>> {
        let needs: Vec<BTreeMap<HoldKey, i64>> =
            candidates.iter().map(|it| it.reservation.holds()).collect();
        let mut wanted = BTreeMap::<LevelKey, i64>::new();
        for (key, units) in needs.iter().flatten() {
            *wanted.entry(key.level).or_default() += units;
        }
        let arms = wanted
            .iter()
            .map(|(&level, &units)| Arm { level, from: batch.start(level), units })
            .collect_vec();

        // Reservation rows go in first: whoever else has one of these ids may be waiting for units.
        conn.begin();
        let mut script = Script::default();
        if patience == Patience::NoWait {
            // An insert cannot be told not to wait, but a read that meets the same lock can.
            script.select(reservations::lock(
                candidates.iter().map(|it| (it.reservation.shop, it.reservation.id.as_str())),
                patience,
            ));
        }
        script.write(reservations::insert(candidates.iter().map(|it| &it.reservation)));
        let widest = needs.iter().map(BTreeMap::len).fold(ARMS_PER_TAKE, usize::max);
        let taken = script.select(units::take(&arms, widest));
        let taken: Vec<(usize, i64)> = conn.run(script).await?.rows(taken)?;
        let locked = taken
            .into_iter()
            .sorted_unstable()
            .map(|(arm, unit)| (arms[arm].level, unit))
            .into_group_map();

        // Whole carts are dealt in memory, and only their units are deleted.
        let mut dealt = BTreeMap::<LevelKey, i64>::new();
        let mut held = BTreeMap::<HoldKey, i64>::new();
        let (mut granted, mut short) = (Vec::new(), Vec::<Reservation>::new());
        for (candidate, needs) in candidates.into_iter().zip(needs) {
            let left = |level| {
                locked.get(&level).map_or(0, Vec::len) as i64 - dealt.get(&level).unwrap_or(&0)
            };
            if needs.iter().any(|(key, &units)| left(key.level) < units)
                || (candidate.leans_on_others && !short.is_empty())
            {
                short.push(candidate.reservation);
                continue;
            }
            for (key, units) in needs {
                *dealt.entry(key.level).or_default() += units;
                *held.entry(key).or_default() += units;
            }
            granted.push(candidate);
        }
        let mut used = Vec::new();
        for arm in &arms {
            let units = locked.get(&arm.level).map_or(&[][..], Vec::as_slice);
            let spent = &units[..dealt.get(&arm.level).map_or(0, |&units| units as usize)];
            used.extend(spent.iter().map(|&unit| (arm.level, unit)));
            batch.took(arm.level, spent.last().copied(), (units.len() as i64) < arm.units);
        }
        if !granted.is_empty() {
            let drawn = dealt.iter().map(|(&level, &units)| (level, units));
            conn.commit(Script::from([
                units::delete(&used),
                holds::insert(held),
                reservations::delete(short.iter().map(|it| (it.shop, it.id.as_str()))),
                self.journal.of_takes(granted[0].reservation.contents.batch, now, drawn.clone()),
            ]))
            .await?;
            self.demand.record(drawn);
        }
        Ok(granted)
    }
}

/// Answers those of the requests `among` whose ids are taken.
async fn answer_repeats(
    conn: &mut Conn,
    requests: &[&Request],
    among: Vec<usize>,
    outcomes: &mut [Option<Outcome>],
) -> Result<()> {
    let stored: Vec<Reservation> = conn
        .fetch(reservations::read(among.iter().map(|&request| requests[request].key())))
        .await?;
    if stored.is_empty() {
        return Ok(());
    }
    let now = conn.fetch_one(tables::now()).await?;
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
