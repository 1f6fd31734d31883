//! A real Redis on a private socket, and the old system's view of it.

use std::process::Stdio;

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::eventually;

const PASSWORD: &str = "s3cret-of-redis";

/// Killed when dropped. It keeps nothing but what `SAVE` writes.
pub struct Redis {
    process: Child,
    dir: TempDir,
    pub url: String,
}

fn spawn(dir: &TempDir, flags: &[&str]) -> Child {
    let mut command = Command::new("redis-server");
    command.args(["--port", "0", "--unixsocket", "redis.sock", "--save", ""]);
    command.args(["--requirepass", PASSWORD]).args(flags).current_dir(dir).stdout(Stdio::null());
    command.kill_on_drop(true).spawn().expect("these tests need redis-server: run `make test`")
}

impl Redis {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    pub async fn with(flags: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let url = format!("redis+unix://{}/redis.sock?pass={PASSWORD}", dir.path().display());
        let redis = Self { process: spawn(&dir, flags), dir, url };
        redis.until_ready().await;
        redis
    }

    async fn until_ready(&self) {
        eventually("Redis answers", async || self.try_run::<()>(&["PING"]).await.is_ok()).await;
    }

    /// Where its socket is.
    pub fn dir(&self) -> &std::path::Path {
        self.dir.path()
    }

    /// A server's flags for this Redis, and `more`.
    pub fn flags<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["--redis-url", &self.url], more].concat()
    }

    async fn try_run<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let client = redis::Client::open(self.url.as_str())?;
        let mut connection = client.get_multiplexed_async_connection().await?;
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_run(words).await.unwrap()
    }

    /// Runs a command whose words are separated by single spaces.
    pub async fn run(&self, words: &str) {
        self.ask(&words.split(' ').collect::<Vec<_>>()).await
    }

    /// Shop 1's counter for a SKU, under the default template.
    pub async fn counter(&self, sku: &str) -> Option<i64> {
        self.ask(&["GET", &format!("stock:1:{sku}")]).await
    }

    pub async fn until_counter(&self, sku: &str, units: i64) {
        let what = format!("the counter of {sku} is {units}");
        eventually(&what, async || self.counter(sku).await == Some(units)).await;
    }

    pub fn signal(&self, signal: Signal) {
        signal::kill(Pid::from_raw(self.process.id().unwrap().try_into().unwrap()), signal)
            .unwrap();
    }

    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// Starts it again after [`Redis::kill`].
    pub async fn revive(&mut self) {
        self.process = spawn(&self.dir, &[]);
        self.until_ready().await;
    }
}
