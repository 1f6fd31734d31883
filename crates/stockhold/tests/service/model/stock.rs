//! The stock service's rules.

use itertools::Itertools;
use stock_count::Guard;

use super::books::*;
use crate::support::*;

/// A write's levels and its superseded entries.
pub type Written = (Vec<StockLevel>, Vec<i32>);

impl Books {
    pub fn set_stock(&mut self, request: &SetStockRequest) -> Verdict<Written> {
        let keys = request.counts.iter().map(|c| key(&c.sku, &c.location)).collect_vec();
        self.once(&request.request_id, format!("{request:?}"), &keys, |books| {
            refuse_entries(request.counts.iter().zip(&keys).map(|(count, at)| {
                let unsold = books.levels.get(at).map(|level| level.unsold);
                let lost = !request.create_locations && books.location(&at.1).is_none();
                let unguarded = !count.overwrite && unsold.is_some() && unsold != count.unsold;
                let guard = match count.guard {
                    Some(Guard::ExpectedUnsold(n)) if n != unsold.unwrap_or(0) => Some("STALE"),
                    None if unguarded => Some("GUARD_REQUIRED"),
                    _ => None,
                };
                lost.then_some("UNKNOWN_LOCATION").into_iter().chain(guard).collect()
            }))?;

            let mut superseded = vec![];
            for (entry, (count, at)) in (0..).zip(request.counts.iter().zip(&keys)) {
                books.put_location(&Location { name: at.1.clone(), ..Default::default() });
                if books.levels.contains_key(at) && count.guard.is_none() && !count.overwrite {
                    continue;
                }
                let time = match count.guard {
                    Some(Guard::CountTime(time)) => instant(Some(time)),
                    _ => books.now(),
                };
                let level = books.levels.entry(at.clone()).or_default();
                if level.counted_at > Some(time) {
                    superseded.push(entry);
                    continue;
                }
                level.counted_at = Some(time);
                let since: i64 = level.effects.iter().filter(|e| e.0 > time).map(|e| e.1).sum();
                let delta = count.unsold() + since - level.unsold;
                let cause = (&*request.request_id, &*request.reason);
                books.record(at, MovementKind::Count, delta, cause);
            }
            Ok(superseded)
        })
    }

    pub fn adjust_stock(&mut self, request: &AdjustStockRequest) -> Verdict<Written> {
        let keys = request.adjustments.iter().map(|a| key(&a.sku, &a.location)).collect_vec();
        let time = request.effective_time.map_or(self.now(), |time| instant(Some(time)));
        self.once(&request.request_id, format!("{request:?}"), &keys, |books| {
            refuse_entries(keys.iter().map(|at| books.unknown(at)))?;

            let (mut superseded, mut shortages, mut due) = (vec![], vec![], vec![]);
            for (entry, (adjustment, at)) in (0..).zip(request.adjustments.iter().zip(&keys)) {
                let level = books.levels.get(at).cloned().unwrap_or_default();
                let free = (level.unsold - books.held(at)).max(0);
                if level.counted_at >= Some(time) {
                    superseded.push(entry);
                } else if -adjustment.delta > free && !request.allow_deficit {
                    shortages.push((entry, free as i32));
                } else {
                    due.push((at, adjustment.delta));
                }
            }
            if let Some(&(first, _)) = shortages.first() {
                let entry = Some(first as usize);
                return Err(vec![Refusal {
                    reason: "INSUFFICIENT_STOCK".into(),
                    shortages,
                    entry,
                }]);
            }
            for (at, delta) in due {
                let cause = (&*request.request_id, &*request.reason);
                books.record(at, MovementKind::Adjustment, delta, cause);
                books.levels.get_mut(at).unwrap().effects.push((time, delta));
            }
            Ok(superseded)
        })
    }

    pub fn set_policy(&mut self, request: &SetPolicyRequest) -> Verdict<Vec<StockLevel>> {
        let keys = request.changes.iter().map(|c| key(&c.sku, &c.location)).collect_vec();
        refuse_entries(keys.iter().map(|at| self.unknown(at)))?;
        for (change, at) in request.changes.iter().zip(&keys) {
            let (policy, level) =
                (change.policy.unwrap(), self.levels.entry(at.clone()).or_default());
            level.safety_stock = policy.safety_stock.unwrap_or(level.safety_stock);
            level.backorder_limit = policy.backorder_limit.unwrap_or(level.backorder_limit);
            level.untracked = policy.untracked.unwrap_or(level.untracked);
        }
        Ok(keys.iter().map(|at| self.show(at)).collect())
    }

    pub fn put_location(&mut self, change: &Location) -> Location {
        let name = change.name.clone();
        let index = self.locations.iter().position(|l| l.name == name).unwrap_or_else(|| {
            self.locations.push(Location { name, priority: Some(0), paused: Some(false) });
            self.locations.len() - 1
        });
        let location = &mut self.locations[index];
        location.priority = change.priority.or(location.priority);
        location.paused = change.paused.or(location.paused);
        location.clone()
    }

    /// The levels of `skus` at `locations`, or anywhere if there are none.
    pub fn get_stock(&self, skus: &[String], locations: &[String]) -> Verdict<Vec<StockLevel>> {
        if locations.iter().any(|name| self.location(name).is_none()) {
            return refuse("UNKNOWN_LOCATION");
        }
        let all = self.locations.iter().map(|location| &location.name);
        let wanted = all.filter(|name| locations.is_empty() || locations.contains(name));
        let keys = skus.iter().unique().cartesian_product(wanted).map(|(sku, name)| key(sku, name));
        Ok(keys.filter(|at| self.levels.contains_key(at)).map(|at| self.show(&at)).collect())
    }

    pub fn list_stock(&self, location: &str) -> Verdict<Vec<StockLevel>> {
        let skus = self.levels.keys().map(|at| at.0.clone()).collect_vec();
        self.get_stock(&skus, &names(location))
    }

    pub fn list_movements(&self, at: &Key) -> Verdict<Vec<Movement>> {
        match self.unknown(at) {
            reasons if reasons.is_empty() => {
                Ok(self.levels.get(at).map(|level| level.history.clone()).unwrap_or_default())
            }
            reasons => Err(reasons.into_iter().map(Refusal::new).collect()),
        }
    }

    /// Applies a write unless its request id has been used.
    fn once(
        &mut self,
        id: &str,
        request: String,
        keys: &[Key],
        apply: impl FnOnce(&mut Self) -> Verdict<Vec<i32>>,
    ) -> Verdict<Written> {
        let superseded = match self.requests.get(id) {
            Some((first, superseded)) if *first == request => superseded.clone(),
            Some(_) => return refuse("ID_REUSED"),
            None => apply(self)?,
        };
        if !id.is_empty() {
            self.requests.insert(id.into(), (request, superseded.clone()));
        }
        Ok((keys.iter().map(|at| self.show(at)).collect(), superseded))
    }
}

/// Given each entry's faults: a write with several may be refused for any of them.
fn refuse_entries(faults: impl Iterator<Item = Vec<&'static str>>) -> Verdict<()> {
    let refusals = faults.enumerate().flat_map(|(entry, reasons)| {
        reasons
            .into_iter()
            .map(move |reason| Refusal { entry: Some(entry), ..Refusal::new(reason) })
    });
    let refusals = refusals.collect_vec();
    if refusals.is_empty() { Ok(()) } else { Err(refusals) }
}
