//! One design's server, on a database of its own.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::Context;
use tokio::process::Command;

use super::{
    lab::Lab,
    options::{Design, Name},
    process::{self, Daemon, Redis},
};
use crate::{baseline::POOL_SIZE, workload::Workload};

/// The published design's pools start within the row budget that Stockhold's have by default.
const POOL_BUDGET: u64 = 1_000_000;

pub struct Server<'a> {
    pub lab: &'a Lab,
    pub design: Design,
    /// The name of its database and of its MySQL user.
    pub account: String,
    pub address: String,
    database_url: String,
    /// The program's arguments.
    args: Vec<String>,
    daemon: Daemon,
    redis: Option<Redis>,
}

impl<'a> Server<'a> {
    /// Starts with no stock. `workload` says how much is to come.
    pub async fn start(lab: &'a Lab, design: Design, workload: Workload) -> anyhow::Result<Self> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let account = format!("bench{}", STARTED.fetch_add(1, Relaxed));
        let database_url = lab.create_account(&account).await?;
        let mut args = match design.baseline() {
            Some(baseline) => {
                let first_fill = (POOL_BUDGET / workload.levels()).clamp(1, POOL_SIZE as u64);
                vec![
                    "baseline".into(),
                    Name(baseline).to_string(),
                    format!("--first-fill={first_fill}"),
                ]
            }
            None => {
                process::run(stockhold(lab).args(["migrate", "--database-url", &database_url]))
                    .await?;
                [&["serve".to_owned()], &lab.args.stockhold_args[..]].concat()
            }
        };
        args.push(format!("--database-url={database_url}"));
        args.extend((design == Design::NoEvents).then(|| "--no-events".into()));
        let mut redis = None;
        if design == Design::Redis {
            let started = Redis::start(&lab.args.redis_server).await?;
            args.push(format!("--redis-url={}", started.url));
            redis = Some(started);
        }
        let (daemon, address) = Daemon::serve(program(lab, design)?.args(&args)).await?;
        Ok(Self { lab, design, account, address, database_url, args, daemon, redis })
    }

    /// Starts the server again on the same data, with these flags beside its first ones.
    pub async fn restart(&mut self, flags: &[String]) -> anyhow::Result<()> {
        self.daemon.kill().await?;
        let mut command = program(self.lab, self.design)?;
        (self.daemon, self.address) = Daemon::serve(command.args(&self.args).args(flags)).await?;
        Ok(())
    }

    /// The server, and its Redis.
    pub fn pids(&self) -> impl Iterator<Item = u32> {
        [self.daemon.pid].into_iter().chain(self.redis.as_ref().map(|redis| redis.daemon.pid))
    }

    /// Fails unless Stockhold's books balance. The baselines have no audit.
    pub async fn audit(&self) -> anyhow::Result<()> {
        if self.design.baseline().is_none() {
            let mut audit = stockhold(self.lab);
            process::run(audit.args(["audit", "--database-url", &self.database_url]))
                .await
                .context("the audit is not clean")?;
        }
        Ok(())
    }

    /// A command of Stockhold's CLI, for the first shop of this server.
    pub fn cli(&self, args: &[&str]) -> Command {
        let mut command = stockhold(self.lab);
        command.args(args).args(["--server", &self.address, "--shop", "1"]);
        command
    }

    /// Stops the server and deletes its data.
    pub async fn remove(mut self) -> anyhow::Result<()> {
        self.daemon.kill().await?;
        self.lab.execute(format!("DROP DATABASE {}", self.account)).await
    }
}

/// With an empty environment, so that no `STOCKHOLD_*` variable changes a default.
fn stockhold(lab: &Lab) -> Command {
    let mut command = Command::new(&lab.stockhold);
    command.env_clear().env("STOCKHOLD_LOG", "warn");
    command
}

fn program(lab: &Lab, design: Design) -> anyhow::Result<Command> {
    Ok(match design.baseline() {
        Some(_) => Command::new(std::env::current_exe()?),
        None => {
            let mut command = stockhold(lab);
            command.envs((design == Design::NoTelemetry).then_some(("OTEL_SDK_DISABLED", "true")));
            command
        }
    })
}
