//! How a cart is spread over locations.

use Routing::{InOrder, PreferSingleLocation, SingleLocation};

use crate::support::*;

/// Where `request` would be held, or its shortages. The stock is left as it was.
async fn route(shop: &Shop, request: ReserveRequest) -> Result<String, Vec<(i32, i32)>> {
    let id = format!("r{}", rand::random::<u64>());
    let result = shop.send(ReserveRequest { reservation_id: id.clone(), ..request }).await;
    let Ok(held) = &result else {
        assert_eq!(result.reason(), "INSUFFICIENT_STOCK");
        return Err(result.shortages());
    };
    shop.release(&id).await.unwrap();
    Ok(placed(held))
}

fn by(routing: Routing, locations: &str, lines: &str) -> ReserveRequest {
    ReserveRequest { routing: routing.into(), locations: names(locations), ..cart("", lines) }
}

#[tokio::test]
async fn lines_take_from_their_own_locations_or_else_the_carts_in_order() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=2 A@y=2 A@z=2 B@z=1").await;
    for (locations, lines, expected) in [
        ("y,x", "A:3", Ok("A@y:2 A@x:1")),
        ("y,x", "A@z:1 A:1", Ok("A@z:1 A@y:1")),
        ("x,z", "B:1", Ok("B@z:1")),
        ("x,x,y", "A:3", Ok("A@x:2 A@y:1")),
        ("x,x", "A:3", Err(vec![(0, 2)])),
        ("x,y", "A:1 B:1 A:9", Err(vec![(1, 0), (2, 3)])),
    ] {
        let expected = expected.map(String::from);
        assert_eq!(route(&shop, by(InOrder, locations, lines)).await, expected, "{lines}");
    }
}

#[tokio::test]
async fn with_no_locations_named_priority_decides_and_then_the_name() {
    let server = Server::start(&[]).await;
    let (shop, other) = (server.shop(1), server.db.serve(&[]).await);
    shop.set("A@z=1 A@y=1 A@x=1").await;
    assert_eq!(route(&other.shop(1), cart("", "A:3")).await.unwrap(), "A@x:1 A@y:1 A@z:1");

    shop.send(location("z", Some(-1), None)).await.unwrap();
    shop.send(location("x", Some(5), None)).await.unwrap();
    shop.set("A@new=1").await;
    assert_eq!(route(&other.shop(1), cart("", "A:3")).await.unwrap(), "A@z:1 A@new:1 A@y:1");
}

#[tokio::test]
async fn an_earlier_line_makes_room_for_one_with_fewer_choices() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=1 A@y=1 A@z=1").await;
    let held = route(&shop, cart("", "A@x,y:1 A@y,z:1 A@x:1")).await;
    assert_eq!(held.unwrap(), "A@y:1 A@z:1 A@x:1");
}

#[tokio::test]
async fn a_low_pool_is_no_reason_to_ship_from_the_second_location() {
    let server = Server::start(&["--pool-size", "2"]).await;
    let shop = server.shop(1);
    shop.set("A@x=40 A@y=40").await;
    let carts =
        (0..20).map(async |n| placed(&shop.reserve(&format!("r{n}"), "A:2").await.unwrap()));
    assert_eq!(futures::future::join_all(carts).await, ["A@x:2"; 20]);
    assert_eq!(placed(&shop.reserve("next", "A:2").await.unwrap()), "A@y:2");
}

#[tokio::test]
async fn single_location_routing_never_splits_and_preferring_it_splits_only_if_it_must() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A@x=5 A@y=2 B@y=2 A@z=2 B@z=2").await;
    for (routing, lines, expected) in [
        (SingleLocation, "A:2 B:1", Ok("A@y:2 B@y:1")),
        (SingleLocation, "A@z,y:1 B:1", Ok("A@z:1 B@z:1")),
        (SingleLocation, "A:1 B@z:1", Ok("A@z:1 B@z:1")),
        (SingleLocation, "A:3 B:2", Err(vec![(0, 2)])),
        (SingleLocation, "A@x:1 B@y:1", Err(vec![(0, 0), (1, 0)])),
        (PreferSingleLocation, "A:2 B:1", Ok("A@y:2 B@y:1")),
        (PreferSingleLocation, "A:3 B:2", Ok("A@x:3 B@y:2")),
        (PreferSingleLocation, "A:1 B:5", Err(vec![(1, 4)])),
    ] {
        let expected = expected.map(String::from);
        assert_eq!(route(&shop, by(routing, "", lines)).await, expected, "{routing:?} {lines}");
    }
    let partial = ReserveRequest { allow_partial: true, ..by(SingleLocation, "", "A:3 B:2") };
    assert_eq!(route(&shop, partial).await.unwrap(), "A@y:2 B@y:2");
}

#[tokio::test]
async fn a_first_location_that_was_sold_out_serves_again_as_soon_as_it_can() {
    let server = Server::start(&[]).await;
    let (shop, other) = (server.shop(1), server.db.serve(&[]).await);
    shop.set("Restocked@x=0 Backordered@x=0 Untracked@x=0").await;
    let skus = ["Restocked", "Backordered", "Untracked", "New"];
    for sku in skus {
        shop.set(&format!("{sku}@y=5000")).await;
        // By the last of these the server goes straight to the second location's pool.
        for n in 0..8 {
            let held = shop.reserve(&format!("{sku}{n}"), &format!("{sku}:1")).await.unwrap();
            assert_eq!(placed(&held), format!("{sku}@y:1"));
        }
    }

    other.shop(1).set("Restocked@x=9 New@x=9").await;
    other.shop(1).set_policy("Backordered@x", backorder_limit(9)).await;
    other.shop(1).set_policy("Untracked@x", untracked(true)).await;

    for (sku, routing) in skus.into_iter().flat_map(|sku| [(sku, InOrder), (sku, SingleLocation)]) {
        let held = route(&shop, by(routing, "", &format!("{sku}:1"))).await.unwrap();
        assert!(held.starts_with(&format!("{sku}@x:1")), "{held}");
    }
}
