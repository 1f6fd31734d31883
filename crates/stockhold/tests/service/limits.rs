//! Requests at the contract's limits work, and those just past them are refused.

use crate::support::*;

/// `entry` for 0 to `count`, joined as the notation wants.
fn many(count: usize, entry: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| entry(n) + " ").collect()
}

#[tokio::test]
async fn a_cart_of_500_lines_with_the_longest_names_is_held_amended_and_sold() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let (id, place) = ("r".repeat(128), "l".repeat(255));
    shop.set(&many(500, |n| format!("{n:0255}@{place}=2"))).await;
    let each = |quantity| many(500, |n| format!("{n:0255}:{quantity}"));

    assert_eq!(shop.reserve(&id, &each(1)).await.unwrap().allocations.len(), 500);
    let refused = shop.reserve("short", &each(2)).await;
    assert_eq!(refused.shortages(), (0..500).map(|line| (line, 1)).collect::<Vec<_>>());
    shop.send(amendment(&id, 1, &each(2))).await.unwrap();
    shop.send(ClaimRequest { expected_version: 2, ..claim(&id) }).await.unwrap();

    let levels = shop.list(ListStockRequest::default()).await.unwrap();
    assert_eq!(levels.iter().map(|level| level.unsold).collect::<Vec<_>>(), [0; 500]);
    server.db.audit().await;
}

#[tokio::test]
async fn a_stock_write_takes_1000_entries_and_no_more() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let entries = |count, amount| many(count, |n| format!("A{n}={amount}"));
    assert_eq!(shop.send(overwrite(&entries(1001, 2))).await.bad_fields(), ["counts"]);
    assert_eq!(shop.send(adjustments(&entries(1001, 2))).await.bad_fields(), ["adjustments"]);

    shop.set(&entries(1000, 2)).await;
    shop.send(adjustments(&entries(1000, 3))).await.unwrap();
    let skus: Vec<_> = (0..1000).map(|n| format!("A{n}")).collect();
    let changes = skus.iter().flat_map(|sku| policy_change(sku, safety_stock(1)).changes).collect();
    let levels =
        shop.send(SetPolicyRequest { changes, ..Default::default() }).await.unwrap().levels;
    assert!(levels.iter().map(|level| &level.sku).eq(&skus), "in the order of the request");

    let levels = shop.list(GetStockRequest { skus, ..Default::default() }).await.unwrap();
    assert_eq!(levels.iter().map(|level| level.available).collect::<Vec<_>>(), [4; 1000]);
    server.db.audit().await;
}

#[tokio::test]
async fn the_largest_refusals_fit_in_a_clients_trailers() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let sku = |n| format!("{}{n:03}", "é".repeat(126));
    shop.set(&many(1000, |n| format!("{}=999999999", sku(n)))).await;
    let refusals = [
        shop.reserve("r", &many(500, |n| format!("{}:1000000000", sku(n)))).await.map(drop),
        shop.reserve("r", &many(500, |n| format!("{}:0", sku(n)))).await.map(drop),
        shop.reserve("r", &many(500, |n| format!("{}x:1", &sku(n)[2..]))).await.map(drop),
        shop.send(adjustments(&many(1000, |n| format!("{}=-1000000000", sku(n))))).await.map(drop),
    ];
    let reasons = ["INSUFFICIENT_STOCK", "InvalidArgument", "UNKNOWN_SKU", "INSUFFICIENT_STOCK"];
    for (refusal, reason) in refusals.into_iter().zip(reasons) {
        assert_eq!(refusal.reason(), reason);
        let mut trailers = Default::default();
        refusal.unwrap_err().add_header(&mut trailers).unwrap();
        // HTTP/2 counts 32 bytes on top of each header.
        let bytes: usize = trailers.iter().map(|(k, v)| k.as_str().len() + v.len() + 32).sum();
        assert!(bytes <= 8192, "{reason} takes {bytes} bytes of trailers");
    }
}

#[tokio::test]
async fn a_billion_units_a_line_are_held_and_sold_from_a_quadrillion() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let (billion, quadrillion) = (10_i64.pow(9), 10_i64.pow(15));
    shop.set(&format!("A={quadrillion}")).await;
    shop.reserve("r1", &format!("A:{billion} ").repeat(500)).await.unwrap();
    let left = quadrillion - 500 * billion;
    assert_eq!(shop.stock("A").await, (quadrillion, 500 * billion, left));
    shop.claim("r1").await.unwrap();
    assert_eq!(shop.stock("A").await, (left, 0, left));
    assert_eq!(shop.movements("A").await[1].delta, -500 * billion);
    server.db.audit().await;
}

#[tokio::test]
async fn a_cart_is_split_into_5000_allocations_and_no_more() {
    let server = Server::start(&["--no-background"]).await;
    let shop = server.shop(1);
    for sku in (0..51).step_by(10) {
        shop.set(&many(1000, |n| format!("A{}@l{}=1", sku + n / 100, n % 100))).await;
    }
    let cart = |skus| many(skus, |n| format!("A{n}:100"));
    assert_eq!(shop.reserve("r1", &cart(51)).await.bad_fields(), ["lines"]);
    assert_eq!(shop.sell("r1", &cart(50)).await.allocations.len(), 5000);
    server.db.audit().await;
}

#[tokio::test]
async fn an_oversized_message_is_refused() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let places = (0..100).map(|n| format!("{n:0255}")).collect::<Vec<_>>().join(",");
    let of_mebibytes = |size: usize| format!("A@{places}:1 ").repeat(size * 42);
    assert_eq!(shop.reserve("r1", &of_mebibytes(1)).await.reason(), "InvalidArgument");
    assert_eq!(shop.reserve("r1", &of_mebibytes(4)).await.reason(), "ResourceExhausted");
}

#[tokio::test]
async fn a_server_carries_256_event_streams_64_to_a_shop_and_sheds_the_next_until_one_closes() {
    let server = Server::start(&[]).await;
    let mut feeds = vec![];
    for id in 2..=5 {
        let shop = server.shop_apart(id);
        for _stream in 0..64 {
            feeds.push(shop.watch("").await.unwrap());
        }
        assert_eq!(shop.watch("").await.reason(), "OVERLOADED");
    }
    let shop = server.shop(1);
    let refused = shop.watch("").await;
    assert_eq!(refused.reason(), "OVERLOADED");
    assert!(tonic_types::StatusExt::get_details_retry_info(&refused.err().unwrap()).is_some());
    shop.set("A=1").await;
    shop.sell("r1", "A:1").await;

    feeds.pop();
    eventually("a stream is free", async || shop.watch("").await.is_ok()).await;
}
