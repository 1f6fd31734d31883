//! The server as standard tools see it: health, reflection, error details and shutdown.

use nix::sys::signal::Signal;
use sqlx::AssertSqlSafe;
use tokio::process::Command;

use crate::support::*;

/// All that `grpcurl` prints. It has no proto files, only what reflection tells it.
async fn grpcurl(server: &Server, data: &str, args: &[&str]) -> String {
    let mut command = Command::new("grpcurl");
    command.arg("-plaintext").kill_on_drop(true);
    if !data.is_empty() {
        command.args(["-d", data]);
    }
    let output = in_time("grpcurl ends", command.arg(&server.address).args(args).output()).await;
    let output = output.expect("this test needs grpcurl on PATH, which `make test` installs");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn assert_has(output: &str, parts: &[&str]) {
    for part in parts {
        assert!(output.contains(part), "{part} is missing from:\n{output}");
    }
}

#[tokio::test]
async fn grpcurl_finds_the_services_sells_stock_and_reads_error_details() {
    let server = Server::start(&[]).await;
    let services = ["stockhold.v1.ReservationService", "stockhold.v1.StockService"];
    assert_has(&grpcurl(&server, "", &["list"]).await, &services);
    assert_has(&grpcurl(&server, "", &["describe", services[0]]).await, &["Holds a cart."]);
    assert_has(&grpcurl(&server, "", &["grpc.health.v1.Health/Check"]).await, &["\"SERVING\""]);
    for service in services {
        assert!(server.is_serving(service).await, "{service} is not serving");
    }

    server.shop(1).set("A=3").await;
    let reserve = async |quantity: i32| {
        let lines = serde_json::json!([{"sku": "A", "quantity": quantity}]);
        let cart = serde_json::json!({"shop_id": 1, "reservation_id": "r1", "lines": lines});
        grpcurl(&server, &cart.to_string(), &["stockhold.v1.ReservationService/Reserve"]).await
    };
    let details = [r#""reason": "INSUFFICIENT_STOCK""#, r#""available": 3"#];
    assert_has(&reserve(4).await, &details);
    assert_has(&reserve(0).await, &["InvalidArgument", r#""field": "lines[0].quantity""#]);
    assert_has(&reserve(3).await, &["RESERVATION_STATE_HELD"]);
}

#[tokio::test]
async fn without_its_database_a_server_is_unhealthy_and_unavailable_but_never_sold_out() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1").await;
    let drop_it = AssertSqlSafe(format!("DROP DATABASE {}", server.db.name()));
    sqlx::raw_sql(drop_it).execute(&mut server.db.connect().await).await.unwrap();

    eventually("health turns", async || !server.is_serving("").await).await;
    let refused = shop.reserve("r1", "A:1").await;
    assert_eq!(refused.reason(), "Unavailable");
    assert!(!refused.unwrap_err().message().contains(server.db.name()), "driver text leaked");
}

#[tokio::test]
async fn sigterm_lets_a_call_finish_ends_event_streams_and_exits_cleanly() {
    let mut server = Server::start(&["--no-background"]).await;
    let shop = server.shop(1);
    shop.set("A=5").await;
    shop.reserve("r1", "A:2").await.unwrap();
    let mut feed = shop.watch("").await.unwrap();

    // The claim is kept waiting for the ledger until the server has begun to shut down.
    let mut blocker = server.db.connect().await;
    let lock = "BEGIN; SELECT 1 FROM inventory_levels FOR UPDATE";
    sqlx::raw_sql(lock).execute(&mut blocker).await.unwrap();
    let shut_down = async {
        let waiting = "SELECT 1 FROM information_schema.processlist
            WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%inventory_levels%'";
        let claim_waits =
            async || sqlx::query(waiting).fetch_optional(&mut blocker).await.unwrap().is_some();
        eventually("the claim waits", claim_waits).await;
        server.signal(Signal::SIGTERM);
        eventually("health turns", async || !server.is_serving("").await).await;
        sqlx::raw_sql("COMMIT").execute(&mut blocker).await.unwrap();
    };
    let (claimed, ()) = tokio::join!(shop.claim("r1"), shut_down);

    assert_eq!(claimed.unwrap().state(), ReservationState::Claimed);
    assert_eq!(feed.read().await.reason(), "Unavailable", "the reader must know to resume");
    assert!(server.exited().await.success());
    server.restart().await;
    assert_eq!(server.shop(1).stock("A").await, (3, 0, 3));
}
