//! Claims that Redis answers alone.

use super::*;
use crate::staged::Wiretap;

/// Returns once every [`brief`] hold made so far has run out. It needs a unit of W.
async fn outlast_brief_holds(shop: &Shop) {
    shop.send(brief("witness", "W:1")).await.unwrap();
    until_expired(shop, "witness").await;
}

#[tokio::test]
async fn a_sale_without_mysql_outlives_its_hold_and_reaches_the_ledger_once() {
    let mut scene = Scene::new("A=7 W=1").await;
    for id in ["whole", "part"] {
        scene.sound.shop(1).send(brief(id, "A:2")).await.unwrap();
    }
    let shop = scene.lose_mysql().await;
    shop.send(brief("new", "A:3")).await.unwrap();
    let claim_all = async |shop: &Shop| {
        assert_eq!(placed(&shop.claim("whole").await.unwrap()), "A:2");
        assert_eq!(placed(&shop.send(partial_claim("part", "A:1")).await.unwrap()), "A:1");
        assert_eq!(placed(&shop.claim("new").await.unwrap()), "A:3");
    };
    claim_all(&shop).await;
    outlast_brief_holds(&shop).await;
    claim_all(&shop).await;
    assert_eq!(shop.state("whole").await, ReservationState::Claimed);
    assert_eq!(shop.claim("part").await.reason(), "RESERVATION_CLAIMED");
    assert_eq!(shop.release("new").await.reason(), "RESERVATION_CLAIMED");
    assert_eq!(shop.reserve("more", "A:2").await.reason(), "INSUFFICIENT_STOCK");

    let shop = scene.regain_mysql().await;
    scene.operator.enter(RolloutMode::Cutover).await;
    assert_eq!(shop.stock("A").await, (1, 0, 1));
    claim_all(&shop).await;
    assert_eq!(shop.stock("A").await, (1, 0, 1));
    scene.redis.until_counter("A", 1).await;
    scene.operator.assert_all_backed().await;
    scene.sound.db.audit().await;
}

#[tokio::test]
async fn no_later_cart_gets_the_location_of_a_sale_whose_hold_ran_out_in_mysql() {
    let mut scene = Scene::new("A@x=1 A@y=2 W=1").await;
    scene.sound.shop(1).send(brief("sold", "A:1")).await.unwrap();
    let shop = scene.lose_mysql().await;
    shop.reserve("during", "A:1").await.unwrap();
    assert_eq!(placed(&shop.claim("sold").await.unwrap()), "A@x:1");
    outlast_brief_holds(&shop).await;

    let shop = scene.regain_mysql().await;
    assert_eq!(placed(&shop.reserve("after", "A:1").await.unwrap()), "A@y:1");
    scene.operator.until_no_drift().await;
    assert_eq!((shop.stock("A@x").await, shop.stock("A@y").await), ((0, 0, 0), (2, 2, 0)));
}

#[tokio::test]
async fn a_sale_that_the_ledger_cannot_take_is_drift_until_it_can() {
    let mut scene = Scene::new("A=1").await;
    let shop = scene.lose_mysql().await;
    scene.redis.run("SET stock:1:A 2").await;
    shop.sell("r", "A:2").await;

    let (shop, operator) = (scene.regain_mysql().await, &scene.operator);
    assert_eq!(operator.mismatch(MismatchKind::Unbacked).await.examples[0].reservation_id, "r");
    assert_eq!(operator.reconcile(false).await.reservation_ids, ["r"]);
    assert!(operator.set(RolloutMode::Cutover, false).await.contains("1 holds"));
    assert_eq!(shop.release("r").await.reason(), "RESERVATION_CLAIMED");
    assert_eq!(shop.reserve("more", "A:1").await.reason(), "INSUFFICIENT_STOCK");

    shop.send(adjustments("A=1")).await.unwrap();
    operator.until_no_drift().await;
    assert_eq!(shop.stock("A").await, (0, 0, 0));
}

#[tokio::test]
async fn redis_alone_sells_no_hold_that_mysql_may_be_releasing() {
    let Scene { redis, sound, tapped, tap, .. } = Scene::new("A=1").await;
    let (patient, its_tap) = Wiretap::serve(&sound.db, &redis.flags(PATIENT)).await;
    sound.shop(1).reserve("r", "A:1").await.unwrap();
    let (releaser, release) = (patient.shop(1), its_tap.stop_at("conn_tag:release"));
    let claim = async {
        release.reached().await;
        tap.stop_at("conn_tag:claim");
        tapped.shop(1).claim("r").await
    };
    assert!(is_unavailable(&tokio::join!(releaser.release("r"), claim).1));
}
