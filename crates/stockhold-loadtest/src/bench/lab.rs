//! The private MySQL, and the programs that run against it.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use sqlx::{AssertSqlSafe, MySqlPool, mysql::MySqlPoolOptions};
use stockhold_localdb::{LocalMysql, Options};
use tempfile::TempDir;

use super::{
    options::{Args, Design, Row},
    secrets::Secrets,
};

const MYSQL_SETTINGS: [&str; 4] = [
    // Memory for the largest row's data, and a redo log that no run fills.
    "--innodb-buffer-pool-size=4G",
    "--innodb-redo-log-capacity=2G",
    "--max-connections=1000",
    // By default the redo log's threads spin while mysqld is busy and commits are frequent. On a
    // small machine that takes a core from just the designs that commit once for each cart.
    "--innodb-log-spin-cpu-abs-lwm=4294967295",
];

pub struct Lab {
    pub args: Args,
    pub stockhold: PathBuf,
    /// Root's connections.
    pub admin: MySqlPool,
    pub mysql: LocalMysql,
    pub secrets: Secrets,
    /// Dropped last. It is under `--out`, since the system's temporary folder may be in memory,
    /// where a commit would cost nothing.
    pub dir: TempDir,
}

impl Lab {
    pub async fn start(args: Args) -> anyhow::Result<Self> {
        let beside = std::env::current_exe()?.with_file_name("stockhold");
        let stockhold = args.stockhold.clone().unwrap_or(beside);
        if [Design::Stockhold, Design::NoEvents, Design::NoTelemetry]
            .into_iter()
            .any(|design| args.runs_design(design))
        {
            let shown = stockhold.display();
            ensure!(stockhold.is_file(), "{shown} is missing: build it, or pass --stockhold");
        }
        if args.runs_design(Design::Redis) {
            which::which(&args.redis_server).with_context(|| {
                format!(
                    "{} is missing: install Redis, or pass --redis-server",
                    args.redis_server.display()
                )
            })?;
        }
        let dir = fs::create_dir_all(&args.out)
            .and_then(|()| tempfile::Builder::new().prefix("data-").tempdir_in(&args.out))
            .with_context(|| format!("cannot write to {}", args.out.display()))?;
        let settings = MYSQL_SETTINGS.map(String::from);
        let extra_args = [&settings[..], &args.mysql_args].concat();
        let mysql = LocalMysql::start(Options {
            dir: dir.path().into(),
            extra_args,
            tcp: args.runs_row(Row::Vitess),
        })
        .await?;
        let admin = MySqlPoolOptions::new().connect(&mysql.url("")).await?;
        let secrets = if args.secure { Secrets::create(dir.path())? } else { Secrets::default() };
        Ok(Self { args, stockhold, admin, mysql, secrets, dir })
    }

    pub async fn execute(&self, sql: String) -> anyhow::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.admin).await?;
        Ok(())
    }

    /// Creates a database, and a user of the same name by which MySQL accounts for its work.
    pub async fn create_account(&self, name: &str) -> anyhow::Result<String> {
        self.execute(format!(
            "CREATE DATABASE {name}; CREATE USER {name}@localhost; GRANT ALL ON {name}.* TO {name}@localhost"
        ))
        .await?;
        let socket = self.mysql.socket();
        Ok(format!("mysql://{name}@localhost/{name}?socket={}&ssl-mode=disabled", socket.display()))
    }

    pub async fn delay_commits(&self, microseconds: u32) -> anyhow::Result<()> {
        self.execute(format!("SET GLOBAL binlog_group_commit_sync_delay = {microseconds}")).await
    }
}
