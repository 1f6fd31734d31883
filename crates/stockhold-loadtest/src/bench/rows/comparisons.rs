//! The rows in which Stockhold runs beside the baselines.

use std::collections::HashMap;

use crate::{
    bench::{
        lab::Lab,
        options::{
            Design::{
                self, Batched, Counter, NoDatabase, NoEvents, NoTelemetry, Published, Redis,
                Stockhold,
            },
            Row,
        },
        race::{Entry, race},
        report::{Report, Series, Target},
        tuning::{self, Trials},
    },
    drive::{Plan, Steps},
    workload::Workload,
};

const EVERY_DESIGN: &[Design] =
    &[Stockhold, NoEvents, NoTelemetry, Published, Counter, Redis, Batched, NoDatabase];
pub const SLOW_COMMIT_MICROSECONDS: u32 = 2_000;

struct Comparison {
    row: Row,
    plan: Plan,
    designs: &'static [Design],
    /// How many times a baseline's rate Stockhold must reach, and the goal beyond that.
    leads: &'static [(Design, f64, f64)],
}

fn comparisons(lab: &Lab) -> [Comparison; 8] {
    let plan = |workload| lab.plan(lab.sized(workload));
    let hot = plan(Workload::HOT);
    let new = |row, plan, designs, leads| Comparison { row, plan, designs, leads };
    [
        new(Row::Hot, hot, EVERY_DESIGN, &[(Published, 12.0, 20.0), (Redis, 6.0, 10.0)]),
        new(
            Row::Mixed,
            plan(Workload::MIXED),
            EVERY_DESIGN,
            &[(Published, 5.0, 10.0), (Redis, 2.5, 5.0)],
        ),
        new(
            Row::ReserveOnly,
            Plan { steps: Steps::Reserve, ..hot },
            &[Stockhold, Published, Redis],
            &[(Published, 6.0, 10.0)],
        ),
        new(
            Row::SlowCommit,
            hot,
            &[Stockhold, Published, Redis],
            &[(Published, 20.0, 30.0), (Redis, 20.0, 30.0)],
        ),
        new(
            Row::Shops,
            plan(Workload::SHOPS),
            &[Stockhold, Published, Batched],
            &[(Published, 4.0, 8.0)],
        ),
        new(
            Row::Locations,
            plan(Workload::LOCATIONS),
            &[Stockhold, Published],
            &[(Published, 4.0, 8.0)],
        ),
        new(Row::OneClient, Plan { clients: 1, ..hot }, &[Stockhold, Published, Batched], &[]),
        new(
            Row::FixedRate,
            Plan { rate: Some(lab.args.fixed_rate.into()), ..hot },
            &[Stockhold, Published, Counter, Redis, Batched, NoDatabase],
            &[],
        ),
    ]
}

pub async fn run(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let mut searches = HashMap::new();
    for comparison in comparisons(lab).iter().filter(|comparison| lab.args.runs_row(comparison.row))
    {
        let all = compare(lab, comparison, &mut searches).await?;
        report.add(targets(comparison, &all), all)?;
    }
    Ok(())
}

/// Rows that differ only in their pace share a search for the best connection count.
type Searches = HashMap<(Design, Workload, Steps, u32), Trials>;

async fn compare(
    lab: &Lab,
    comparison: &Comparison,
    searches: &mut Searches,
) -> anyhow::Result<Vec<Series>> {
    let Comparison { row, plan, designs, .. } = *comparison;
    let mut servers = Vec::new();
    for &design in designs.iter().filter(|design| lab.args.runs_design(**design)) {
        servers.push(lab.stocked(design, plan.workload).await?);
    }
    let delay = if row == Row::SlowCommit { SLOW_COMMIT_MICROSECONDS } else { 0 };
    lab.delay_commits(delay).await?;

    let key = |design| (design, plan.workload, plan.steps, delay);
    for server in &mut servers {
        let tunable = match server.design {
            Published | Counter | Batched => true,
            Redis => plan.steps != Steps::Reserve,
            Stockhold | NoEvents | NoTelemetry | NoDatabase => false,
        };
        if !tunable {
            continue;
        }
        if lab.args.connections.is_none() && !searches.contains_key(&key(server.design)) {
            let flat_out = Plan { steps: plan.steps, ..lab.plan(plan.workload) };
            searches.insert(key(server.design), tuning::search(server, flat_out).await?);
        }
        let best = searches.get(&key(server.design)).and_then(tuning::best);
        if let Some(connections) = lab.args.connections.or(best) {
            tuning::use_connections(server, connections).await?;
        }
    }

    let entries: Vec<_> = servers.iter().map(|server| Entry { server, plan, case: "" }).collect();
    let mut all = race(lab, row, &entries).await?;
    for series in &mut all {
        series.rate_by_connections = searches.get(&key(series.design)).cloned().unwrap_or_default();
    }
    lab.delay_commits(0).await?;
    for server in servers {
        server.remove().await?;
    }
    Ok(all)
}

/// Only those whose two designs both ran.
fn targets(comparison: &Comparison, all: &[Series]) -> Vec<Target> {
    let row = comparison.row;
    let of = |design| all.iter().find(|series| series.design == design);
    let ratio =
        |other, measure: fn(&Series) -> f64| Some(measure(of(Stockhold)?) / measure(of(other)?));
    let mut targets = Vec::new();
    for &(other, must, goal) in comparison.leads {
        let name = format!("rate ÷ {}", other.title());
        targets.extend(
            ratio(other, Series::rate)
                .map(|lead| Target::at_least(row, &name, lead, must).goal(goal)),
        );
    }
    targets.extend(
        ratio(NoEvents, Series::rate)
            .map(|kept| Target::at_least(row, "rate ÷ rate without events", kept, 0.85)),
    );
    targets.extend(ratio(NoTelemetry, Series::rate).map(|kept| {
        Target::at_most(row, "default telemetry's cost, % of throughput", (1.0 - kept) * 100.0, 5.0)
    }));
    if matches!(row, Row::Hot | Row::Mixed) {
        let share = ratio(Published, |series| series.median(|run| run.connection_us));
        targets.extend(
            share.map(|share| {
                Target::at_most(row, "connection time ÷ Published design", share, 0.2)
            }),
        );
    }
    if row == Row::OneClient {
        let share = ratio(Published, |series| series.latency().percentiles()[0]);
        targets.extend(share.map(|share| {
            Target::at_most(row, "median latency ÷ Published design", share, 1.0).goal(0.7)
        }));
    }
    targets
}
