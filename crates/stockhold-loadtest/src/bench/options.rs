//! What `stockhold-loadtest bench` can be asked to run.

use std::{fmt, path::PathBuf, time::Duration};

use clap::{ValueEnum, value_parser};
use serde::Serialize;

use crate::baseline::Baseline;

/// A row of the results, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    /// One hot item
    Hot,
    /// 1–5 lines from 10,000 SKUs, skewed
    Mixed,
    /// Hot item, Reserve only
    ReserveOnly,
    /// Hot item, commits 2 ms slower
    SlowCommit,
    /// 1,000 small shops, evenly
    Shops,
    /// Mixed carts over 5 locations
    Locations,
    /// Hot item, one client
    OneClient,
    /// Hot item at a fixed arrival rate
    FixedRate,
    /// Refusals at a sold-out item
    SoldOut,
    /// Hot item, 4,096 clients
    Crowd,
    /// Large carts at 10 times capacity
    Overload,
    /// Hot item through 1, 2 and 4 servers
    Servers,
    /// Through vtgate, beside direct
    Vitess,
    /// Hot item in each mode of the move from Redis
    Rollout,
    /// Other kinds of cart
    Untuned,
    /// 1,000,000 holds expire at once
    Expiry,
    /// Hot item, a snapshot open for 2 minutes
    Snapshot,
    /// Import of 1,000,000 levels
    Import,
    /// 1,000,000 levels, 2,000,000 past reservations
    Large,
    /// Checkouts while 200,000 levels are synced
    Sync,
    /// Every RPC and command, small and large
    Sizes,
}

impl Row {
    pub fn title(self) -> String {
        let value = self.to_possible_value().expect("no row is hidden");
        value.get_help().expect("every row is described").to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Design {
    Stockhold,
    /// Stockhold with `--no-events`
    NoEvents,
    /// Stockhold with `OTEL_SDK_DISABLED=true`
    NoTelemetry,
    Published,
    Counter,
    Redis,
    Batched,
    NoDatabase,
}

impl Design {
    /// `None` for Stockhold itself.
    pub fn baseline(self) -> Option<Baseline> {
        match self {
            Self::Stockhold | Self::NoEvents | Self::NoTelemetry => None,
            Self::Published => Some(Baseline::Published),
            Self::Counter => Some(Baseline::Counter),
            Self::Redis => Some(Baseline::Redis),
            Self::Batched => Some(Baseline::Batched),
            Self::NoDatabase => Some(Baseline::NoDatabase),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Stockhold => "Stockhold",
            Self::NoEvents => "Stockhold, no events",
            Self::NoTelemetry => "Stockhold, no telemetry",
            Self::Published => "Published design",
            Self::Counter => "Counter row",
            Self::Redis => "Redis and MySQL",
            Self::Batched => "Batched counter",
            Self::NoDatabase => "No database",
        }
    }
}

/// Shows a value as it is spelled on the command line.
pub struct Name<T>(pub T);

impl<T: ValueEnum> fmt::Display for Name<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.to_possible_value().expect("no value is hidden").get_name())
    }
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The rows to run [default: all].
    #[arg(long, value_enum, value_delimiter = ',', value_name = "ROWS")]
    only: Vec<Row>,
    /// The designs to run [default: all].
    #[arg(long, value_enum, value_delimiter = ',')]
    designs: Vec<Design>,
    /// The length of a timed run.
    #[arg(long, default_value = "3s", value_parser = humantime::parse_duration)]
    pub duration: Duration,
    /// How often each design is timed in each row.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// Give the baselines this many connections, and do not search for their best.
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    pub connections: Option<u16>,
    /// Carts a second in the fixed-rate row. Every design must be able to hold it.
    #[arg(long, default_value_t = 350, value_parser = value_parser!(u32).range(1..))]
    pub fixed_rate: u32,
    /// Divide catalogues, history and the snapshot's time by this, for a smoke test.
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000))]
    pub shrink: u32,
    /// Serve Stockhold with TLS and tokens. The baselines go without.
    #[arg(long)]
    pub secure: bool,
    /// The VSchema for the row through vtgate.
    #[arg(long, default_value = "deploy/vitess/vschema.json")]
    pub vschema: PathBuf,
    /// The folder for results.json, results.md and results.svg.
    #[arg(long, default_value = "target/bench")]
    pub out: PathBuf,
    /// The `stockhold` program [default: the one beside this program].
    #[arg(long)]
    pub stockhold: Option<PathBuf>,
    /// The Redis program.
    #[arg(long, default_value = "redis-server")]
    pub redis_server: PathBuf,
    /// One more option for mysqld. May be repeated.
    #[arg(long = "mysql-arg", allow_hyphen_values = true, value_name = "OPTION")]
    pub mysql_args: Vec<String>,
    /// More flags for `stockhold serve`.
    #[arg(last = true)]
    pub stockhold_args: Vec<String>,
}

impl Args {
    pub fn runs_row(&self, row: Row) -> bool {
        self.only.is_empty() || self.only.contains(&row)
    }

    pub fn runs_design(&self, design: Design) -> bool {
        self.designs.is_empty() || self.designs.contains(&design)
    }

    pub fn shrunk(&self, size: u64) -> u64 {
        size.div_ceil(self.shrink.into())
    }
}
