//! The order in which MySQL gets what it is owed, and the bounds on what Redis promises.

use futures::future::join_all;

use super::*;
use crate::staged::Wiretap;

fn partial(id: &str, text: &str) -> ReserveRequest {
    ReserveRequest { allow_partial: true, ..cart(id, text) }
}

#[tokio::test]
async fn a_release_that_keeps_a_hold_claimable_waits_for_mysql() {
    let mut scene = Scene::new("A=1").await;
    scene.sound.shop(1).reserve("r", "A:1").await.unwrap();
    let shop = scene.lose_mysql().await;
    assert!(is_unavailable(&shop.expire("r").await));
    assert_eq!(shop.reserve("next", "A:1").await.reason(), "INSUFFICIENT_STOCK");
}

#[tokio::test]
async fn a_retry_does_not_overtake_the_release_whose_units_it_has() {
    let Scene { redis, mut sound, mut tapped, tap, .. } = Scene::new("A@x=1 A@y=0").await;
    sound.shop(1).reserve("left", "A:1").await.unwrap();
    sound.kill().await;
    let (shop, _outage) = (tapped.shop(1), tap.stop_at(EVERYTHING));
    shop.release("left").await.unwrap();
    assert!(is_unavailable(&shop.reserve("next", "A@x:1").await));
    tapped.kill().await;

    let (url, tap) = Wiretap::before(&sound.db).await;
    let chore = tap.stop_at("conn_tag:read");
    let server = sound.db.serve(&redis.flags(&["--database-url", &url])).await;
    let shop = server.shop(1);
    assert!(is_unavailable(&shop.reserve("next", "A@x:1").await));
    chore.resume();
    let retry = async || shop.reserve("next", "A@x:1").await;
    eventually("MySQL catches up", async || !is_unavailable(&retry().await)).await;
    retry().await.unwrap();
}

#[tokio::test]
async fn a_partial_cart_gets_what_the_ledger_has_if_mysql_says_so_in_time() {
    let (redis, _server, shop) = shop_in(RolloutMode::Shadow, "A=1").await;
    redis.run("SET stock:1:A 2").await;
    assert_eq!(placed(&shop.send(partial("r", "A:2")).await.unwrap()), "A:1");
    assert_eq!(redis.counter("A").await, Some(1));
}

#[tokio::test]
async fn a_slow_mysql_does_not_give_a_partial_cart_less_than_redis_promised() {
    let Scene { redis, mut sound, tapped, tap, .. } = Scene::new("A=1").await;
    sound.kill().await;
    redis.run("SET stock:1:A 2").await;
    let (shop, slow) = (tapped.shop(1), tap.stop_at("conn_tag:reserve"));
    assert_eq!(placed(&shop.send(partial("r", "A:2")).await.unwrap()), "A:2");
    slow.resume();
    Operator::of(&tapped).mismatch(MismatchKind::Unbacked).await;
    shop.send(adjustments("A=1")).await.unwrap();
    eventually("MySQL has all of it", async || shop.stock("A").await == (2, 2, 0)).await;
}

#[tokio::test]
async fn a_reserve_in_doubt_keeps_its_units_for_as_long_as_mysql_might() {
    let mut scene = Scene::new("A@x=1 A@y=1").await;
    let shop = scene.lose_mysql().await;
    let (began, _): (f64, f64) = scene.redis.ask(&["TIME"]).await;
    let request = ReserveRequest { ttl: ttl(HOUR), ..cart("r", "A@x:1") };
    assert!(is_unavailable(&shop.send(request).await));
    let ends: f64 = scene.redis.ask(&["ZSCORE", "stockhold:1:expiry", "r"]).await;
    assert!(ends / 1_000.0 >= began + HOUR.as_secs_f64());
}

#[tokio::test]
async fn holds_that_had_one_unit_in_turn_all_reach_mysql() {
    let mut scene = Scene::new("A=1").await;
    scene.sound.shop(1).reserve("left", "A:1").await.unwrap();
    let shop = scene.lose_mysql().await;
    shop.release("left").await.unwrap();
    let ids = ["first", "second", "third"];
    for id in ids {
        let request = ReserveRequest { ttl: ttl(Duration::from_secs(1)), ..cart(id, "A:1") };
        shop.send(request).await.unwrap();
        scene.redis.until_counter("A", 1).await;
    }

    let shop = scene.regain_mysql().await;
    scene.operator.until_no_drift().await;
    for id in ids {
        assert_eq!(shop.state(id).await, ReservationState::Expired);
    }
    shop.claim("second").await.unwrap();
}

#[tokio::test]
async fn more_answers_than_one_batch_are_paid_in_order() {
    let mut scene = Scene::new("A=300").await;
    let ids: Vec<_> = (0..300).map(|n| format!("r{n}")).collect();
    let shop = scene.sound.shop(1);
    assert_eq!(ended(&join_all(ids.iter().map(|id| shop.reserve(id, "A:1"))).await, "OK"), 300);
    let shop = scene.lose_mysql().await;
    assert_eq!(ended(&join_all(ids.iter().map(|id| shop.release(id))).await, "OK"), 300);
    shop.sell("all", "A:300").await;

    let shop = scene.regain_mysql().await;
    eventually("the sale is booked", async || shop.stock("A").await == (0, 0, 0)).await;
    scene.operator.assert_all_backed().await;
}

#[tokio::test]
async fn redis_notes_only_so_many_holds_for_mysql() {
    let mut scene = Scene::new("A=2").await;
    let shop = scene.lose_mysql().await;
    shop.reserve("known", "A:1").await.unwrap();
    let fill = "for n = 1, 200000 do redis.call('ZADD', 'stockhold:1:queue', '1e15', n) end";
    scene.redis.ask::<()>(&["EVAL", fill, "0"]).await;
    assert!(is_unavailable(&shop.reserve("new", "A:1").await));
    assert_eq!(scene.redis.counter("A").await, Some(1));
    shop.claim("known").await.unwrap();
}

#[tokio::test]
async fn a_refused_claim_does_not_keep_an_unbacked_hold_from_being_released_alone() {
    let Scene { redis, sound, tapped, tap, operator } = Scene::new("A=1").await;
    let _outage = tap.stop_at(EVERYTHING);
    redis.run("SET stock:1:A 2").await;
    tapped.shop(1).reserve("r", "A:2").await.unwrap();
    operator.mismatch(MismatchKind::Unbacked).await;
    assert_eq!(sound.shop(1).claim("r").await.reason(), "RESERVATION_EXPIRED");
    assert_eq!(sound.shop(1).state("r").await, ReservationState::Held);
    tapped.shop(1).release("r").await.unwrap();
}
