//! Each race, staged so that it would go wrong without what prevents it.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::*;

#[tokio::test]
async fn units_whose_taker_rolls_back_are_not_sold_after_the_stock_was_lowered() {
    let db = stocked("A=5").await;
    let ((taker, tap), other) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at(DELETE_UNITS);
    let reserve = started(&taker.shop(1), cart("r1", "A:2"));
    stop.reached().await;

    let lowering = started(&other.shop(1), overwrite("A=0"));
    until_waiting(&db, 1, LOCK_POOL).await;
    stop.cut();

    assert_eq!(reserve.await.unwrap().reason(), "Unavailable");
    lowering.await.unwrap().unwrap();
    assert_eq!(pool_of(&db, "A").await, 0);
    assert_eq!(taker.shop(1).reserve("r2", "A:1").await.reason(), "INSUFFICIENT_STOCK");
    db.audit().await;
}

#[tokio::test]
async fn the_last_unit_is_waited_for_while_its_taker_may_yet_roll_back() {
    let db = stocked("A=1").await;
    let ((first, tap), second) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at(DELETE_UNITS);
    let doomed = started(&first.shop(1), cart("r1", "A:1"));
    stop.reached().await;

    let waiting = started(&second.shop(1), cart("r2", "A:1"));
    until_waiting(&db, 1, LOCK_POOL).await;
    stop.cut();

    assert_eq!(doomed.await.unwrap().reason(), "Unavailable");
    assert_eq!(placed(&waiting.await.unwrap().unwrap()), "A:1");
    db.audit().await;
}

#[tokio::test]
async fn a_take_waits_for_its_id_before_it_locks_any_unit() {
    let db = stocked("A=1001").await;
    let ((exact, tap), taker) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at(LOCK_POOL);
    let large = started(&exact.shop(1), cart("r1", "A:1001"));
    stop.reached().await;

    let twin = started(&taker.shop(1), cart("r1", "A:1"));
    until_waiting(&db, 1, "INSERT INTO reservations").await;
    let free = number(
        &mut db.connect().await,
        "SELECT COUNT(*) FROM reservation_units FOR UPDATE SKIP LOCKED",
    )
    .await;
    stop.resume();

    assert_eq!(free, 1000);
    assert_eq!(placed(&large.await.unwrap().unwrap()), "A:1001");
    assert_eq!(twin.await.unwrap().reason(), "ID_REUSED");
}

#[tokio::test]
async fn an_expired_hold_is_taken_back_while_its_claim_has_the_reservation_locked() {
    let db = stocked("A=1").await;
    let ((late, tap), other) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    late.shop(1).abandon("r1", "A:1").await;
    let stop = tap.stop_at(LOCK_LEDGER);
    let claiming = started(&late.shop(1), claim("r1"));
    stop.reached().await;

    other.shop(1).reserve("r2", "A:1").await.unwrap();
    assert!(!claiming.is_finished());
    stop.resume();

    assert_eq!(claiming.await.unwrap().reason(), "RESERVATION_EXPIRED");
    late.shop(1).release("r1").await.unwrap();
    assert_eq!(other.shop(1).stock("A").await, (1, 1, 0));
    db.audit().await;
}

#[tokio::test]
async fn three_inserts_of_one_id_hold_once_when_the_first_rolls_back() {
    let db = stocked("A=5").await;
    let servers = [db.serve(QUIET).await, db.serve(QUIET).await];
    let mut first = holding(&db, "INSERT INTO reservations VALUES (1, 'r1', 1, 0, '')").await;
    let twins = servers.each_ref().map(|server| started(&server.shop(1), cart("r1", "A:2")));
    until_waiting(&db, 2, "INSERT INTO reservations").await;
    run(&mut first, "ROLLBACK").await;

    for twin in twins {
        assert_eq!(placed(&twin.await.unwrap().unwrap()), "A:2");
    }
    assert_eq!(servers[0].shop(1).stock("A").await, (5, 2, 3));
    db.audit().await;
}

#[tokio::test]
async fn the_first_half_of_a_transaction_that_timed_out_is_never_committed() {
    let db = stocked("A=5 B=5").await;
    let server = db.serve(&["--no-background", "--max-connections", "1"]).await;
    let (shop, request) = (server.shop(1), adjustments("A=1"));
    let mut other = holding(
        &db,
        &format!("SELECT 1 FROM inventory_levels WHERE {} FOR UPDATE", rows_of(&db, "A").await),
    )
    .await;

    // Its request id has been inserted by the time that it waits for the ledger.
    assert_eq!(shop.send(request.clone()).await.reason(), "Unavailable");
    shop.send(adjustments("B=1")).await.unwrap();
    run(&mut other, "ROLLBACK").await;

    assert_eq!(shop.send(request).await.unwrap().levels[0].unsold, 6);
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_applied_once_when_the_call_is_repeated() {
    async fn twice<R: Rpc<Answer: Send> + Clone + 'static>(
        shop: &Shop,
        tap: &Wiretap,
        request: R,
        then: (i64, i64, i64),
    ) {
        let stop = tap.stop_at("*/ COMMIT");
        let call = started(shop, request.clone());
        stop.reached().await;
        stop.lose_reply();
        assert_eq!(call.await.unwrap().reason(), "Unavailable");
        assert_eq!(shop.stock("A").await, then);
        assert_eq!(shop.send(request).await.reason(), "OK");
        assert_eq!(shop.stock("A").await, then);
    }
    let db = stocked("A=5").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let shop = server.shop(1);

    twice(&shop, &tap, cart("r1", "A:2"), (5, 2, 3)).await;
    twice(&shop, &tap, claim("r1"), (3, 0, 3)).await;
    twice(&shop, &tap, adjustments("A=4"), (7, 0, 7)).await;
    db.audit().await;
}

#[tokio::test]
async fn a_frozen_server_loses_its_locks_and_nobody_is_told_sold_out_meanwhile() {
    let db = stocked("A=1").await;
    let ((frozen, tap), other) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at(DELETE_UNITS);
    let _never = started(&frozen.shop(1), cart("r1", "A:1"));
    stop.reached().await;
    frozen.signal(Signal::SIGSTOP);

    let mut answers = Vec::new();
    eventually("the unit is free again", async || {
        answers.push(other.shop(1).reserve("r2", "A:1").await.reason());
        answers.last().unwrap() != "Unavailable"
    })
    .await;

    assert_eq!(answers.last().unwrap(), "OK");
    db.audit().await;
}

#[tokio::test]
async fn a_hold_that_expires_while_its_claim_waits_for_the_ledger_is_decided_afresh() {
    let db = stocked("A=1").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let shop = server.shop(1);
    let stop = tap.stop_at("*/ COMMIT");
    let reserve = started(
        &shop,
        ReserveRequest { ttl: ttl(Duration::from_millis(700)), ..cart("r1", "A:1") },
    );
    stop.reached().await;
    let mut recount = holding(&db, "UPDATE inventory_levels SET unsold = 0").await;
    stop.resume();
    reserve.await.unwrap().unwrap();

    let claiming = started(&shop, claim("r1"));
    eventually("the hold expires", async || shop.state("r1").await == ReservationState::Expired)
        .await;
    run(&mut recount, "COMMIT").await;

    assert_eq!(claiming.await.unwrap().reason(), "RESERVATION_EXPIRED");
    db.audit().await;
}

#[tokio::test]
async fn a_sale_that_waited_for_the_ledger_counts_as_later_than_a_count_made_meanwhile() {
    let db = stocked("A=100").await;
    let server = db.serve(QUIET).await;
    let shop = server.shop(1);
    shop.reserve("r1", "A:5").await.unwrap();
    let mut other = holding(&db, "SELECT 1 FROM inventory_levels FOR UPDATE").await;
    let claiming = started(&shop, claim("r1"));
    until_waiting(&db, 1, LOCK_LEDGER).await;
    let counted_at = shop.now("A").await;
    run(&mut other, "ROLLBACK").await;
    claiming.await.unwrap().unwrap();

    let count = counts("A=100", Some(stock_count::Guard::CountTime(counted_at)));
    assert_eq!(shop.send(count).await.unwrap().levels[0].unsold, 95);
}

#[tokio::test]
async fn a_count_that_waited_for_a_sale_to_commit_includes_it() {
    let db = stocked("A=100").await;
    let ((seller, tap), erp) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    seller.shop(1).reserve("r1", "A:5").await.unwrap();
    let counted_at = erp.shop(1).now("A").await;
    let stop = tap.stop_at("*/ COMMIT");
    let claiming = started(&seller.shop(1), claim("r1"));
    stop.reached().await;

    let count =
        started(&erp.shop(1), counts("A=100", Some(stock_count::Guard::CountTime(counted_at))));
    until_waiting(&db, 1, LOCK_LEDGER).await;
    stop.resume();

    claiming.await.unwrap().unwrap();
    assert_eq!(count.await.unwrap().unwrap().levels[0].unsold, 95);
}

#[tokio::test]
async fn a_take_from_a_tiny_table_does_not_wait_for_units_that_others_have_locked() {
    let db = stocked("A=4").await;
    let server = db.serve(QUIET).await;
    let _other = holding(
        &db,
        &format!(
            "SELECT 1 FROM reservation_units WHERE {} AND unit_id = 1 FOR UPDATE",
            rows_of(&db, "A").await
        ),
    )
    .await;

    assert_eq!(placed(&server.shop(1).reserve("r1", "A:3").await.unwrap()), "A:3");
}

#[tokio::test]
async fn waiting_for_a_whole_pool_does_not_wait_for_its_neighbours() {
    let db = stocked("A=3 B=1001 C=3").await;
    let server = db.serve(QUIET).await;
    let (a, c) = (rows_of(&db, "A").await, rows_of(&db, "C").await);
    let lock = |pool, unit| {
        format!("SELECT 1 FROM reservation_units WHERE {pool} AND unit_id = {unit} FOR UPDATE")
    };
    let _other = holding(&db, &format!("{}; {}", lock(a, 2), lock(c, 0))).await;

    server.shop(1).set("B=500").await;
    server.shop(1).set("B=1001").await;
    assert_eq!(placed(&server.shop(1).reserve("r1", "B:1001").await.unwrap()), "B:1001");
}

#[tokio::test]
async fn a_cart_finds_stock_that_is_moved_to_a_new_level_under_it() {
    let db = stocked("A@x=2000 B@y=1").await;
    let ((server, tap), other) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at("FROM reservations FORCE INDEX");
    let reserve = started(&server.shop(1), cart("r1", "A:2000"));
    stop.reached().await;

    other.shop(1).send(adjustments("A@x=-2000 A@y=2000")).await.unwrap();
    stop.resume();

    assert_eq!(placed(&reserve.await.unwrap().unwrap()), "A@y:2000");
}

#[tokio::test]
async fn a_repeat_is_not_told_sold_out_by_its_own_first_attempt() {
    let db = stocked("A=1").await;
    let ((slow, tap), fast) = (Wiretap::serve(&db, QUIET).await, db.serve(QUIET).await);
    let stop = tap.stop_at("SUM(quantity)");
    let repeat = started(&slow.shop(1), cart("r1", "A:1"));
    stop.reached().await;

    let first = fast.shop(1).reserve("r1", "A:1").await.unwrap();
    stop.resume();

    assert_eq!(repeat.await.unwrap().unwrap(), first);
}

#[tokio::test]
async fn a_change_that_commits_late_is_not_left_behind_a_readers_cursor() {
    let db = stocked("A=5 B=5").await;
    let ((slow, tap), fast) = (Wiretap::serve(&db, QUIET).await, db.serve(&[]).await);
    let mut events = fast.shop(1).send(WatchEventsRequest::default()).await.unwrap();
    let mut next_level = async || loop {
        let message = in_time("an event comes", events.message()).await.unwrap().unwrap();
        if let Some(event::Change::LevelChanged(level)) =
            message.events.into_iter().next().and_then(|event| event.change)
        {
            return level.sku;
        }
    };
    let stop = tap.stop_at("*/ COMMIT");
    let earlier = started(&slow.shop(1), cart("r1", "A:1"));
    stop.reached().await;

    fast.shop(1).reserve("r2", "B:1").await.unwrap();
    assert_eq!(next_level().await, "B");
    stop.resume();

    earlier.await.unwrap().unwrap();
    assert_eq!(next_level().await, "A");
}
