//! A steady load under a short retention, sampled to show whether anything grows.

mod sample;
mod trend;

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use stockhold_loadtest::bench::process::Daemon;
use stockhold_loadtest::drive::{Plan, Remote, Steps};
use stockhold_loadtest::workload::{PLENTY, Workload};
use stockhold_localdb::Options;
use stockhold_proto::v1::stock_service_client::StockServiceClient;
use stockhold_proto::v1::{AdjustStockRequest, StockAdjustment, WatchEventsRequest};

use self::sample::Meter;
use crate::lab::{Lab, Program};

const WORKLOAD: Workload = Workload { skus: 100, lines: (1, 3), ..Workload::MIXED };
const CLIENTS: usize = 128;
/// Carts that are reserved and left to expire, for each checkout.
const ABANDONED: f64 = 0.1;
const DELIVERY_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: Program,
    /// How many samples to take.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(9..))]
    samples: u32,
    /// The time between samples. It is also the server's retention, and twice a hold's life.
    #[arg(long, default_value = "1m")]
    interval: humantime::Duration,
    /// Checkouts a second.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
}

pub async fn run(args: Args) -> Result<()> {
    let options = |dir: &Path| Options { dir: dir.into(), ..Options::default() };
    let lab = Lab::start(&args.program, options, None).await?;
    let mut serve = args.program.command("serve", &lab.url());
    serve.stderr(args.program.log("soak")?).args([
        format!("--retention={}", args.interval),
        format!("--history-retention={}", args.interval),
        format!("--default-ttl={}", humantime::format_duration(*args.interval / 2)),
    ]);
    let (server, address) = Daemon::serve(&mut serve).await?;
    let remote = Remote::plain(address);
    WORKLOAD.stock(&remote, PLENTY).await?;

    let meter = Meter::new(&lab, server.pid)?;
    tokio::select! {
        measured = measure(&args, meter, &remote) => measured?,
        Err(error) = deliver(&remote) => return Err(error.context("a delivery failed")),
        Err(error) = watch(&remote) => return Err(error.context("the event stream failed")),
    }
    args.program.audit(&lab.url()).await
}

async fn measure(args: &Args, mut meter: Meter<'_>, remote: &Remote) -> Result<()> {
    let rate = f64::from(args.rate);
    let checkouts = Plan { rate: Some(rate), ..Plan::new(WORKLOAD, CLIENTS, *args.interval) };
    let abandoned = Plan { rate: Some(rate * ABANDONED), steps: Steps::Reserve, ..checkouts };
    let (mut samples, mut sold, mut left, mut failed) = (Vec::new(), 0, 0, 0);
    for number in 1..=args.samples {
        let (checkouts, abandoned) =
            tokio::try_join!(checkouts.run(remote), abandoned.run(remote))?;
        eprintln!("{number:>3}/{}  {checkouts}", args.samples);
        sold += checkouts.successes;
        left += abandoned.successes;
        failed += checkouts.failed() + abandoned.failed();
        samples.push(meter.sample(&checkouts).await?);
    }

    let trends = trend::of(&samples);
    println!("{}\n\n{}\n", trend::samples_table(&samples), trend::table(&trends));
    println!("{sold} checkouts, {left} abandoned holds, {failed} failures");
    ensure!(failed == 0, "{failed} carts failed");
    ensure!(trends.iter().all(trend::Trend::is_flat), "not everything stayed flat");
    Ok(())
}

/// Keeps request ids coming, so that their purge has work.
async fn deliver(remote: &Remote) -> Result<Infallible> {
    let mut stock = StockServiceClient::new(remote.transport().await?);
    let mut number = 0;
    loop {
        number += 1;
        let (sku, location) = (WORKLOAD.sku(number % WORKLOAD.skus), Workload::location(0));
        let delivery = AdjustStockRequest {
            shop_id: WORKLOAD.first_shop,
            adjustments: vec![StockAdjustment { sku, location, delta: 10 }],
            request_id: format!("delivery-{number}"),
            ..Default::default()
        };
        stock.adjust_stock(delivery).await?;
        tokio::time::sleep(DELIVERY_INTERVAL).await;
    }
}

/// One stream that stays open for the whole run.
async fn watch(remote: &Remote) -> Result<Infallible> {
    let mut stock = StockServiceClient::new(remote.transport().await?);
    let from_now = WatchEventsRequest { shop_id: WORKLOAD.first_shop, ..Default::default() };
    let mut events = stock.watch_events(from_now).await?.into_inner();
    while events.message().await?.is_some() {}
    bail!("the server ended it")
}
