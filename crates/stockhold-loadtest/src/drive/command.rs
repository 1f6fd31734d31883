//! `stockhold-loadtest drive`.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::ensure;
use clap::value_parser;

use super::{Plan, Remote, Steps};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Preset {
    /// One item.
    Hot,
    /// 1 to 5 lines from 10,000 SKUs, skewed.
    Mixed,
    /// 1,000 shops of 10 SKUs each.
    Shops,
    /// As mixed, over 5 locations; the first lacks half of the SKUs.
    Locations,
    /// As mixed, with up to 100 lines.
    LargeCarts,
    /// As mixed, with 100 units on each line.
    Bulk,
}

#[derive(clap::Args)]
pub struct Args {
    /// The servers. Clients are spread over them.
    #[arg(
        long,
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:50051",
        value_delimiter = ','
    )]
    server: Vec<String>,
    /// Use TLS, and trust these PEM authorities.
    #[arg(long, env = "STOCKHOLD_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// A bearer token. Prefer the variable: other users can read a command line.
    #[arg(long, env = "STOCKHOLD_TOKEN", hide_env_values = true, requires = "ca_cert")]
    token: Option<String>,
    /// The shop whose stock is sold; the first of 1,000 with `--workload shops`.
    #[arg(long, value_parser = value_parser!(i64).range(1..=i64::MAX - Workload::SHOPS.shops))]
    shop: i64,
    #[arg(long, value_enum, default_value = "hot")]
    workload: Preset,
    /// First create the workload's levels, with this many units each.
    #[arg(long, value_name = "UNITS", value_parser = value_parser!(i64).range(0..))]
    stock: Option<i64>,
    #[arg(long, value_enum, default_value = "checkout")]
    steps: Steps,
    /// How many carts may be under way at once.
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u16).range(1..))]
    clients: u16,
    /// Carts arriving each second [default: each client starts one when its last ends].
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Stop after this many carts, if that comes first.
    #[arg(long)]
    carts: Option<u64>,
    /// Decides the ids and the carts [default: random].
    #[arg(long, required_if_eq("steps", "claim"))]
    seed: Option<u64>,
    /// The driver's threads.
    #[arg(long, default_value = "1")]
    pub threads: NonZeroUsize,
    /// Print the outcome as JSON.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let preset = match args.workload {
        Preset::Hot => Workload::HOT,
        Preset::Mixed => Workload::MIXED,
        Preset::Shops => Workload::SHOPS,
        Preset::Locations => Workload::LOCATIONS,
        Preset::LargeCarts => Workload::LARGE_CARTS,
        Preset::Bulk => Workload::BULK,
    };
    let workload = Workload { first_shop: args.shop, ..preset };
    let remote = Remote { addresses: args.server, authority: args.ca_cert, token: args.token };
    if let Some(units) = args.stock {
        workload.stock(&remote, units).await?;
    }
    let plan = Plan {
        steps: args.steps,
        rate: args.rate.map(f64::from),
        max_carts: args.carts.unwrap_or(u64::MAX),
        seed: args.seed,
        ..Plan::new(workload, args.clients.into(), args.duration)
    };
    let outcome = plan.run_until(&remote, crate::interrupted()).await?;
    if args.json {
        println!("{}", serde_json::to_string_pretty(&outcome)?);
    } else {
        println!("{} succeeded in {:.1} s: {outcome}", outcome.successes, outcome.seconds);
    }
    ensure!(outcome.failed() == 0, "{} carts failed", outcome.failed());
    Ok(())
}
