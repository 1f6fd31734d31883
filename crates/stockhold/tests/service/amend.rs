//! Changing a hold's cart, and its expiry.

use crate::support::*;

#[tokio::test]
async fn an_amend_replaces_the_cart_and_keeps_the_expiry() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=5 B=5 C=5").await;
    let first = shop.reserve("r1", "A:3 B:3").await.unwrap();
    let second = shop.send(amendment("r1", 1, "C:2 B:1")).await.unwrap();

    assert_eq!((second.version, placed(&second)), (2, "C:2 B:1".into()));
    assert_eq!(second.lines, lines("C:2 B:1"));
    assert_eq!((second.create_time, second.expire_time), (first.create_time, first.expire_time));
    for (sku, held) in [("A", 0), ("B", 1), ("C", 2)] {
        assert_eq!(shop.stock(sku).await, (5, held, 5 - held));
    }
    assert_eq!(shop.reserve("r1", "A:3 B:3").await.unwrap(), second, "the first Reserve again");
    assert_eq!(shop.reserve("r1", "C:2 B:1").await.reason(), "ID_REUSED");
    server.db.audit().await;
}

#[tokio::test]
async fn a_delayed_amend_or_claim_cannot_act_on_a_newer_cart() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=9").await;
    shop.reserve("r1", "A:1").await.unwrap();
    shop.send(amendment("r1", 1, "A:2")).await.unwrap();
    let latest = shop.send(amendment("r1", 2, "A:3")).await.unwrap();

    assert_eq!(shop.send(amendment("r1", 2, "A:3")).await.unwrap(), latest, "a repeat");
    for (version, lines) in [(1, "A:2"), (1, "A:3"), (2, "A:4"), (4, "A:3")] {
        assert_eq!(shop.send(amendment("r1", version, lines)).await.reason(), "STALE");
    }
    let paid_for = |expected_version| ClaimRequest { expected_version, ..claim("r1") };
    for version in [0, 1, 2, 4] {
        assert_eq!(shop.send(paid_for(version)).await.reason(), "STALE");
    }
    assert_eq!(placed(&shop.send(paid_for(3)).await.unwrap()), "A:3");
}

#[tokio::test]
async fn a_cart_keeps_its_own_units_through_a_pause_or_a_deficit() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=9 B@y=3").await;
    shop.reserve("r1", "A:3 B:3").await.unwrap();
    shop.pause("x", true).await;
    shop.set("B@y=0").await;

    assert_eq!(placed(&shop.send(amendment("r1", 1, "A:2 B:2")).await.unwrap()), "A@x:2 B@y:2");
    assert_eq!(shop.send(amendment("r1", 2, "A:3 B:3")).await.shortages(), [(0, 2), (1, 2)]);
    server.db.audit().await;
}

#[tokio::test]
async fn an_extension_counts_from_now_never_shortens_and_ends_within_the_longest_hold() {
    let server = Server::start(&["--default-ttl", "2h", "--max-hold", "5h"]).await;
    let shop = server.shop(1);
    shop.set("A=2").await;
    let for_hours = |id, hours| ReserveRequest { ttl: ttl(HOUR * hours), ..cart(id, "A:1") };
    let held = shop.send(for_hours("r1", 1)).await.unwrap();
    assert_eq!(shop.send(extension("r1", HOUR / 2)).await.unwrap(), held);

    let by_default = ExtendRequest { ttl: None, ..extension("r1", HOUR) };
    for (request, hours) in [(by_default, 2), (extension("r1", HOUR * 4), 4)] {
        let before = instant(Some(shop.now("A").await));
        let extended = shop.send(request).await.unwrap();
        let after = instant(Some(shop.now("A").await));
        assert!((before..=after).contains(&(instant(extended.expire_time) - HOUR * hours)));
        assert_eq!(extended, Reservation { expire_time: extended.expire_time, ..held.clone() });
    }

    assert_eq!(shop.send(extension("r1", HOUR * 5)).await.bad_fields(), ["ttl"]);
    assert_eq!(shop.send(for_hours("r2", 6)).await.bad_fields(), ["ttl"]);
    assert_eq!(shop.send(for_hours("r2", 5)).await.reason(), "OK");
}

#[tokio::test]
async fn an_extended_hold_outlives_its_first_expiry() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=2").await;
    let mut feed = shop.watch("").await.unwrap();
    for id in ["extended", "left"] {
        let ttl = ttl(Duration::from_millis(500));
        shop.send(ReserveRequest { ttl, ..cart(id, "A:1") }).await.unwrap();
    }
    shop.send(extension("extended", HOUR)).await.unwrap();

    feed.until(|feed| feed.reservations.iter().any(|swept| swept.reservation_id == "left")).await;
    assert_eq!(shop.state("extended").await, ReservationState::Held);
    assert_eq!(shop.reserve("r2", "A:2").await.shortages(), [(0, 1)]);
    server.db.audit().await;
}

#[tokio::test]
async fn an_expired_hold_is_extended_only_while_its_units_are_free() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=2").await;
    shop.abandon("r1", "A:2").await;
    shop.reserve("other", "A:1").await.unwrap();
    let refused = shop.send(extension("r1", HOUR)).await;
    assert_eq!(refused.reason(), "RESERVATION_EXPIRED");
    assert_eq!(refused.shortages(), [(0, 1)]);

    shop.release("other").await.unwrap();
    assert_eq!(shop.send(extension("r1", HOUR)).await.unwrap().state(), ReservationState::Held);
    assert_eq!(shop.stock("A").await, (2, 2, 0));
}
