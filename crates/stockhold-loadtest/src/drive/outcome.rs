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
    pub successes_by_second: Vec<u64>,
}

impl Outcome {
    pub(super) fn record(&mut self, result: Result<(), Status>, took: Duration, at: Duration) {
        match result {
            Ok(()) => {
                self.successes += 1;
                self.latency_ms.0.record(took.as_micros() as u64).expect("the histogram grows");
                let second = at.as_secs() as usize;
                if self.successes_by_second.len() <= second {
                    self.successes_by_second.resize(second + 1, 0);
                }
                self.successes_by_second[second] += 1;
            }
            Err(status) => {
                let name = match reason(&status) {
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

/// The first word of the message, if it is one of the contract's reasons.
fn reason(status: &Status) -> Option<&str> {
    let (word, _) = status.message().split_once(':')?;
    ErrorReason::from_str_name(&format!("ERROR_REASON_{word}")).map(|_| word)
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
