//! Shadow mode while Redis is away, perhaps with answers that MySQL has yet to hear of.

use super::*;
use crate::staged::Wiretap;

/// Redis goes, with all that it knows saved, before MySQL comes back.
async fn swap_stores(scene: &mut Scene) -> Shop {
    scene.redis.run("SAVE").await;
    scene.redis.kill().await;
    scene.regain_mysql().await
}

#[tokio::test]
async fn mysql_answers_only_for_reservations_that_have_ended() {
    let (mut redis, server, shop) = shop_in(RolloutMode::Shadow, "A=5").await;
    shop.sell("paid", "A:1").await;
    shop.reserve("held", "A:1").await.unwrap();
    redis.kill().await;
    assert!(is_unavailable(&shop.reserve("new", "A:1").await));
    assert!(is_unavailable(&shop.claim("held").await));
    shop.claim("paid").await.unwrap();
    assert_eq!(shop.release("paid").await.reason(), "RESERVATION_CLAIMED");

    let operator = Operator::of(&server);
    assert!(operator.set(RolloutMode::Cutover, false).await.starts_with("Redis failed"));
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");
    shop.claim("held").await.unwrap();
    shop.sell("new", "A:3").await;
}

#[tokio::test]
async fn mysql_contradicts_no_answer_that_only_redis_has() {
    let mut scene = Scene::new("A=3 B=1").await;
    for id in ["released", "amended", "sold"] {
        scene.sound.shop(1).reserve(id, "A:1").await.unwrap();
    }
    let shop = scene.lose_mysql().await;
    shop.release("released").await.unwrap();
    shop.send(amendment("amended", 1, "B:1")).await.unwrap();
    shop.claim("sold").await.unwrap();

    let shop = swap_stores(&mut scene).await;
    for id in ["released", "amended"] {
        assert!(is_unavailable(&shop.claim(id).await), "{id} was sold");
    }
    assert!(is_unavailable(&shop.release("sold").await));
    assert!(is_unavailable(&shop.get("sold").await));

    scene.redis.revive().await;
    scene.operator.until_no_drift().await;
    assert_eq!((shop.stock("A").await, shop.stock("B").await), ((2, 0, 2), (1, 1, 0)));
}

#[tokio::test]
async fn a_forced_cut_over_drops_no_sale_that_only_redis_has() {
    let mut scene = Scene::new("A=3").await;
    scene.sound.shop(1).reserve("contested", "A:1").await.unwrap();
    let shop = scene.lose_mysql().await;
    shop.claim("contested").await.unwrap();
    shop.sell("sold", "A:1").await;

    let (shop, operator) = (swap_stores(&mut scene).await, &scene.operator);
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");
    shop.release("contested").await.unwrap();
    assert!(operator.set(RolloutMode::Mysql, false).await.starts_with("Redis failed"));

    scene.redis.revive().await;
    let unbacked = operator.mismatch(MismatchKind::Unbacked).await;
    assert_eq!(unbacked.examples[0].reservation_id, "contested");
    eventually("the other sale is booked", async || shop.stock("A").await == (2, 0, 2)).await;
    shop.release("contested").await.unwrap();
    operator.until_no_drift().await;
    shop.send(adjustments("A=-1")).await.unwrap();
    scene.redis.until_counter("A", 1).await;
    operator.enter(RolloutMode::Mysql).await;
}

#[tokio::test]
async fn a_sale_after_a_forced_cut_over_is_reported_if_redis_had_released_the_hold() {
    let mut scene = Scene::new("A=1").await;
    scene.sound.shop(1).reserve("r", "A:1").await.unwrap();
    scene.lose_mysql().await.release("r").await.unwrap();

    let (shop, operator) = (swap_stores(&mut scene).await, &scene.operator);
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");
    shop.claim("r").await.unwrap();
    // So that the news of the sale is lost, and does not race with the answer that Redis owes.
    operator.mismatch(MismatchKind::RedisFailed).await;
    scene.redis.revive().await;
    assert_eq!(operator.mismatch(MismatchKind::Unbacked).await.examples[0].reservation_id, "r");
}

#[tokio::test]
async fn such_a_sale_is_also_reported_if_redis_hears_of_it_before_it_has_paid() {
    let mut scene = Scene::new("A=1 B=1").await;
    scene.sound.shop(1).reserve("r", "A:1").await.unwrap();
    scene.lose_mysql().await.release("r").await.unwrap();
    scene.redis.run("SAVE").await;
    scene.redis.kill().await;
    scene.tapped.kill().await;
    let (server, tap) = Wiretap::serve(&scene.sound.db, &scene.redis.flags(&[])).await;
    let (shop, operator) = (server.shop(1), Operator::of(&server));
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");

    let chore = tap.stop_at("conn_tag:read");
    scene.redis.revive().await;
    chore.reached().await;
    shop.claim("r").await.unwrap();
    shop.reserve("witness", "B:1").await.unwrap();
    scene.redis.until_counter("B", 0).await;
    chore.resume();
    assert_eq!(operator.mismatch(MismatchKind::Unbacked).await.examples[0].reservation_id, "r");
}

#[tokio::test]
async fn a_server_without_redis_finishes_a_move_only_by_force() {
    let (_redis, server, _) = shop_in(RolloutMode::Cutover, "A=1").await;
    let plain = server.db.serve(&[]).await;
    let operator = Operator::of(&plain);
    assert_eq!(operator.set(RolloutMode::Mysql, false).await, "this server has no --redis-url");
    assert_eq!(operator.set(RolloutMode::Mysql, true).await, "");
}

#[tokio::test]
async fn a_cut_over_that_was_forced_without_redis_still_ends_the_answers_that_it_gives_alone() {
    for is_finished_elsewhere in [false, true] {
        let mut scene = Scene::new("A=2").await;
        let shop = scene.lose_mysql().await;
        let dir = tempfile::TempDir::new().unwrap();
        let link = dir.path().join("link");
        let home = scene.redis.dir().to_str().unwrap();
        let url = scene.redis.url.replace(home, link.to_str().unwrap());
        let mut forcer = scene.sound.db.serve(&["--redis-url", &url]).await;
        assert_eq!(Operator::of(&forcer).set(RolloutMode::Cutover, true).await, "");
        shop.reserve("alone", "A:1").await.unwrap();

        if is_finished_elsewhere {
            forcer.kill().await;
            scene.sound.restart().await;
            Operator::of(&scene.sound).enter(RolloutMode::Mysql).await;
        } else {
            std::os::unix::fs::symlink(home, link).unwrap();
        }
        // Polling with carts would queue the last one behind all the others for MySQL.
        let is_closed = async || scene.redis.ask(&["HEXISTS", "stockhold:1:fence", "closed"]).await;
        eventually("the fence is closed", is_closed).await;
        assert!(is_unavailable(&shop.reserve("late", "A:1").await));
    }
}
