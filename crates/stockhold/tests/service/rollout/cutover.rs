//! Cutover mode, and the way back.

use futures::future::join_all;
use nix::sys::signal::Signal;

use super::*;
use crate::staged::Wiretap;

#[tokio::test]
async fn redis_is_kept_complete() {
    let (redis, server, shop) = shop_in(RolloutMode::Cutover, "A=10").await;
    shop.reserve("r", "A:2").await.unwrap();
    redis.until_counter("A", 8).await;
    shop.send(amendment("r", 1, "A:5")).await.unwrap();
    redis.until_counter("A", 5).await;
    shop.expire("r").await.unwrap();
    redis.until_counter("A", 10).await;
    shop.send(extension("r", HOUR)).await.unwrap();
    redis.until_counter("A", 5).await;
    shop.send(ClaimRequest { expected_version: 2, ..partial_claim("r", "A:1") }).await.unwrap();
    shop.send(adjustments("A=-2")).await.unwrap();
    redis.until_counter("A", 7).await;

    let operator = Operator::of(&server);
    operator.until_no_drift().await;
    redis.run("SET stock:1:A 20").await;
    assert_eq!(shop.reserve("s", "A:8").await.reason(), "INSUFFICIENT_STOCK");
    assert_eq!(operator.mismatch(MismatchKind::MysqlRefused).await.count, 1);
}

#[tokio::test]
async fn a_hold_whose_answer_was_lost_still_reaches_redis() {
    let (redis, sound, _) = shop_in(RolloutMode::Shadow, "A=3").await;
    let operator = Operator::of(&sound);
    operator.enter(RolloutMode::Cutover).await;
    let (tapped, tap) = Wiretap::serve(&sound.db, &redis.flags(&["--no-background"])).await;
    let (shop, commit) = (tapped.shop(1), tap.stop_at("COMMIT"));
    let lose = async {
        commit.reached().await;
        commit.lose_reply();
    };
    assert_eq!(tokio::join!(shop.reserve("r", "A:1"), lose).0.reason(), "Unavailable");
    redis.until_counter("A", 2).await;
}

#[tokio::test]
async fn freezing_and_killing_redis_fails_no_checkout() {
    let (mut redis, server, shop) = shop_in(RolloutMode::Cutover, "A=100000").await;
    let buy = async |round: &str| {
        let buyer = async |n| {
            for turn in 0..5 {
                shop.sell(&format!("{round}-{n}-{turn}"), "A:1").await;
            }
            let (kept, left) = (format!("{round}-{n}"), format!("{round}-{n}-left"));
            shop.reserve(&kept, "A:2").await.unwrap();
            shop.send(amendment(&kept, 1, "A:1")).await.unwrap();
            shop.send(extension(&kept, HOUR)).await.unwrap();
            shop.reserve(&left, "A:1").await.unwrap();
            shop.release(&left).await.unwrap();
        };
        join_all((0..20).map(buyer)).await;
    };
    buy("well").await;
    redis.signal(Signal::SIGSTOP);
    buy("frozen").await;
    shop.send(adjustments("A=1000")).await.unwrap();
    tokio::join!(buy("dying"), redis.kill());
    buy("dead").await;

    let operator = Operator::of(&server);
    assert!(operator.mismatch(MismatchKind::RedisFailed).await.count >= 220);
    assert!(operator.status(false).await.problem.starts_with("Redis failed"));
    assert_eq!(operator.kill_switch().await.reason(), "FailedPrecondition");

    redis.revive().await;
    eventually("Redis is reached", async || operator.status(false).await.problem.is_empty()).await;
    assert_eq!(operator.reconcile(false).await, Drift::default());
    assert_eq!(shop.stock("A").await, (100_600, 80, 100_520));
    assert_eq!(redis.counter("A").await, Some(100_520));
}

#[tokio::test]
async fn the_kill_switch_oversells_nothing_when_redis_is_empty_or_stale() {
    for is_stale in [false, true] {
        let (mut redis, server, shop) = shop_in(RolloutMode::Shadow, "A=3 B=0").await;
        let operator = Operator::of(&server);
        operator.enter(RolloutMode::Cutover).await;
        redis.run(if is_stale { "SAVE" } else { "PING" }).await;
        shop.reserve("held", "A:2").await.unwrap();
        shop.set("B=1").await;
        redis.until_counter("B", 1).await;
        redis.kill().await;
        redis.revive().await;

        eventually("the switch is thrown", async || operator.kill_switch().await.is_ok()).await;
        assert_eq!(shop.reserve("more", "A:2").await.reason(), "INSUFFICIENT_STOCK");
        operator.until_handed_over().await;
        assert_eq!(operator.drift().await, Drift::default());
        shop.claim("held").await.unwrap();
        shop.sell("rest", "A:1 B:1").await;
    }
}

#[tokio::test]
async fn a_server_that_cannot_hear_of_the_kill_switch_stops_deciding() {
    let (redis, sound, _) = shop_in(RolloutMode::Cutover, "A=5").await;
    let (tapped, tap) = Wiretap::serve(&sound.db, &redis.flags(PATIENT)).await;
    until_heard(&tapped).await;
    let deaf = tap.stop_at(READ_MODES);
    let operator = Operator::of(&sound);
    assert_eq!(operator.kill_switch().await.unwrap(), [1]);
    assert!(!operator.status(true).await.redis_answers_alone);

    operator.until_handed_over().await;
    assert_eq!(tapped.shop(1).reserve("r", "A:1").await.reason(), "Unavailable");
    redis.run("DECRBY stock:1:A 5").await;
    deaf.resume();
    let reserve = async || tapped.shop(1).reserve("r", "A:1").await.reason();
    eventually("the server hears", async || reserve().await != "Unavailable").await;
    assert_eq!(reserve().await, "INSUFFICIENT_STOCK");
}
