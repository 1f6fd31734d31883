//! On whose behalf a task uses the database.

use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use opentelemetry::KeyValue;
use parking_lot::Mutex;
use tokio::task::futures::TaskLocalFuture;
use tracing::Span;

use super::METRICS;

/// The `tracing` target of the spans that are exported. No log filter is likely to match it.
pub const TRACE_TARGET: &str = "exported";
/// Callers that get series of their own. Later ones share [`OTHER`].
const CALLERS: usize = 64;
const OTHER: &str = "other";

tokio::task_local! {
    static ORIGIN: Origin;
    static BATCH: Arc<Parties>;
}

/// A business process, as its client names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller(Arc<str>);

impl Caller {
    pub(crate) const MOST_BYTES: usize = 64;

    pub(crate) fn allows(byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte)
    }

    /// A name is kept only once it has used a connection, so a refused call takes no place.
    fn label(&self) -> &'static str {
        static KNOWN: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock();
        if let Some(name) = known.iter().find(|&&name| *name == *self.0) {
            return name;
        }
        if known.len() == CALLERS {
            return OTHER;
        }
        let name = self.0.to_string().leak();
        known.push(name);
        name
    }
}

impl FromStr for Caller {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if (1..=Self::MOST_BYTES).contains(&name.len()) && name.bytes().all(Self::allows) {
            Ok(Self(name.into()))
        } else {
            Err("must be 1 to 64 ASCII letters, digits or any of _ - . :")
        }
    }
}

/// Where a request came from.
#[derive(Clone, Default)]
pub struct Origin {
    pub caller: Option<Caller>,
    /// The request's span, if it is sampled.
    pub span: Option<Span>,
}

impl Origin {
    /// Charges the database work that `call` does, or waits for, to this origin.
    pub fn scope<F: Future>(self, call: F) -> impl Future<Output = F::Output> {
        ORIGIN.scope(self, call)
    }

    pub fn current() -> Self {
        ORIGIN.try_with(Self::clone).unwrap_or_default()
    }
}

/// The requests that share a connection.
pub struct Parties {
    pub requests: usize,
    /// Each caller's part of the requests. `None` stands for those that name no caller.
    pub shares: Vec<(Option<&'static str>, f64)>,
    pub spans: Vec<Span>,
}

impl Parties {
    fn of<'a>(origins: impl ExactSizeIterator<Item = &'a Origin> + Clone) -> Arc<Self> {
        let requests = origins.len();
        let callers = origins.clone().map(|origin| origin.caller.as_ref()).sorted_unstable();
        let share = |(count, caller): (usize, Option<&Caller>)| {
            (caller.map(Caller::label), count as f64 / requests as f64)
        };
        Arc::new(Self {
            requests,
            shares: callers.dedup_with_count().map(share).collect(),
            spans: origins.filter_map(|origin| origin.span.clone()).collect(),
        })
    }

    pub fn current() -> Arc<Self> {
        BATCH.try_with(Arc::clone).unwrap_or_else(|_| Self::of([Origin::current()].iter()))
    }
}

/// Counts a batch, and divides the connection time of `work` evenly among its requests.
pub fn in_batch<'a, F: Future>(
    lane: &'static str,
    origins: impl ExactSizeIterator<Item = &'a Origin> + Clone,
    work: F,
) -> TaskLocalFuture<Arc<Parties>, F> {
    METRICS.batch_size.record(origins.len() as u64, &[KeyValue::new("lane", lane)]);
    BATCH.scope(Parties::of(origins), work)
}
