//! The statements that a server really sends, against ProxySQL's rules for multiplexing.

use stockhold_proto::v1::admin_service_client::AdminServiceClient;

use crate::staged::{Wiretap, stocked};
use crate::support::*;

/// Each of these ties a client to one backend connection.
const PINNING: [&str; 8] = [
    "@",
    "GET_LOCK",
    "LOCK TABLE",
    "FLUSH",
    "SQL_CALC_FOUND_ROWS",
    "TEMPORARY",
    "PREPARE",
    "SAVEPOINT",
];
/// The settings that ProxySQL either replays on each backend connection or ignores. Any other pins.
const KNOWN_SETTINGS: [&str; 5] = [
    "innodb_lock_wait_timeout",
    "lock_wait_timeout",
    "wait_timeout",
    "net_read_timeout",
    "net_write_timeout",
];
/// Sent to MariaDB alone, whose connections ProxySQL therefore does not multiplex.
const MARIADB_SETTINGS: &str = ", in_predicate_conversion_threshold = 0, sql_safe_updates = 1";

#[tokio::test]
async fn no_statement_is_of_a_kind_that_ends_multiplexing() {
    let db = stocked("A=5 B=2000").await;
    let flags = [
        "--metrics-listen=127.0.0.1:0",
        "--retention=1s",
        "--history-retention=1s",
        "--replica-url",
        &db.url(),
    ];
    let (server, tap) = Wiretap::serve(&db, &flags).await;
    let shop = server.shop(1);
    let mut events = shop.send(WatchEventsRequest::default()).await.unwrap();
    shop.sell("sold", "A:1 B:900").await;
    shop.reserve("refused", "A:9").await.unwrap_err();
    shop.reserve("held", "A:1").await.unwrap();
    shop.send(extension("held", HOUR)).await.unwrap();
    shop.send(amendment("held", 1, "A:2")).await.unwrap();
    shop.release("held").await.unwrap();
    shop.send(ReserveRequest { ttl: ttl(Duration::from_millis(1)), ..cart("late", "A:1") })
        .await
        .unwrap();
    shop.set("A=1 C@x=1").await;
    shop.pause("x", true).await;
    shop.send(ListStockRequest::default()).await.unwrap();
    shop.send(ListReservationsRequest::default()).await.unwrap();
    events.message().await.unwrap();
    let mut admin = AdminServiceClient::new(server.channel.clone());
    admin.audit(AuditRequest::default()).await.unwrap();
    admin.get_connection_usage(GetConnectionUsageRequest::default()).await.unwrap();

    let mut statements = Vec::new();
    let tags = ["expire", "replenish", "sequence", "purge", "monitor", "heartbeat"];
    eventually("every background job has run", async || {
        statements.extend(tap.drain());
        tags.iter().all(|tag| statements.iter().any(|sql| sql.contains(&format!(":{tag} "))))
    })
    .await;
    for statement in statements {
        let sql = statement.strip_prefix("/* conn_tag:").unwrap().split_once("*/ ").unwrap().1;
        assert!(!PINNING.iter().any(|word| sql.to_uppercase().contains(word)), "{sql}");
        match sql.trim_end_matches(MARIADB_SETTINGS).strip_prefix("SET SESSION ") {
            None => assert!(!sql.starts_with("SET"), "{sql}"),
            Some("TRANSACTION ISOLATION LEVEL READ COMMITTED") => {}
            Some(settings) => {
                let mut names = settings.split(", ").map(|it| it.split(' ').next().unwrap());
                assert!(names.all(|name| KNOWN_SETTINGS.contains(&name)), "{sql}");
            }
        }
    }
}
