//! The budgets of calls and bytes, and the limits of one request.

use bytes::Bytes;
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::task::JoinSet;
use tonic::transport::Endpoint;
use tonic_types::StatusExt;

use super::raw::{framed, unfinished, whole};
use super::*;
use crate::staged::Wiretap;

/// Keeps `most` copies of `request` waiting for the database. One more call to `path` must then be
/// shed though it needs no database, while checkouts go on.
async fn flood<R>(most: usize, tag: &str, path: &str, request: R)
where
    R: Rpc<Answer: Send> + Clone + Sync + 'static,
{
    let (server, tap) = Wiretap::serve(&Database::migrated().await, &[]).await;
    let (shop, caller) = (server.shop(1), Caller::new(&server.channel));
    shop.set("A=5").await;
    let stop = tap.stop_at(&format!("conn_tag:{tag} "));
    let mut crowd = JoinSet::new();
    for _ in 0..most {
        let (shop, request) = (shop.clone(), request.clone());
        crowd.spawn(async move { while shop.send(request.clone()).await.is_err() {} });
    }
    let invalid = async || caller.call(path, for_shop(0)).await.reason();
    eventually("a call is shed", async || invalid().await == "OVERLOADED").await;

    shop.sell("sold", "A:1").await;
    shop.reserve("left", "A:1").await.unwrap();
    shop.release("left").await.unwrap();
    assert!(server.is_serving("").await);

    crowd.shutdown().await;
    stop.resume();
    eventually("there is room again", async || invalid().await == "InvalidArgument").await;
}

#[tokio::test]
async fn reads_past_their_budget_are_shed_at_once_and_no_checkout_is() {
    flood(1_024, "read", LIST_STOCK, for_shop(1)).await;
}

#[tokio::test]
async fn stock_writes_past_their_budget_are_shed_at_once_and_no_checkout_is() {
    flood(512, "stock_write", SET_STOCK, overwrite("B=1")).await;
}

#[tokio::test]
async fn requests_that_are_still_arriving_are_shed_past_their_budget_of_bytes() {
    let server = Server::start(&[]).await;
    let (shop, caller) = (server.shop(1), Caller::new(&server.shop_apart(1).channel));
    shop.set("A=5").await;

    // 16 of these fit in 64 MiB.
    let request = framed(&vec![0; 4_000_000]);
    let mut calls: FuturesUnordered<_> =
        (0..24).map(|_| caller.open(SET_STOCK, unfinished(request.clone()))).collect();
    for _ in 0..8 {
        let shed = calls.next().await.unwrap();
        assert_eq!(shed.reason(), "OVERLOADED");
        assert!(shed.unwrap_err().get_details_retry_info().is_some());
    }
    shop.sell("r1", "A:1").await;
    assert_eq!(shop.stock("A").await, (4, 0, 4));
}

#[tokio::test]
async fn answers_that_nobody_reads_count_until_their_connection_closes() {
    let server = Server::start(&[]).await;
    let endpoint = Endpoint::new(format!("http://{}", server.address)).unwrap();
    let endpoint = endpoint.initial_stream_window_size(1).initial_connection_window_size(8 << 20);
    let stalled = Caller::new(&endpoint.connect_lazy());

    // 32 MiB at 8 KiB each.
    let mut unread = Vec::new();
    while let Ok(answer) = stalled.call(CHECK_HEALTH, ()).await {
        unread.push(answer);
        assert!(unread.len() < 4_100);
    }
    assert!(unread.len() > 4_000);
    assert_eq!(stalled.call(CHECK_HEALTH, ()).await.reason(), "OVERLOADED");

    drop((unread, stalled));
    eventually("there is room again", async || server.is_serving("").await).await;
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_before_the_rest_of_it_arrives() {
    let server = Server::start(&[]).await;
    let caller = Caller::new(&server.channel);
    let refusal =
        async |bytes: Bytes| caller.open(LIST_STOCK, unfinished(bytes)).await.unwrap_err();

    let too_long = refusal(Bytes::from_static(&[0, 0, 0x40, 0, 1])).await;
    assert_eq!(too_long.code(), tonic::Code::ResourceExhausted);
    assert_eq!(too_long.message(), "the request has 4194305 bytes; the limit is 4194304");
    let probe =
        caller.open(CHECK_HEALTH, unfinished(Bytes::from_static(&[0, 0, 0, 0x10, 1]))).await;
    assert_eq!(probe.unwrap_err().message(), "the request has 4097 bytes; the limit is 4096");
    let two = refusal(framed(b"\x08\x01").repeat(2).into()).await;
    assert_eq!(two.message(), "this method takes one request message");

    // Shop 1, and an unknown field that brings the message to 4 MiB.
    let mut longest = b"\x08\x01\x7a\xf9\xff\xff\x01".to_vec();
    longest.resize(4 << 20, 0);
    assert_eq!(caller.open(LIST_STOCK, whole(framed(&longest))).await.reason(), "OK");

    let padded =
        async |bytes| caller.with("pad", &"x".repeat(bytes)).call(LIST_STOCK, for_shop(1)).await;
    assert_says(padded(16 << 10).await.unwrap_err().message(), "431");
    assert_eq!(padded(15 << 10).await.reason(), "OK");
}
