//! What is particular to Vitess. `make test-vitess` runs the ignored ones, with the rest of the suite.

use futures::future::join_all;
use sqlx::{AssertSqlSafe, Row};
use stockhold_localdb::connect;

use crate::staged::{QUIET, Wiretap, number, stocked};
use crate::support::*;

#[tokio::test]
async fn the_vschema_shards_every_table() {
    let vschema = include_str!("../../../../../deploy/vitess/vschema.json");
    let vschema: serde_json::Value = serde_json::from_str(vschema).unwrap();
    let db = Database::migrated().await;
    let tables = sqlx::raw_sql("SHOW TABLES")
        .fetch_all(&mut connect(&db.url()).await.unwrap())
        .await
        .unwrap();
    assert_eq!(tables.len(), vschema["tables"].as_object().unwrap().len());
    for table in tables.iter().map(|row| row.get_unchecked::<String, _>(0)) {
        let key = if table == "_sqlx_migrations" { "version" } else { "shop_id" };
        assert_eq!(vschema["tables"][&table]["column_vindexes"][0]["column"], key, "{table}");
    }
}

#[tokio::test]
#[ignore = "needs Vitess"]
async fn a_union_locks_nothing_so_each_pool_is_taken_by_a_statement_of_its_own() {
    let db = stocked("A=5 B=5").await;
    let doctor = db.run_ok(&["doctor"]).await;
    assert!(doctor.contains("but not in a UNION"), "{doctor}");

    let refused = db.run(&["serve", "--replica-url", &db.url()]).await;
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--replica-url: one heartbeat"));

    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    tap.drain();
    server.shop(1).reserve("r1", "A:1 B:1").await.unwrap();
    let takes: Vec<_> = tap.drain_work().into_iter().filter(|sql| sql.contains("SKIP")).collect();
    assert_eq!(takes.len(), 2, "{takes:?}");
}

#[tokio::test]
#[ignore = "needs Vitess"]
async fn a_refusal_rests_on_one_statement_in_mysql_that_no_other_caller_shares() {
    let db = stocked("A=1 B=1").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    for shop in [1, 3].map(|id| server.shop(id)) {
        shop.set("A=1 B=1").await;
        shop.reserve("first", "A:1 B:1").await.unwrap();
    }
    tap.drain();
    let refused = (0..20)
        .map(async |n| server.shop(1 + n % 2 * 2).reserve(&format!("r{n}"), "A:1 B:1").await);
    assert_eq!(ended(&join_all(refused).await, "INSUFFICIENT_STOCK"), 20);

    let surveys: Vec<_> = tap.drain_work().into_iter().filter(|sql| sql.contains("SUM(")).collect();
    assert!(!surveys.is_empty());
    for survey in surveys {
        assert!(survey.contains("CONSOLIDATOR=disabled"), "{survey}");
        let plan = sqlx::raw_sql(AssertSqlSafe(format!("VEXPLAIN PLAN {survey}")));
        let plan: String =
            plan.fetch_one(&mut connect(&db.url()).await.unwrap()).await.unwrap().get_unchecked(0);
        assert_eq!(plan.matches("OperatorType").count(), 1, "{plan}");
    }
}

#[tokio::test]
#[ignore = "needs Vitess"]
async fn shops_of_one_shard_share_batches_and_background_work_covers_both_shards() {
    let db = Database::migrated().await;
    let (server, tap) = Wiretap::serve(&db, &["--retention=2s", "--history-retention=2s"]).await;
    let shops: Vec<_> = (1..=12).map(|id| server.shop(id)).collect();
    for shop in &shops {
        shop.set("A=30").await;
    }
    let connection = &mut connect(&db.url()).await.unwrap();
    let mut until = async |table: &str, rows: i64| {
        let count = format!("SELECT COUNT(*) FROM {table}");
        eventually(table, async || number(connection, &count).await == rows).await;
    };
    until("reservation_units", 12 * 30).await;

    join_all(shops.iter().map(async |shop| {
        for n in 0..10 {
            shop.sell(&format!("r{n}"), "A:1").await;
        }
        let brief = ttl(Duration::from_millis(1));
        shop.send(ReserveRequest { ttl: brief, ..cart("left", "A:1") }).await.unwrap();
    }))
    .await;
    for table in ["reserved_quantities", "outbox", "reservations", "events", "stock_movements"] {
        until(table, 0).await;
    }
    until("reservation_units", 12 * 20).await;

    let shared = |sql: &String| sql.contains("conn_tag:claim") && sql.contains("shop_id IN (");
    assert!(tap.drain().iter().any(shared));
    assert!(!server.log().contains("WARN"), "{}", server.log());
    db.audit().await;
}
