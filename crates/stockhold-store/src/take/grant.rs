//! The pool lane's transaction: lock units, deal them out to whole carts, and commit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use stockhold_core::{HoldKey, LevelKey, Reservation, Time};

use super::plan::Batch;
use crate::db::{Conn, Patience, Script};
use crate::tables::units::{self, ARMS_PER_TAKE, Arm};
use crate::tables::{holds, reservations};
use crate::{Result, Store};

/// An arm of its own costs MySQL as much as looking up about this many units by id.
const UNITS_PER_ARM: i64 = 6;

/// A cart that is to be held if its units turn up.
pub struct Candidate {
    pub request: usize,
    pub reservation: Reservation,
    /// Its route is right only if the carts before it are granted.
    pub leans_on_others: bool,
}

impl Candidate {
    fn id(&self) -> reservations::Id<'_> {
        (self.reservation.shop, &self.reservation.id)
    }
}

/// The batch's business with one pool.
#[derive(Default)]
struct Draw {
    wanted: usize,
    locked: Vec<i64>,
    dealt: usize,
}

type Draws = BTreeMap<LevelKey, Draw>;

impl Store {
    /// Returns the candidates that it has committed.
    pub(super) async fn grant(
        &self,
        conn: &mut Conn,
        batch: &Batch<'_>,
        candidates: Vec<Candidate>,
        now: Time,
        patience: Patience,
    ) -> Result<Vec<Candidate>> {
        let needs = candidates.iter().map(|it| it.reservation.holds()).collect_vec();
        let mut draws = Draws::new();
        for &(key, units) in needs.iter().flatten() {
            draws.entry(key.level).or_default().wanted += units as usize;
        }

        // Reservation rows go in first: whoever else has one of these ids may be waiting for units.
        conn.begin();
        let mut script = Script::default();
        if patience == Patience::NoWait {
            // An insert cannot be told not to wait, but a read that meets the same lock can.
            script.select(reservations::lock(candidates.iter().map(Candidate::id), patience));
        }
        script.write(reservations::insert(candidates.iter().map(|it| &it.reservation)));
        let widest = needs.iter().map(Vec::len).max().unwrap_or_default();
        let arms = self.unions_lock.load(Ordering::Relaxed).then_some(widest.max(ARMS_PER_TAKE));
        lock_units(conn, script, batch, &mut draws, widest, arms.unwrap_or(1)).await?;

        // Whole carts are dealt in memory, and only their units are deleted.
        let mut held = BTreeMap::<HoldKey, i64>::new();
        let (mut granted, mut short) = (Vec::new(), Vec::new());
        for (candidate, needs) in candidates.into_iter().zip(needs) {
            let lacks = |(key, units): &(HoldKey, i64)| {
                let draw = &draws[&key.level];
                draw.dealt + *units as usize > draw.locked.len()
            };
            if needs.iter().any(lacks) || (candidate.leans_on_others && !short.is_empty()) {
                short.push(candidate);
                continue;
            }
            for (key, units) in needs {
                draws.entry(key.level).or_default().dealt += units as usize;
                *held.entry(key).or_default() += units;
            }
            granted.push(candidate);
        }
        let (mut used, mut dry, mut by_others) = (Vec::new(), Vec::new(), Vec::new());
        for (&level, Draw { wanted, locked, dealt }) in &draws {
            let fell_short = locked.len() < *wanted;
            used.extend(locked[..*dealt].iter().map(|&unit| (level, unit)));
            dry.extend(fell_short.then_some(level));
            let gap = batch.took(level, &locked[..*dealt], fell_short);
            by_others.extend((gap > 0).then_some((level, gap)));
        }
        self.demand.ran_dry(dry);
        if let Some(first) = granted.first() {
            let drawn = draws
                .iter()
                .map(|(&level, draw)| (level, draw.dealt as i64))
                .filter(|&(_, units)| units > 0);
            conn.commit(Script::from([
                units::delete(&used),
                holds::insert(held),
                reservations::delete(short.iter().map(Candidate::id)),
                self.journal.of_takes(first.reservation.contents.batch, now, drawn.clone()),
            ]))
            .await?;
            self.demand.record(drawn.chain(by_others));
        }
        Ok(granted)
    }
}

/// Runs `script` and locks what it can of the wanted units. `widest` is the most pools of any cart.
///
/// Each pool has an arm of the union. In a batch with more pools than one cart, those whose next
/// ids are known share one arm that names them, and get their own only if that falls short.
async fn lock_units(
    conn: &mut Conn,
    mut script: Script,
    batch: &Batch<'_>,
    draws: &mut Draws,
    widest: usize,
    arms_per_statement: usize,
) -> Result<()> {
    let (mut arms, mut guessed) = (Vec::new(), Vec::new());
    for (&level, draw) in &*draws {
        let ((from, known), units) = (batch.start(level), draw.wanted as i64);
        let shares = known && units <= UNITS_PER_ARM && draws.len() > widest;
        if shares { &mut guessed } else { &mut arms }.push(Arm { level, from, units });
    }
    while !(arms.is_empty() && guessed.is_empty()) {
        let named = guessed
            .iter()
            .flat_map(|arm| (arm.from..arm.from + arm.units).map(|id| (arm.level, id)))
            .collect_vec();
        let taken = script.select(units::take(&arms, &named, arms_per_statement));
        for (level, unit) in
            conn.run(std::mem::take(&mut script)).await?.rows::<_, Vec<_>>(taken)?
        {
            draws.entry(level).or_default().locked.push(unit);
        }
        let rest = |Arm { level, from, units }| Arm {
            level,
            from: from + units,
            units: units - draws[&level].locked.len() as i64,
        };
        arms = guessed.drain(..).map(rest).filter(|arm| arm.units > 0).collect();
    }
    draws.values_mut().for_each(|draw| draw.locked.sort_unstable());
    // With only untracked lines there was nothing to take, and the script has yet to run.
    conn.run(script).await.map(drop)
}
