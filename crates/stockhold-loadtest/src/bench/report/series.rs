//! The rounds of one design in one row.

use itertools::Itertools;
use serde::Serialize;

use crate::{
    bench::{
        meter::Run,
        options::{Design, Row},
        tuning::Trials,
    },
    drive::Latency,
};

#[derive(Debug, Serialize)]
pub struct Series {
    pub row: Row,
    pub design: Design,
    /// Tells apart a row's series of one design.
    pub case: &'static str,
    pub rate_by_connections: Trials,
    pub runs: Vec<Run>,
}

impl Series {
    pub fn new(row: Row, design: Design, case: &'static str) -> Self {
        Self { row, design, case, rate_by_connections: Trials::new(), runs: Vec::new() }
    }

    pub fn median(&self, measure: impl Fn(&Run) -> f64) -> f64 {
        median(self.runs.iter().map(measure))
    }

    pub fn rate(&self) -> f64 {
        self.median(|run| run.outcome.rate)
    }

    /// The lowest rate and the highest.
    pub fn spread(&self) -> (f64, f64) {
        self.runs.iter().map(|run| run.outcome.rate).minmax().into_option().unwrap_or_default()
    }

    /// Of all rounds together.
    pub fn latency(&self) -> Latency {
        self.runs
            .iter()
            .map(|run| &run.outcome.latency_ms)
            .fold(Latency::default(), Latency::merged)
    }

    pub fn peak_server_mb(&self) -> f64 {
        self.runs.iter().map(|run| run.peak_server_mb).fold(0.0, f64::max)
    }
}

/// Of at least one value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let sorted = values.into_iter().sorted_by(f64::total_cmp).collect_vec();
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}
