//! What a run achieved.

use std::{collections::BTreeMap, fmt, time::Duration};

use hdrhistogram::Histogram;
use itertools::Itertools;
use serde::{Serialize, Serializer, ser::SerializeMap};
use stockhold_proto::v1::ErrorReason;
use tonic::Status;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    pub successes: u64,
    /// From the first call to the last answer.
    pub seconds: f64,
    /// Successes a second.
    pub rate: f64,
    /// By gRPC code, with the contract's reason where there is one.
    pub failures: BTreeMap<String, u64>,
    /// Of successes only.
    pub latency_ms: Latency,
    /// Of the carts that were refused as OVERLOADED.
    pub overloaded_ms: Latency,
    /// When carts were really sent, which is after they were due if the driver fell behind.
    pub starts_by_second: Vec<u64>,
    pub successes_by_second: Vec<u64>,
}

impl Outcome {
    pub(super) fn record_start(&mut self, at: Duration) {
        count(&mut self.starts_by_second, at);
    }

    pub(super) fn record(&mut self, result: Result<(), Status>, took: Duration, at: Duration) {
        match result {
            Ok(()) => {
                self.successes += 1;
                self.latency_ms.record(took);
                count(&mut self.successes_by_second, at);
            }
            Err(status) => {
                let reason = reason(&status);
                if reason == Some("OVERLOADED") {
                    self.overloaded_ms.record(took);
                }
                let name = match reason {
                    Some(reason) => format!("{:?} ({reason})", status.code()),
                    None => format!("{:?}", status.code()),
                };
                *self.failures.entry(name).or_default() += 1;
            }
        }
    }

    pub fn failed(&self) -> u64 {
        self.failures.values().sum()
    }
}

fn count(by_second: &mut Vec<u64>, at: Duration) {
    let second = at.as_secs() as usize;
    if by_second.len() <= second {
        by_second.resize(second + 1, 0);
    }
    by_second[second] += 1;
}

/// The first word of the message, if it is one of the contract's reasons.
fn reason(status: &Status) -> Option<&str> {
    let (word, _) = status.message().split_once(':')?;
    ErrorReason::from_word(word).map(|_| word)
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p99, p999] = self.latency_ms.percentiles();
        write!(f, "{:>6.0}/s  p50 {p50:.1}  p99 {p99:.1}  p99.9 {p999:.1} ms", self.rate)?;
        if !self.failures.is_empty() {
            let failures = self.failures.iter().map(|(name, count)| format!("{count} {name}"));
            write!(f, "  FAILED: {}", failures.format(", "))?;
        }
        Ok(())
    }
}

/// Microseconds, to three significant figures.
#[derive(Clone, Debug)]
pub struct Latency(Histogram<u64>);

impl Latency {
    fn record(&mut self, took: Duration) {
        self.0.record(took.as_micros() as u64).expect("the histogram grows");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// p50, p99 and p99.9, in milliseconds.
    pub fn percentiles(&self) -> [f64; 3] {
        [0.5, 0.99, 0.999].map(|quantile| self.quantile(quantile))
    }

    fn quantile(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }

    pub fn merged(mut self, other: &Self) -> Self {
        self.0 += &other.0;
        self
    }
}

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three significant figures are allowed"))
    }
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, at) in
            [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)]
        {
            map.serialize_entry(name, &self.quantile(at))?;
        }
        map.end()
    }
}
