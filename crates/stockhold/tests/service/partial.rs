//! Holding part of a cart, and selling part of a hold.

use crate::support::*;

#[tokio::test]
async fn a_partial_reserve_holds_what_there_is_unless_that_is_nothing() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=2 B=0 C=5").await;
    let partial = |id, lines| ReserveRequest { allow_partial: true, ..cart(id, lines) };

    let held = shop.send(partial("r1", "A:3 B:1 C:1")).await.unwrap();
    assert_eq!((placed(&held), &held.lines), ("A:2 C:1".into(), &lines("A:3 B:1 C:1")));

    let nothing = shop.send(partial("r2", "A:1 B:1")).await;
    assert_eq!(nothing.reason(), "INSUFFICIENT_STOCK");
    assert_eq!(nothing.shortages(), [(0, 0), (1, 0)]);
    assert_eq!(shop.send(partial("r2", "C:1 typo:1")).await.reason(), "UNKNOWN_SKU");

    shop.set("A=9 B=9").await;
    assert_eq!(shop.send(partial("r1", "A:3 B:1 C:1")).await.unwrap(), held, "a repeat");
    assert_eq!(placed(&shop.claim("r1").await.unwrap()), "A:2 C:1");
}

#[tokio::test]
async fn a_partial_claim_sells_the_named_units_and_frees_the_rest() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=2 A@y=2 B@x=1").await;
    let held = shop.reserve("r1", "A:4 B:1").await.unwrap();
    for too_much in ["A:5", "A@y:3", "A:3 A:2", "B@y:1", "C:1", "A@moon:1"] {
        assert_eq!(shop.send(partial_claim("r1", too_much)).await.reason(), "NOT_HELD");
    }
    assert_eq!(shop.get("r1").await.unwrap(), held);

    let sold = shop.send(partial_claim("r1", "A:1 A@x:2")).await.unwrap();
    assert_eq!(placed(&sold), "A@x:2 A@y:1");
    assert_eq!(shop.stock("A@x").await, (0, 0, 0));
    assert_eq!(shop.stock("A@y").await, (1, 0, 1));
    assert_eq!(shop.stock("B@x").await, (1, 0, 1));

    assert_eq!(shop.send(partial_claim("r1", "A:3")).await.unwrap(), sold, "the same units");
    for other in [claim("r1"), partial_claim("r1", "A:2"), partial_claim("r1", "A:5")] {
        assert_eq!(shop.send(other).await.reason(), "RESERVATION_CLAIMED");
    }
    server.db.audit().await;
}

#[tokio::test]
async fn a_partial_claim_gives_up_backordered_units_first() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=2").await;
    shop.set_policy("A", backorder_limit(3)).await;
    assert_eq!(placed(&shop.reserve("r1", "A:5").await.unwrap()), "A:5(backordered=3)");
    let sold = shop.send(partial_claim("r1", "A:3")).await.unwrap();
    assert_eq!(placed(&sold), "A:3(backordered=1)");
}

#[tokio::test]
async fn a_late_claim_needs_only_the_units_it_names_but_needs_them_where_they_were() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=3 A@y=9").await;
    shop.abandon("late", "A:3").await;
    shop.reserve("other", "A@x:1").await.unwrap();

    let whole = shop.claim("late").await;
    assert_eq!(whole.reason(), "RESERVATION_EXPIRED");
    assert_eq!(whole.shortages(), [(0, 2)]);
    assert_eq!(placed(&shop.send(partial_claim("late", "A:2")).await.unwrap()), "A@x:2");
    assert_eq!(shop.stock("A@x").await, (1, 1, 0));
}
