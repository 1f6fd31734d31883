//! Tests that look behind the contract: at statements, locks and rows, and at races staged step by step.

mod batches;
mod locks;
mod overload;
mod plans;
mod pools;
mod races;
mod restore;
mod stuck;
mod wiretap;

use sqlx::{AssertSqlSafe, MySqlConnection, Row};
use tokio::task::JoinHandle;

pub use self::wiretap::Wiretap;
use crate::support::*;

/// For a server whose every statement is caused by the test.
pub const QUIET: &[&str] = &["--no-background"];

/// Parts of statements, to stop at or to wait for.
const TAKE: &str = "SKIP LOCKED";
pub const DELETE_UNITS: &str = "DELETE /*+ INDEX(reservation_units";
const LOCK_LEDGER: &str = "busy_at FROM inventory_levels";
pub const LOCK_POOL: &str = "SELECT COUNT(*), MIN(unit_id)";

pub async fn run(connection: &mut MySqlConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.unwrap();
}

/// The first column of the first row.
pub async fn number(connection: &mut MySqlConnection, sql: &str) -> i64 {
    sqlx::raw_sql(AssertSqlSafe(sql)).fetch_one(connection).await.unwrap().get_unchecked(0)
}

async fn is_mariadb(connection: &mut MySqlConnection) -> bool {
    number(connection, "SELECT VERSION() LIKE '%MariaDB%'").await == 1
}

/// Another application's transaction, which keeps the locks of `sql` until it is told to roll back.
async fn holding(db: &Database, sql: &str) -> MySqlConnection {
    let mut connection = db.connect().await;
    run(&mut connection, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await;
    run(&mut connection, &format!("BEGIN; {sql}")).await;
    connection
}

/// The condition for shop 1's rows of a SKU at its first location.
pub async fn rows_of(db: &Database, sku: &str) -> String {
    let item = number(
        &mut db.connect().await,
        &format!("SELECT item_id FROM items WHERE shop_id = 1 AND sku = '{sku}'"),
    )
    .await;
    format!("shop_id = 1 AND item_id = {item} AND location_id = 1")
}

pub async fn pool_of(db: &Database, sku: &str) -> i64 {
    let sql = format!("SELECT COUNT(*) FROM reservation_units WHERE {}", rows_of(db, sku).await);
    number(&mut db.connect().await, &sql).await
}

/// Returns once `count` other connections are inside statements that contain `text`.
pub async fn until_waiting(db: &Database, count: i64, text: &str) {
    let mut connection = db.connect().await;
    let sql = format!(
        "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND INSTR(info, '{text}')"
    );
    eventually("a statement waits", async || number(&mut connection, &sql).await >= count).await;
}

/// A database with this stock in shop 1, every pool full, and no server running.
pub async fn stocked(counts: &str) -> Database {
    let mut server = Server::start(&[]).await;
    server.shop(1).set(counts).await;
    let mut connection = server.db.connect().await;
    let unfilled = "SELECT COUNT(*) FROM inventory_levels WHERE issued < LEAST(unsold, 1000)";
    eventually("the pools are full", async || number(&mut connection, unfilled).await == 0).await;
    server.terminate().await;
    server.db.clone()
}

/// Starts a call that is not waited for yet.
pub fn started<R: Rpc<Answer: Send> + 'static>(
    shop: &Shop,
    request: R,
) -> JoinHandle<tonic::Result<R::Answer>> {
    let shop = shop.clone();
    tokio::spawn(async move { shop.send(request).await })
}
