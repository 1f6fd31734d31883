use clap::Parser;
use stockhold_loadtest::{baseline, bench, drive};
use tokio::runtime::Builder;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Stockhold's load driver, baselines and benchmark.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Put load on a running server. Exits with 1 if any cart fails.
    Drive(drive::command::Args),
    /// Serve another design behind Stockhold's contract, for comparison.
    Baseline(baseline::Args),
    /// Run Stockhold and the baselines side by side on a private MySQL.
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    let mut runtime = match &command {
        Command::Baseline(_) => Builder::new_multi_thread(),
        Command::Drive(args) if args.threads.get() > 1 => {
            let mut runtime = Builder::new_multi_thread();
            runtime.worker_threads(args.threads.get());
            runtime
        }
        Command::Drive(_) | Command::Bench(_) => Builder::new_current_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Drive(args) => drive::command::run(args).await,
            Command::Baseline(args) => baseline::run(args).await,
            Command::Bench(args) => bench::run(args).await,
        }
    })
}
