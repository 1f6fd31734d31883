use sqlx::{ConnectOptions, Connection, MySqlConnection, mysql::MySqlConnectOptions};
use stockhold_localdb::{LocalMysql, Options};

use super::*;
use crate::staged::{number, run};

/// A command's exit code, and its output with runs of spaces closed up.
async fn outcome(url: &str, args: &[&str]) -> (i32, String) {
    let output = in_time("the command ends", stockhold(args).env("DATABASE_URL", url).output());
    let output = output.await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

async fn expect_doctor(url: &str, code: i32, phrases: &[&str]) {
    let (exit, report) = outcome(url, &["doctor"]).await;
    assert_eq!(exit, code, "{report}");
    for phrase in phrases {
        assert!(report.contains(phrase), "no {phrase:?} in: {report}");
    }
}

#[tokio::test]
async fn a_table_that_accepts_skip_locked_and_locks_nothing_is_refused() {
    let db = Database::migrated().await;
    let mut connection = db.connect().await;
    run(&mut connection, "ALTER TABLE reservation_units ENGINE = MyISAM").await;

    let (exit, message) = outcome(&db.url(), &["serve", "--listen", "127.0.0.1:0"]).await;

    assert!(exit == 2 && message.contains("does not lock and skip rows"), "{message}");
    expect_doctor(&db.url(), 1, &["FAIL locking"]).await;
    assert_eq!(number(&mut connection, "SELECT COUNT(*) FROM reservation_units").await, 0);
}

#[tokio::test]
async fn the_probe_needs_one_pooled_connection_and_clears_what_a_dead_one_left() {
    let db = Database::migrated().await;
    let mut connection = db.connect().await;
    let left = "INSERT INTO reservation_units (shop_id, item_id, location_id, unit_id) VALUES (0, 1, 1, 0)";
    run(&mut connection, left).await;

    db.serve(&["--max-connections", "1"]).await;

    assert_eq!(number(&mut connection, "SELECT COUNT(*) FROM reservation_units").await, 0);
}

/// On a MySQL of its own, since it changes accounts and global settings.
#[tokio::test]
async fn the_doctor_passes_the_published_grants_and_names_each_thing_that_is_then_spoiled() {
    let dir = tempfile::tempdir().unwrap();
    let mysql = LocalMysql::start(Options { dir: dir.path().into(), ..Options::default() });
    let mysql = mysql.await.unwrap();
    let url = mysql.create_database("stockhold").await.unwrap();
    let root = &mut MySqlConnection::connect(&url).await.unwrap();
    run(root, "CREATE USER stockhold_server, stockhold_migrator").await;
    run(root, include_str!("../../../../../deploy/mysql/grants.sql")).await;
    let [server, migrator] = ["stockhold_server", "stockhold_migrator"].map(|user| {
        url.parse::<MySqlConnectOptions>().unwrap().username(user).to_url_lossy().to_string()
    });

    expect_doctor(&server, 1, &["FAIL schema", "stockhold migrate"]).await;
    assert_eq!(outcome(&migrator, &["migrate"]).await, (0, String::new()));
    expect_doctor(&server, 0, &["ok locking", "ok purge lag", "0 failures, 0 warnings"]).await;
    expect_doctor(&url, 0, &["WARN privileges"]).await;
    expect_doctor(&migrator, 0, &["WARN purge lag", "WARN attribution"]).await;

    let spoil = "SET GLOBAL innodb_flush_log_at_trx_commit = 2, sync_binlog = 0, max_connections = 40, \
                 binlog_format = STATEMENT; \
                 REVOKE DELETE ON stockhold.* FROM stockhold_server";
    run(root, spoil).await;
    // MariaDB has no such setting.
    if sqlx::raw_sql("SET GLOBAL innodb_thread_concurrency = 8").execute(&mut *root).await.is_ok() {
        expect_doctor(&server, 1, &["set innodb_thread_concurrency = 0"]).await;
    }
    let advice = [
        "set innodb_flush_log_at_trx_commit = 1",
        "set sync_binlog = 1",
        "set binlog_format = ROW",
        "WARN connections",
        "FAIL privileges",
    ];
    expect_doctor(&server, 1, &advice).await;
    run(root, "SET GLOBAL read_only = ON").await;
    expect_doctor(&server, 1, &["FAIL writes"]).await;
    mysql.stop().await.unwrap();
}
