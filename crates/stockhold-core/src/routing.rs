//! Spreads a cart over locations.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};

use crate::cart::Need;
use crate::{Demand, LevelKey, LocationId, Refusal, Routing, Shortage, limits};

/// The units of one line from one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Take {
    pub line: usize,
    pub level: LevelKey,
    pub quantity: i64,
}

/// By line, then in the line's order of locations.
pub type Plan = Vec<Take>;

/// Decides where a cart's units come from, given how many each level can `supply`.
pub fn route(demand: &Demand, supply: impl Fn(LevelKey) -> i64) -> Result<Plan, Refusal> {
    let spread = || Flow::fill(demand, &supply, |need| &need.from);
    let wanted: i64 = demand.lines.iter().map(|need| need.quantity).sum();
    let single = || {
        let mut best = Flow::fill(demand, &supply, |_| &[]);
        for location in &demand.common {
            let flow = Flow::fill(demand, &supply, |_| std::slice::from_ref(location));
            if flow.total > best.total {
                best = flow;
            }
            if best.total == wanted {
                break;
            }
        }
        best
    };
    let flow = match demand.routing {
        Routing::InOrder => spread(),
        Routing::Single => single(),
        Routing::PreferSingle => {
            Some(single()).filter(|one| one.total == wanted).unwrap_or_else(spread)
        }
    };
    if flow.total < wanted && !(demand.allow_partial && flow.total >= demand.least) {
        return Err(Refusal::InsufficientStock(flow.shortages()));
    }
    let plan = flow.plan();
    if plan.len() > limits::ALLOCATIONS {
        let problem = format!("would be split into more than {} allocations", limits::ALLOCATIONS);
        return Err(Refusal::invalid("lines", problem));
    }
    Ok(plan)
}

/// One of a line's locations: the line's index, and the location's place in its list.
type Slot = (usize, usize);

/// A maximum flow from levels to lines.
struct Flow<'a> {
    demand: &'a Demand,
    from: Vec<&'a [LocationId]>,
    /// Units by [`Slot`].
    taken: Vec<Vec<i64>>,
    left: HashMap<LevelKey, i64>,
    /// The slots that have drawn on each level.
    takers: HashMap<LevelKey, Vec<Slot>>,
    /// Levels from which no chain of moves reaches free units. That never changes again.
    spent: HashSet<LevelKey>,
    total: i64,
}

impl<'a> Flow<'a> {
    fn fill(
        demand: &'a Demand,
        supply: impl Fn(LevelKey) -> i64,
        from: impl Fn(&'a Need) -> &'a [LocationId],
    ) -> Self {
        let from: Vec<_> = demand.lines.iter().map(from).collect();
        let taken = from.iter().map(|locations| vec![0; locations.len()]).collect();
        let mut flow = Self {
            demand,
            from,
            taken,
            left: HashMap::new(),
            takers: HashMap::new(),
            spent: HashSet::new(),
            total: 0,
        };
        let mut rations = demand.most.clone();
        for (line, need) in demand.lines.iter().enumerate() {
            let allowed =
                rations.get(&need.item).map_or(need.quantity, |&it| it.min(need.quantity));
            let mut short = allowed;
            for place in 0..flow.from[line].len() {
                if short == 0 {
                    break;
                }
                let level = flow.level((line, place));
                let left = flow.left.entry(level).or_insert_with(|| supply(level).max(0));
                let units = short.min(*left);
                *left -= units;
                flow.add((line, place), units);
                short -= units;
            }
            while short > 0
                && let Some(units) = flow.make_room(line, short, &supply)
            {
                short -= units;
            }
            flow.total += allowed - short;
            if let Some(ration) = rations.get_mut(&need.item) {
                *ration -= allowed - short;
            }
        }
        flow
    }

    fn level(&self, (line, place): Slot) -> LevelKey {
        self.demand.key(&self.demand.lines[line], self.from[line][place])
    }

    fn add(&mut self, slot: Slot, units: i64) {
        if units > 0 && self.taken[slot.0][slot.1] == 0 {
            self.takers.entry(self.level(slot)).or_default().push(slot);
        }
        self.taken[slot.0][slot.1] += units;
    }

    /// Finds up to `short` more units for a line by moving earlier lines of the same SKU to other
    /// locations that they accept. Without this, `[A from x or y, A from x]` would be refused with
    /// one unit at each.
    fn make_room(
        &mut self,
        line: usize,
        short: i64,
        supply: impl Fn(LevelKey) -> i64,
    ) -> Option<i64> {
        // For each line reached: the slot that it gives up, and the slot that gains those units.
        let mut swaps: HashMap<usize, (Slot, Slot)> = HashMap::new();
        let mut seen = HashSet::new();
        let mut queue = VecDeque::from([line]);
        while let Some(mover) = queue.pop_front() {
            for slot in (0..self.from[mover].len()).map(|place| (mover, place)) {
                let level = self.level(slot);
                if self.spent.contains(&level) || !seen.insert(level) {
                    continue;
                }
                let left = *self.left.entry(level).or_insert_with(|| supply(level).max(0));
                if left > 0 {
                    let chain =
                        std::iter::successors(swaps.get(&mover), |(_, gains)| swaps.get(&gains.0));
                    let movable = chain.clone().map(|&((line, place), _)| self.taken[line][place]);
                    let units = movable.fold(short.min(left), i64::min);
                    self.left.insert(level, left - units);
                    self.add(slot, units);
                    for &(gives, gains) in chain {
                        self.add(gives, -units);
                        self.add(gains, units);
                    }
                    return Some(units);
                }
                for &taker in self.takers.get(&level).into_iter().flatten() {
                    if taker.0 != line
                        && self.taken[taker.0][taker.1] > 0
                        && !swaps.contains_key(&taker.0)
                    {
                        swaps.insert(taker.0, (taker, slot));
                        queue.push_back(taker.0);
                    }
                }
            }
        }
        self.spent.extend(seen);
        None
    }

    fn shortages(&self) -> Vec<Shortage> {
        let got = |line| Shortage { line, available: self.taken[line].iter().sum() };
        let short =
            |shortage: &Shortage| shortage.available < self.demand.lines[shortage.line].quantity;
        (0..self.taken.len()).map(got).filter(short).collect()
    }

    fn plan(&self) -> Plan {
        let mut plan = Plan::new();
        for (line, taken) in self.taken.iter().enumerate() {
            for (place, &quantity) in taken.iter().enumerate().filter(|(_, units)| **units > 0) {
                plan.push(Take { line, level: self.level((line, place)), quantity });
            }
        }
        plan
    }
}
