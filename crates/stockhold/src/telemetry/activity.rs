//! This process's totals, read back from its metrics so that nothing is counted twice.

use std::collections::BTreeMap;

use prometheus::proto::Metric;
use stockhold_proto::v1::{BatchTotal, CallTotal, ConnectionTotal, GetActivityResponse};
use stockhold_store::SECONDS;

fn label(series: &Metric, name: &str) -> String {
    let label = series.get_label().iter().find(|label| label.name() == name);
    label.map(|label| label.value().to_owned()).unwrap_or_default()
}

pub fn activity() -> GetActivityResponse {
    let families = prometheus::gather();
    let series = |name| {
        families.iter().filter(move |family| family.name() == name).flat_map(|it| it.get_metric())
    };
    let calls = series("stockhold_rpc_duration_seconds").map(|series| {
        let histogram = series.get_histogram();
        CallTotal {
            method: label(series, "method"),
            status: label(series, "status"),
            calls: histogram.get_sample_count() as i64,
            latency_counts: histogram
                .get_bucket()
                .iter()
                .map(|it| it.cumulative_count() as i64)
                .collect(),
        }
    });
    let batches = series("stockhold_batch_size").map(|series| BatchTotal {
        lane: label(series, "lane"),
        batches: series.get_histogram().get_sample_count() as i64,
        requests: series.get_histogram().get_sample_sum() as i64,
    });
    let mut seconds = BTreeMap::<String, [f64; 2]>::new();
    let names =
        ["stockhold_connection_wait_seconds_total", "stockhold_connection_hold_seconds_total"];
    for (index, name) in names.into_iter().enumerate() {
        for series in series(name) {
            seconds.entry(label(series, "conn_tag")).or_default()[index] +=
                series.get_counter().get_value();
        }
    }
    let connection = |(conn_tag, [wait_seconds, hold_seconds]): (String, [f64; 2])| {
        ConnectionTotal { conn_tag, wait_seconds, hold_seconds }
    };
    GetActivityResponse {
        calls: calls.collect(),
        latency_bounds: SECONDS.into(),
        batches: batches.collect(),
        connections: seconds.into_iter().map(connection).collect(),
    }
}
