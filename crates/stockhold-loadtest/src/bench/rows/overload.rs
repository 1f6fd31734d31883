//! Stockhold when carts arrive ten times as fast as it can serve them.

use std::time::Duration;

use crate::{
    bench::{
        lab::Lab,
        meter,
        options::{Design::Stockhold, Row},
        process,
        report::{Report, Series, Target, median},
    },
    drive::{Latency, Outcome, Plan},
    workload::Workload,
};

const ROW: Row = Row::Overload;

const TIMES_PEAK: f64 = 10.0;
/// Rates are of a run's second half, by when the queues have filled and the pools are drawn down.
const SECONDS: u64 = 16;
/// Tried for the peak. The server sheds the carts of more.
const PEAK_CLIENTS: [usize; 3] = [128, 256, 512];
/// Twice the Reserves that the server queues, so that an arrival finds a free client.
const FLOOD_CLIENTS: usize = 10_000;
/// Waking for each cart, the driver alone would take an eighth of two cores from what it measures.
const TICK: Duration = Duration::from_millis(4);

pub async fn run(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    // Costly for MySQL, so that a driver on the same cores can send many times what is served.
    let usual = lab.plan(lab.sized(Workload::LARGE_CARTS));
    let server = lab.stocked(Stockhold, usual.workload).await?;
    usual.run(&server.remote).await?;
    let mut trials = Vec::new();
    for plan in PEAK_CLIENTS.map(|clients| Plan { clients, ..usual }) {
        trials.push((meter::measure(&server, plan.run(&server.remote)).await?.outcome.rate, plan));
    }
    let best = trials.into_iter().max_by(|(a, _), (b, _)| a.total_cmp(b));
    let (best_rate, best) = best.expect("there are trials");
    anyhow::ensure!(best_rate > 0.0, "no large cart was sold");

    let half = lab.args.shrunk(SECONDS / 2);
    let full = Plan { duration: Duration::from_secs(half * 2), ..best };
    let memory_after = async |seconds| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        server.pids().map(process::memory_mb).sum::<anyhow::Result<f64>>()
    };
    let mut peaks = Series::new(ROW, Stockhold, "the peak");
    let mut floods = Series::new(ROW, Stockhold, "10 times the peak");
    let mut rounds = Vec::new();
    for _ in 0..lab.args.rounds {
        let calm = meter::measure(&server, full.run(&server.remote)).await?;
        let peak = steady(&calm.outcome.successes_by_second, half);
        let rate = Some(peak * TIMES_PEAK);
        let flood = Plan { clients: FLOOD_CLIENTS, rate, tick: TICK, ..full };
        let (flood, middle_mb, end_mb) = tokio::try_join!(
            meter::measure(&server, flood.run(&server.remote)),
            memory_after(half),
            memory_after(half * 2),
        )?;
        rounds.push(Round {
            offered: steady(&flood.outcome.starts_by_second, half) / peak,
            goodput: steady(&flood.outcome.successes_by_second, half) / peak,
            memory: end_mb / middle_mb,
        });
        peaks.add(calm);
        floods.add(flood);
    }
    report.add(targets(&rounds, &floods), vec![peaks, floods])?;
    server.remove().await
}

/// A flood's rates beside the peak just before it, and its memory at the end beside the middle.
struct Round {
    offered: f64,
    goodput: f64,
    memory: f64,
}

fn steady(by_second: &[u64], half: u64) -> f64 {
    by_second.iter().skip(half as usize).take(half as usize).sum::<u64>() as f64 / half as f64
}

fn targets(rounds: &[Round], floods: &Series) -> Vec<Target> {
    let median = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
    let outcomes = floods.runs.iter().map(|run| &run.outcome);
    let shed =
        outcomes.clone().map(|it| &it.overloaded_ms).fold(Latency::default(), Latency::merged);
    let others = outcomes.map(Outcome::failed).sum::<u64>() - shed.count();
    // With no refusal there is no figure, and the target is missed.
    let p99 = if shed.count() == 0 { f64::NAN } else { shed.percentiles()[1] };
    vec![
        Target::at_least(ROW, "rate offered ÷ peak", median(|it| it.offered), TIMES_PEAK * 0.95),
        Target::at_least(ROW, "goodput ÷ peak", median(|it| it.goodput), 0.8),
        Target::at_most(
            ROW,
            &format!("p99 of {} OVERLOADED answers, ms", shed.count()),
            p99,
            100.0,
        ),
        Target::at_most(ROW, "other failures", others as f64, 0.0),
        Target::at_most(ROW, "memory at the end ÷ in the middle", median(|it| it.memory), 1.1),
    ]
}
