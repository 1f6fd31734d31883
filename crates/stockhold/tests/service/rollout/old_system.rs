//! Counters that were there before, and the holds that only show in them.

use super::*;

/// The ledger has 10 units of A, of which the old system holds 3.
async fn with_old_holds() -> (Redis, Server, Shop, Operator) {
    let (redis, server, shop) = shop_in(RolloutMode::Mysql, "A=10").await;
    redis.run("SET stock:1:A 7").await;
    let operator = Operator::of(&server);
    (redis, server, shop, operator)
}

#[tokio::test]
async fn old_holds_are_never_sold_twice_and_cut_over_waits_for_them() {
    let (redis, _server, shop, operator) = with_old_holds().await;
    assert!(operator.set(RolloutMode::Cutover, false).await.contains("drift"));
    operator.enter(RolloutMode::Shadow).await;
    shop.send(adjustments("A=2")).await.unwrap();
    let partial = ReserveRequest { allow_partial: true, ..cart("r", "A:12") };
    for _ in 0..2 {
        assert_eq!(placed(&shop.send(partial.clone()).await.unwrap()), "A:9");
    }
    shop.claim("r").await.unwrap();

    let left = SkuDrift { sku: "A".into(), counter: Some(0), mysql_free: 3, taken_by_others: 3 };
    assert_eq!(operator.reconcile(false).await.sku_examples, [left]);
    operator.until_handed_over().await;
    assert_eq!(shop.reserve("s", "A:1").await.reason(), "INSUFFICIENT_STOCK");
    for mode in [RolloutMode::Cutover, RolloutMode::Mysql] {
        assert_eq!(operator.set(mode, false).await, "drift in 1 SKUs and 0 holds");
    }

    redis.run("INCRBY stock:1:A 3").await;
    assert_eq!(operator.set(RolloutMode::Cutover, false).await, "");
    shop.sell("s", "A:3").await;
}

#[tokio::test]
async fn an_old_hold_that_was_sold_is_recorded_and_then_handed_back() {
    let (redis, _server, shop, operator) = with_old_holds().await;
    operator.enter(RolloutMode::Shadow).await;
    shop.send(adjustments("A=-3")).await.unwrap();
    assert_eq!(operator.reconcile(true).await, Drift::default());
    assert_eq!(redis.counter("A").await, Some(7));
}

#[tokio::test]
async fn force_cuts_over_in_spite_of_drift() {
    let (_redis, _server, shop, operator) = with_old_holds().await;
    operator.enter(RolloutMode::Shadow).await;
    assert_eq!(operator.set(RolloutMode::Cutover, true).await, "");
    shop.reserve("r", "A:10").await.unwrap();
    assert_eq!(operator.mismatch(MismatchKind::RedisRefused).await.count, 1);
}

#[tokio::test]
async fn counters_that_are_missing_or_old_are_brought_up_to_date_on_entering_shadow_mode() {
    let (redis, server, shop) = shop_in(RolloutMode::Mysql, "OLD=10 MISSING=4").await;
    let counters = async || (redis.counter("OLD").await, redis.counter("MISSING").await);
    redis.run("SET stock:1:OLD 10").await;
    shop.sell("sold", "OLD:3").await;
    shop.reserve("held", "OLD:2 MISSING:1").await.unwrap();
    let operator = Operator::of(&server);
    operator.enter(RolloutMode::Shadow).await;
    assert_eq!(counters().await, (Some(5), Some(3)));

    operator.enter(RolloutMode::Mysql).await;
    shop.claim("held").await.unwrap();
    shop.set("OLD=50").await;
    shop.reserve("new", "MISSING:2").await.unwrap();
    assert_eq!(counters().await, (Some(5), Some(3)), "mysql mode touched Redis");
    operator.enter(RolloutMode::Shadow).await;
    assert_eq!(counters().await, (Some(50), Some(1)));
    assert_eq!(operator.drift().await, Drift::default());
}

#[tokio::test]
async fn a_key_that_is_no_counter_fails_only_its_own_carts_and_is_left_alone() {
    let (redis, server, shop) = shop_in(RolloutMode::Shadow, "A=5 B=5").await;
    shop.reserve("before", "A:1 B:1").await.unwrap();
    redis.run("SET stock:1:A five").await;
    assert_eq!(shop.reserve("r", "A:1 B:1").await.reason(), "Unavailable");
    shop.release("before").await.unwrap();
    shop.sell("s", "B:5").await;

    let operator = Operator::of(&server);
    let failure = operator.mismatch(MismatchKind::RedisFailed).await.examples.remove(0);
    assert!(failure.detail.contains("\"A\" is not an integer"), "{failure:?}");
    assert_eq!(operator.reconcile(true).await.sku_examples[0].counter, None);
    assert_eq!(redis.ask::<String>(&["GET", "stock:1:A"]).await, "five");
}
