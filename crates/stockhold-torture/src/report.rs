//! The totals of a torture run, and the limits that faults are held to.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use comfy_table::{Table, presets::ASCII_MARKDOWN};

use crate::check::{Reach, Verdict};
use crate::faults::{Aftermath, Fault};
use crate::history::History;

const RESUME_LIMIT: Duration = Duration::from_secs(5);
const STALL_LIMIT: Duration = Duration::from_secs(10);
/// One fault in a server tends to break many checks. The histories have the rest.
const FAILURES_SHOWN: usize = 20;

#[derive(Default)]
pub struct Report {
    pub failures: Vec<String>,
    sales: u64,
    /// By method: the calls that were answered, and those that were not.
    calls: BTreeMap<&'static str, (u64, u64)>,
    /// The recovery after each one.
    faults: BTreeMap<Fault, Vec<Duration>>,
    reach: Reach,
    movements: usize,
    events: usize,
    calls_in_restarts: usize,
}

impl Report {
    /// The calls answered and the faults injected.
    pub fn progress(&self) -> (u64, u64) {
        let faults = self.faults.values().map(|recoveries| recoveries.len() as u64);
        (self.calls.values().map(|(answered, _)| answered).sum(), faults.sum())
    }

    pub fn fail(&mut self, failure: String) {
        if self.failures.len() < FAILURES_SHOWN {
            println!("FAILED {failure}");
        }
        self.failures.push(failure);
    }

    pub fn add_sale(&mut self, shop: i64, history: &History, verdict: Verdict) {
        self.sales += 1;
        self.reach += verdict.reach;
        self.movements += history.closing.movements.len();
        self.events += history.closing.events.len();
        for (method, answered) in history.methods() {
            let counts = self.calls.entry(method).or_default();
            *(if answered { &mut counts.0 } else { &mut counts.1 }) += 1;
        }
        for (breach, evidence) in verdict.breaches {
            self.fail(format!("{breach:?} in shop {shop}: {evidence}"));
        }
    }

    pub fn add_fault(&mut self, fault: Fault, Aftermath { recovery, calls }: Aftermath) {
        self.faults.entry(fault).or_default().push(recovery);
        let (operations, faults) = self.progress();
        eprintln!("{operations:>8} operations, {faults:>3} faults. {fault}: {recovery:.2?}");
        let limit = match fault {
            Fault::KillMysql | Fault::Failover | Fault::Switchover => RESUME_LIMIT,
            Fault::FreezeWithLock => STALL_LIMIT,
            _ => Duration::MAX,
        };
        if recovery > limit {
            self.fail(format!(
                "{fault}: no checkout for {recovery:.2?}, and the limit is {limit:?}"
            ));
        }
        self.calls_in_restarts += calls.len();
        for status in calls.into_iter().filter_map(Result::err) {
            self.fail(format!("{fault}: a call with retries failed: {status}"));
        }
    }
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(header).add_rows(rows);
    table
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = self.calls.iter().map(|(method, (answered, unknown))| {
            [method.to_string(), answered.to_string(), unknown.to_string()]
        });
        writeln!(f, "{}\n", table(["Method", "Answered", "Outcome unknown"], calls))?;

        let faults = self.faults.iter().map(|(fault, recoveries)| {
            let mut sorted = recoveries.clone();
            sorted.sort();
            let seconds = |rank: usize| format!("{:.2}", sorted[rank].as_secs_f64());
            let times = sorted.len();
            [fault.to_string(), times.to_string(), seconds(times / 2), seconds(times - 1)]
        });
        writeln!(f, "{}\n", table(["Fault", "Times", "Median recovery, s", "Longest, s"], faults))?;

        let reach = self.reach;
        let shares = [
            ("Refusals proved right or wrong", reach.judged_refusals, reach.refusals),
            ("Full carts whose refusal would be caught", reach.guarded_carts, reach.full_carts),
            ("Takes at which one more unit would be caught", reach.last_units, reach.takes),
        ];
        let shares = shares.into_iter().map(|(name, part, whole)| {
            let percent = format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64);
            [name.to_owned(), part.to_string(), whole.to_string(), percent]
        });
        writeln!(f, "{}\n", table(["The checker's reach", "Count", "Of", "Share"], shares))?;

        let (operations, faults) = self.progress();
        let Self { sales, movements, events, calls_in_restarts, .. } = self;
        writeln!(f, "{operations} operations and {faults} faults in {sales} sales")?;
        writeln!(f, "{movements} movements and {events} events")?;
        writeln!(f, "{calls_in_restarts} calls with retries during rolling restarts")?;
        write!(f, "{} failed checks", self.failures.len())
    }
}
