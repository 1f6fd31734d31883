//! Lists: their order, their filters, and how they are cut into pages.

use std::fmt::Debug;

use futures::future::join_all;
use prost::Message;

use crate::support::*;

fn keys(levels: &[StockLevel]) -> Vec<String> {
    levels.iter().map(|level| format!("{}@{}", level.sku, level.location)).collect()
}

/// Checks that pages of any size add up to `expected`, as `name` describes each item.
async fn check_pages<R: Paged, T: PartialEq + Debug>(
    shop: &Shop,
    of_size: impl Fn(i32) -> R,
    name: impl Fn(&R::Item) -> T,
    expected: &[T],
) {
    for size in [1, 2, 3, expected.len(), 1000] {
        let pages = shop.pages(of_size(size as i32)).await.unwrap();
        assert!(pages.iter().all(|page| page.len() <= size), "a page has more than {size}");
        assert_eq!(pages.iter().flatten().map(&name).collect::<Vec<_>>(), expected, "by {size}");
    }
}

#[tokio::test]
async fn pages_of_stock_and_locations_add_up_in_order() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("b@y=1 B@y=1").await;
    shop.set("a@x=1 b@x=1").await;
    shop.set("b@z=1 a@y=1").await;
    server.shop(2).set("a@other=1").await;
    let key = |level: &StockLevel| format!("{}@{}", level.sku, level.location);

    let all = |page_size| ListStockRequest { page_size, ..Default::default() };
    check_pages(&shop, all, key, &names("B@y,a@y,a@x,b@y,b@x,b@z")).await;
    let at_x = |size| ListStockRequest { location: "x".into(), ..all(size) };
    check_pages(&shop, at_x, key, &names("a@x,b@x")).await;

    let get =
        |page_size| GetStockRequest { skus: names("b,c,a,b"), page_size, ..Default::default() };
    check_pages(&shop, get, key, &names("b@y,b@x,b@z,a@y,a@x")).await;
    let first = shop.send(get(2)).await.unwrap();
    assert_eq!(first.unknown_skus, ["c"]);
    assert!(shop.send(get(2).at(first.next_page_token)).await.unwrap().unknown_skus.is_empty());
    let some = GetStockRequest { locations: names("z,x"), allow_stale: true, ..get(0) };
    assert_eq!(keys(&shop.list(some).await.unwrap()), ["b@x", "b@z", "a@x"]);

    let locations = |page_size| ListLocationsRequest { page_size, ..Default::default() };
    check_pages(&shop, locations, |location| location.name.clone(), &names("x,y,z")).await;
}

#[tokio::test]
async fn pages_of_reservations_add_up_under_every_filter() {
    use ReservationState::*;
    let server = Server::start(&["--no-background"]).await;
    let shop = server.shop(1);
    shop.set("A@x=9 B@y=9 A@y=9 none@x=0").await;
    shop.sell("c1", "A@x:1 B:1").await;
    shop.sell("c2", "A@y:1").await;
    shop.abandon("e1", "B:1").await;
    shop.send(ReserveRequest { ttl: ttl(HOUR), ..cart("h1", "A@x:1") }).await.unwrap();
    shop.send(ReserveRequest { allow_partial: true, ..cart("h2", "B:1 none:1") }).await.unwrap();
    shop.release("r1").await.unwrap();

    for (state, sku, location, expected) in [
        (Unspecified, "", "", "c1,c2,e1,h1,h2,r1"),
        (Held, "", "", "h2,h1"),
        (Expired, "", "", "e1"),
        (Claimed, "", "", "c1,c2"),
        (Released, "", "", "r1"),
        (Unspecified, "A", "", "c1,c2,h1"),
        (Unspecified, "none", "", "h2"),
        (Unspecified, "", "y", "c1,c2,e1,h2"),
        (Unspecified, "A", "y", "c2"),
        (Held, "A", "", "h1"),
    ] {
        let request = |page_size| ListReservationsRequest {
            state: state.into(),
            sku: sku.into(),
            location: location.into(),
            page_size,
            ..Default::default()
        };
        check_pages(&shop, request, |r| r.reservation_id.clone(), &names(expected)).await;
    }
}

#[tokio::test]
async fn pages_of_history_add_up_even_where_sales_share_a_time() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    shop.set("A=40").await;
    join_all((0..40).map(async |n| shop.sell(&format!("r{n}"), "A:1").await)).await;
    let request = |page_size| ListMovementsRequest { page_size, ..history_of("A") };
    check_pages(&shop, request, |m| m.unsold_after, &(0..=40).rev().collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn a_page_has_100_items_by_default_and_1000_at_most() {
    let server = Server::start(&["--no-background"]).await;
    let shop = server.shop(1);
    shop.set(&(0..1000).map(|n| format!("A{n}=1 ")).collect::<String>()).await;
    shop.set("B=1").await;
    for (page_size, expected) in [(0, 100), (1000, 1000), (i32::MAX, 1000)] {
        let page = shop.send(ListStockRequest { page_size, ..Default::default() }).await.unwrap();
        assert_eq!(page.levels.len(), expected);
    }
}

#[tokio::test]
async fn pages_of_large_reservations_stay_near_a_mebibyte() {
    let server = Server::start(&[]).await;
    let shop = server.shop(1);
    let level = format!("{}@{}", "s".repeat(255), "l".repeat(255));
    shop.set(&format!("{level}=100000")).await;
    // A quarter of a mebibyte each: in one page they would be more than a gRPC client accepts.
    for n in 0..20 {
        shop.reserve(&format!("r{n}"), &format!("{level}:1 ").repeat(250)).await.unwrap();
    }
    let pages = shop.pages(ListReservationsRequest::default()).await.unwrap();
    assert_eq!(pages.iter().flatten().count(), 20);
    for page in pages {
        let bytes: usize = page.iter().map(Message::encoded_len).sum();
        assert!(bytes < 3 << 19, "a page has {bytes} bytes");
    }
}

#[tokio::test]
async fn a_page_token_fits_only_the_shop_and_the_list_that_made_it() {
    let server = Server::start(&[]).await;
    let (shop, other) = (server.shop(1), server.shop(2));
    for shop in [&shop, &other] {
        shop.set("A=5 B=5 A@x=5").await;
        shop.sell("r1", "A@main:1").await;
        shop.sell("r2", "A@main:1").await;
    }

    async fn check<R: Paged>(shop: &Shop, other: &Shop, made_by: R, unlike: impl Paged) {
        let (_, token) = R::open(shop.send(made_by.clone()).await.unwrap());
        assert_eq!(shop.send(made_by.clone().at(token.clone())).await.reason(), "OK");
        let named = ["page_token"];
        assert_eq!(other.send(made_by.clone().at(token.clone())).await.bad_fields(), named);
        assert_eq!(shop.send(unlike.at(token)).await.bad_fields(), named);
        assert_eq!(shop.send(made_by.at("nonsense".into())).await.bad_fields(), named);
    }

    let stock = ListStockRequest { page_size: 1, ..Default::default() };
    let at_x = ListStockRequest { location: "x".into(), ..stock.clone() };
    check(&shop, &other, stock.clone(), at_x).await;
    check(&shop, &other, ListLocationsRequest { page_size: 1, ..Default::default() }, stock).await;
    let get = |skus| GetStockRequest { skus: names(skus), page_size: 1, ..Default::default() };
    check(&shop, &other, get("A,B"), get("B,A")).await;
    let history = ListMovementsRequest { page_size: 1, ..history_of("A") };
    check(&shop, &other, history, history_of("B")).await;
    let reservations = ListReservationsRequest { page_size: 1, ..Default::default() };
    let of_a = ListReservationsRequest { sku: "A".into(), ..reservations.clone() };
    check(&shop, &other, reservations, of_a).await;
}
