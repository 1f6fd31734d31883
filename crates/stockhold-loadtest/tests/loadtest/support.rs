use std::time::Duration;

use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, mysql::MySqlConnectOptions};
use stockhold_loadtest::{
    bench::process::{Daemon, Redis},
    drive::{Plan, Remote},
    workload::Workload,
};
use tokio::process::Command;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_stockhold-loadtest");
pub const SOLD_OUT: &str = "FailedPrecondition (INSUFFICIENT_STOCK)";

/// A baseline on a new database.
pub struct Baseline {
    pub remote: Remote,
    pub sql: MySqlConnection,
    _processes: (Daemon, Option<Redis>),
}

impl Baseline {
    pub async fn start(design: &str) -> Self {
        let root =
            std::env::var("STOCKHOLD_TEST_DATABASE_URL").expect("run the tests with `make test`");
        let options: MySqlConnectOptions = root.parse().unwrap();
        let name = format!("baseline_{:x}", rand::random::<u64>());
        let mut sql = options.connect().await.unwrap();
        let create = format!("CREATE DATABASE {name}; USE {name}");
        sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut sql).await.unwrap();

        let url = options.database(&name).to_url_lossy();
        let mut command = Command::new(PROGRAM);
        command.args(["baseline", design, "--database-url", url.as_str()]);
        command.args(["--connections=8", "--first-fill=2"]);
        let mut redis = None;
        if design == "redis" {
            let started = redis.insert(Redis::start("redis-server".as_ref()).await.unwrap());
            command.args(["--redis-url", &started.url]);
        }
        let (daemon, address) = Daemon::serve(&mut command).await.unwrap();
        Self { remote: Remote::plain(address), sql, _processes: (daemon, redis) }
    }

    pub async fn unsold(&mut self) -> Vec<i64> {
        let query = sqlx::query_scalar("SELECT unsold FROM levels ORDER BY level_id");
        query.fetch_all(&mut self.sql).await.unwrap()
    }
}

/// That many checkouts, the same ones each time.
pub fn checkouts(workload: Workload, max_carts: u64) -> Plan {
    Plan { max_carts, seed: Some(7), ..Plan::new(workload, 16, Duration::from_secs(120)) }
}
