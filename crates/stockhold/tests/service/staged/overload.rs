//! Full queues.

use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use stockhold_proto::v1::reservation_service_client::ReservationServiceClient;
use tonic_types::StatusExt;

use super::*;

#[tokio::test]
async fn a_full_queue_sheds_its_shops_new_carts_but_no_claim_and_no_other_shop() {
    let db = stocked("A=100000").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let (sale, bystander) = (server.shop(1), server.shop_apart(2));
    sale.reserve("paid", "A:1").await.unwrap();
    bystander.set("A=5").await;

    let stop = tap.stop_at(TAKE);
    let mut crowd: FuturesUnordered<_> =
        (0..7500).map(|n| started(&sale, cart(&format!("r{n}"), "A:1"))).collect();
    let shed = loop {
        let answer = crowd.next().await.expect("nothing was shed").unwrap();
        if answer.reason() == "OVERLOADED" {
            break answer.unwrap_err();
        }
    };
    assert!(shed.get_details_retry_info().is_some());
    let admitted = started(&bystander, cart("r1", "A:1"));
    server.shop_apart(1).claim("paid").await.unwrap();
    stop.resume();

    admitted.await.unwrap().unwrap();
    crowd.count().await;
    db.audit().await;
}

#[tokio::test]
async fn a_request_whose_deadline_has_passed_never_reaches_mysql() {
    let db = stocked("A=5").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let shop = server.shop(1);
    let stop = tap.stop_at(TAKE);
    let first = started(&shop, cart("first", "A:1"));
    stop.reached().await;

    let mut request = tonic::Request::new(ReserveRequest { shop_id: 1, ..cart("late", "A:1") });
    request.set_timeout(Duration::from_millis(20));
    ReservationServiceClient::new(server.channel.clone()).reserve(request).await.unwrap_err();
    shop.get("late").await.unwrap_err();
    tap.drain();
    stop.resume();
    first.await.unwrap().unwrap();
    shop.reserve("next", "A:1").await.unwrap();

    let late_in_hex = "x'6c617465'";
    assert!(!tap.drain().iter().any(|sql| sql.contains(late_in_hex)));
    assert_eq!(shop.stock("A").await, (5, 2, 3));
}

#[tokio::test]
async fn a_shops_new_carts_wait_while_its_claims_lag() {
    let db = stocked("A=100").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let (sale, bystander) = (server.shop(1), server.shop(2));
    bystander.set("A=5").await;
    for n in 0..40 {
        sale.reserve(&format!("r{n}"), "A:1").await.unwrap();
    }

    let stop = tap.stop_at("conn_tag:claim");
    let mut calls = Vec::new();
    for n in 0..40 {
        calls.push(started(&sale, claim(&format!("r{n}"))));
        stop.reached().await;
    }
    tokio::task::yield_now().await;
    sale.get("none").await.unwrap_err();
    tokio::time::sleep(Duration::from_millis(300)).await;
    calls.push(started(&sale, cart("new", "A:1")));
    tokio::task::yield_now().await;
    bystander.reserve("r1", "A:1").await.unwrap();
    assert_eq!(sale.get("new").await.reason(), "UNKNOWN_RESERVATION");

    stop.resume();
    for call in calls {
        call.await.unwrap().unwrap();
    }
}
