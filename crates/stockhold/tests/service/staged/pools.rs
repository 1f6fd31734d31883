//! The pools, and the background work that looks after them.

use futures::future::join_all;

use super::*;

async fn until_pool(db: &Database, sku: &str, units: i64) {
    eventually(&format!("the pool of {sku} has {units} units"), async || {
        pool_of(db, sku).await == units
    })
    .await;
}

#[tokio::test]
async fn the_replenisher_keeps_a_pool_at_a_thousand_or_at_what_may_be_sold() {
    let server = Server::start(&[]).await;
    let (shop, db) = (server.shop(1), &server.db);
    shop.set("Many=5000 Few=30").await;
    shop.set_policy("Few", safety_stock(10)).await;
    shop.reserve("r1", "Many:1 Few:5").await.unwrap();
    until_pool(db, "Many", 1000).await;
    until_pool(db, "Few", 15).await;

    shop.release("r1").await.unwrap();
    until_pool(db, "Few", 20).await;
    db.audit().await;
}

#[tokio::test]
async fn idle_pools_share_the_budget_and_a_busy_one_is_filled_beyond_it() {
    let db = stocked("A=5000 B=5000 C=5000 Small=10").await;
    let server = db.serve(&["--pool-budget", "310"]).await;
    for (sku, units) in [("A", 100), ("B", 100), ("C", 100), ("Small", 10)] {
        until_pool(&db, sku, units).await;
    }

    let mut sales = 0..;
    eventually("the busy pool is full", async || {
        server.shop(1).reserve(&format!("r{:?}", sales.next()), "B:10").await.unwrap();
        pool_of(&db, "B").await > 900
    })
    .await;
    assert_eq!(pool_of(&db, "A").await, 100);
    db.audit().await;
}

#[tokio::test]
async fn a_stray_sale_is_only_replaced_and_a_second_one_grows_the_pool() {
    let server = Server::start(QUIET).await;
    let shop = server.shop(1);
    shop.set("A=5000").await;

    shop.reserve("stray", "A:2").await.unwrap();
    assert_eq!(pool_of(&server.db, "A").await, 2);
    let mut sales = 0..;
    eventually("the pool has grown", async || {
        shop.reserve(&format!("r{:?}", sales.next()), "A:2").await.unwrap();
        pool_of(&server.db, "A").await > 20
    })
    .await;
}

#[tokio::test]
async fn a_dry_pool_is_refilled_inline_and_nobody_is_turned_away() {
    let server = Server::start(QUIET).await;
    let shop = server.shop(1);
    shop.set("A=5000").await;
    assert_eq!(pool_of(&server.db, "A").await, 0);

    shop.reserve("first", "A:1").await.unwrap();
    assert!(pool_of(&server.db, "A").await > 0);
    let crowd = join_all((0..300).map(|n| shop.send(cart(&format!("r{n}"), "A:10")))).await;

    assert!(crowd.iter().all(Result::is_ok));
    assert!(pool_of(&server.db, "A").await <= 1000);
    assert_eq!(shop.stock("A").await, (5000, 3001, 1999));
    server.db.audit().await;
}

#[tokio::test]
async fn a_low_pool_at_the_first_location_is_no_reason_to_ship_from_the_second() {
    let db = stocked("A@x=5000 A@y=5000").await;
    let server = db.serve(QUIET).await;

    for (id, lines) in [("r1", "A:999"), ("r2", "A:5"), ("r3", "A:3000")] {
        assert_eq!(
            placed(&server.shop(1).reserve(id, lines).await.unwrap()),
            lines.replace(':', "@x:")
        );
    }
    assert_eq!(placed(&server.shop(1).reserve("r4", "A:1000").await.unwrap()), "A@x:996 A@y:4");
}

#[tokio::test]
async fn a_cart_that_passes_a_sold_out_location_reads_only_that_ledger_row() {
    let db = stocked("A@x=0 A@y=5000 A@z=5000").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    server.shop(1).reserve("first", "A:1").await.unwrap();
    tap.drain();

    assert_eq!(placed(&server.shop(1).reserve("second", "A:1").await.unwrap()), "A@y:1");

    let mut reads = tap.drain_work();
    reads.retain(|sql| sql.contains("inventory_levels"));
    assert!(matches!(&reads[..], [read] if read.contains("location_id = 1")), "{reads:?}");
}

#[tokio::test]
async fn a_unit_that_takes_have_skipped_does_not_keep_its_pool_from_being_refilled() {
    let db = stocked("A=5000").await;
    // As if 600 units were held, and the taker of one among them had rolled back.
    let rows = rows_of(&db, "A").await;
    let takes = format!(
        "DELETE FROM reservation_units WHERE {rows} AND unit_id <= 600 AND unit_id <> 5; \
         INSERT INTO reserved_quantities SELECT shop_id, item_id, location_id, {}, 0, 600 FROM inventory_levels",
        i64::MAX
    );
    run(&mut db.connect().await, &takes).await;

    let _replenisher = db.command(&["replenish"]).spawn().unwrap();

    until_pool(&db, "A", 1000).await;
    db.audit().await;
}

#[tokio::test]
async fn separate_replenishers_fill_pools_once_and_sweep_for_a_server_without_one() {
    let server = Server::start(QUIET).await;
    let (shop, db) = (server.shop(1), &server.db);
    shop.set("A=5000 B=3").await;
    shop.abandon("r1", "B:3").await;

    let _replenishers = [(); 2].map(|()| db.command(&["replenish"]).spawn().unwrap());
    until_pool(db, "B", 3).await;
    until_pool(db, "A", 1000).await;
    shop.reserve("r2", "A:700").await.unwrap();
    until_pool(db, "A", 1000).await;

    let sql = format!("SELECT next_unit FROM inventory_levels WHERE {}", rows_of(db, "A").await);
    assert_eq!(number(&mut db.connect().await, &sql).await, 1700);
    db.audit().await;
}

#[tokio::test]
async fn a_count_that_empties_many_full_pools_is_still_one_change() {
    let skus = |units: i64| (0..30).map(|n| format!("S{n}={units} ")).collect::<String>();
    let db = stocked(&skus(1000)).await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;

    server.shop(1).set(&skus(1)).await;

    let statements = tap.drain_work();
    assert!(
        statements.iter().filter(|sql| sql.ends_with("COMMIT")).count() > 1,
        "the trim should take several transactions"
    );
    let connection = &mut db.connect().await;
    assert_eq!(number(connection, "SELECT COUNT(*) FROM reservation_units").await, 30);
    assert_eq!(
        number(connection, "SELECT COUNT(DISTINCT moved_at) FROM inventory_levels").await,
        1
    );
    db.audit().await;
}

#[tokio::test]
async fn more_expired_holds_than_one_transaction_sweeps_are_all_for_sale() {
    let server = Server::start(QUIET).await;
    let (shop, db) = (server.shop(1), &server.db);
    shop.set("A=6000").await;
    let item = number(&mut db.connect().await, "SELECT item_id FROM items").await;
    let rows: Vec<_> = (1..=6000).map(|n| format!("(1, {item}, 1, {n}, 0, 1)")).collect();
    let sql = format!(
        "INSERT INTO reserved_quantities VALUES {}; UPDATE inventory_levels SET issued = 6000",
        rows.join(",")
    );
    run(&mut db.connect().await, &sql).await;

    assert_eq!(placed(&shop.reserve("r1", "A:6000").await.unwrap()), "A:6000");
    db.audit().await;
}

#[tokio::test]
async fn the_audit_names_each_level_whose_books_are_off_and_fails() {
    let db = stocked("Lost=5 Over=5 Sound=5").await;
    let (lost, over) = (rows_of(&db, "Lost").await, rows_of(&db, "Over").await);
    let damage = format!(
        "DELETE FROM reservation_units WHERE {lost} LIMIT 1; UPDATE inventory_levels SET unsold = 2 WHERE {over}"
    );
    run(&mut db.connect().await, &damage).await;

    let output = db.run(&["audit"]).await;

    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        report.contains("\"Lost\"") && report.contains("\"Over\"") && !report.contains("Sound"),
        "{report}"
    );
}

#[tokio::test]
async fn large_carts_that_were_amended_to_small_ones_can_all_expire_at_once() {
    let server = Server::start(QUIET).await;
    let (shop, db) = (server.shop(1), &server.db);
    let place = "x".repeat(250);
    shop.set(&format!("A@{place}=20000")).await;
    let line = Line { sku: "A".into(), quantity: 1, locations: vec![place; 100] };
    // Together their first carts are more than MySQL takes in one packet.
    for n in 0..36 {
        let id = format!("r{n}");
        shop.send(ReserveRequest { lines: vec![line.clone(); 40], ..cart(&id, "") }).await.unwrap();
        shop.send(amendment(&id, 1, "A:1")).await.unwrap();
    }
    let connection = &mut db.connect().await;
    run(connection, "UPDATE reservations SET due_at = 1").await;

    let _sweeper = db.command(&["replenish"]).spawn().unwrap();

    let held = "SELECT COUNT(*) FROM reserved_quantities";
    eventually("all are swept", async || number(connection, held).await == 0).await;
    db.audit().await;
}

#[tokio::test]
async fn when_the_share_falls_by_one_only_the_pools_past_the_budget_are_trimmed() {
    let db = stocked("A=1 B=1 C=1 D=1").await;
    let _server = db.serve(&["--pool-budget", "3"]).await;

    until_pool(&db, "D", 0).await;

    let rows = number(&mut db.connect().await, "SELECT COUNT(*) FROM reservation_units").await;
    assert_eq!(rows, 3);
}
