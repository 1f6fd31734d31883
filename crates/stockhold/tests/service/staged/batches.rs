//! What a batch sends to MySQL.

use futures::future::join_all;

use super::*;

fn count(statements: &[String], text: &str) -> usize {
    statements.iter().filter(|sql| sql.contains(text)).count()
}

/// Sends requests that all wait at the same moment, behind a first one that is stopped at `stop_at`.
async fn together<R: Rpc<Answer: Send> + 'static>(
    server: &Server,
    tap: &Wiretap,
    stop_at: &str,
    requests: Vec<(i64, R)>,
) -> Vec<tonic::Result<R::Answer>> {
    let stop = tap.stop_at(stop_at);
    let mut calls = Vec::new();
    for (shop, request) in requests {
        calls.push(started(&server.shop(shop), request));
        stop.reached().await;
    }
    // Calls on one connection arrive in order, so these have been queued by the time that this is answered.
    tokio::task::yield_now().await;
    server.shop(1).get("none").await.unwrap_err();
    tap.drain();
    stop.resume();
    join_all(calls).await.into_iter().map(Result::unwrap).collect()
}

/// One worker for each lane.
const ONE_WORKER: &[&str] = &["--no-background", "--max-connections", "4"];

#[tokio::test]
async fn a_cart_is_taken_by_one_union_with_one_arm_for_each_pool() {
    let db = stocked("A=9 B=9 C=9").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;

    assert_eq!(
        placed(&server.shop(1).reserve("r1", "A:1 B:2 A:3 C:1").await.unwrap()),
        "A:1 B:2 A:3 C:1"
    );

    let statements = tap.drain_work();
    let takes: Vec<_> = statements.iter().filter(|sql| sql.contains(TAKE)).collect();
    assert_eq!(takes.len(), 1);
    assert_eq!(takes[0].matches("UNION ALL").count(), 2);
    assert_eq!(takes[0].matches("FOR UPDATE SKIP LOCKED)").count(), 3);
    assert_eq!(
        count(&statements, "INTO inventory_levels") + count(&statements, "UPDATE inventory_levels"),
        0
    );
    assert_eq!((pool_of(&db, "A").await, pool_of(&db, "B").await), (5, 7));
}

#[tokio::test]
async fn requests_that_wait_together_share_a_commit_across_shops() {
    let db = stocked("A=5000").await;
    let (server, tap) = Wiretap::serve(&db, ONE_WORKER).await;
    for shop in 2..=4 {
        server.shop(shop).set("A=5000").await;
        server.shop(shop).reserve("fills the pool", "A:100").await.unwrap();
    }
    let ids = || (0..60).map(|n| (1 + n % 4, format!("r{n}")));

    let held =
        together(&server, &tap, TAKE, ids().map(|(shop, id)| (shop, cart(&id, "A:1"))).collect())
            .await;
    assert!(held.iter().all(Result::is_ok));
    assert!(count(&tap.drain_work(), "*/ COMMIT") <= 4);

    let sold =
        together(&server, &tap, "*/ COMMIT", ids().map(|(shop, id)| (shop, claim(&id))).collect())
            .await;
    assert!(sold.iter().all(Result::is_ok));
    assert!(count(&tap.drain_work(), "*/ COMMIT") <= 4);
    assert_eq!(server.shop(1).stock("A").await, (4985, 0, 4985));
    db.audit().await;
}

#[tokio::test]
async fn each_cart_of_a_batch_is_granted_whole_or_refused_alone() {
    let db = stocked("A=4 B=1 C=1").await;
    let (server, tap) = Wiretap::serve(&db, ONE_WORKER).await;
    let carts = [
        ("first", "C:1"),
        ("r1", "A:1 B:1"),
        ("r1", "A:1 B:1"),
        ("r2", "A:3 B:1"),
        ("r3", "A:1 Z:1"),
        ("r4", "A:3"),
    ];

    let answers =
        together(&server, &tap, TAKE, carts.map(|(id, lines)| (1, cart(id, lines))).into()).await;

    let reasons: Vec<_> = answers.iter().map(Outcome::reason).collect();
    assert_eq!(reasons, ["OK", "OK", "OK", "INSUFFICIENT_STOCK", "UNKNOWN_SKU", "OK"]);
    assert_eq!(server.shop(1).stock("A").await, (4, 4, 0));
    assert_eq!(server.shop(1).get("r2").await.reason(), "UNKNOWN_RESERVATION");
    db.audit().await;
}

#[tokio::test]
async fn a_reservation_that_cannot_be_read_fails_alone() {
    let db = stocked("A=20").await;
    let (server, tap) = Wiretap::serve(&db, ONE_WORKER).await;
    for n in 0..10 {
        server.shop(1).reserve(&format!("r{n}"), "A:1").await.unwrap();
    }
    run(
        &mut db.connect().await,
        "UPDATE reservations SET contents = 'damaged' WHERE reservation_id = 'r6'",
    )
    .await;

    let answers = together(
        &server,
        &tap,
        "*/ COMMIT",
        (0..10).map(|n| (1, claim(&format!("r{n}")))).collect(),
    )
    .await;

    let failed: Vec<_> = answers
        .iter()
        .map(Outcome::reason)
        .enumerate()
        .filter(|(_, reason)| reason != "OK")
        .collect();
    assert_eq!(failed, [(6, "Internal".to_owned())]);
}

#[tokio::test]
async fn a_crowd_at_a_sold_out_item_takes_no_locks_and_writes_nothing() {
    let db = stocked("Held=2 Sold=2").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let shop = server.shop(1);
    shop.reserve("held", "Held:2").await.unwrap();
    shop.sell("sold", "Sold:2").await;
    tap.drain();

    let crowd = (0..200).map(|n| shop.send(cart(&format!("r{n}"), ["Held:1", "Sold:1"][n % 2])));
    assert!(join_all(crowd).await.iter().all(|answer| answer.shortages() == [(0, 0)]));

    for sql in tap.drain_work() {
        let sql = sql.strip_prefix("/* conn_tag:reserve */ ").unwrap();
        // An empty transaction shows that the database is still the primary.
        let is_empty_transaction = ["START TRANSACTION READ WRITE", "ROLLBACK"].contains(&sql);
        assert!(
            is_empty_transaction || (sql.starts_with("SELECT") && !sql.contains("FOR UPDATE")),
            "{sql}"
        );
    }
}

#[tokio::test]
async fn every_statement_starts_with_its_tag_and_a_server_opens_at_most_eight_connections() {
    let db = Database::migrated().await;
    let (server, tap) = Wiretap::serve(&db, &[]).await;
    let shop = server.shop(1);
    shop.set("A=5000").await;
    join_all((0..200).map(async |n| {
        let id = format!("r{n}");
        shop.sell(&id, "A:1").await;
        shop.get(&id).await.unwrap();
    }))
    .await;
    shop.reserve("r", "A:1").await.unwrap();
    shop.release("r").await.unwrap();

    let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()";
    assert!(number(&mut db.connect().await, sql).await <= 8);
    let tag = |sql: &String| {
        sql.strip_prefix("/* conn_tag:")
            .and_then(|rest| Some(rest.split_once(" */ ")?.0.to_owned()))
    };
    let tags: Vec<_> = tap
        .drain()
        .iter()
        .map(|sql| tag(sql).unwrap_or_else(|| panic!("no tag on {sql}")))
        .collect();
    for expected in
        ["reserve", "claim", "release", "stock_write", "read", "replenish", "sweep", "sequence"]
    {
        assert!(tags.iter().any(|tag| tag == expected), "no statement is tagged {expected}");
    }
}

#[tokio::test]
async fn bulk_lines_that_share_a_batch_leave_the_pool_alone() {
    let db = stocked("A=5000").await;
    let (server, tap) = Wiretap::serve(&db, ONE_WORKER).await;
    let lines = ["A:1", "A:100", "A:100", "A:2"];
    let carts = lines.iter().zip(0..).map(|(lines, n)| (1, cart(&format!("r{n}"), lines)));

    assert!(together(&server, &tap, TAKE, carts.collect()).await.iter().all(Result::is_ok));

    assert_eq!(pool_of(&db, "A").await, 1000 - 3);
    assert_eq!(server.shop(1).stock("A").await, (5000, 203, 4797));
    db.audit().await;
}
