//! Counts how the stores compare: by shop for MySQL, where all servers add theirs up, and in total
//! for the metrics.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::time::{Instant, SystemTime};

use opentelemetry::metrics::{Counter, Histogram};
use opentelemetry::{KeyValue, global};
use parking_lot::Mutex;
use stockhold_core::{ShopId, Time};
use stockhold_store::{Example, Result, SECONDS, Store, Tallies};
use strum::VariantArray;

/// Examples that are kept of each kind, for each shop.
const EXAMPLES: i64 = 5;
const DETAIL_BYTES: usize = 400;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Mismatch {
    /// Redis lacked units that MySQL had.
    RedisRefused,
    /// MySQL lacked units that Redis had.
    MysqlRefused,
    /// The counters had the units, but the cart's locations did not.
    Location,
    /// MySQL refuses an answer that Redis gave alone.
    Unbacked,
    RedisFailed,
    /// MySQL failed or was slow in shadow mode.
    MysqlFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Redis,
    Mysql,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Agreed,
    Mismatch(Mismatch),
    /// Calls that took up to this bound of [`SECONDS`], and more than the one before.
    Calls(Side, usize),
    Micros(Side),
}

impl Figure {
    /// As stored.
    pub fn name(self) -> String {
        match self {
            Self::Agreed => "agreed".to_owned(),
            Self::Mismatch(kind) => <&str>::from(kind).to_owned(),
            Self::Calls(side, bound) => format!("{}_calls_{}", <&str>::from(side), SECONDS[bound]),
            Self::Micros(side) => format!("{}_micros", <&str>::from(side)),
        }
    }
}

#[derive(Default)]
struct Unsaved {
    totals: BTreeMap<Figure, i64>,
    examples: BTreeMap<(Mismatch, i32), Example>,
}

pub struct Tally {
    unsaved: Mutex<HashMap<ShopId, Unsaved>>,
    /// The mismatches of each shop and kind that this server has seen, which picks the next slot.
    seen: Mutex<BTreeMap<(ShopId, Mismatch), i64>>,
    /// Held by a flush, so that the one after it finds everything saved.
    flushing: tokio::sync::Mutex<()>,
    comparisons: Counter<u64>,
    duration: Histogram<f64>,
}

impl Tally {
    pub fn new() -> Self {
        let meter = global::meter("stockhold");
        let comparisons = (meter.u64_counter("stockhold.rollout.comparisons"))
            .with_description("How Redis and MySQL compared")
            .build();
        let duration = (meter.f64_histogram("stockhold.rollout.duration").with_unit("s"))
            .with_description("Time that each store took over a checkout of a shop that uses both")
            .with_boundaries(SECONDS.into())
            .build();
        for &kind in Mismatch::VARIANTS {
            comparisons.add(0, &[KeyValue::new("outcome", <&str>::from(kind))]);
        }
        let (unsaved, seen, flushing) = Default::default();
        Self { unsaved, seen, flushing, comparisons, duration }
    }

    fn add<const N: usize>(&self, shop: ShopId, figures: [(Figure, i64); N]) {
        let mut unsaved = self.unsaved.lock();
        let totals = &mut unsaved.entry(shop).or_default().totals;
        figures.into_iter().for_each(|(figure, more)| *totals.entry(figure).or_default() += more);
    }

    pub fn agreed(&self, shop: ShopId) {
        self.comparisons.add(1, &[KeyValue::new("outcome", "agreed")]);
        self.add(shop, [(Figure::Agreed, 1)]);
    }

    pub fn mismatch(&self, shop: ShopId, kind: Mismatch, id: &str, detail: impl Display) {
        let name = <&str>::from(kind);
        self.comparisons.add(1, &[KeyValue::new("outcome", name)]);
        self.add(shop, [(Figure::Mismatch(kind), 1)]);
        let seen = *self.seen.lock().entry((shop, kind)).and_modify(|seen| *seen += 1).or_default();
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(DETAIL_BYTES));
        let example = Example {
            kind: name.to_owned(),
            slot: (seen % EXAMPLES) as i32,
            seen_at: Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            reservation_id: id.to_owned(),
            detail,
        };
        self.unsaved.lock().entry(shop).or_default().examples.insert((kind, example.slot), example);
    }

    pub async fn timed<T>(&self, shop: ShopId, side: Side, call: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = call.await;
        let took = began.elapsed();
        self.duration.record(took.as_secs_f64(), &[KeyValue::new("store", <&str>::from(side))]);
        let bound = SECONDS.partition_point(|&most| most < took.as_secs_f64());
        let calls = Figure::Calls(side, bound.min(SECONDS.len() - 1));
        self.add(shop, [(calls, 1), (Figure::Micros(side), took.as_micros() as i64)]);
        outcome
    }

    /// Adds this server's counts to MySQL's. Those that it cannot save wait for the next time.
    pub async fn flush(&self, store: &Store) -> Result<()> {
        let _alone = self.flushing.lock().await;
        let shops: Vec<_> = self.unsaved.lock().keys().copied().collect();
        for shop in shops {
            let Some(taken) = self.unsaved.lock().remove(&shop) else { continue };
            let tallies = Tallies {
                totals: taken
                    .totals
                    .iter()
                    .map(|(figure, &total)| (figure.name(), total))
                    .collect(),
                examples: taken.examples.values().cloned().collect(),
            };
            if let Err(error) = store.add_tallies(shop, &tallies).await {
                taken.totals.into_iter().for_each(|figure| self.add(shop, [figure]));
                let mut unsaved = self.unsaved.lock();
                let examples = &mut unsaved.entry(shop).or_default().examples;
                *examples = taken.examples.into_iter().chain(std::mem::take(examples)).collect();
                return Err(error);
            }
        }
        Ok(())
    }
}
