//! A real `stockhold serve` process.

use std::{
    fs,
    process::{ExitStatus, Stdio},
    thread,
};

use nix::{
    sys::signal::{self, Signal},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{Database, Shop, eventually, in_time};

/// Killed when dropped. Its log is printed if the test fails.
pub struct Server {
    process: Child,
    flags: Vec<String>,
    log: NamedTempFile,
    /// `127.0.0.1:PORT`.
    pub address: String,
    pub channel: Channel,
    pub db: Database,
}

impl Server {
    /// A ready server on a new database. `server.db.serve(..)` adds another.
    pub async fn start(flags: &[&str]) -> Self {
        Database::migrated().await.serve(flags).await
    }

    pub(super) async fn on(db: &Database, flags: &[&str]) -> Self {
        Self::with_env(db, flags, &[]).await
    }

    /// A ready server with these environment variables, which a restart does not keep.
    pub async fn with_env(db: &Database, flags: &[&str], env: &[(&str, &str)]) -> Self {
        let server = Self::listening(db, flags, env).await;
        eventually("the server is ready", async || server.is_serving("").await).await;
        server
    }

    /// A server with these variables set, whose health has not been asked for.
    pub async fn listening(db: &Database, flags: &[&str], env: &[(&str, &str)]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = db.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.envs(env.iter().copied());
        command.args(flags).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();

        let mut line = String::new();
        let mut stdout = BufReader::new(process.stdout.as_mut().unwrap());
        in_time("the server listens", stdout.read_line(&mut line)).await.unwrap();
        let Some(address) = line.trim().strip_prefix("listening on ") else {
            panic!("the server did not start: {line}{}", fs::read_to_string(&log).unwrap());
        };

        Self {
            process,
            flags: flags.iter().map(ToString::to_string).collect(),
            log,
            address: address.into(),
            channel: connection_to(address),
            db: db.clone(),
        }
    }

    /// A client for one shop. All of a server's clients share one connection.
    pub fn shop(&self, id: i64) -> Shop {
        Shop { id, channel: self.channel.clone() }
    }

    /// A client for one shop, on a connection of its own.
    pub fn shop_apart(&self, id: i64) -> Shop {
        Shop { id, channel: connection_to(&self.address) }
    }

    /// What gRPC health says of `service`, or of the whole server for "".
    pub async fn is_serving(&self, service: &str) -> bool {
        let request = HealthCheckRequest { service: service.into() };
        let answer = HealthClient::new(self.channel.clone()).check(request).await;
        answer.is_ok_and(|answer| answer.get_ref().status() == ServingStatus::Serving)
    }

    /// What the server has logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        let id = self.process.id().expect("the server has already exited");
        signal::kill(Pid::from_raw(id.try_into().unwrap()), signal).unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        in_time("the server exits", self.process.wait()).await.unwrap()
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    /// Sends SIGKILL and waits for the exit.
    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// Kills the server if it still runs, and starts it again with the same flags. The port
    /// changes, so ask for new clients.
    pub async fn restart(&mut self) {
        if self.process.id().is_some() {
            self.kill().await;
        }
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        *self = self.db.serve(&flags).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- log of the server at {}\n{}", self.address, self.log());
        }
    }
}

fn connection_to(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}
