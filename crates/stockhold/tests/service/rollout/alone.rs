//! What else Redis answers while MySQL is slow or away.

use super::*;

const CHECKOUTS: &str = "stockhold.v1.ReservationService";
const STOCK: &str = "stockhold.v1.StockService";

fn claim_of(id: &str, expected_version: i64) -> ClaimRequest {
    ClaimRequest { expected_version, ..claim(id) }
}

#[tokio::test]
async fn a_partial_cart_gets_from_mysql_just_what_redis_gave_it() {
    let mut scene = Scene::new("A=5 B=0").await;
    let shop = scene.lose_mysql().await;
    scene.redis.run("DECRBY stock:1:A 2").await;
    let partial = ReserveRequest { allow_partial: true, ..cart("r", "A:2 B:1 A:4") };
    assert_eq!(placed(&shop.send(partial.clone()).await.unwrap()), "A:2 A:1");

    let shop = scene.regain_mysql().await;
    eventually("MySQL has the hold", async || shop.stock("A").await.1 > 0).await;
    assert_eq!(placed(&shop.send(partial).await.unwrap()), "A:2 A:1");
    assert_eq!(shop.stock("A").await, (5, 3, 2));
}

#[tokio::test]
async fn a_partial_cart_is_not_quietly_given_less_than_redis_promised() {
    let mut scene = Scene::new("A=1").await;
    let shop = scene.lose_mysql().await;
    scene.redis.run("SET stock:1:A 2").await;
    shop.send(ReserveRequest { allow_partial: true, ..cart("r", "A:2") }).await.unwrap();

    let shop = scene.regain_mysql().await;
    scene.operator.mismatch(MismatchKind::Unbacked).await;
    shop.send(adjustments("A=1")).await.unwrap();
    assert_eq!(placed(&shop.claim("r").await.unwrap()), "A:2");
}

#[tokio::test]
async fn an_expired_hold_is_revived_if_the_counters_can_show_its_units() {
    let mut scene = Scene::new("A=3 B@x=1 B@y=1").await;
    for (id, cart) in [("extended", "A:1"), ("sold", "A:1"), ("late", "A:2"), ("placed", "B:1")] {
        scene.sound.shop(1).abandon(id, cart).await;
    }
    let shop = scene.lose_mysql().await;
    assert_eq!(shop.send(amendment("extended", 1, "A:2")).await.reason(), "RESERVATION_EXPIRED");
    shop.send(extension("extended", HOUR)).await.unwrap();
    shop.claim("sold").await.unwrap();
    assert_eq!(shop.claim("late").await.shortages(), [(0, 1)]);
    assert!(is_unavailable(&shop.claim("placed").await), "only MySQL knows what x has");

    let shop = scene.regain_mysql().await;
    eventually("MySQL catches up", async || shop.stock("A").await == (2, 1, 1)).await;
}

#[tokio::test]
async fn a_hold_is_amended_again_and_again_and_its_last_cart_is_sold() {
    let mut scene = Scene::new("A=4 B=4 C=4").await;
    scene.sound.shop(1).reserve("old", "A:2").await.unwrap();
    let shop = scene.lose_mysql().await;
    for id in ["old", "new"] {
        shop.reserve(id, "A:2").await.unwrap();
        shop.send(amendment(id, 1, "B:2")).await.unwrap();
        shop.send(amendment(id, 2, "C:1")).await.unwrap();
        assert_eq!(shop.send(claim_of(id, 2)).await.reason(), "STALE");
        assert_eq!(placed(&shop.send(claim_of(id, 3)).await.unwrap()), "C:1");
    }

    let shop = scene.regain_mysql().await;
    scene.operator.enter(RolloutMode::Cutover).await;
    for (sku, unsold) in [("A", 4), ("B", 4), ("C", 2)] {
        assert_eq!(shop.stock(sku).await, (unsold, 0, unsold));
    }
    for id in ["old", "new"] {
        assert_eq!(shop.reserve(id, "A:2").await.unwrap().version, 3);
    }
}

#[tokio::test]
async fn a_cart_that_names_locations_is_granted_if_it_names_all_of_them() {
    let mut scene = Scene::new("A@x=2 A@y=1").await;
    let shop = scene.lose_mysql().await;
    assert_eq!(placed(&shop.sell("all", "A@y,x:2").await), "A@:2");
    assert!(is_unavailable(&shop.reserve("some", "A@y:1").await));

    let shop = scene.regain_mysql().await;
    eventually("the sale is booked", async || shop.stock("A@y").await == (0, 0, 0)).await;
    assert_eq!(placed(&shop.get("all").await.unwrap()), "A@y:1 A@x:1");
}

#[tokio::test]
async fn mysql_refuses_no_cart_for_want_of_units_whose_release_it_has_yet_to_get() {
    let Scene { redis: _redis, mut sound, tapped, tap, .. } = Scene::new("A=1").await;
    sound.shop(1).reserve("left", "A:1").await.unwrap();
    sound.kill().await;
    let (shop, release) = (tapped.shop(1), tap.stop_at("conn_tag:release"));
    shop.release("left").await.unwrap();
    shop.sell("next", "A:1").await;

    release.resume();
    eventually("the sale is booked", async || shop.stock("A").await == (0, 0, 0)).await;
    Operator::of(&tapped).assert_all_backed().await;
}

#[tokio::test]
async fn a_reservation_that_has_ended_is_still_answered_for() {
    let mut scene = Scene::new("A=2").await;
    scene.sound.shop(1).sell("sold", "A:1").await;
    scene.sound.shop(1).release("left").await.unwrap();
    let shop = scene.lose_mysql().await;
    assert_eq!(placed(&shop.claim("sold").await.unwrap()), "A:1");
    assert_eq!(shop.release("sold").await.reason(), "RESERVATION_CLAIMED");
    assert_eq!(shop.reserve("sold", "A:2").await.reason(), "ID_REUSED");
    assert_eq!(shop.reserve("left", "A:1").await.reason(), "RESERVATION_RELEASED");
}

#[tokio::test]
async fn a_server_without_mysql_stays_in_service_until_another_has_mysql_or_redis_goes() {
    let mut scene = Scene::new("A=1").await;
    scene.lose_mysql().await;
    let Scene { redis, sound, tapped, .. } = &mut scene;
    eventually("the server misses MySQL", async || !tapped.is_serving(STOCK).await).await;
    assert!(tapped.is_serving("").await && tapped.is_serving(CHECKOUTS).await);

    sound.restart().await;
    eventually("it gives way", async || !tapped.is_serving("").await).await;
    sound.kill().await;
    eventually("it steps in again", async || tapped.is_serving("").await).await;
    redis.kill().await;
    eventually("it has no store left", async || !tapped.is_serving("").await).await;
}
