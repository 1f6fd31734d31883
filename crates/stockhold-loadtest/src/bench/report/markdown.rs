//! The results as Markdown tables.

use std::collections::BTreeMap;

use comfy_table::{Table, presets::ASCII_MARKDOWN};
use itertools::Itertools;

use super::{Report, Series, Target, Timing, figure};

impl Report {
    pub fn markdown(&self) -> String {
        let mut text = format!(
            "# Benchmark results\n\n`{}` on {}. {}.\n",
            self.command, self.machine, self.database
        );
        if self.shrink > 1 {
            text += &format!("\n**A smoke test: sizes are 1/{} of those named.**\n", self.shrink);
        }
        text += &section(
            "Targets",
            "",
            &["Workload", "Stockhold's", "Measured", "Must be", "Goal", "Verdict"],
            self.targets.iter().map(target),
        );
        text += &section(
            "Runs",
            "Medians of the rounds, with the lowest and highest rate. Times in µs are for each success.",
            &[
                "Workload",
                "Design",
                "A second",
                "Spread",
                "p50 ms",
                "p99 ms",
                "p99.9 ms",
                "Connections",
                "Connection µs",
                "MySQL CPU µs",
                "Server CPU µs",
                "Peak MB",
                "Failures",
            ],
            self.series.iter().map(series),
        );
        text + &section(
            "Sizes",
            "Median milliseconds. The last two columns are at 1,000,000 levels.",
            &["Operation", "100 levels", "1,000,000 levels", "500 lines", "1,000,000 units"],
            self.timings.iter().map(timing),
        )
    }
}

/// Empty if there are no rows.
fn section(
    title: &str,
    note: &str,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(header).add_rows(rows);
    if table.is_empty() {
        return String::new();
    }
    let parts = [&format!("## {title}"), note, &table.to_string()].map(str::to_owned);
    format!("\n{}\n", parts.iter().filter(|part| !part.is_empty()).format("\n\n"))
}

fn target(target: &Target) -> Vec<String> {
    let [must, goal] = target.bounds();
    let verdict = target.verdict().to_owned();
    vec![target.row.title(), target.measure.clone(), figure(target.measured), must, goal, verdict]
}

fn series(series: &Series) -> Vec<String> {
    let design = match series.case {
        "" => series.design.title().to_owned(),
        case => format!("{}: {case}", series.design.title()),
    };
    let (low, high) = series.spread();
    let mut failures = BTreeMap::<_, u64>::new();
    for (name, count) in series.runs.iter().flat_map(|run| &run.outcome.failures) {
        *failures.entry(name).or_default() += count;
    }
    let costs = [
        series.median(|run| run.connections),
        series.median(|run| run.connection_us),
        series.median(|run| run.mysql_cpu_us),
        series.median(|run| run.server_cpu_us),
        series.peak_server_mb(),
    ];
    let mut cells = vec![
        series.row.title(),
        design,
        figure(series.rate()),
        format!("{}–{}", figure(low), figure(high)),
    ];
    cells.extend(series.latency().percentiles().into_iter().chain(costs).map(figure));
    cells.push(failures.iter().map(|(name, count)| format!("{count} {name}")).join(", "));
    cells
}

fn timing(timing: &Timing) -> Vec<String> {
    let times = [
        timing.at_100_levels,
        timing.at_million_levels,
        timing.with_500_lines,
        timing.with_million_units,
    ];
    let times = times.map(|time| time.map(figure).unwrap_or_default());
    [timing.operation.clone()].into_iter().chain(times).collect()
}
