//! A measured figure beside the bound that it must reach.

use std::fmt;

use serde::Serialize;

use super::figure;
use crate::bench::options::{Name, Row};

#[derive(Debug, Serialize)]
pub struct Target {
    pub row: Row,
    pub measure: String,
    pub measured: f64,
    higher_is_better: bool,
    must: f64,
    /// A harder bound, worth working toward.
    goal: Option<f64>,
    met: bool,
}

impl Target {
    pub fn at_least(row: Row, measure: &str, measured: f64, must: f64) -> Self {
        Self::new(row, measure, measured, must, true)
    }

    pub fn at_most(row: Row, measure: &str, measured: f64, must: f64) -> Self {
        Self::new(row, measure, measured, must, false)
    }

    fn new(row: Row, measure: &str, measured: f64, must: f64, higher_is_better: bool) -> Self {
        let measure = measure.to_owned();
        let target =
            Self { row, measure, measured, higher_is_better, must, goal: None, met: false };
        Self { met: target.reaches(must), ..target }
    }

    pub fn goal(self, goal: f64) -> Self {
        Self { goal: Some(goal), ..self }
    }

    /// A ratio to a design that did nothing reaches no bound.
    fn reaches(&self, bound: f64) -> bool {
        self.measured.is_finite()
            && if self.higher_is_better { self.measured >= bound } else { self.measured <= bound }
    }

    /// The bound that it must reach, and the goal or nothing.
    pub fn bounds(&self) -> [String; 2] {
        let sign = if self.higher_is_better { '≥' } else { '≤' };
        let show = |bound: f64| match bound.fract() {
            0.0 => format!("{sign} {}", figure(bound)),
            _ => format!("{sign} {bound}"),
        };
        [show(self.must), self.goal.map(show).unwrap_or_default()]
    }

    pub fn verdict(&self) -> &'static str {
        match (self.met, self.goal.is_some_and(|goal| self.reaches(goal))) {
            (true, true) => "met, goal too",
            (true, false) => "met",
            (false, _) => "MISSED",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (row, measured, [must, _]) = (Name(self.row), figure(self.measured), self.bounds());
        write!(f, "{row:<12} {} = {measured}, must be {must}: {}", self.measure, self.verdict())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_met_only_by_a_real_figure_on_the_right_side_of_its_bound() {
        let lead = |measured| Target::at_least(Row::Hot, "", measured, 12.0).goal(20.0).verdict();
        let verdicts = [11.99, 12.0, 20.0, f64::INFINITY, f64::NAN].map(lead);
        assert_eq!(verdicts, ["MISSED", "met", "met, goal too", "MISSED", "MISSED"]);
        let memory = |measured| Target::at_most(Row::Crowd, "", measured, 200.0).verdict();
        assert_eq!([200.0, 200.1].map(memory), ["met", "MISSED"]);
    }
}
