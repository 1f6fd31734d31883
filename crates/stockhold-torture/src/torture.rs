//! Sales and faults side by side, with each sale checked as it ends.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::{try_join, try_join_all};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::check;
use crate::faults::Injector;
use crate::faults::cluster::{Cluster, Setup};
use crate::fleet::Fleet;
use crate::lab::Program;
use crate::report::Report;
use crate::sale::{self, Sale};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: Program,
    /// Run until this many calls have been answered and checked.
    #[arg(long, default_value_t = 20_000)]
    operations: u64,
    /// Run until this many faults have been injected. The first ten of a set-up have every kind.
    #[arg(long, default_value_t = 20)]
    faults: u64,
    /// The operations and faults are split between these.
    #[arg(long, value_delimiter = ',', default_value = "built-in,separate")]
    setups: Vec<Setup>,
    /// The VSchema for the set-up `vitess`.
    #[arg(long, default_value = "deploy/vitess/vschema.json")]
    vschema: PathBuf,
    /// Decides the workload and the order of the faults, though not their timing. Unset: a new one.
    #[arg(long)]
    seed: Option<u64>,
    /// The actors of each of the sales that run at once. Every sale has a new shop.
    #[arg(long, value_delimiter = ',', default_value = "12,12,96", value_parser = clap::value_parser!(u32).range(1..=1_000))]
    crowds: Vec<u32>,
    /// The carts or stock changes of each actor in a sale.
    #[arg(long, default_value_t = 40)]
    turns: u32,
    /// The time between one fault's recovery and the next fault.
    #[arg(long, default_value = "500ms")]
    calm: humantime::Duration,
}

struct Run<'a> {
    args: &'a Args,
    seed: u64,
    next_shop: AtomicI64,
    report: Mutex<Report>,
}

pub async fn run(args: Args) -> Result<()> {
    let (seed, start) = (args.seed.unwrap_or_else(rand::random), Instant::now());
    println!("Seed {seed}");
    let run = Run { args: &args, seed, next_shop: AtomicI64::new(1), report: Mutex::default() };
    let outcome = async {
        for &setup in &args.setups {
            run.torture(setup).await?;
        }
        anyhow::Ok(())
    };
    let outcome = outcome.await;
    let report = run.report.into_inner();
    let took = Duration::from_secs(start.elapsed().as_secs());
    println!("\n{report}\nTook {}", humantime::format_duration(took));
    outcome?;
    let (failures, out) = (report.failures.len(), args.program.out.display());
    ensure!(failures == 0, "{failures} checks failed; the logs and histories are in {out}");
    Ok(())
}

impl Run<'_> {
    async fn torture(&self, setup: Setup) -> Result<()> {
        let cluster = Cluster::start(&self.args.program, setup, &self.args.vschema).await?;
        println!("Set-up {setup}, logging in with {}", cluster.login_plugin().await?);
        let fleet = Arc::clone(&cluster.fleet);
        let mut injector = Injector::new(cluster, self.seed ^ setup as u64).await?;

        let share = |whole: u64| whole.div_ceil(self.args.setups.len() as u64);
        let (operations, faults) = self.report.lock().progress();
        let goal = (operations + share(self.args.operations), faults + share(self.args.faults));
        let over = CancellationToken::new();
        let sales = async {
            let _over = over.drop_guard_ref();
            try_join_all(self.args.crowds.iter().map(|&crowd| self.sell_until(&fleet, crowd, goal)))
                .await
        };
        let faults = async {
            while over.run_until_cancelled(tokio::time::sleep(*self.args.calm)).await.is_some() {
                if let Some((fault, aftermath)) = injector.next().await? {
                    self.report.lock().add_fault(fault, aftermath);
                }
            }
            Ok(())
        };
        let outcome = crate::until_interrupted(try_join(sales, faults)).await;
        fleet.surprises.lock().drain(..).for_each(|surprise| self.report.lock().fail(surprise));
        outcome?;
        self.args.program.audit(&injector.cluster.lab.url()).await
    }

    async fn sell_until(&self, fleet: &Arc<Fleet>, crowd: u32, goal: (u64, u64)) -> Result<()> {
        loop {
            let (operations, faults) = self.report.lock().progress();
            if operations >= goal.0 && faults >= goal.1 {
                return Ok(());
            }
            let shop = self.next_shop.fetch_add(1, Relaxed);
            let sale = Sale { shop_id: shop, seed: self.seed, crowd, turns: self.args.turns };
            let sale = sale::run(Arc::clone(fleet), sale);
            let history = AbortOnDropHandle::new(tokio::spawn(sale)).await?;
            let history = history.with_context(|| format!("the sale in shop {shop} broke off"))?;
            let checked = tokio::task::spawn_blocking(|| (check::check(&history), history));
            let (verdict, history) = checked.await?;
            if !verdict.breaches.is_empty() {
                let path = self.args.program.out.join(format!("shop-{shop}.history"));
                history.write_to(File::create(path)?)?;
            }
            self.report.lock().add_sale(shop, &history, verdict);
        }
    }
}
