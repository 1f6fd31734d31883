//! Judges a history of concurrent calls by when each was sent and when it was answered.
//!
//! A call takes effect at an unknown instant between the two. So a cart's units are *surely* taken
//! from the answer that granted them until the sending of the call that freed them, and *possibly*
//! taken from the earlier sending until the later answer. Both checks use only the bound that
//! favours the server, so neither can accuse it wrongly.

use std::time::Instant;

/// Units at each of the two locations.
pub type Units = [i64; 2];

/// Something happened at one instant between these two.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub earliest: Instant,
    pub latest: Instant,
}

/// Units that were held or sold, and perhaps freed again.
pub struct Taking {
    pub units: Units,
    pub taken: Window,
    pub freed: Option<Window>,
}

#[derive(Debug)]
pub struct Refusal {
    pub call: Window,
    /// 1 for each location that the cart could use, else 0.
    pub locations: Units,
    /// How many units the server said were there, which was too few.
    pub offered: i64,
}

#[derive(Default)]
pub struct History {
    pub takings: Vec<Taking>,
    pub refusals: Vec<Refusal>,
}

impl History {
    /// The most units that were surely taken at once, at each location.
    pub fn peak(&self) -> Units {
        let surely = self.timeline(|taken| taken.latest, |freed| freed.earliest);
        [0, 1].map(|location| surely.iter().map(|(_, units)| units[location]).max().unwrap_or(0))
    }

    /// The refusals during all of which more of `stock` was free than the server said.
    pub fn wrong_refusals(&self, stock: Units) -> Vec<&Refusal> {
        let possibly = self.timeline(|taken| taken.earliest, |freed| freed.latest);
        let is_wrong = |refusal: &&Refusal| {
            let free = |taken: Units| -> i64 {
                (0..2).map(|n| refusal.locations[n] * (stock[n] - taken[n]).max(0)).sum()
            };
            let first = possibly.partition_point(|(time, _)| *time < refusal.call.earliest);
            let at_first = first.checked_sub(1).map_or([0, 0], |before| possibly[before].1);
            let later =
                possibly[first..].iter().take_while(|(time, _)| *time <= refusal.call.latest);
            later.map(|step| step.1).chain([at_first]).all(|taken| free(taken) > refusal.offered)
        };
        self.refusals.iter().filter(is_wrong).collect()
    }

    /// The units taken after each change, if takings begin and end at these ends of their windows.
    fn timeline(
        &self,
        begin: fn(Window) -> Instant,
        end: fn(Window) -> Instant,
    ) -> Vec<(Instant, Units)> {
        let mut changes = vec![];
        for Taking { units, taken, freed } in &self.takings {
            let (from, until) = (begin(*taken), freed.map(end));
            if until.is_none_or(|until| from < until) {
                changes.push((from, *units));
                changes.extend(until.map(|until| (until, units.map(|n| -n))));
            }
        }
        changes.sort();
        let mut taken = [0, 0];
        for (_, units) in &mut changes {
            taken = [taken[0] + units[0], taken[1] + units[1]];
            *units = taken;
        }
        changes
    }
}

#[test]
fn a_refusal_is_wrong_only_if_no_order_of_the_calls_explains_it() {
    let start = Instant::now();
    let window = |from: u64, to: u64| {
        let [earliest, latest] = [from, to].map(|n| start + std::time::Duration::from_secs(n));
        Window { earliest, latest }
    };
    for (from, to, locations, wrong) in [
        (0, 9, [1, 0], true),
        (0, 11, [1, 0], false),
        (22, 28, [1, 0], false),
        (22, 28, [1, 1], true),
        (39, 50, [1, 0], false),
        (41, 50, [1, 0], true),
    ] {
        let history = History {
            takings: vec![Taking {
                units: [1, 0],
                taken: window(10, 20),
                freed: Some(window(30, 40)),
            }],
            refusals: vec![Refusal { call: window(from, to), locations, offered: 0 }],
        };
        assert_eq!(history.wrong_refusals([1, 1]).len(), usize::from(wrong), "{from} to {to}");
        assert_eq!(history.peak(), [1, 0]);
    }
}
