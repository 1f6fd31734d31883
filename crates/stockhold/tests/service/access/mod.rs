//! Who gets in, how much they can make the server hold, and what it gives away.

mod budgets;
mod certificates;
mod client;
mod connections;
mod database_tls;
mod hostile_text;
mod raw;
mod secrets;
mod tls;
mod tokens;

use std::fs;

use stockhold_localdb::{LocalMysql, Options};
use tempfile::TempDir;

use self::raw::Caller;
use crate::support::*;

const LIST_STOCK: &str = "/stockhold.v1.StockService/ListStock";
const SET_STOCK: &str = "/stockhold.v1.StockService/SetStock";
const WATCH_EVENTS: &str = "/stockhold.v1.StockService/WatchEvents";
const CHECK_HEALTH: &str = "/grpc.health.v1.Health/Check";

/// A folder for tokens and certificates.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Writes or replaces a file, and returns its path.
    fn put(&self, name: &str, contents: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().into()
    }

    /// Writes the tokens file from lines such as `till checkout 1,2`, with [`secret`] for each name.
    fn tokens(&self, lines: &[&str]) -> String {
        let line = |line: &&str| {
            let (name, grant) = line.split_once(' ').unwrap();
            format!("{} {grant}\n", secret(name))
        };
        self.put("tokens", &lines.iter().map(line).collect::<String>())
    }

    /// A MySQL of the test's own, for settings that would disturb other tests.
    async fn mysql(&self, mut extra_args: Vec<String>) -> LocalMysql {
        extra_args.push("--innodb-buffer-pool-size=64M".into());
        extra_args.push("--loose-innodb-redo-log-capacity=8M".into());
        LocalMysql::start(Options { dir: self.0.path().into(), extra_args, tcp: true })
            .await
            .unwrap()
    }
}

/// Every secret of these tests has this in it.
const TELLTALE: &str = "hunter2";

fn secret(name: &str) -> String {
    format!("{name}-{}", TELLTALE.repeat(5))
}

/// A valid request of ListStock or WatchEvents, and one that names its shop to every other RPC.
fn for_shop(shop_id: i64) -> ListStockRequest {
    ListStockRequest { shop_id, ..Default::default() }
}

async fn until_logged(server: &Server, text: &str) {
    eventually(text, async || server.log().contains(text)).await;
}

/// What a command that must fail says.
async fn refusal(mut command: tokio::process::Command) -> String {
    let output = in_time("the command ends", command.output()).await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(2), "{said}");
    assert!(!said.contains(TELLTALE), "{said}");
    said
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
