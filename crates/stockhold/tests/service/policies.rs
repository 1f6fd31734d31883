//! Safety stock, backorders, untracked levels, paused locations and shortfalls.

use crate::support::*;

#[tokio::test]
async fn safety_stock_is_never_offered() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=10").await;
    shop.reserve("r1", "A:1").await.unwrap();
    shop.set_policy("A", safety_stock(7)).await;
    assert_eq!(shop.stock("A").await, (10, 1, 2));
    assert_eq!(shop.reserve("r2", "A:3").await.shortages(), [(0, 2)]);
    shop.reserve("r2", "A:2").await.unwrap();
    assert!(!shop.level("A").await.sellable);

    shop.set_policy("A", safety_stock(0)).await;
    assert_eq!(placed(&shop.reserve("r3", "A:7").await.unwrap()), "A:7");
    server.db.audit().await;
}

#[tokio::test]
async fn backorders_sell_below_zero_down_to_their_limit() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=2").await;
    shop.set_policy("A", backorder_limit(3)).await;
    assert_eq!(placed(&shop.sell("r1", "A:1 A:3").await), "A:1 A:3(backordered=2)");
    assert_eq!(shop.stock("A").await, (-2, 0, -2));
    assert!(shop.level("A").await.sellable);
    assert_eq!(shop.reserve("r2", "A:2").await.shortages(), [(0, 1)]);
    assert_eq!(placed(&shop.sell("r2", "A:1").await), "A:1(backordered=1)");
    assert!(!shop.level("A").await.sellable);
    server.db.audit().await;
}

#[tokio::test]
async fn whether_units_are_counted_is_settled_when_they_are_reserved() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=5").await;
    shop.reserve("counted", "A:2").await.unwrap();
    shop.set_policy("A", untracked(true)).await;
    assert_eq!(placed(&shop.reserve("uncounted", "A:1000").await.unwrap()), "A:1000");
    assert_eq!(shop.stock("A").await, (5, 2, 3));

    shop.claim("counted").await.unwrap();
    shop.set_policy("A", untracked(false)).await;
    assert_eq!(placed(&shop.claim("uncounted").await.unwrap()), "A:1000");
    assert_eq!(shop.stock("A").await, (3, 0, 3));
    assert_eq!(shop.movements("A").await.iter().map(|m| m.delta).collect::<Vec<_>>(), [5, -2]);
    server.db.audit().await;
}

#[tokio::test]
async fn a_policy_change_leaves_unset_fields_alone_and_needs_known_names() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=1 B@y=1").await;
    shop.set_policy("A@y", safety_stock(2)).await;
    shop.set_policy("A@y", backorder_limit(3)).await;
    let level = shop.level("A@y").await;
    let all = Policy { safety_stock: Some(2), backorder_limit: Some(3), untracked: Some(false) };
    assert_eq!((level.unsold, level.policy), (0, Some(all)));

    for (level, reason) in [("C@x", "UNKNOWN_SKU"), ("A@moon", "UNKNOWN_LOCATION")] {
        assert_eq!(shop.send(policy_change(level, all)).await.reason(), reason);
    }
}

#[tokio::test]
async fn a_paused_location_takes_no_new_holds_but_honours_those_it_has() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=5 A@y=1 gift@x=0").await;
    shop.set_policy("gift@x", untracked(true)).await;
    shop.reserve("live", "A@x:1").await.unwrap();
    shop.abandon("late", "A@x:1").await;
    shop.pause("x", true).await;

    assert!(!shop.level("A@x").await.sellable);
    assert_eq!(shop.reserve("r1", "A@x:1 gift:1").await.shortages(), [(0, 0), (1, 0)]);
    assert_eq!(placed(&shop.reserve("r1", "A@x,y:1").await.unwrap()), "A@y:1");
    assert_eq!(shop.claim("late").await.reason(), "RESERVATION_EXPIRED");
    assert_eq!(placed(&shop.claim("live").await.unwrap()), "A@x:1");

    let kept = shop.send(location("x", Some(3), None)).await.unwrap();
    assert_eq!((kept.priority, kept.paused), (Some(3), Some(true)));
    shop.pause("x", false).await;
    assert_eq!(placed(&shop.reserve("r2", "A:4").await.unwrap()), "A@x:4");
    server.db.audit().await;
}

#[tokio::test]
async fn a_pause_or_a_policy_binds_a_second_server_at_once() {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let (admin, checkout) = (first.shop(1), second.shop(1));
    admin.set("A@x=100 A@y=100").await;
    for round in 0..10 {
        let take = async |step| {
            placed(&checkout.reserve(&format!("{round}-{step}"), "A:1").await.unwrap())
        };
        assert_eq!(take(0).await, "A@x:1");
        admin.pause("x", true).await;
        assert_eq!(take(1).await, "A@y:1");
        admin.pause("x", false).await;
        assert_eq!(take(2).await, "A@x:1");
        admin.set_policy("A@x", safety_stock(100)).await;
        assert_eq!(take(3).await, "A@y:1");
        admin.set_policy("A@x", untracked(true)).await;
        assert_eq!(take(4).await, "A@x:1");
        admin.set_policy("A@x", untracked(false)).await;
        assert_eq!(take(5).await, "A@y:1");
        admin.set_policy("A@x", safety_stock(0)).await;
    }
    assert_eq!(admin.stock("A@x").await, (100, 20, 80));
    first.db.audit().await;
}

#[tokio::test]
async fn the_last_to_claim_bear_the_shortfall_when_stock_was_lowered_under_their_holds() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=6").await;
    for id in ["r1", "r2", "r3"] {
        shop.reserve(id, "A:2").await.unwrap();
    }
    shop.set("A=3").await;
    assert_eq!(placed(&shop.claim("r3").await.unwrap()), "A:2");
    assert_eq!(placed(&shop.claim("r1").await.unwrap()), "A:2(shortfall=1)");
    assert_eq!(placed(&shop.claim("r2").await.unwrap()), "A:2(shortfall=2)");
    assert_eq!(placed(&shop.get("r1").await.unwrap()), "A:2(shortfall=1)");
    assert_eq!(shop.stock("A").await, (-3, 0, -3));
    server.db.audit().await;
}
