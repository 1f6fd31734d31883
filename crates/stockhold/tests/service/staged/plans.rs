//! The plans of the statements that a server really sends.

use futures::future::join_all;

use super::*;

/// Makes each kind of statement, alone and in batches, and returns them.
async fn statements_of_a_busy_day(db: &Database, tap: &Wiretap, shop: &Shop) -> Vec<String> {
    tap.drain();
    shop.sell("alone", "A:1").await;
    join_all((0..6).map(async |n| shop.sell(&format!("sold{n}"), "A:1 B:2").await)).await;
    shop.abandon("late", "A:2 B:1").await;
    shop.claim("late").await.unwrap();
    shop.reserve("refused", "A:900").await.unwrap_err();
    shop.release("unknown").await.unwrap();
    shop.set("A=2 B=1").await;
    let mut connection = db.connect().await;
    eventually("the events are numbered", async || {
        number(&mut connection, "SELECT COUNT(*) FROM outbox").await == 0
    })
    .await;
    tap.drain_work()
}

/// Each table access of a statement, as (type, key, key length, extra).
async fn explain(connection: &mut MySqlConnection, sql: &str) -> Vec<[String; 4]> {
    let mariadb = is_mariadb(connection).await;
    let explain = format!("EXPLAIN {} {sql}", if mariadb { "" } else { "FORMAT=TRADITIONAL" });
    let rows = sqlx::raw_sql(AssertSqlSafe(explain)).fetch_all(connection).await.unwrap();
    let column = |row: &sqlx::mysql::MySqlRow, name| {
        row.get_unchecked::<Option<String>, _>(name).unwrap_or_default()
    };
    let tables = rows
        .iter()
        .filter(|row| !column(row, "table").is_empty() && !column(row, "table").starts_with('<'));
    tables.map(|row| ["type", "key", "key_len", "Extra"].map(|name| column(row, name))).collect()
}

async fn assert_locking_statements_use_the_primary_key(counts: &str) {
    let db = stocked(counts).await;
    let (server, tap) = Wiretap::serve(&db, &[]).await;
    let statements = statements_of_a_busy_day(&db, &tap, &server.shop(1)).await;
    let (mut connection, mut checked) = (db.connect().await, 0);
    // MariaDB's EXPLAIN ignores `sql_safe_updates`, which decides its DELETEs. A race test covers them.
    let explains_deletes = !is_mariadb(&mut connection).await;
    let locking = statements.iter().filter(|sql| {
        sql.contains("FOR UPDATE")
            || sql.contains("*/ UPDATE")
            || (sql.contains("*/ DELETE") && explains_deletes)
    });

    for sql in locking {
        for [access, key, _, extra] in explain(&mut connection, sql).await {
            assert!(
                ["const", "ref", "range"].contains(&access.as_str()) && key == "PRIMARY",
                "{access} on {key:?}: {sql}"
            );
            assert!(!extra.contains("filesort"), "{extra}: {sql}");
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[tokio::test]
async fn statements_that_lock_go_by_the_primary_key_on_tiny_tables() {
    assert_locking_statements_use_the_primary_key("A=12 B=16").await;
}

#[tokio::test]
async fn statements_that_lock_go_by_the_primary_key_on_large_tables() {
    let others: String = (0..20).map(|n| format!(" Other{n}=1000")).collect();
    assert_locking_statements_use_the_primary_key(&format!("A=800 B=5000{others}")).await;
}

#[tokio::test]
async fn no_statement_scans_the_ledger_when_its_statistics_are_from_before_an_import() {
    let db = stocked("A=12").await;
    let connection = &mut db.connect().await;
    let freeze =
        "ALTER TABLE inventory_levels STATS_AUTO_RECALC = 0; ANALYZE TABLE inventory_levels";
    run(connection, freeze).await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let shop = server.shop(1);
    shop.set(&(0..300).map(|n| format!(" S{n}=5")).collect::<String>()).await;

    tap.drain();
    shop.sell("r1", "S1:1 S2:1 S3:1").await;
    shop.send(GetStockRequest { skus: names("S1,S2,S3"), ..Default::default() }).await.unwrap();
    let mut reads = tap.drain_work();
    reads.retain(|sql| sql.contains("FROM inventory_levels"));
    assert!(reads.len() > 4);
    for sql in reads {
        for [access, ..] in explain(connection, &sql).await {
            assert_eq!(access, "range", "{sql}");
        }
    }
}

#[tokio::test]
async fn under_an_old_snapshot_scans_start_past_the_rows_that_were_deleted() {
    let db = stocked("A=3100 B=1000").await;
    let mut backup = db.connect().await;
    run(&mut backup, "START TRANSACTION WITH CONSISTENT SNAPSHOT").await;
    let (server, tap) = Wiretap::serve(&db, &[]).await;
    let shop = server.shop(1);
    for n in 0..6 {
        shop.sell(&format!("r{n}"), "A:500").await;
        eventually("the pool is refilled", async || {
            pool_of(&db, "A").await == (2600 - 500 * n).min(1000)
        })
        .await;
    }

    // A new server has no hints, and learns the floor from the ledger.
    drop((server, tap));
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    server.shop(1).reserve("last", "A:100").await.unwrap();
    assert_eq!(server.shop(1).reserve("late", "A:1").await.reason(), "INSUFFICIENT_STOCK");

    let (statements, connection) = (tap.drain_work(), &mut db.connect().await);
    let take = statements.iter().find(|sql| sql.contains(TAKE)).unwrap();
    let floor: i64 =
        take.split_once("unit_id >= ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    assert!(floor >= 2000, "{take}");
    // All four key columns, of 8, 8, 4 and 8 bytes, bound each scan.
    assert_eq!(explain(connection, take).await[0][..3], ["range", "PRIMARY", "28"]);
    let sold_out = statements.iter().rfind(|sql| sql.contains("SUM(quantity)")).unwrap();
    assert!(!sold_out.contains("reservation_units"));
    assert_eq!(
        explain(connection, sold_out).await.last().unwrap()[..3],
        ["range", "PRIMARY", "28"]
    );
}
