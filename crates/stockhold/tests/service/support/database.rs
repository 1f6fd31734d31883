//! A database of a test's own, and the binary's subcommands pointed at it.

use std::{
    env,
    process::{Output, Stdio},
    sync::Arc,
    thread,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, MySqlConnection, mysql::MySqlConnectOptions,
};
use stockhold_localdb::LocalVitess;
use tokio::process::Command;

use super::{Server, in_time};

/// The real binary, free of settings from the environment, and killed when dropped.
pub fn stockhold(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stockhold"));
    command.args(args).stdin(Stdio::null()).kill_on_drop(true).env_remove("DATABASE_URL");
    for (name, _) in env::vars_os() {
        if ["STOCKHOLD_", "OTEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Dropped from MySQL along with its last clone.
#[derive(Clone)]
pub struct Database(Arc<Schema>);

impl Database {
    /// A new database with no tables. With `STOCKHOLD_TEST_VSCHEMA` set, a keyspace of two shards.
    pub async fn empty() -> Self {
        let url = env::var("STOCKHOLD_TEST_DATABASE_URL")
            .expect("these tests need MySQL: run `make test`, or set STOCKHOLD_TEST_DATABASE_URL");
        let Some(vschema) = env::var_os("STOCKHOLD_TEST_VSCHEMA") else {
            return Self::on(&url).await;
        };
        let root: MySqlConnectOptions = url.parse().expect("not a MySQL URL");
        let vitess = LocalVitess::start(root.get_port(), vschema.as_ref()).await.unwrap();
        Self(Arc::new(Schema { root, names: vitess.shards().into(), vitess: Some(vitess) }))
    }

    /// A new database with no tables, on the MySQL that has this URL for root.
    pub async fn on(url: &str) -> Self {
        let root = url.parse().expect("not a MySQL URL");
        let name = format!("stockhold_test_{:016x}", rand::random::<u64>());
        execute(&root, format!("CREATE DATABASE {name}")).await.expect("cannot create a database");
        Self(Arc::new(Schema { root, names: vec![name], vitess: None }))
    }

    /// A new database on which `stockhold migrate` has run.
    pub async fn migrated() -> Self {
        let db = Self::empty().await;
        db.run_ok(&["migrate"]).await;
        db
    }

    /// On Vitess, the name of shop 1's shard.
    pub fn name(&self) -> &str {
        &self.0.names[0]
    }

    fn direct(&self) -> MySqlConnectOptions {
        self.0.root.clone().database(self.name())
    }

    pub fn url(&self) -> String {
        self.0.vitess.as_ref().map_or_else(|| self.direct().to_url_lossy().into(), LocalVitess::url)
    }

    /// A connection of the test's own, for staging what no RPC can. On Vitess it goes straight to
    /// shop 1's shard.
    pub async fn connect(&self) -> MySqlConnection {
        self.direct().connect().await.expect("cannot reach the test database")
    }

    /// Starts one more `stockhold serve` on this database.
    pub async fn serve(&self, flags: &[&str]) -> Server {
        Server::on(self, flags).await
    }

    /// The binary with `DATABASE_URL` set.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = stockhold(args);
        command.env("DATABASE_URL", self.url());
        command
    }

    /// Runs a subcommand to its end.
    pub async fn run(&self, args: &[&str]) -> Output {
        in_time("the command ends", self.command(args).output()).await.unwrap()
    }

    /// Runs a subcommand that must succeed, and returns its standard output.
    pub async fn run_ok(&self, args: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.run(args).await;
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.success(), "stockhold {args:?}: {status}\n{stdout}{stderr}");
        stdout
    }

    /// Fails the test unless `stockhold audit` finds the books in order.
    pub async fn audit(&self) {
        self.run_ok(&["audit"]).await;
    }
}

struct Schema {
    root: MySqlConnectOptions,
    /// The database, or the shards.
    names: Vec<String>,
    vitess: Option<LocalVitess>,
}

impl Drop for Schema {
    fn drop(&mut self) {
        self.vitess = None;
        // A failed test may have left a transaction open, which must not hang the run.
        let drops = self.names.iter().map(|name| format!("; DROP DATABASE IF EXISTS {name}"));
        let sql = format!("SET SESSION lock_wait_timeout = 5{}", drops.collect::<String>());
        let root = self.root.clone();
        // The test's runtime cannot be blocked on from within, hence a thread with another.
        let dropped = thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?
                .block_on(execute(&root, sql))
        });
        if let Ok(Err(error)) = dropped.join() {
            eprintln!("could not drop {:?}: {error}", self.names);
        }
    }
}

async fn execute(root: &MySqlConnectOptions, sql: String) -> sqlx::Result<()> {
    let mut connection = root.connect().await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    let _ = connection.close().await;
    Ok(())
}
