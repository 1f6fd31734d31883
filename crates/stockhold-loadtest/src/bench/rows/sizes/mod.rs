//! Every RPC and command, one at a time, at a small size and a large one.

mod commands;
mod rpcs;

use std::time::Instant;

use anyhow::Context;
use itertools::Itertools;

use super::files::{self, CATALOG};
use crate::bench::{
    meter,
    options::{Design::Stockhold, Row},
    report::{Report, Target, Timing, median},
    server::Server,
};

const FEW_LEVELS: u64 = 100;
const MOST_LINES: u64 = 500;
const MANY_UNITS: i32 = 1_000_000;
const PASSES: usize = 7;
/// What an operation may cost in a large shop over a small one, for deeper indexes and for noise.
const SAME_COST: f64 = 3.0;
/// The operations whose input or output is the whole catalogue.
const IMPORT: &str = "stock import";
const EXPORT: &str = "stock export";
const FIRST_PAGE: &str = "ListStock";
const DEEP_PAGE: &str = "ListStock, page 1,000";

/// The milliseconds that each operation took, each time.
#[derive(Default)]
struct Stopwatch(Vec<(&'static str, f64)>);

impl Stopwatch {
    async fn time<T, E: Into<anyhow::Error>>(
        &mut self,
        operation: &'static str,
        work: impl Future<Output = Result<T, E>>,
    ) -> anyhow::Result<T> {
        let start = Instant::now();
        let result = work.await.map_err(Into::into).context(operation)?;
        self.0.push((operation, start.elapsed().as_secs_f64() * 1e3));
        Ok(result)
    }

    fn median(&self, operation: &str) -> Option<f64> {
        let mut times = self.0.iter().filter(|(name, _)| *name == operation).peekable();
        times.peek().is_some().then(|| median(times.map(|(_, time)| *time)))
    }
}

/// `large` holds the whole catalogue, whose import took `import_seconds`.
pub async fn run(
    large: &Server<'_>,
    import_seconds: f64,
    report: &mut Report,
) -> anyhow::Result<()> {
    let lab = large.lab;
    let small = Server::start(lab, Stockhold, CATALOG).await?;
    let mut few =
        Stopwatch(vec![(IMPORT, files::create_levels(&small, FEW_LEVELS).await?.seconds * 1e3)]);
    let mut many = Stopwatch(vec![(IMPORT, import_seconds * 1e3)]);
    let (mut lines, mut units) = (Stopwatch::default(), Stopwatch::default());
    let (mut at_small, mut at_large) =
        (rpcs::Shop::connect(&small).await?, rpcs::Shop::connect(large).await?);
    for _ in 0..PASSES {
        for (shop, watch) in [(&mut at_small, &mut few), (&mut at_large, &mut many)] {
            shop.carts(watch, 1, 1).await?;
            shop.stock(watch, 1, 1).await?;
            shop.lists(watch).await?;
        }
    }
    at_large.deep_page(&mut many).await?;
    for (server, shop, watch) in
        [(&small, &mut at_small, &mut few), (large, &mut at_large, &mut many)]
    {
        commands::time_all(server, shop, watch).await?;
    }
    // Last, and each from rest, since these leave pools to refill.
    let mut failed = 0.0;
    for (watch, lines, units) in [(&mut lines, MOST_LINES, 1), (&mut units, 1, MANY_UNITS)] {
        for _ in 0..PASSES {
            meter::settle(large, meter::QUIET_AFTER_RUN).await?;
            let carts = at_large.carts(watch, lines, units).await;
            let stock = at_large.stock(watch, lines, units).await;
            for error in [carts.err(), stock.err()].into_iter().flatten() {
                eprintln!("FAILED with {lines} lines of {units} units: {error:#}");
                failed += 1.0;
            }
        }
    }
    small.audit().await?;
    large.audit().await?;

    let timing = |operation: &str| Timing {
        operation: operation.to_owned(),
        at_100_levels: few.median(operation),
        at_million_levels: many.median(operation),
        with_500_lines: lines.median(operation),
        with_million_units: units.median(operation),
    };
    report.timings = many.0.iter().map(|(operation, _)| *operation).unique().map(timing).collect();
    let mut targets = targets(&report.timings, (lab.sized(CATALOG).skus / FEW_LEVELS) as f64);
    let deep =
        many.median(DEEP_PAGE).zip(many.median(FIRST_PAGE)).map(|(deep, first)| deep / first);
    targets.extend(
        deep.map(|deep| Target::at_most(Row::Sizes, "page 1,000 ÷ page 1", deep, SAME_COST)),
    );
    targets.push(Target::at_most(Row::Sizes, "calls that failed", failed, 0.0));
    report.add(targets, Vec::new())?;
    small.remove().await
}

/// For each kind of size, the operation whose cost grows the most.
fn targets(timings: &[Timing], more_levels: f64) -> Vec<Target> {
    let worst = |name: &str, bound: f64, growth: &dyn Fn(&Timing) -> Option<f64>| {
        let growths =
            timings.iter().filter_map(|timing| Some((growth(timing)?, &timing.operation)));
        let (growth, operation) = growths.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Target::at_most(Row::Sizes, &format!("{name}, at worst ({operation})"), growth, bound))
    };
    let by_levels = |timing: &Timing, whole: bool| {
        let growth = timing.at_million_levels? / timing.at_100_levels?;
        ([IMPORT, EXPORT].contains(&timing.operation.as_str()) == whole).then_some(growth)
    };
    let targets = [
        worst("500 lines ÷ 1", MOST_LINES as f64, &|t| {
            Some(t.with_500_lines? / t.at_million_levels?)
        }),
        worst("1,000,000 units ÷ 1", MANY_UNITS.into(), &|t| {
            Some(t.with_million_units? / t.at_million_levels?)
        }),
        worst("1,000,000 levels ÷ 100, same input", SAME_COST, &|t| by_levels(t, false)),
        worst("1,000,000 levels ÷ 100, whole files", more_levels, &|t| by_levels(t, true)),
    ];
    targets.into_iter().flatten().collect()
}
