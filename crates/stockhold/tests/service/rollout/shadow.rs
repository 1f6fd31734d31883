//! Shadow mode while both stores are well.

use futures::future::join_all;

use super::*;

async fn shadowed(stock: &str) -> (Redis, Server, Shop) {
    shop_in(RolloutMode::Shadow, stock).await
}

#[tokio::test]
async fn every_operation_reaches_both_stores_and_a_repeat_changes_neither() {
    let (redis, server, shop) = shadowed("A=10 B=5").await;
    let both = async || (redis.counter("A").await.unwrap(), shop.stock("A").await);
    for _ in 0..2 {
        assert_eq!(placed(&shop.reserve("r", "A:2 B:1 A:1").await.unwrap()), "A:2 B:1 A:1");
        assert_eq!(both().await, (7, (10, 3, 7)));
    }
    assert_eq!(shop.reserve("r", "A:1").await.reason(), "ID_REUSED");
    for _ in 0..2 {
        shop.send(amendment("r", 1, "A:10")).await.unwrap();
        shop.send(extension("r", HOUR)).await.unwrap();
        assert_eq!((both().await, redis.counter("B").await), ((0, (10, 10, 0)), Some(5)));
    }
    for _ in 0..2 {
        shop.send(ClaimRequest { expected_version: 2, ..partial_claim("r", "A:4") }).await.unwrap();
        assert_eq!(both().await, (6, (6, 0, 6)));
    }
    shop.reserve("s", "A:6").await.unwrap();
    for _ in 0..2 {
        shop.release("s").await.unwrap();
        assert_eq!(both().await, (6, (6, 0, 6)));
    }
    assert_eq!(shop.reserve("s", "A:6").await.reason(), "RESERVATION_RELEASED");
    assert_eq!(shop.reserve("t", "A:1 Z:1").await.reason(), "UNKNOWN_SKU");
    assert_eq!(shop.claim("t").await.reason(), "UNKNOWN_RESERVATION");

    let status = Operator::of(&server).status(false).await;
    assert_eq!((status.mismatches, status.drift), (vec![], Some(Drift::default())));
    assert!(status.agreed >= 10 && status.mysql_latency.unwrap().calls >= 10);
}

#[tokio::test]
async fn a_cart_is_atomic_in_redis() {
    let (redis, _server, shop) = shadowed("A=30 B=10").await;
    let ids: Vec<_> = (0..40).map(|n| format!("r{n}")).collect();
    let results = join_all(ids.iter().map(|id| shop.reserve(id, "A:1 B:1"))).await;
    assert_eq!((ended(&results, "OK"), ended(&results, "INSUFFICIENT_STOCK")), (10, 30));
    assert_eq!((redis.counter("A").await, redis.counter("B").await), (Some(20), Some(0)));
    assert_eq!(shop.reserve("x", "A:15 B:1 A:15").await.shortages(), [(1, 0), (2, 5)]);
}

#[tokio::test]
async fn a_hold_expires_in_redis_and_a_late_claim_needs_its_units_there() {
    let (redis, _server, shop) = shadowed("A=1").await;
    shop.abandon("late", "A:1").await;
    redis.until_counter("A", 1).await;

    redis.run("DECR stock:1:A").await;
    let refused = shop.claim("late").await;
    assert_eq!(
        (refused.reason().as_str(), refused.shortages()),
        ("RESERVATION_EXPIRED", vec![(0, 0)])
    );
    redis.run("INCR stock:1:A").await;
    shop.claim("late").await.unwrap();
    assert_eq!((redis.counter("A").await, shop.stock("A").await), (Some(0), (0, 0, 0)));
}

#[tokio::test]
async fn a_repeat_that_redis_has_forgotten_is_still_a_repeat() {
    let (redis, server, shop) = shop_in(RolloutMode::Mysql, "A=1 B=2").await;
    shop.sell("last", "A:1").await;
    shop.sell("first", "B:1").await;
    let operator = Operator::of(&server);
    operator.enter(RolloutMode::Shadow).await;
    for (id, cart) in [("last", "A:1"), ("first", "B:1")] {
        assert_eq!(shop.reserve(id, cart).await.unwrap().state(), ReservationState::Claimed);
    }
    assert_eq!((redis.counter("A").await, redis.counter("B").await), (Some(0), Some(1)));
}

#[tokio::test]
async fn a_counter_follows_stock_policies_and_pauses_over_all_locations() {
    let (redis, server, shop) = shadowed("A@x=5 A@y=3").await;
    shop.reserve("r", "A@y:2").await.unwrap();
    assert_eq!(redis.counter("A").await, Some(6));
    let restock = adjustments("A@x=4");
    for _ in 0..2 {
        shop.send(restock.clone()).await.unwrap();
        assert_eq!(redis.counter("A").await, Some(10));
    }
    shop.set_policy("A@x", safety_stock(3)).await;
    shop.set_policy("A@y", backorder_limit(1)).await;
    assert_eq!(redis.counter("A").await, Some(8));
    shop.pause("y", true).await;
    assert_eq!(redis.counter("A").await, Some(6));
    shop.release("r").await.unwrap();
    redis.until_counter("A", 6).await;

    shop.set("B@x=1000000000000000 C@x=0").await;
    assert_eq!(redis.counter("B").await, Some(1_000_000_000_000_000));
    shop.set_policy("C@x", untracked(true)).await;
    shop.sell("s", "B:1000000000 C:50").await;
    assert_eq!(
        (redis.counter("B").await, redis.counter("C").await),
        (Some(999_999_000_000_000), Some(0))
    );
    assert_eq!(Operator::of(&server).drift().await, Drift::default());
}

#[tokio::test]
async fn mysql_refuses_a_cart_whose_locations_lack_what_the_counter_has() {
    let (redis, server, shop) = shadowed("A@x=1 A@y=5").await;
    assert_eq!(shop.reserve("r", "A@x:2").await.shortages(), [(0, 1)]);
    assert_eq!(redis.counter("A").await, Some(6));
    assert_eq!(Operator::of(&server).mismatch(MismatchKind::Location).await.count, 1);
    assert_eq!(placed(&shop.reserve("r", "A:2").await.unwrap()), "A@x:1 A@y:1");
}

#[tokio::test]
async fn a_partial_cart_gets_what_there_is() {
    let (redis, _server, shop) = shadowed("A=2 B=0").await;
    let partial = |id| ReserveRequest { allow_partial: true, ..cart(id, "A:5 B:1") };
    assert_eq!(placed(&shop.send(partial("r")).await.unwrap()), "A:2");
    assert_eq!((redis.counter("A").await, redis.counter("B").await), (Some(0), Some(0)));
    assert_eq!(shop.send(partial("s")).await.reason(), "INSUFFICIENT_STOCK");
}

#[tokio::test]
async fn planted_mismatches_are_reported_and_nothing_is_oversold() {
    let (redis, server, shop) = shadowed("LOW=5 HIGH=1").await;
    redis.run("MSET stock:1:LOW 0 stock:1:HIGH 9").await;
    assert_eq!(shop.reserve("low", "LOW:1").await.reason(), "INSUFFICIENT_STOCK");
    assert_eq!(shop.reserve("high", "HIGH:2").await.reason(), "INSUFFICIENT_STOCK");

    let operator = Operator::of(&server);
    for (kind, id, detail) in [
        (MismatchKind::RedisRefused, "low", "\"LOW\":1"),
        (MismatchKind::MysqlRefused, "high", "\"HIGH\":2"),
    ] {
        let MismatchTotal { count, examples, .. } = operator.mismatch(kind).await;
        assert_eq!((count, &*examples[0].reservation_id, &*examples[0].detail), (1, id, detail));
    }
    for n in 0..20 {
        shop.reserve(&format!("more{n}"), "HIGH:2").await.unwrap_err();
    }
    assert_eq!(operator.mismatch(MismatchKind::MysqlRefused).await.examples.len(), 5);
    assert_eq!(operator.reconcile(true).await, Drift::default());
    assert_eq!((redis.counter("LOW").await, redis.counter("HIGH").await), (Some(5), Some(1)));
}
