//! Faults that other inventory systems have shipped, each from a public bug report.

use futures::future::join_all;
use stock_count::Guard;
use tokio::join;

use crate::support::*;

/// One shop as seen through two servers, which cannot settle a race in memory.
async fn two_servers() -> ([Server; 2], [Shop; 2]) {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let shops = [first.shop(1), second.shop(1)];
    ([first, second], shops)
}

/// A race is run this often, on a new SKU each time.
const ROUNDS: usize = 20;

/// Saleor 543.
#[tokio::test]
async fn of_two_carts_racing_for_the_last_units_exactly_one_wins() {
    let (servers, [a, b]) = two_servers().await;
    for n in 0..ROUNDS {
        a.set(&format!("A{n}=3")).await;
        let (lines, ids) = (format!("A{n}:2"), [format!("a{n}"), format!("b{n}")]);
        let results = join_all([a.reserve(&ids[0], &lines), b.reserve(&ids[1], &lines)]).await;
        assert_eq!((ended(&results, "OK"), ended(&results, "INSUFFICIENT_STOCK")), (1, 1));
        assert_eq!(a.stock(&format!("A{n}")).await, (3, 2, 1));
    }
    servers[0].db.audit().await;
}

/// Medusa 16502.
#[tokio::test]
async fn two_lines_of_one_sku_cannot_share_a_unit() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1").await;
    let refused = shop.reserve("r1", "A:1 A:1").await;
    assert_eq!(refused.reason(), "INSUFFICIENT_STOCK");
    assert_eq!(refused.shortages(), [(1, 0)]);
    assert_eq!(shop.stock("A").await, (1, 0, 1));
}

/// Medusa 14987.
#[tokio::test]
async fn a_line_is_split_over_locations() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=1 A@y=1").await;
    let held = shop.send(ReserveRequest { locations: names("x,y"), ..cart("r1", "A:2") }).await;
    assert_eq!(placed(&held.unwrap()), "A@x:1 A@y:1");
}

/// Vendure 4930.
#[tokio::test]
async fn carts_with_lines_in_opposite_orders_all_succeed() {
    let (servers, shops) = two_servers().await;
    shops[0].set("A=1000 B=1000").await;
    join_all((0..400).map(async |n| {
        shops[n / 2 % 2].sell(&format!("r{n}"), ["A:1 B:1", "B:1 A:1"][n % 2]).await;
    }))
    .await;
    assert_eq!(shops[0].stock("A").await, (600, 0, 600));
    assert_eq!(shops[0].stock("B").await, (600, 0, 600));
    servers[0].db.audit().await;
}

/// Mollie WooCommerce 1060.
#[tokio::test]
async fn a_late_payment_gets_its_unit_only_if_no_other_cart_holds_it() {
    for swept_or_not in [&[][..], &["--no-background"]] {
        let server = Server::start(swept_or_not).await;
        let shop = server.shop(1);
        shop.set("A=1 B=1").await;

        shop.abandon("lucky", "A:1").await;
        assert_eq!(shop.claim("lucky").await.unwrap().state(), ReservationState::Claimed);
        assert_eq!(shop.stock("A").await, (0, 0, 0));

        shop.abandon("late", "B:1").await;
        let other = shop.reserve("other", "B:1").await.unwrap();
        let refused = shop.claim("late").await;
        assert_eq!(refused.reason(), "RESERVATION_EXPIRED");
        assert_eq!(refused.shortages(), [(0, 0)]);
        assert_eq!(shop.get("other").await.unwrap(), other);
        assert_eq!(shop.stock("B").await, (1, 1, 0));
        server.db.audit().await;
    }
}

/// WooCommerce Payments 8292.
#[tokio::test]
async fn two_claims_at_once_both_succeed_and_sell_once() {
    let (_servers, [a, b]) = two_servers().await;
    for n in 0..ROUNDS {
        let (sku, id) = (format!("A{n}"), format!("r{n}"));
        a.set(&format!("{sku}=5")).await;
        a.reserve(&id, &format!("{sku}:2")).await.unwrap();
        let (first, second, third) = join!(a.claim(&id), b.claim(&id), a.claim(&id));
        let first = first.unwrap();
        assert_eq!([&second.unwrap(), &third.unwrap()], [&first; 2]);
        assert_eq!(a.stock(&sku).await, (3, 0, 3));
        let deltas: Vec<_> = a.movements(&sku).await.iter().map(|m| m.delta).collect();
        assert_eq!(deltas, [5, -2]);
    }
}

/// Mollie Magento 372.
#[tokio::test]
async fn two_releases_racing_an_expiry_give_the_unit_back_once() {
    let (servers, [a, b]) = two_servers().await;
    for n in 0..ROUNDS {
        let (sku, id) = (format!("A{n}"), format!("r{n}"));
        let lines = format!("{sku}:1");
        a.set(&format!("{sku}=1")).await;
        let ttl = ttl(Duration::from_millis(n as u64 + 1));
        a.send(ReserveRequest { ttl, ..cart(&id, &lines) }).await.unwrap();
        let (first, second, expiry) = join!(a.release(&id), b.release(&id), b.expire(&id));
        assert_eq!(ended(&[first, second, expiry], "OK"), 3);
        assert_eq!(a.state(&id).await, ReservationState::Released);
        assert_eq!(a.stock(&sku).await, (1, 0, 1));
        assert_eq!(a.reserve(&format!("next{n}"), &lines).await.reason(), "OK");
        assert_eq!(b.reserve("one too many", &lines).await.reason(), "INSUFFICIENT_STOCK");
    }
    servers[0].db.audit().await;
}

/// WooCommerce 67354.
#[tokio::test]
async fn a_cart_is_not_refused_because_of_its_own_hold() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1").await;
    let first = shop.reserve("r1", "A:1").await.unwrap();
    assert_eq!(shop.reserve("r1", "A:1").await.unwrap(), first);
    assert_eq!(shop.stock("A").await, (1, 1, 0));
}

/// WooCommerce 66244.
#[tokio::test]
async fn a_forgotten_hold_expires_across_a_restart() {
    let mut server = Server::start(&[]).await;
    server.shop(1).set("A=9").await;
    let request = ReserveRequest { ttl: ttl(Duration::from_millis(500)), ..cart("r1", "A:4") };
    server.shop(1).send(request).await.unwrap();
    server.restart().await;
    let shop = server.shop(1);
    eventually("the units are back", async || shop.stock("A").await == (9, 0, 9)).await;
    assert_eq!(shop.state("r1").await, ReservationState::Expired);
    assert_eq!(shop.reserve("r2", "A:9").await.reason(), "OK");
    server.db.audit().await;
}

/// Vendure 4803.
#[tokio::test]
async fn a_count_read_before_a_sale_never_erases_it() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=100").await;
    let read = shop.level("A").await;
    shop.sell("r1", "A:5").await;

    assert_eq!(shop.send(counts("A=100", None)).await.reason(), "GUARD_REQUIRED");
    let expected = Guard::ExpectedUnsold(read.unsold);
    assert_eq!(shop.send(counts("A=100", Some(expected))).await.reason(), "STALE");
    shop.send(counts("A=100", read.read_time.map(Guard::CountTime))).await.unwrap();
    assert_eq!(shop.stock("A").await, (95, 0, 95));
}

/// Magento inventory 2725.
#[tokio::test]
async fn releasing_a_hold_on_stock_that_is_gone_brings_none_back() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1").await;
    shop.reserve("r1", "A:1").await.unwrap();
    shop.set("A=0").await;
    assert_eq!(shop.stock("A").await, (0, 1, -1));
    assert_eq!(shop.reserve("r2", "A:1").await.reason(), "INSUFFICIENT_STOCK");
    shop.release("r1").await.unwrap();
    assert_eq!(shop.stock("A").await, (0, 0, 0));
    assert_eq!(shop.reserve("r2", "A:1").await.reason(), "INSUFFICIENT_STOCK");
    server.db.audit().await;
}

/// Vendure 1210.
#[tokio::test]
async fn an_amended_cart_counts_its_own_units_once() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=3").await;
    shop.reserve("r1", "A:1").await.unwrap();
    let three = shop.send(amendment("r1", 1, "A:3")).await.unwrap();
    let four = shop.send(amendment("r1", 2, "A:4")).await;
    assert_eq!(four.reason(), "INSUFFICIENT_STOCK");
    assert_eq!(four.shortages(), [(0, 3)]);
    assert_eq!(shop.get("r1").await.unwrap(), three);
    assert_eq!(shop.stock("A").await, (3, 3, 0));
}

/// Magento inventory 2721.
#[tokio::test]
async fn skus_that_differ_in_case_are_different_items() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("abc=1 ABC=2").await;
    shop.reserve("r1", "ABC:2").await.unwrap();
    assert_eq!(shop.stock("abc").await, (1, 0, 1));
    assert_eq!(shop.stock("ABC").await, (2, 2, 0));
}

/// Magento inventory 2454.
#[tokio::test]
async fn backorders_take_earlier_holds_into_account() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=6").await;
    shop.set_policy("A", backorder_limit(10)).await;
    assert_eq!(placed(&shop.reserve("r1", "A:4").await.unwrap()), "A:4");
    assert_eq!(placed(&shop.reserve("r2", "A:4").await.unwrap()), "A:4(backordered=2)");
}
