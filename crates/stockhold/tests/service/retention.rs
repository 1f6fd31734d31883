//! What is forgotten with time, and what is not.

use stock_count::Guard::CountTime;

use crate::support::*;

#[tokio::test]
async fn ended_reservations_request_ids_and_cursors_are_forgotten_but_holds_and_history_are_not() {
    let server = Server::start(&["--retention", "1s"]).await;
    let shop = server.shop(1);
    let cursor = shop.watch("").await.unwrap().cursor;
    let count = overwrite("A=10");
    shop.send(count.clone()).await.unwrap();
    let live = shop.reserve("live", "A:1").await.unwrap();
    shop.sell("claimed", "A:2").await;
    shop.reserve("released", "A:1").await.unwrap();
    shop.release("released").await.unwrap();
    shop.release("never held").await.unwrap();
    shop.abandon("expired", "A:1").await;

    for id in ["claimed", "released", "never held", "expired"] {
        let forgotten = async || shop.get(id).await.reason() == "UNKNOWN_RESERVATION";
        eventually(&format!("{id} is purged"), forgotten).await;
    }
    let expired = async || shop.watch(&cursor).await.reason() == "CURSOR_EXPIRED";
    eventually("the cursor expires", expired).await;
    assert_eq!(shop.get("live").await.unwrap(), live);
    assert_eq!(shop.stock("A").await, (8, 1, 7));
    assert_eq!(shop.movements("A").await.len(), 2);

    let reuse = AdjustStockRequest { request_id: count.request_id, ..adjustments("A=1") };
    eventually("the request id is free", async || shop.send(reuse.clone()).await.is_ok()).await;
    assert_eq!(placed(&shop.sell("claimed", "A:3").await), "A:3");
    server.db.audit().await;
}

#[tokio::test]
async fn a_cursor_with_nothing_purged_after_it_outlives_the_retention() {
    let server = Server::start(&["--retention", "1s"]).await;
    let shop = server.shop(1);
    let mut feed = shop.watch("").await.unwrap();
    let start = feed.cursor.clone();
    feed.catch_up(&shop).await;
    let expired = async || shop.watch(&start).await.reason() == "CURSOR_EXPIRED";
    eventually("the shop's only event is purged", expired).await;

    let mut resumed = shop.watch(&feed.cursor).await.unwrap();
    shop.set("A=1").await;
    resumed.until(|feed| !feed.movements.is_empty()).await;
    assert_eq!(resumed.movements[0].unsold_after, 1);
}

#[tokio::test]
async fn a_count_older_than_the_history_that_is_kept_is_refused() {
    let server = Server::start(&["--history-retention", "1s"]).await;
    let shop = server.shop(1);
    shop.set("A=10").await;
    let before_the_sale = shop.now("A").await;
    shop.sell("r1", "A:3").await;
    eventually("history is purged", async || shop.movements("A").await.is_empty()).await;

    // What counts is the history that is gone, whatever the server that is asked would keep.
    let keeps_all = server.db.serve(&[]).await;
    for shop in [&shop, &keeps_all.shop(1)] {
        let stale = shop.send(counts("A=10", Some(CountTime(before_the_sale)))).await;
        assert_eq!(stale.bad_fields(), ["counts[0].count_time"]);
    }
    assert_eq!(shop.stock("A").await, (7, 0, 7));
    server.db.audit().await;
}
