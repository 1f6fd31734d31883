//! Malformed requests, and well-formed ones with awkward text.

use std::{fmt::Debug, time::SystemTime};

use futures::future::join_all;
use prost_types::Timestamp;
use stock_count::Guard::{CountTime, ExpectedUnsold};

use crate::support::*;

/// A way to spoil a request, and the field that the refusal must name.
type Fault<R> = (&'static str, fn(&mut R));

/// Each fault alone is refused and changes nothing; without one the request is accepted.
async fn check<R: Rpc + Clone + Debug>(shop: &Shop, good: R, faults: &[Fault<R>]) {
    let before = everything(shop).await;
    for (field, spoil) in faults {
        let mut request = good.clone();
        spoil(&mut request);
        let result = shop.send(request.clone()).await;
        assert_eq!(result.bad_fields(), [*field], "{}: {request:?}", result.reason());
        assert!(result.err().unwrap().message().contains(field), "the message omits {field}");
    }
    for id in [0, -1] {
        assert_eq!(Shop { id, ..shop.clone() }.send(good.clone()).await.bad_fields(), ["shop_id"]);
    }
    assert_eq!(everything(shop).await, before);
    assert_eq!(shop.send(good).await.reason(), "OK");
}

async fn everything(shop: &Shop) -> (Vec<StockLevel>, Vec<Reservation>, Vec<Location>) {
    let mut levels = shop.list(ListStockRequest::default()).await.unwrap();
    levels.iter_mut().for_each(|level| level.read_time = None);
    let reservations = shop.list(ListReservationsRequest::default()).await.unwrap();
    (levels, reservations, shop.list(ListLocationsRequest::default()).await.unwrap())
}

fn long(bytes: usize) -> String {
    "x".repeat(bytes)
}

fn span(seconds: i64, nanos: i32) -> Option<prost_types::Duration> {
    Some(prost_types::Duration { seconds, nanos })
}

fn tomorrow() -> Timestamp {
    (SystemTime::now() + HOUR * 24).into()
}

const TOO_MANY: i64 = 10_i64.pow(15) + 1;

#[tokio::test]
async fn a_malformed_checkout_call_names_its_field_and_changes_nothing() {
    let server = Server::start(&[]).await;
    let shop = &server.shop(1);
    shop.set("A=9 B=9").await;

    let faults: &[Fault<ReserveRequest>] = &[
        ("reservation_id", |r| r.reservation_id.clear()),
        ("reservation_id", |r| r.reservation_id = long(129)),
        ("lines", |r| r.lines.clear()),
        ("lines", |r| r.lines = lines(&"A:1 ".repeat(501))),
        ("lines[1].sku", |r| r.lines[1].sku.clear()),
        ("lines[1].sku", |r| r.lines[1].sku = "é".repeat(128)),
        ("lines[1].quantity", |r| r.lines[1].quantity = 0),
        ("lines[1].quantity", |r| r.lines[1].quantity = -1),
        ("lines[1].quantity", |r| r.lines[1].quantity = 1_000_000_001),
        ("lines[0].locations[1]", |r| r.lines[0].locations = vec![MAIN.into(), long(256)]),
        ("lines[0].locations", |r| r.lines[0].locations = (0..101).map(|n| long(n + 1)).collect()),
        ("locations[0]", |r| r.locations = vec![String::new()]),
        ("locations", |r| r.locations = (0..101).map(|n| long(n + 1)).collect()),
        ("ttl", |r| r.ttl = span(0, 0)),
        ("ttl", |r| r.ttl = span(-1, 0)),
        ("ttl", |r| r.ttl = span(7 * 86_400 + 1, 0)),
        ("ttl", |r| r.ttl = span(i64::MAX, i32::MAX)),
        ("routing", |r| r.routing = 99),
    ];
    check(shop, cart("r1", "A:1 B:1"), faults).await;

    let faults: &[Fault<AmendRequest>] = &[
        ("reservation_id", |r| r.reservation_id.clear()),
        ("expected_version", |r| r.expected_version = 0),
        ("expected_version", |r| r.expected_version = -1),
        ("lines", |r| r.lines.clear()),
        ("lines[0].quantity", |r| r.lines[0].quantity = 0),
        ("routing", |r| r.routing = -1),
    ];
    check(shop, amendment("r1", 1, "A:2"), faults).await;

    let faults: &[Fault<ExtendRequest>] = &[
        ("reservation_id", |r| r.reservation_id.clear()),
        ("ttl", |r| r.ttl = span(0, -1)),
        ("ttl", |r| r.ttl = span(i64::MAX, 0)),
    ];
    check(shop, extension("r1", HOUR), faults).await;

    let faults: &[Fault<ClaimRequest>] = &[
        ("reservation_id", |r| r.reservation_id = long(129)),
        ("expected_version", |r| r.expected_version = -1),
        ("partial.units", |r| r.partial = partial_claim("", "").partial),
        ("partial.units[0].sku", |r| r.partial = partial_claim("", ":1").partial),
        ("partial.units[1].quantity", |r| r.partial = partial_claim("", "A:1 A:0").partial),
    ];
    check(shop, ClaimRequest { expected_version: 2, ..claim("r1") }, faults).await;

    check(shop, release("r2"), &[("reservation_id", |r| r.reservation_id.clear())]).await;
    let get = GetReservationRequest { reservation_id: "r1".into(), ..Default::default() };
    check(shop, get, &[("reservation_id", |r| r.reservation_id.clear())]).await;

    let faults: &[Fault<ListReservationsRequest>] = &[
        ("state", |r| r.state = 99),
        ("sku", |r| r.sku = long(256)),
        ("location", |r| r.location = long(256)),
        ("page_size", |r| r.page_size = -1),
    ];
    check(shop, ListReservationsRequest::default(), faults).await;
}

#[tokio::test]
async fn a_malformed_stock_call_names_its_field_and_changes_nothing() {
    let server = Server::start(&[]).await;
    let shop = &server.shop(1);
    shop.set("A=9 B=9").await;

    let faults: &[Fault<SetStockRequest>] = &[
        ("counts", |r| r.counts.clear()),
        ("counts[1]", |r| r.counts[1] = r.counts[0].clone()),
        ("counts[1].sku", |r| r.counts[1].sku.clear()),
        ("counts[1].location", |r| r.counts[1].location = long(256)),
        ("counts[1].unsold", |r| r.counts[1].unsold = None),
        ("counts[1].unsold", |r| r.counts[1].unsold = Some(TOO_MANY)),
        ("counts[1].unsold", |r| r.counts[1].unsold = Some(i64::MIN)),
        ("counts[1].overwrite", |r| r.counts[1].guard = Some(ExpectedUnsold(9))),
        ("counts[0].count_time", |r| *r = counts("A=1", Some(CountTime(tomorrow())))),
        ("counts[0].count_time", |r| {
            *r = counts("A=1", Some(CountTime(Timestamp { seconds: i64::MIN, nanos: -1 })));
        }),
        ("request_id", |r| r.request_id.clear()),
        ("request_id", |r| r.request_id = long(129)),
        ("reason", |r| r.reason = long(256)),
    ];
    check(shop, overwrite("A=1 B@new=1"), faults).await;

    let faults: &[Fault<AdjustStockRequest>] = &[
        ("adjustments", |r| r.adjustments.clear()),
        ("adjustments[1]", |r| r.adjustments[1].sku = "A".into()),
        ("adjustments[1].location", |r| r.adjustments[1].location.clear()),
        ("adjustments[1].delta", |r| r.adjustments[1].delta = TOO_MANY),
        ("adjustments[1].delta", |r| r.adjustments[1].delta = i64::MIN),
        ("request_id", |r| r.request_id.clear()),
        ("reason", |r| r.reason = long(256)),
        ("effective_time", |r| r.effective_time = Some(tomorrow())),
    ];
    check(shop, adjustments("A=1 B=1"), faults).await;

    let faults: &[Fault<SetPolicyRequest>] = &[
        ("changes", |r| r.changes.clear()),
        ("changes[1]", |r| r.changes.push(r.changes[0].clone())),
        ("changes[0].policy", |r| r.changes[0].policy = None),
        ("changes[0].policy.safety_stock", |r| r.changes[0].policy = Some(safety_stock(-1))),
        ("changes[0].policy.backorder_limit", |r| {
            r.changes[0].policy = Some(backorder_limit(TOO_MANY));
        }),
    ];
    check(shop, policy_change("A", safety_stock(1)), faults).await;

    let faults: &[Fault<PutLocationRequest>] = &[
        ("location.name", |r| r.location = None),
        ("location.name", |r| *r = location("", None, None)),
        ("location.name", |r| *r = location(&long(256), None, None)),
    ];
    check(shop, location("y", Some(i32::MIN), None), faults).await;

    let faults: &[Fault<GetStockRequest>] = &[
        ("skus", |r| r.skus.clear()),
        ("skus", |r| r.skus = (0..1001).map(|n| n.to_string()).collect()),
        ("skus[1]", |r| r.skus.push(String::new())),
        ("locations[0]", |r| r.locations.push(long(256))),
        ("page_size", |r| r.page_size = -1),
    ];
    check(shop, GetStockRequest { skus: names("A"), ..Default::default() }, faults).await;

    let faults: &[Fault<ListMovementsRequest>] =
        &[("sku", |r| r.sku.clear()), ("location", |r| r.location.clear())];
    check(shop, history_of("A"), faults).await;
    check(shop, ListStockRequest::default(), &[("location", |r| r.location = long(256))]).await;
    check(shop, ListLocationsRequest::default(), &[("page_size", |r| r.page_size = -1)]).await;
    check(shop, WatchEventsRequest::default(), &[("cursor", |r| r.cursor = "?!".into())]).await;
}

#[tokio::test]
async fn a_bad_cart_among_many_fails_alone() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=1000 B=0").await;
    shop.reserve("taken", "A:1").await.unwrap();
    shop.release("gone").await.unwrap();

    let calls = (0..300).map(async |n| {
        let id = format!("r{n}");
        let (result, reason) = match n % 30 {
            3 => (shop.reserve(&id, "A:1 A:0").await, "InvalidArgument"),
            7 => (shop.reserve(&id, "A:1 B:1").await, "INSUFFICIENT_STOCK"),
            11 => (shop.reserve(&id, "A:1 C:1").await, "UNKNOWN_SKU"),
            15 => (shop.reserve(&id, "A@moon:1").await, "UNKNOWN_LOCATION"),
            19 => (shop.reserve("taken", "A:2").await, "ID_REUSED"),
            23 => (shop.claim("gone").await, "RESERVATION_RELEASED"),
            27 => (shop.send(extension("taken", HOUR * 24 * 7)).await, "InvalidArgument"),
            _ => (shop.reserve(&id, "A:1").await.and(shop.claim(&id).await), "OK"),
        };
        assert_eq!(result.reason(), reason, "call {n}");
    });
    join_all(calls).await;
    assert_eq!(shop.stock("A").await, (770, 1, 769));
    server.db.audit().await;
}

#[tokio::test]
async fn awkward_text_is_kept_exactly_and_told_apart() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let mut feed = shop.watch("").await.unwrap();
    let plain = ["a", "A", "a ", " a", "a\0", "\0", "á", "a\u{301}", "0", "00", "0x61", "NULL"];
    let markup = ["'", "\\", "\"; --", "*/", "?", "%", "_", "\r\n", "🛒", "\u{feff}a", "=1+1"];
    let texts: Vec<String> = plain.into_iter().chain(markup).map(Into::into).collect();

    for (text, quantity) in texts.iter().zip(1..) {
        let (sku, location) = (text.clone(), text.clone());
        let count = StockCount { sku, location, unsold: Some(100), ..Default::default() };
        let (request_id, reason) = (text.clone(), text.clone());
        let request = SetStockRequest { counts: vec![count], request_id, reason, ..overwrite("") };
        shop.send(request).await.unwrap();
        let line = Line { sku: text.clone(), quantity, locations: vec![text.clone()] };
        let whole = ReserveRequest { lines: vec![line.clone()], ..cart(text, "") };
        assert_eq!(shop.send(whole).await.unwrap().lines, [line]);
        let unknown = Line { sku: format!("{text}!"), quantity, locations: vec![] };
        let refused = shop.send(ReserveRequest { lines: vec![unknown], ..cart("r", "") }).await;
        assert_eq!(refused.reason(), "UNKNOWN_SKU");
    }
    for (text, quantity) in texts.iter().zip(1..) {
        assert_eq!(&shop.claim(text).await.unwrap().reservation_id, text);
        let (sku, location) = (text.clone(), text.clone());
        let history = shop.list(ListMovementsRequest { sku, location, ..Default::default() }).await;
        let [count, sale] = &history.unwrap()[..] else { panic!("{text:?} shares its history") };
        assert_eq!([&count.sku, &count.location, &count.reason, &sale.reference], [text; 4]);
        assert_eq!(sale.unsold_after, 100 - quantity);
    }

    feed.catch_up(&shop).await;
    assert!(feed.reservations.iter().map(|r| &r.reservation_id).eq(&texts));
    let mut by_bytes = texts.clone();
    by_bytes.sort();
    let levels = shop.list(ListStockRequest { page_size: 1, ..Default::default() }).await.unwrap();
    assert_eq!(levels.into_iter().map(|level| level.sku).collect::<Vec<_>>(), by_bytes);
    server.db.audit().await;
}
