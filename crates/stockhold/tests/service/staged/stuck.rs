//! A ledger row that another application keeps locked.

use futures::future::join_all;

use super::*;

/// Locks shop 1's ledger row of the SKU `Stuck`.
async fn stuck(db: &Database) -> MySqlConnection {
    let row = rows_of(db, "Stuck").await;
    holding(db, &format!("SELECT 1 FROM inventory_levels WHERE {row} FOR UPDATE")).await
}

#[tokio::test]
async fn a_stuck_ledger_row_fails_only_the_calls_that_need_it() {
    let db = stocked("Stuck=100 Free=100").await;
    let server = db.serve(&[]).await;
    server.shop(2).set("Free=100").await;
    let calls: Vec<_> = (0..30)
        .map(|n| ([1, 1, 2][n % 3], ["Stuck:1", "Free:1", "Free:1"][n % 3], format!("r{n}")))
        .collect();
    for (shop, lines, id) in &calls {
        server.shop(*shop).reserve(id, lines).await.unwrap();
    }
    let mut other = stuck(&db).await;

    let claims: Vec<_> =
        calls.iter().map(|(shop, _, id)| started(&server.shop(*shop), claim(id))).collect();
    for (claim, (_, lines, _)) in claims.into_iter().zip(&calls) {
        assert_eq!(
            claim.await.unwrap().reason(),
            if *lines == "Stuck:1" { "Unavailable" } else { "OK" }
        );
    }
    // The pool still serves while the ledger row is stuck.
    server.shop(1).reserve("more", "Stuck:1").await.unwrap();

    run(&mut other, "ROLLBACK").await;
    server.shop(1).claim("r0").await.unwrap();
    db.audit().await;
}

#[tokio::test]
async fn other_shops_pools_are_refilled_past_a_stuck_ledger_row() {
    let server = Server::start(QUIET).await;
    server.shop(1).set("Stuck=100").await;
    server.shop(2).set("Free=100").await;
    let _other = stuck(&server.db).await;

    let _replenisher = server.db.serve(&[]).await;
    let mut connection = server.db.connect().await;
    let pool = "SELECT COUNT(*) FROM reservation_units WHERE shop_id = 2";
    eventually("the other shop's pool is full", async || {
        number(&mut connection, pool).await == 100
    })
    .await;
}

#[tokio::test]
async fn other_shops_holds_are_swept_past_a_stuck_ledger_row() {
    let server = stocked("Stuck=1000").await.serve(QUIET).await;
    let (sale, bystander) = (server.shop(1), server.shop(2));
    bystander.set("Free=1").await;
    // More than the sweeper takes in a step.
    let brief = |n| ReserveRequest {
        ttl: ttl(Duration::from_millis(1)),
        ..cart(&format!("r{n}"), "Stuck:1")
    };
    assert_eq!(ended(&join_all((0..300).map(|n| sale.send(brief(n)))).await, "OK"), 300);
    bystander.abandon("later", "Free:1").await;
    let _other = stuck(&server.db).await;

    let _sweeper = server.db.serve(&[]).await;
    let mut connection = server.db.connect().await;
    let swept = "SELECT COUNT(*) FROM reservations WHERE shop_id = 2 AND state = 4";
    eventually("the other shop's hold is swept", async || {
        number(&mut connection, swept).await == 1
    })
    .await;
}
