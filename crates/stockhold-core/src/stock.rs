//! Counts, adjustments and changes of policy.

use serde::Serialize;

use crate::{Books, LevelKey, MovementKind, PolicyChange, Refusal, ShopId, Shortage, Time, limits};

/// What keeps a stale count from bringing sold units back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Guard {
    None,
    Expected(i64),
    AsOf(Time),
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Change {
    Count { unsold: i64, guard: Guard },
    Adjust { delta: i64 },
    Policy(PolicyChange),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub sku: String,
    pub location: String,
    pub change: Change,
}

/// One atomic change to different levels of a shop. Its stored form is hashed to know a repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StockWrite {
    pub shop: ShopId,
    pub entries: Vec<Entry>,
    /// Empty: the write has no idempotency key.
    pub request_id: String,
    pub reason: String,
    pub create_locations: bool,
    pub allow_deficit: bool,
    /// When the adjustments happened. `None`: now.
    pub effective_at: Option<Time>,
}

impl Books {
    /// Applies a write to the levels `keys`, one for each entry, and returns the entries that a
    /// later count had superseded. After a refusal the books must be thrown away.
    ///
    /// `is_new` says whether this write created a level, and `moved_since` gives a level's sales and
    /// adjustments after its entry's count time. The caller then trims the pools, and calls
    /// [`Books::check_deficits`].
    pub fn write_stock(
        &mut self,
        write: &StockWrite,
        keys: &[LevelKey],
        is_new: impl Fn(LevelKey) -> bool,
        moved_since: impl Fn(LevelKey) -> i64,
    ) -> Result<Vec<usize>, Refusal> {
        let now = self.now;
        if write.effective_at.is_some_and(|at| at > now) {
            return Err(Refusal::invalid("effective_time", "is in the future"));
        }
        let mut superseded = Vec::new();
        for (index, (entry, &key)) in write.entries.iter().zip(keys).enumerate() {
            if is_new(key) {
                self.changed.insert(key);
            }
            let level = self.level(key);
            let (kind, delta, field) = match entry.change {
                Change::Policy(change) => {
                    level.policy = level.policy.with(change);
                    self.changed.insert(key);
                    continue;
                }
                Change::Adjust { .. }
                    if write.effective_at.is_some_and(|at| at <= level.counted_at) =>
                {
                    superseded.push(index);
                    continue;
                }
                Change::Adjust { delta } => (MovementKind::Adjustment, delta, "adjustments"),
                Change::Count { unsold, guard } => {
                    let (unsold, counted_at) = match guard {
                        Guard::AsOf(at) if at > now => {
                            return Err(Refusal::invalid(
                                format!("counts[{index}].count_time"),
                                "is in the future",
                            ));
                        }
                        Guard::AsOf(at) if at < level.counted_at => {
                            superseded.push(index);
                            continue;
                        }
                        Guard::AsOf(at) => (unsold + moved_since(key), at),
                        Guard::Expected(expected) if expected != level.unsold => {
                            return Err(Refusal::StaleCount(level.unsold).at_entry(index));
                        }
                        Guard::None if !is_new(key) && unsold == level.unsold => continue,
                        Guard::None if !is_new(key) => {
                            return Err(Refusal::GuardRequired(level.unsold).at_entry(index));
                        }
                        Guard::None | Guard::Expected(_) | Guard::Overwrite => {
                            (unsold, now.max(level.moved_at))
                        }
                    };
                    level.counted_at = counted_at;
                    (MovementKind::Count, unsold - level.unsold, "counts")
                }
            };
            if (level.unsold + delta).abs() > limits::UNITS.max(level.unsold.abs()) {
                let problem = format!("would take unsold past {} units", limits::UNITS);
                return Err(Refusal::invalid(format!("{field}[{index}]"), problem));
            }
            self.move_stock(key, kind, delta, &write.request_id, &write.reason);
        }
        Ok(superseded)
    }

    /// Refuses adjustments that removed units which are held or not there, unless the write allows it.
    pub fn check_deficits(&self, write: &StockWrite, keys: &[LevelKey]) -> Result<(), Refusal> {
        let deficit = |(line, key): (usize, &LevelKey)| {
            let movement = self.movements.get(key)?.first()?;
            let spare = self.levels[key].unsold - self.levels[key].held();
            (movement.kind == MovementKind::Adjustment
                && movement.delta < 0
                && spare < 0
                && !write.allow_deficit)
                .then_some(Shortage { line, available: (spare - movement.delta).max(0) })
        };
        let shortages: Vec<_> = keys.iter().enumerate().filter_map(deficit).collect();
        match shortages.first() {
            Some(&Shortage { line, .. }) => Err(Refusal::Deficit(shortages).at_entry(line)),
            None => Ok(()),
        }
    }
}
