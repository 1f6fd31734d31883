//! A private MySQL server for development, tests and benchmarks.
//!
//! It reads no option file, is reachable only by the user who started it, and ends with the process that
//! started it. Commits are as durable as in production: binary log on, both logs synced at every commit.

mod engine;
mod home;
mod install;
mod process;
mod replication;
mod vitess;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, MySqlConnection};

use crate::engine::Engine;
use crate::home::Home;
use crate::process::{POLL_INTERVAL, Process};
pub use crate::vitess::LocalVitess;

/// Long enough to replay a full redo log on a busy machine.
const START_TIMEOUT: Duration = Duration::from_secs(300);

/// How to start a [`LocalMysql`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where the data is kept between runs, in a `localdb` folder. Created if missing.
    pub dir: PathBuf,
    /// More `mysqld` options. They come last, so they override the defaults.
    pub extra_args: Vec<String>,
    /// Also listen on a free port of 127.0.0.1, where any user of the machine can log in as root.
    pub tcp: bool,
}

/// A running server. Dropping it kills the server; what was committed is kept.
#[derive(Debug)]
pub struct LocalMysql {
    // Fields drop in order: the server must be gone before its home is unlocked.
    process: Process,
    home: Home,
    engine: Engine,
    port: Option<u16>,
    extra_args: Vec<String>,
}

impl LocalMysql {
    /// Finds or installs a server, creates its data on first use, and returns once it answers.
    pub async fn start(options: Options) -> Result<Self> {
        let Options { dir, extra_args, tcp } = options;
        let home = Home::lock(&dir)?;
        let engine = Engine::inspect(install::find_or_install().await?).await?;
        engine.prepare_data(&home).await?;
        let port = tcp.then(free_port).transpose()?;
        let process = Process::spawn(engine.server(&home, port).args(&extra_args), &home.log())?;
        let mut mysql = Self { process, home, engine, port, extra_args };
        mysql.wait_until_ready().await?;
        Ok(mysql)
    }

    /// The root URL of `database`, over the socket. Left to itself, sqlx would encrypt even there.
    pub fn url(&self, database: &str) -> String {
        format!(
            "mysql://root@localhost/{database}?ssl-mode=disabled&socket={}",
            self.socket().display()
        )
    }

    /// The root URL of `database` over TCP, if [`Options::tcp`] was set.
    pub fn tcp_url(&self, database: &str) -> Option<String> {
        self.port.map(|port| format!("mysql://root@127.0.0.1:{port}/{database}"))
    }

    /// The loopback port, if [`Options::tcp`] was set. A restart keeps it.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// The Unix socket. A restart keeps it.
    pub fn socket(&self) -> PathBuf {
        self.home.socket()
    }

    /// The process id of `mysqld`. A restart changes it.
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Creates the database `name` unless it exists, and returns its URL.
    pub async fn create_database(&self, name: &str) -> Result<String> {
        ensure!(
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
            "the database name {name:?} may have only letters, digits and underscores"
        );
        self.execute(&format!("CREATE DATABASE IF NOT EXISTS `{name}`")).await?;
        Ok(self.url(name))
    }

    /// Runs statements as root.
    pub async fn execute(&self, sql: &str) -> Result<()> {
        execute(&self.url(""), sql).await
    }

    /// Ends the server as a crash would, with SIGKILL. [`Self::restart`] brings it back.
    pub async fn kill(&mut self) -> Result<()> {
        self.process.kill().await
    }

    /// Starts the server again on the same data and addresses, after a clean shutdown if it is still running.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.terminate().await?;
        let mut server = self.engine.server(&self.home, self.port);
        self.process = Process::spawn(server.args(&self.extra_args), &self.home.log())?;
        self.wait_until_ready().await
    }

    /// Shuts the server down cleanly and waits until it is gone.
    pub async fn stop(mut self) -> Result<()> {
        self.process.terminate().await
    }

    async fn wait_until_ready(&mut self) -> Result<()> {
        let url = self.url("");
        wait_until_ready(&mut self.process, &url, &self.home.log()).await
    }
}

/// Connects without the SQL mode that sqlx would set, and that vtgate refuses.
pub async fn connect(url: &str) -> sqlx::Result<MySqlConnection> {
    let options = url.parse::<MySqlConnectOptions>()?;
    options.pipes_as_concat(false).no_engine_substitution(false).connect().await
}

async fn execute(url: &str, sql: &str) -> Result<()> {
    let mut connection = connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    hang_up(connection).await;
    Ok(())
}

async fn wait_until_ready(server: &mut Process, url: &str, log: &Path) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    let failure = loop {
        if let Some(status) = server.exit_status()? {
            break format!("MySQL did not start ({status})");
        }
        match tokio::time::timeout_at(deadline.into(), connect(url)).await {
            Ok(Ok(connection)) => {
                hang_up(connection).await;
                return Ok(());
            }
            Ok(Err(sqlx::Error::Io(_))) if Instant::now() < deadline => {
                tokio::time::sleep(POLL_INTERVAL).await
            }
            Ok(Err(error)) => break format!("cannot log in to MySQL: {error}"),
            Err(_) => break format!("MySQL did not answer in {START_TIMEOUT:?}"),
        }
    };
    Err(process::failure(&failure, log))
}

/// `close` reports a broken pipe when the server is the quicker to hang up, which is no failure.
async fn hang_up(connection: MySqlConnection) {
    let _ = connection.close().await;
}

fn free_port() -> Result<u16> {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("no free port on 127.0.0.1")?;
    Ok(listener.local_addr()?.port())
}
