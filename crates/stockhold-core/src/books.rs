//! The ledger rows and hold rows that one transaction has locked, and what it has done to them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{BatchId, Level, LevelKey, Reservation, Time};

/// Names a hold row: all that one transaction held at one level until one time. Once the row is
/// gone its key is never used again, so a missing row means that the hold was swept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HoldKey {
    pub level: LevelKey,
    pub expire_at: Time,
    pub batch: BatchId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MovementKind {
    Sale,
    Count,
    Adjustment,
}

/// A change to a level's `unsold`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Movement {
    pub kind: MovementKind,
    pub delta: i64,
    pub unsold_after: i64,
    pub reference: String,
    pub reason: String,
}

impl Movement {
    /// Roughly what the movement takes up in a message, without its level's names.
    pub fn bytes(&self) -> usize {
        self.reference.len() + self.reason.len() + 56
    }
}

#[derive(Clone, Debug, Default)]
pub struct Books {
    /// Read after the locks were granted.
    pub now: Time,
    pub batch: BatchId,
    pub levels: BTreeMap<LevelKey, Level>,
    /// Units by hold row. Zero: the row is to be deleted.
    pub holds: BTreeMap<HoldKey, i64>,
    /// A level's movements in one transaction all carry its `moved_at`.
    pub movements: BTreeMap<LevelKey, Vec<Movement>>,
    /// Levels whose availability changed.
    pub changed: BTreeSet<LevelKey>,
    /// Reservations as they were claimed, released or expired.
    pub ended: Vec<Reservation>,
}

impl Books {
    /// # Panics
    /// If the store did not lock the level.
    pub fn level(&mut self, key: LevelKey) -> &mut Level {
        self.levels.get_mut(&key).expect("a level is locked before it is changed")
    }

    /// Takes back every unit of an expired hold row.
    pub fn sweep(&mut self, key: HoldKey, units: i64) {
        self.holds.insert(key, 0);
        self.level(key.level).issued -= units;
    }

    /// Whether the reservation still has all of its units.
    pub(crate) fn is_live(&self, reservation: &Reservation) -> bool {
        reservation.state.at(reservation.due_at, self.now) == crate::State::Held
            && reservation
                .holds()
                .iter()
                .all(|(key, _)| self.holds.get(key).is_some_and(|&units| units > 0))
    }

    /// Adds the reservation's units, already taken from their levels, to this transaction's hold rows.
    pub(crate) fn add_holds(&mut self, reservation: &mut Reservation) {
        reservation.contents.batch = self.batch;
        for (key, units) in reservation.holds() {
            *self.holds.entry(key).or_default() += units;
            self.changed.insert(key.level);
        }
    }

    /// Takes the reservation's units out of the hold rows that have not been swept, and returns
    /// them by level. They are still issued.
    pub(crate) fn remove_holds(&mut self, reservation: &Reservation) -> BTreeMap<LevelKey, i64> {
        let mut removed = BTreeMap::new();
        for (key, units) in reservation.holds() {
            self.changed.insert(key.level);
            if let Some(row) = self.holds.get_mut(&key).filter(|row| **row > 0) {
                *row -= units;
                removed.insert(key.level, units);
            }
        }
        removed
    }

    /// Ends the reservation's holds and returns their units to the ledger.
    pub(crate) fn give_back(&mut self, reservation: &Reservation) {
        for (key, units) in self.remove_holds(reservation) {
            self.level(key).issued -= units;
        }
    }

    /// Changes a level's `unsold`, and records that in its history.
    pub(crate) fn move_stock(
        &mut self,
        key: LevelKey,
        kind: MovementKind,
        delta: i64,
        reference: &str,
        reason: &str,
    ) {
        if delta == 0 {
            return;
        }
        let (now, first) = (self.now, !self.movements.contains_key(&key));
        let level = self.level(key);
        level.unsold += delta;
        if first {
            level.moved_at = now.max(Time(level.moved_at.0 + 1));
        }
        let (reference, reason) = (reference.to_owned(), reason.to_owned());
        let movement = Movement { kind, delta, unsold_after: level.unsold, reference, reason };
        self.movements.entry(key).or_default().push(movement);
        self.changed.insert(key);
    }
}
