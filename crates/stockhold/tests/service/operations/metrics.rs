use super::*;
use crate::staged::{QUIET, rows_of, run};

#[tokio::test]
async fn metrics_count_calls_batches_and_dry_pools_and_name_no_shop_or_sku() {
    let server = Server::start(&[SCRAPED, QUIET].concat()).await;
    let shop = server.shop(987_654_321);
    shop.set("Secret@Hidden=3").await;
    shop.sell("a", "Secret:1").await;
    shop.reserve("b", "Secret:9").await.unwrap_err();

    let page = Page::of(&server).await;

    for (name, values) in [
        ("rpc_duration_seconds_count", &["Reserve", "OK"][..]),
        ("rpc_duration_seconds_count", &["Reserve", "FAILED_PRECONDITION"]),
        ("rpc_refusals_total", &["INSUFFICIENT_STOCK"]),
        ("transaction_duration_seconds_count", &["claim", "commit"]),
        ("pool_depletions_total", &[]),
        ("pool_inline_refills_total", &[]),
        ("ready", &[]),
    ] {
        assert_eq!(page.sum(name, values), Some(1.0), "{name} {values:?}\n{}", page.0);
    }
    assert_eq!(page.sum("batch_size_sum", &[]), Some(4.0));
    assert_eq!(page.sum("rpc_refusals_total", &["OVERLOADED"]), Some(0.0));
    assert!(page.sum("connection_hold_seconds_total", &["claim"]).unwrap() > 0.0);
    assert!(!["Secret", "Hidden", "\"987654321\""].iter().any(|name| page.0.contains(name)));
}

#[tokio::test]
async fn a_locked_ledger_row_shows_as_lock_waits_timeouts_and_retries() {
    let server = Server::start(&[SCRAPED, QUIET].concat()).await;
    let shop = server.shop(1);
    shop.set("A=3").await;
    shop.reserve("r", "A:1").await.unwrap();
    let mut other = server.db.connect().await;
    let lock = format!(
        "BEGIN; SELECT * FROM inventory_levels WHERE {} FOR UPDATE",
        rows_of(&server.db, "A").await
    );
    run(&mut other, &lock).await;

    assert_eq!(shop.claim("r").await.unwrap_err().code(), tonic::Code::Unavailable);

    let page = Page::of(&server).await;
    for (name, values) in [
        ("lock_wait_seconds_sum", &["ledger"][..]),
        ("db_errors_total", &["lock_timeout"]),
        ("retries_total", &[]),
        ("transaction_duration_seconds_count", &["claim", "rollback"]),
        ("rpc_duration_seconds_count", &["Claim", "UNAVAILABLE"]),
    ] {
        assert!(page.sum(name, values).is_some_and(|sum| sum >= 1.0), "{name}\n{}", page.0);
    }
    until_metric(&server, "db_oldest_transaction_seconds", &[], |age| (1.0..600.0).contains(&age))
        .await;
}

#[tokio::test]
async fn a_server_reports_the_lag_of_background_tasks_that_nobody_runs() {
    let server = Server::start(&[SCRAPED, QUIET].concat()).await;
    server.shop(1).set("A=3").await;
    server.shop(1).abandon("r", "A:1").await;
    for task in ["sweep", "sequence"] {
        until_metric(&server, "task_lag_seconds", &[task], |lag| lag > 0.0).await;
    }

    let _replenisher = server.db.command(&["replenish"]).spawn().unwrap();

    until_metric(&server, "task_lag_seconds", &[], |lag| lag == 0.0).await;
}

#[tokio::test]
async fn with_the_sdk_disabled_nothing_is_recorded() {
    let db = Database::migrated().await;
    let server = Server::with_env(&db, SCRAPED, &[("OTEL_SDK_DISABLED", "true")]).await;
    server.shop(1).set("A=1").await;
    server.shop(1).sell("r", "A:1").await;

    assert!(!Page::of(&server).await.0.contains("stockhold_"));
}

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let mut server = Server::start(&["--log-format", "json"]).await;
    server.terminate().await;

    let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let log = server.log();
    assert!(
        log.lines().map(parse).any(|it| it["message"] == "draining" && it["level"] == "INFO"),
        "{log}"
    );
}
