//! Counts, adjustments, transfers and the history they leave.

use MovementKind::{Adjustment, Count, Sale};
use futures::future::join_all;
use stock_count::Guard::{CountTime, ExpectedUnsold};

use crate::support::*;

#[tokio::test]
async fn changing_a_level_needs_a_guard_and_creating_one_does_not() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    assert_eq!(shop.send(counts("A=5", None)).await.reason(), "UNKNOWN_LOCATION");
    shop.send(SetStockRequest { create_locations: true, ..counts("A=5", None) }).await.unwrap();
    for (text, guard, reason) in [
        ("A=5", None, "OK"),
        ("A=6", None, "GUARD_REQUIRED"),
        ("A=6", Some(ExpectedUnsold(4)), "STALE"),
        ("A=7", Some(ExpectedUnsold(5)), "OK"),
        ("B=1", Some(ExpectedUnsold(1)), "STALE"),
        ("B=1", Some(ExpectedUnsold(0)), "OK"),
    ] {
        assert_eq!(shop.send(counts(text, guard)).await.reason(), reason, "{text} {guard:?}");
    }
    assert_eq!((shop.level("A").await.unsold, shop.level("B").await.unsold), (7, 1));
}

#[tokio::test]
async fn a_refused_write_names_its_entry_and_leaves_no_trace() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=5").await;
    let with_id = |text| SetStockRequest {
        request_id: "sync".into(),
        create_locations: true,
        ..counts(text, None)
    };
    let refused = shop.send(with_id("B@new=1 A=6")).await;
    assert_eq!((refused.reason(), refused.entry()), ("GUARD_REQUIRED".into(), Some(1)));

    for (text, reason) in [("A=1 B=1", "UNKNOWN_SKU"), ("A=1 A@new=1", "UNKNOWN_LOCATION")] {
        let refused = shop.send(adjustments(text)).await;
        assert_eq!((refused.reason(), refused.entry()), (reason.into(), Some(1)));
    }
    assert_eq!(shop.stock("A").await, (5, 0, 5));
    assert_eq!(shop.send(with_id("C=1")).await.reason(), "OK");
}

#[tokio::test]
async fn a_request_id_applies_once_however_and_wherever_it_is_repeated() {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let shops = [first.shop(1), second.shop(1)];
    let shop = &shops[0];
    let (count, delivery) = (overwrite("A=10"), adjustments("A=5"));
    assert_eq!(ended(&join_all((0..6).map(|n| shops[n % 2].send(count.clone()))).await, "OK"), 6);
    let copies = join_all((0..6).map(|n| shops[n % 2].send(delivery.clone()))).await;
    assert_eq!(ended(&copies, "OK"), 6);
    shop.sell("r1", "A:1").await;

    assert_eq!(shop.send(count.clone()).await.unwrap().levels[0].unsold, 14);
    assert_eq!(shop.send(delivery.clone()).await.unwrap().levels[0].unsold, 14);
    for request_id in [count.request_id, delivery.request_id] {
        let other = AdjustStockRequest { request_id: request_id.clone(), ..adjustments("A=6") };
        assert_eq!(shop.send(other).await.reason(), "ID_REUSED");
        let other = SetStockRequest { request_id, ..overwrite("A=6") };
        assert_eq!(shop.send(other).await.reason(), "ID_REUSED");
    }
    assert_eq!(shop.stock("A").await, (14, 0, 14));
}

#[tokio::test]
async fn a_count_as_of_a_time_keeps_what_happened_since_and_yields_to_a_later_count() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=100 B=100").await;
    let dawn = shop.now("A").await;
    shop.sell("before", "A:1").await;
    shop.reserve("after", "A:5").await.unwrap();
    let noon = shop.now("A").await;
    shop.claim("after").await.unwrap();
    shop.send(adjustments("A=20")).await.unwrap();
    let reported_late = AdjustStockRequest { effective_time: Some(dawn), ..adjustments("A=300") };
    shop.send(reported_late).await.unwrap();

    for _twice in 0..2 {
        let counted = shop.send(counts("A=50", Some(CountTime(noon)))).await.unwrap();
        assert_eq!((counted.levels[0].unsold, counted.superseded), (50 - 5 + 20, vec![]));
    }

    let older = shop.send(counts("B=7 A=7", Some(CountTime(dawn)))).await.unwrap();
    assert_eq!(older.superseded, [1]);
    assert_eq!((older.levels[0].unsold, older.levels[1].unsold), (7, 65));

    let seen = AdjustStockRequest { effective_time: Some(noon), ..adjustments("A=1 B=1") };
    for _twice in 0..2 {
        let adjusted = shop.send(seen.clone()).await.unwrap();
        assert_eq!(adjusted.superseded, [0]);
        assert_eq!((adjusted.levels[0].unsold, adjusted.levels[1].unsold), (65, 8));
    }
}

#[tokio::test]
async fn syncing_during_sales_erases_none_and_counts_none_twice() {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let (checkout, erp) = (first.shop(1), second.shop(1));
    erp.set("A=1000").await;
    let counted_at = erp.now("A").await;

    let buyers = join_all((0..8).map(async |buyer| {
        for n in 0..25 {
            checkout.sell(&format!("{buyer}-{n}"), "A:1").await;
        }
    }));
    let syncs = async {
        for count in 1001..=1030 {
            erp.send(counts(&format!("A={count}"), Some(CountTime(counted_at)))).await.unwrap();
        }
    };
    tokio::join!(buyers, syncs);

    assert_eq!(erp.stock("A").await, (830, 0, 830));
    let corrections = erp.movements("A").await.into_iter().filter(|m| m.kind() == Count).skip(1);
    assert_eq!(corrections.map(|m| m.delta).collect::<Vec<_>>(), [1; 30]);
    first.db.audit().await;
}

#[tokio::test]
async fn a_transfer_moves_only_units_that_are_free_and_moves_both_ends_or_neither() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=5").await;
    shop.send(location("y", None, None)).await.unwrap();
    shop.reserve("live", "A:2").await.unwrap();
    shop.abandon("expired", "A:3").await;

    let refused = shop.send(adjustments("A@y=4 A@x=-4")).await;
    assert_eq!(refused.reason(), "INSUFFICIENT_STOCK");
    assert_eq!((refused.entry(), refused.shortages()), (Some(1), vec![(1, 3)]));

    shop.send(adjustments("A@y=3 A@x=-3")).await.unwrap();
    assert_eq!((shop.stock("A@x").await, shop.stock("A@y").await), ((2, 2, 0), (3, 0, 3)));
    assert_eq!(placed(&shop.reserve("r2", "A:3").await.unwrap()), "A@y:3");

    let breakage = AdjustStockRequest { allow_deficit: true, ..adjustments("A@x=-3") };
    assert_eq!(shop.send(breakage).await.unwrap().levels[0].available, -3);
    server.db.audit().await;
}

#[tokio::test]
async fn history_has_every_change_to_unsold_with_its_cause_oldest_first() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let (request_id, reason) = ("opening".into(), "stocktake".into());
    shop.send(SetStockRequest { request_id, reason, ..overwrite("A=10") }).await.unwrap();
    shop.sell("order", "A:1 A:2").await;
    shop.abandon("no sale", "A:1").await;
    shop.set("A=7").await;
    shop.send(adjustments("A=0")).await.unwrap();
    let (request_id, reason) = ("rma".into(), "return".into());
    shop.send(AdjustStockRequest { request_id, reason, ..adjustments("A=2") }).await.unwrap();

    let history = shop.movements("A").await;
    let rows =
        history.iter().map(|m| (m.kind(), m.delta, m.unsold_after, &*m.reference, &*m.reason));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            (Count, 10, 10, "opening", "stocktake"),
            (Sale, -3, 7, "order", ""),
            (Adjustment, 2, 9, "rma", "return"),
        ]
    );
    assert!(history.is_sorted_by(|a, b| instant(a.time) < instant(b.time)));
    assert_eq!(shop.send(history_of("B")).await.reason(), "UNKNOWN_SKU");
    assert_eq!(shop.send(history_of("A@moon")).await.reason(), "UNKNOWN_LOCATION");
}
