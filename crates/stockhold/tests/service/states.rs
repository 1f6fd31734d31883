//! A reservation's states, and what each call does in each.

use ReservationState::{Claimed, Expired, Held, Released};
use futures::future::join_all;

use crate::support::*;

/// What a call does: `Ok` with the state it leads to, `REPEAT`, or a refusal.
type Cell = Result<ReservationState, &'static str>;
const REPEAT: Cell = Err("OK");
const UNKNOWN: Cell = Err("UNKNOWN_RESERVATION");
const EXPIRED: Cell = Err("RESERVATION_EXPIRED");
const CLAIMED: Cell = Err("RESERVATION_CLAIMED");
const RELEASED: Cell = Err("RESERVATION_RELEASED");

const STATES: [&str; 6] = ["unknown", "held", "ran out", "given back", "claimed", "released"];
const TABLE: [(&str, [Cell; 6]); 6] = [
    ("reserve", [Ok(Held), REPEAT, EXPIRED, EXPIRED, REPEAT, RELEASED]),
    ("claim", [UNKNOWN, Ok(Claimed), Ok(Claimed), Ok(Claimed), REPEAT, RELEASED]),
    ("release", [Ok(Released), Ok(Released), Ok(Released), Ok(Released), CLAIMED, REPEAT]),
    ("keep_claimable", [Ok(Released), Ok(Expired), REPEAT, REPEAT, CLAIMED, REPEAT]),
    ("extend", [UNKNOWN, Ok(Held), Ok(Held), Ok(Held), CLAIMED, RELEASED]),
    ("amend", [UNKNOWN, Ok(Held), EXPIRED, EXPIRED, CLAIMED, RELEASED]),
];

async fn check_cell(shop: Shop, call: &str, state: &str, cell: Cell) {
    shop.set("A=5").await;
    match state {
        "unknown" => {}
        "ran out" => shop.abandon("r", "A:2").await,
        _ => drop(shop.reserve("r", "A:2").await.unwrap()),
    }
    match state {
        "given back" => drop(shop.expire("r").await.unwrap()),
        "claimed" => drop(shop.claim("r").await.unwrap()),
        "released" => drop(shop.release("r").await.unwrap()),
        _ => {}
    }
    let before = shop.get("r").await.ok();
    let result = match call {
        "reserve" => shop.reserve("r", "A:2").await,
        "claim" => shop.claim("r").await,
        "release" => shop.release("r").await,
        "keep_claimable" => shop.expire("r").await,
        "extend" => shop.send(extension("r", HOUR)).await,
        _ => shop.send(amendment("r", 1, "A:1 A:1")).await,
    };
    let after = shop.get("r").await.ok();

    let what = format!("{call} when {state}");
    assert_eq!(result.reason(), cell.err().unwrap_or("OK"), "{what}");
    if let Ok(answer) = result {
        assert_eq!(Some(answer), after, "{what}");
    }
    let now = after.as_ref().map(Reservation::state);
    match cell {
        Ok(next) => assert!(now == Some(next) && after != before, "{what}: {after:?}"),
        Err(_) => assert_eq!(after, before, "{what}"),
    }
    let stock = match now {
        Some(Held) => (5, 2, 3),
        Some(Claimed) => (3, 0, 3),
        _ => (5, 0, 5),
    };
    assert_eq!(shop.stock("A").await, stock, "{what}");
}

#[tokio::test]
async fn every_call_does_in_every_state_what_the_contract_says() {
    for swept_or_not in [&[][..], &["--no-background"]] {
        let server = Server::start(swept_or_not).await;
        let mut shops = (1..).map(|id| server.shop(id));
        for (call, row) in TABLE {
            let cells = STATES.into_iter().zip(row).zip(&mut shops);
            join_all(cells.map(|((state, cell), shop)| check_cell(shop, call, state, cell))).await;
        }
        server.db.audit().await;
    }
}

#[tokio::test]
async fn a_reservation_shows_its_cart_its_allocations_and_its_times() {
    let server = Server::start(&[]).await;
    let shop = server.shop(7);
    shop.set("A@x=1 A@y=5 B@y=1").await;
    let before = shop.now("A@x").await;
    let held = shop.reserve("r1", "B:1 A@x,y:3").await.unwrap();

    assert_eq!((held.shop_id, held.reservation_id.as_str(), held.version), (7, "r1", 1));
    assert_eq!(held.lines, lines("B:1 A@x,y:3"));
    assert_eq!(placed(&held), "B@y:1 A@x:1 A@y:2");
    assert_eq!(held.allocations.iter().map(|a| a.line).collect::<Vec<_>>(), [0, 1, 1]);
    assert!(instant(held.create_time) >= instant(Some(before)));
    assert_eq!(instant(held.expire_time), instant(held.create_time) + HOUR / 6);
    assert_eq!(held.end_time, None);

    let sold = shop.claim("r1").await.unwrap();
    assert!(instant(sold.end_time) > instant(held.create_time));
    assert_eq!(sold, Reservation { state: Claimed.into(), end_time: sold.end_time, ..held });
}

#[tokio::test]
async fn an_id_is_repeated_only_by_the_same_cart() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=9 B=9").await;
    let same = || cart("r1", "A:1 B:1");
    let first = shop.send(same()).await.unwrap();

    for repeat in [
        ReserveRequest { ttl: ttl(HOUR), ..same() },
        ReserveRequest { routing: Routing::InOrder.into(), ..same() },
    ] {
        assert_eq!(shop.send(repeat).await.unwrap(), first);
    }
    for other in [
        cart("r1", "A:2 B:1"),
        cart("r1", "B:1 A:1"),
        cart("r1", "A@main:1 B:1"),
        cart("r1", "never-stocked:1"),
        ReserveRequest { locations: names("main"), ..same() },
        ReserveRequest { routing: Routing::SingleLocation.into(), ..same() },
        ReserveRequest { allow_partial: true, ..same() },
    ] {
        assert_eq!(shop.send(other.clone()).await.reason(), "ID_REUSED", "{other:?}");
    }
    assert_eq!(shop.stock("A").await, (9, 1, 8));
}

#[tokio::test]
async fn one_reserve_sent_many_times_at_once_holds_once() {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let shops = [first.shop(1), second.shop(1)];
    shops[0].set("A=10").await;
    // The last round takes the last unit, where a copy could be mistaken for a rival.
    for n in 0..10 {
        let id = format!("r{n}");
        let copies = join_all((0..8).map(|copy| shops[copy % 2].reserve(&id, "A:1"))).await;
        let stored = shops[0].get(&id).await.unwrap();
        copies.into_iter().for_each(|copy| assert_eq!(copy.unwrap(), stored));
    }
    assert_eq!(shops[0].stock("A").await, (10, 10, 0));
    first.db.audit().await;
}

#[tokio::test]
async fn a_refused_reserve_holds_nothing_and_leaves_its_id_free() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=5 B=1").await;
    for (lines, reason) in [
        ("A:1 B:2", "INSUFFICIENT_STOCK"),
        ("A:1 C:1", "UNKNOWN_SKU"),
        ("A@main,moon:1", "UNKNOWN_LOCATION"),
    ] {
        assert_eq!(shop.reserve("r1", lines).await.reason(), reason);
        assert_eq!(shop.get("r1").await.reason(), "UNKNOWN_RESERVATION");
    }
    assert_eq!(placed(&shop.reserve("r1", "A:5 B:1").await.unwrap()), "A:5 B:1");
}

#[tokio::test]
async fn a_release_that_overtakes_its_reserve_stops_it() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1").await;
    let recorded = shop.release("r1").await.unwrap();
    assert_eq!((recorded.state(), recorded.version, recorded.lines), (Released, 1, vec![]));
    assert_eq!(shop.reserve("r1", "A:1").await.reason(), "RESERVATION_RELEASED");
    assert_eq!(shop.stock("A").await, (1, 0, 1));
}

#[tokio::test]
async fn shops_share_neither_stock_nor_ids() {
    let server = Server::start(&[]).await;
    let (one, other) = (server.shop(1), server.shop(i64::MAX));
    one.set("A=1").await;
    assert_eq!(other.reserve("r1", "A:1").await.reason(), "UNKNOWN_SKU");
    other.set("A=7").await;
    one.reserve("r1", "A:1").await.unwrap();
    assert_eq!(other.claim("r1").await.reason(), "UNKNOWN_RESERVATION");
    other.sell("r1", "A:3").await;
    assert_eq!((one.stock("A").await, other.stock("A").await), ((1, 1, 0), (4, 0, 4)));
}
