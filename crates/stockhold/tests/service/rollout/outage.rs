//! Shadow mode while MySQL is slow or away: how the stores are kept together.

use super::*;

#[tokio::test]
async fn checkouts_go_on_without_mysql_which_then_catches_up() {
    let Scene { redis, mut sound, tapped, tap, .. } = Scene::new("A=15").await;
    for id in ["extended", "amended", "released"] {
        sound.shop(1).reserve(id, "A:2").await.unwrap();
    }
    sound.kill().await;
    let (shop, outage) = (tapped.shop(1), tap.stop_at(EVERYTHING));
    let extended = shop.send(extension("extended", HOUR)).await.unwrap();
    assert_eq!(shop.send(amendment("amended", 1, "A:1")).await.unwrap().version, 2);
    shop.release("released").await.unwrap();
    for _ in 0..2 {
        assert_eq!(placed(&shop.reserve("new", "A@main:11").await.unwrap()), "A:11");
    }
    assert_eq!(shop.state("new").await, ReservationState::Held);
    assert_eq!(shop.reserve("too many", "A:1").await.reason(), "INSUFFICIENT_STOCK");
    shop.claim("new").await.unwrap();
    assert_eq!(redis.counter("A").await, Some(0));

    outage.cut();
    eventually("MySQL is back", async || !is_unavailable(&shop.get("unknown").await)).await;
    let operator = Operator::of(&tapped);
    operator.until_no_drift().await;
    assert_eq!(shop.state("new").await, ReservationState::Claimed);
    assert_eq!(shop.stock("A").await, (4, 3, 1));
    assert_eq!(shop.state("released").await, ReservationState::Released);
    assert_eq!(placed(&shop.get("amended").await.unwrap()), "A:1");
    let expiry = instant(shop.get("extended").await.unwrap().expire_time);
    assert!(expiry + Duration::from_secs(1) >= instant(extended.expire_time));
    assert!(operator.mismatch(MismatchKind::MysqlFailed).await.count >= 5);
    operator.assert_all_backed().await;
    tapped.db.audit().await;
}

#[tokio::test]
async fn a_server_that_misses_the_cut_over_can_grant_nothing_alone() {
    let Scene { redis: _redis, sound, tapped, tap, operator } = Scene::new("A=2").await;
    let _outage = tap.stop_at(EVERYTHING);
    tapped.shop(1).reserve("alone", "A:1").await.unwrap();
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");
    assert_eq!(sound.shop(1).stock("A").await, (2, 1, 1), "the cut-over copied the hold");

    assert!(is_unavailable(&tapped.shop(1).reserve("stale", "A:1").await));
    sound.shop(1).sell("fresh", "A:1").await;
    assert_eq!(placed(&sound.shop(1).claim("alone").await.unwrap()), "A:1");
}

#[tokio::test]
async fn a_redis_that_comes_back_stale_grants_nothing_alone() {
    let Scene { mut redis, mut sound, tapped, tap, .. } = Scene::new("A=1").await;
    redis.run("SAVE").await;
    sound.shop(1).reserve("forgotten", "A:1").await.unwrap();
    sound.kill().await;
    let outage = tap.stop_at(EVERYTHING);
    redis.kill().await;
    redis.revive().await;
    assert_eq!(redis.counter("A").await, Some(1));
    // The first call may only find out that the connection has broken.
    for _ in 0..2 {
        assert!(is_unavailable(&tapped.shop(1).reserve("twice", "A:1").await));
    }

    outage.cut();
    sound.restart().await;
    Operator::of(&sound).until_no_drift().await;
    assert_eq!(redis.counter("A").await, Some(0));
    sound.shop(1).claim("forgotten").await.unwrap();
}

#[tokio::test]
async fn a_hold_that_the_ledger_cannot_back_is_reported_and_not_sold() {
    let Scene { redis, sound, tapped, tap, operator } = Scene::new("A=1").await;
    let _outage = tap.stop_at(EVERYTHING);
    redis.run("SET stock:1:A 2").await;
    tapped.shop(1).reserve("r", "A:2").await.unwrap();
    assert_eq!(operator.mismatch(MismatchKind::Unbacked).await.examples[0].reservation_id, "r");
    assert_eq!(operator.drift().await.reservation_ids, ["r"]);
    assert!(operator.set(RolloutMode::Cutover, false).await.contains("1 holds"));

    let shop = sound.shop(1);
    assert_eq!(shop.claim("r").await.reason(), "RESERVATION_EXPIRED");
    shop.send(adjustments("A=1")).await.unwrap();
    assert_eq!(placed(&shop.claim("r").await.unwrap()), "A:2");
}

#[tokio::test]
async fn a_reconcile_leaves_a_checkout_in_flight_its_units() {
    let Scene { redis, sound: _sound, tapped, tap, operator } = Scene::with("A=1", PATIENT).await;
    let (shop, commit) = (tapped.shop(1), tap.stop_at("COMMIT"));
    let meanwhile = async {
        redis.until_counter("A", 0).await;
        operator.reconcile(false).await;
        assert_eq!(redis.counter("A").await, Some(0));
        commit.resume();
    };
    tokio::join!(shop.reserve("r", "A:1"), meanwhile).0.unwrap();
    assert_eq!((redis.counter("A").await, shop.stock("A").await), (Some(0), (1, 1, 0)));
}

#[tokio::test]
async fn a_checkout_keeps_its_units_however_long_mysql_takes_over_it() {
    let Scene { redis, sound, tapped, tap, operator } = Scene::with("A=2", PATIENT).await;
    sound.shop(1).reserve("r", "A:1").await.unwrap();
    // Each round trip stays within its timeout. Together they outlast any one lease.
    let (shop, stalls) = (tapped.shop(1), [(); 4].map(|()| tap.stop_at("conn_tag:amend")));
    let meanwhile = async {
        for stall in stalls {
            stall.reached().await;
            let resume = async {
                tokio::time::sleep(Duration::from_secs(3)).await;
                let counter = redis.counter("A").await;
                stall.resume();
                counter
            };
            assert_eq!(tokio::join!(resume, operator.reconcile(false)).0, Some(0));
        }
    };
    tokio::join!(shop.send(amendment("r", 1, "A:2")), meanwhile).0.unwrap();
}

#[tokio::test]
async fn an_amend_that_redis_answered_alone_outlives_its_hold() {
    let Scene { redis: _redis, mut sound, tapped, tap, .. } = Scene::new("A=9 B=9").await;
    let shop = tapped.shop(1);
    sound.shop(1).send(brief("ran out", "A:2")).await.unwrap();
    sound.kill().await;
    let outage = tap.stop_at(EVERYTHING);
    shop.send(amendment("ran out", 1, "B:1")).await.unwrap();
    assert!(is_unavailable(&shop.claim("unknown").await), "the earlier requests have failed too");
    until_expired(&shop, "ran out").await;

    outage.cut();
    let claim = async || shop.send(ClaimRequest { expected_version: 2, ..claim("ran out") }).await;
    eventually("MySQL is back", async || !is_unavailable(&claim().await)).await;
    assert_eq!(placed(&claim().await.unwrap()), "B:1");
}

#[tokio::test]
async fn redis_does_not_grant_what_mysql_has_refused_in_time() {
    let Scene { redis, sound, tapped, tap, .. } =
        Scene::with("A=1", &["--mirror-timeout", "2s"]).await;
    sound.shop(1).reserve("r", "A:1").await.unwrap();
    redis.run("SET stock:1:A 5").await;
    let undo = tap.stop_at("conn_tag:read");
    assert_eq!(tapped.shop(1).send(amendment("r", 1, "A:2")).await.reason(), "INSUFFICIENT_STOCK");
    undo.reached().await;
}

#[tokio::test]
async fn a_stale_redis_does_not_repeat_a_hold_that_was_released() {
    let Scene { mut redis, mut sound, tapped, tap, .. } = Scene::new("A=1").await;
    sound.shop(1).reserve("r", "A:1").await.unwrap();
    redis.run("SAVE").await;
    sound.shop(1).release("r").await.unwrap();
    sound.kill().await;
    let _outage = tap.stop_at(EVERYTHING);
    redis.kill().await;
    redis.revive().await;
    // The first call may only find out that the connection has broken.
    for _ in 0..2 {
        assert!(is_unavailable(&tapped.shop(1).reserve("r", "A:1").await));
    }
}

#[tokio::test]
async fn a_stale_redis_does_not_call_a_hold_expired_that_was_sold_late() {
    let (mut redis, server, shop) = shop_in(RolloutMode::Shadow, "A=1").await;
    shop.abandon("r", "A:1").await;
    redis.until_counter("A", 1).await;
    redis.run("SAVE").await;
    shop.claim("r").await.unwrap();
    redis.kill().await;
    redis.revive().await;
    Operator::of(&server).until_handed_over().await;
    assert_eq!(shop.reserve("r", "A:1").await.unwrap().state(), ReservationState::Claimed);
}

#[tokio::test]
async fn redis_alone_grants_no_cart_that_names_a_location_it_does_not_know() {
    let Scene { redis: _redis, sound: _sound, tapped, tap, .. } = Scene::new("A=2").await;
    let (shop, _outage) = (tapped.shop(1), tap.stop_at(EVERYTHING));
    shop.reserve("known", "A@main:1").await.unwrap();
    let mut request = cart("unknown", "A@main:1");
    request.lines[0].locations.push("nowhere".into());
    assert!(is_unavailable(&shop.send(request).await));
}

#[tokio::test]
async fn a_fence_that_a_failed_cut_over_left_closed_opens_again() {
    let (redis, server, _) = shop_in(RolloutMode::Shadow, "A=1").await;
    let operator = Operator::of(&server);
    operator.until_handed_over().await;
    let epoch: i64 = redis.ask(&["HGET", "stockhold:1:fence", "opened"]).await;
    redis.run(&format!("HSET stockhold:1:fence closed {epoch} closed_at 1")).await;
    assert!(!operator.status(true).await.redis_answers_alone);
    operator.until_handed_over().await;
}
