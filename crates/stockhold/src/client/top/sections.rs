//! Turns `AdminService`'s answers into tables.

use std::time::Duration;

use itertools::Itertools;
use stockhold_proto::v1::{
    BatchTotal, CallTotal, ConnectionHolder, ConnectionTotal, GetActivityResponse,
    GetConnectionUsageResponse, Pool,
};

use crate::client::output::Column::{self, Number, Text};

pub struct Section {
    pub title: String,
    pub columns: &'static [Column],
    /// The most telling first.
    pub rows: Vec<Vec<String>>,
}

pub fn holders(usage: tonic::Result<GetConnectionUsageResponse>) -> Section {
    let (holders, limitation) = match usage {
        Ok(usage) => (usage.holders, usage.limitation),
        Err(status) => (Vec::new(), status.message().to_owned()),
    };
    let row = |ConnectionHolder { conn_tag, user, held, idle, oldest_transaction }| {
        let oldest = oldest_transaction.and_then(|age| Duration::try_from(age).ok());
        vec![
            if conn_tag.is_empty() { "(untagged)".to_owned() } else { conn_tag },
            user,
            format!("{held:.2}"),
            format!("{idle:.2}"),
            format!("{:.2}s", oldest.unwrap_or_default().as_secs_f64()),
        ]
    };
    let remark = if limitation.is_empty() { limitation } else { format!(" ({limitation})") };
    Section {
        title: format!("Connections held in the whole database{remark}"),
        columns: &[Text("TAG"), Text("USER"), Number("HELD"), Number("IDLE"), Number("OLDEST")],
        rows: holders.into_iter().map(row).collect(),
    }
}

/// The hottest pools, and the driest of those that are not sold out.
pub fn pools(pools: tonic::Result<Vec<Pool>>) -> [Section; 2] {
    let remark = pools.as_ref().err().map(|it| format!(" ({})", it.message())).unwrap_or_default();
    let pools = pools.unwrap_or_default();
    let section = |title, pools: Vec<&Pool>| Section {
        title: format!("{title}{remark}"),
        columns: &[
            Number("SHOP"),
            Text("SKU"),
            Text("LOCATION"),
            Number("DRAWN"),
            Number("UNITS"),
            Number("TARGET"),
            Number("UNISSUED"),
        ],
        rows: pools.into_iter().map(pool_row).collect(),
    };
    let low = pools.iter().filter(|pool| pool.units < pool.target);
    [
        section("Hottest pools", pools.iter().collect()),
        section(
            "Driest pools",
            low.sorted_by_key(|pool| pool.units * 1_000 / pool.target).collect(),
        ),
    ]
}

fn pool_row(pool: &Pool) -> Vec<String> {
    let numbers = [pool.recent_draws, pool.units, pool.target, pool.unissued];
    let names = [pool.shop_id.to_string(), pool.sku.clone(), pool.location.clone()];
    names.into_iter().chain(numbers.map(|number| number.to_string())).collect()
}

/// A server's totals at two times.
pub struct Change {
    pub before: GetActivityResponse,
    pub after: GetActivityResponse,
    pub seconds: f64,
}

impl Change {
    pub fn connections(&self) -> Section {
        let rates = |now: &ConnectionTotal| {
            let then = self.before.connections.iter().find(|it| it.conn_tag == now.conn_tag);
            let (hold, wait) = then.map_or((0.0, 0.0), |it| (it.hold_seconds, it.wait_seconds));
            let rates =
                [now.hold_seconds - hold, now.wait_seconds - wait].map(|it| it / self.seconds);
            (now.conn_tag.clone(), rates)
        };
        let used = self.after.connections.iter().map(rates).filter(|(_, [held, _])| *held > 0.0);
        let most = used.sorted_by(|(_, [a, _]), (_, [b, _])| b.total_cmp(a));
        Section {
            title: "Connections held by this server".to_owned(),
            columns: &[Text("TAG"), Number("HELD"), Number("WAITING")],
            rows: most
                .map(|(tag, [held, waiting])| {
                    vec![tag, format!("{held:.3}"), format!("{waiting:.3}")]
                })
                .collect(),
        }
    }

    pub fn calls(&self) -> Section {
        let since = |now: &CallTotal| {
            let mut change = now.clone();
            let same = |it: &&CallTotal| it.method == now.method && it.status == now.status;
            if let Some(then) = self.before.calls.iter().find(same) {
                change.calls -= then.calls;
                change
                    .latency_counts
                    .iter_mut()
                    .zip(&then.latency_counts)
                    .for_each(|(now, then)| *now -= then);
            }
            change
        };
        let is_own = |total: &CallTotal| {
            ["GetActivity", "GetConnectionUsage", "ListBusyPools"].contains(&total.method.as_str())
        };
        let row = |total: CallTotal| {
            let [p50, p99] = [0.5, 0.99].map(|part| self.latency(&total, part));
            vec![
                total.method,
                total.status,
                format!("{:.1}", total.calls as f64 / self.seconds),
                p50,
                p99,
            ]
        };
        let made = self.after.calls.iter().map(since).filter(|it| it.calls > 0 && !is_own(it));
        Section {
            title: "Calls".to_owned(),
            columns: &[
                Text("METHOD"),
                Text("STATUS"),
                Number("PER SECOND"),
                Number("P50"),
                Number("P99"),
            ],
            rows: made.sorted_by_key(|total| -total.calls).map(row).collect(),
        }
    }

    /// The bound within which `part` of the calls were answered.
    fn latency(&self, total: &CallTotal, part: f64) -> String {
        let mut buckets = self.after.latency_bounds.iter().zip(&total.latency_counts);
        let bucket = buckets.find(|&(_, &count)| count as f64 >= total.calls as f64 * part);
        bucket.map_or("longer".to_owned(), |(bound, _)| format!("<{}ms", bound * 1e3))
    }

    pub fn batches(&self) -> Section {
        let row = |now: &BatchTotal| {
            let then = self.before.batches.iter().find(|it| it.lane == now.lane);
            let (batches, requests) = then.map_or((0, 0), |it| (it.batches, it.requests));
            let [batches, requests] =
                [now.batches - batches, now.requests - requests].map(|it| it as f64);
            let [rate, size] =
                [batches / self.seconds, requests / batches].map(|it| format!("{it:.1}"));
            (batches > 0.0).then(|| vec![now.lane.clone(), rate, size])
        };
        Section {
            title: "Batches".to_owned(),
            columns: &[Text("LANE"), Number("PER SECOND"), Number("REQUESTS EACH")],
            rows: self.after.batches.iter().filter_map(row).sorted().collect(),
        }
    }
}
