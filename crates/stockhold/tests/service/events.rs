//! The event feed.

use std::collections::BTreeSet;

use ReservationState::{Claimed, Expired, Released};
use futures::future::join_all;
use tonic::transport::Endpoint;

use crate::support::*;

fn changes(feed: &Feed) -> Vec<(&str, ReservationState)> {
    feed.reservations.iter().map(|r| (r.reservation_id.as_str(), r.state())).collect()
}

/// Sells `each` single units of A from every one of `buyers` at once, taking turns over `shops`.
async fn crowd(shops: &[Shop], buyers: usize, each: usize) {
    join_all((0..buyers).map(async |buyer| {
        for n in 0..each {
            shops[(buyer + n) % shops.len()].sell(&format!("{buyer}-{n}"), "A:1").await;
        }
    }))
    .await;
}

#[tokio::test]
async fn a_shops_feed_tells_of_its_endings_its_movements_and_its_levels() {
    let server = Server::start(&[]).await;
    let (shop, other) = (server.shop(1), server.shop(2));
    let mut feed = shop.watch("").await.unwrap();
    shop.set("A=10").await;
    other.set("B=10").await;
    other.sell("theirs", "B:1").await;
    let sold = shop.sell("sold", "A:2").await;
    shop.claim("sold").await.unwrap();
    shop.reserve("dropped", "A:1").await.unwrap();
    shop.expire("dropped").await.unwrap();
    shop.release("dropped").await.unwrap();
    shop.release("dropped").await.unwrap();
    shop.abandon("swept", "A:1").await;

    feed.until(|feed| feed.reservations.len() >= 4).await;
    feed.catch_up(&shop).await;
    assert_eq!(
        changes(&feed),
        [("sold", Claimed), ("dropped", Expired), ("dropped", Released), ("swept", Expired)]
    );
    assert_eq!(feed.reservations[0], sold);
    assert_eq!(feed.movements, shop.movements("A").await);

    shop.reserve("held", "A:3").await.unwrap();
    feed.until(|feed| feed.levels.last().is_some_and(|level| level.available == 5)).await;
    shop.set_policy("A", safety_stock(5)).await;
    feed.until(|feed| feed.levels.last().is_some_and(|level| !level.sellable)).await;
    assert!(feed.levels.iter().all(|level| level.sku == "A"));
    assert_eq!(other.watch(&feed.cursor).await.bad_fields(), ["cursor"]);
}

#[tokio::test]
async fn a_reader_resumes_after_a_crash_with_no_gap_and_no_repeat() {
    let mut server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=10").await;
    let mut feed = shop.watch("").await.unwrap();
    shop.sell("read", "A:1").await;
    feed.catch_up(&shop).await;
    shop.sell("before the crash", "A:1").await;
    server.restart().await;
    let shop = server.shop(1);
    shop.sell("after the crash", "A:1").await;

    let mut resumed = shop.watch(&feed.cursor).await.unwrap();
    resumed.catch_up(&shop).await;
    assert_eq!(changes(&resumed), [("before the crash", Claimed), ("after the crash", Claimed)]);
    assert_eq!(resumed.movements.iter().map(|m| m.unsold_after).collect::<Vec<_>>(), [8, 7]);
}

#[tokio::test]
async fn a_reader_that_hops_between_two_busy_servers_sees_every_sale_once_and_in_order() {
    let first = Server::start(&[]).await;
    let second = first.db.serve(&[]).await;
    let shops = [first.shop(1), second.shop(1)];
    let mut cursor = shops[0].watch("").await.unwrap().cursor;
    shops[0].set("A=800").await;

    let (mut unsold, mut claimed) = (vec![], vec![]);
    let reader = async {
        for shop in shops.iter().cycle() {
            let mut feed = shop.watch(&cursor).await.unwrap();
            feed.until(|feed| feed.movements.len() + feed.reservations.len() > 0).await;
            unsold.extend(feed.movements.iter().map(|movement| movement.unsold_after));
            claimed.extend(feed.reservations.into_iter().map(|r| r.reservation_id));
            cursor = feed.cursor;
            if unsold.len() > 800 && claimed.len() >= 800 {
                break;
            }
        }
    };
    tokio::join!(crowd(&shops, 16, 50), reader);

    assert_eq!(unsold, (0..=800).rev().collect::<Vec<_>>());
    assert_eq!((claimed.len(), BTreeSet::from_iter(&claimed).len()), (800, 800));
}

#[tokio::test]
async fn a_reader_that_does_not_read_holds_up_no_checkout_and_no_other_reader() {
    // Readers that each kept a database connection would leave none.
    let server = Server::start(&["--max-connections", "2"]).await;
    let shop = server.shop(1);
    shop.set("A=1000").await;
    // A few events fill this window, and the server can send no more.
    let narrow = Endpoint::from_shared(format!("http://{}", server.address)).unwrap();
    let slow = Shop { id: 1, channel: narrow.initial_stream_window_size(256).connect_lazy() };
    let stalled = join_all((0..4).map(async |_| slow.watch("").await.unwrap())).await;
    let mut lively = shop.watch("").await.unwrap();

    crowd(std::slice::from_ref(&shop), 50, 20).await;
    lively.until(|feed| feed.reservations.len() >= 1000).await;

    for mut feed in stalled {
        feed.until(|feed| feed.reservations.len() >= 1000).await;
        assert_eq!(feed.reservations, lively.reservations);
    }
}

#[tokio::test]
async fn a_separate_replenish_process_sweeps_and_feeds_a_server_without_background_tasks() {
    let server = Server::start(&["--no-background"]).await;
    let shop = server.shop(1);
    let mut feed = shop.watch("").await.unwrap();
    shop.set("A=1").await;
    shop.abandon("r1", "A:1").await;

    let _replenisher =
        server.db.command(&["replenish"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    feed.until(|feed| !feed.reservations.is_empty()).await;
    assert_eq!(changes(&feed), [("r1", Expired)]);
}

#[tokio::test]
async fn with_events_off_watching_is_refused_and_selling_goes_on() {
    let server = Server::start(&["--no-events"]).await;
    let shop = server.shop(1);
    assert_eq!(shop.watch("").await.reason(), "FailedPrecondition");
    shop.set("A=2").await;
    shop.sell("r1", "A:1").await;
    assert_eq!(shop.movements("A").await.len(), 2);
}
