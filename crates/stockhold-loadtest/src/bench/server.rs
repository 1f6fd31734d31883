//! One design's server, on a database of its own.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::Context;
use tokio::process::Command;

use super::{
    lab::Lab,
    meter,
    options::{Design, Name},
    process::{self, Daemon, Redis},
};
use crate::{baseline::POOL_SIZE, drive::Remote, workload::Workload};

/// The published design's pools start within the row budget that Stockhold's have by default.
const POOL_BUDGET: u64 = 1_000_000;

pub struct Server<'a> {
    pub lab: &'a Lab,
    pub design: Design,
    /// The name of its database and of its MySQL user.
    pub account: String,
    pub remote: Remote,
    database_url: String,
    /// The program's arguments.
    args: Vec<String>,
    daemons: Vec<Daemon>,
    redis: Option<Redis>,
}

impl<'a> Server<'a> {
    /// Starts with no stock. `workload` says how much is to come.
    pub async fn start(lab: &'a Lab, design: Design, workload: Workload) -> anyhow::Result<Self> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let account = format!("bench{}", STARTED.fetch_add(1, Relaxed));
        let database_url = lab.create_account(&account).await?;
        Self::on(lab, design, workload, account, database_url).await
    }

    /// As [`Server::start`], on an empty database that is there.
    pub async fn on(
        lab: &'a Lab,
        design: Design,
        workload: Workload,
        account: String,
        database_url: String,
    ) -> anyhow::Result<Self> {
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
                [&["serve".to_owned()], &lab.secrets.flags[..], &lab.args.stockhold_args[..]]
                    .concat()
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
        let remote = if design.baseline().is_none() {
            lab.secrets.remote.clone()
        } else {
            Remote::default()
        };
        let daemons = Vec::new();
        let mut server = Self { lab, design, account, remote, database_url, args, daemons, redis };
        server.add_process().await?;
        Ok(server)
    }

    /// Starts one more process on the same data.
    pub async fn add_process(&mut self) -> anyhow::Result<()> {
        self.add_process_with(&[]).await
    }

    async fn add_process_with(&mut self, flags: &[String]) -> anyhow::Result<()> {
        let mut command = program(self.lab, self.design)?;
        let (daemon, address) = Daemon::serve(command.args(&self.args).args(flags)).await?;
        self.daemons.push(daemon);
        self.remote.addresses.push(address);
        Ok(())
    }

    async fn stop(&mut self) -> anyhow::Result<()> {
        self.remote.addresses.clear();
        for mut daemon in self.daemons.drain(..) {
            daemon.kill().await?;
        }
        Ok(())
    }

    /// Starts the server again on the same data, with these flags beside its first ones.
    pub async fn restart(&mut self, flags: &[String]) -> anyhow::Result<()> {
        self.stop().await?;
        self.add_process_with(flags).await
    }

    /// Starts Stockhold again, as a server that is moving from this Redis.
    pub async fn use_redis(&mut self, redis: Redis) -> anyhow::Result<()> {
        self.args.push(format!("--redis-url={}", redis.url));
        self.redis = Some(redis);
        self.restart(&[]).await
    }

    /// Waits until the work that a set-up has left is done.
    pub async fn rest(&self) -> anyhow::Result<()> {
        meter::settle(self, meter::QUIET_AFTER_SETUP).await.map(drop)
    }

    /// The server's processes, and its Redis.
    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.daemons.iter().chain(self.redis.as_ref().map(|redis| &redis.daemon)).map(|it| it.pid)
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
        let mut command = self.admin_cli(args);
        command.args(["--shop", "1"]);
        command
    }

    /// A command of Stockhold's CLI that is for no one shop.
    pub fn admin_cli(&self, args: &[&str]) -> Command {
        let mut command = stockhold(self.lab);
        let Remote { addresses, authority, token } = &self.remote;
        command.args(args).args(["--server", &addresses[0]]);
        command.envs(authority.as_ref().map(|file| ("STOCKHOLD_CA_CERT", file)));
        command.envs(token.as_ref().map(|token| ("STOCKHOLD_TOKEN", token)));
        command
    }

    /// Stops the server and deletes its data.
    pub async fn remove(mut self) -> anyhow::Result<()> {
        self.stop().await?;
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
