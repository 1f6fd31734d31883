//! Bearer tokens: roles, shops and rotation.

use http_body_util::BodyExt;
use prost::Message;
use prost_reflect::{DescriptorPool, Kind, MethodDescriptor};
use tonic::Code;

use super::raw::{ending, framed, whole};
use super::*;

async fn guarded(files: &Files, tokens: &[&str]) -> (Server, Caller) {
    let server = Server::start(&["--tokens-file", &files.tokens(tokens)]).await;
    let caller = Caller::new(&server.channel);
    (server, caller)
}

/// Every RPC of the contract, with its path.
fn contract() -> Vec<(String, MethodDescriptor)> {
    let pool = DescriptorPool::decode(stockhold_proto::FILE_DESCRIPTOR_SET).unwrap();
    let methods = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    methods
        .map(|rpc| (format!("/{}/{}", rpc.parent_service().full_name(), rpc.name()), rpc))
        .collect()
}

/// The roles that may call an RPC. A new RPC fails the tests until it is named here.
fn roles(rpc: &MethodDescriptor) -> &'static [&'static str] {
    match rpc.name() {
        _ if rpc.parent_service().name() == "AdminService" => &["admin"],
        "Reserve" | "Claim" | "Release" | "Extend" | "Amend" => &["checkout", "admin"],
        "SetStock" | "AdjustStock" | "SetPolicy" | "PutLocation" => &["stock", "admin"],
        "GetReservation" | "ListReservations" | "GetStock" | "ListStock" | "ListLocations"
        | "ListMovements" | "WatchEvents" => &["read", "checkout", "stock", "admin"],
        name => panic!("decide who may call {name}"),
    }
}

/// `in` for a call that reached its service, whatever came of it there.
fn entry<T>(outcome: tonic::Result<T>) -> String {
    match outcome.reason().as_str() {
        refusal @ ("Unauthenticated" | "PermissionDenied" | "Unimplemented") => refusal.into(),
        _ => "in".into(),
    }
}

#[tokio::test]
async fn every_rpc_of_the_contract_needs_a_token_with_its_role() {
    let files = Files::new();
    let tokens = ["read read *", "checkout checkout *", "stock stock *", "admin admin *"];
    let (_server, stranger) = guarded(&files, &tokens).await;
    let admin = secret("admin");
    let mut strangers = vec![stranger.clone(), stranger.bearing("guess")];
    for header in ["Bearer", &admin, &format!("Basic {admin}"), &format!("Bearer {admin}x")] {
        strangers.push(stranger.with("authorization", header));
    }

    assert!(contract().len() >= 16);
    for (path, rpc) in contract() {
        for stranger in &strangers {
            assert_eq!(entry(stranger.call(&path, ()).await), "Unauthenticated", "{path}");
        }
        for role in ["read", "checkout", "stock", "admin"] {
            let expected = if roles(&rpc).contains(&role) { "in" } else { "PermissionDenied" };
            assert_eq!(
                entry(stranger.bearing(role).call(&path, ()).await),
                expected,
                "{role} {path}"
            );
        }
    }
}

#[tokio::test]
async fn every_rpc_for_a_shop_refuses_the_token_of_other_shops() {
    let files = Files::new();
    let (_server, caller) = guarded(&files, &["checkout checkout 1,3", "stock stock 1,3"]).await;
    for (path, rpc) in contract().into_iter().filter(|(_, rpc)| roles(rpc) != ["admin"]) {
        // The server relies on these to find the shop in any request.
        let first = rpc.input().get_field(1).unwrap();
        assert_eq!((first.name(), first.kind()), ("shop_id", Kind::Int64), "{path}");
        assert!(!rpc.is_client_streaming(), "{path}");

        let caller = caller.bearing(roles(&rpc).iter().find(|&&role| role != "read").unwrap());
        // Of a field that is sent twice, the last counts.
        for (shops, expected) in [
            (&[1][..], "in"),
            (&[3], "in"),
            (&[2], "PermissionDenied"),
            (&[1, 2], "PermissionDenied"),
            (&[1 + (1 << 32)], "PermissionDenied"),
            (&[], "PermissionDenied"),
        ] {
            let request: Vec<_> =
                shops.iter().flat_map(|&id| for_shop(id).encode_to_vec()).collect();
            let outcome = caller.open(&path, whole(framed(&request))).await;
            assert_eq!(entry(outcome), expected, "{path} for {shops:?}");
        }
    }
}

#[tokio::test]
async fn health_is_open_reflection_needs_any_token_and_no_other_path_exists() {
    let files = Files::new();
    let (_server, stranger) = guarded(&files, &["reader read 1", "root admin *"]).await;
    assert_eq!(stranger.call(CHECK_HEALTH, ()).await.reason(), "OK");
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        assert_eq!(stranger.call(&path, ()).await.reason(), "Unauthenticated");
        let list_services = whole(framed(b"\x3a\x00"));
        let answer = stranger.bearing("reader").open(&path, list_services).await.unwrap();
        assert_eq!(ending(answer).await, Code::Ok);
    }
    for path in
        ["/", "/stockhold.v1.StockService/Other", &format!("/grpc.health.v1.Health/..{LIST_STOCK}")]
    {
        for caller in [stranger.clone(), stranger.bearing("root")] {
            assert_eq!(caller.call(path, for_shop(1)).await.reason(), "Unimplemented", "{path}");
        }
    }
}

#[tokio::test]
async fn a_page_token_or_cursor_of_one_shop_is_useless_for_another() {
    let server = Server::start(&[]).await;
    let (own, other) = (server.shop(1), server.shop(2));
    for shop in [&own, &other] {
        shop.set("A=5 B=5 A@x=5").await;
        shop.sell("r1", "A@main:1").await;
        shop.sell("r2", "A@main:1").await;
    }
    async fn crosses<R: Paged>(own: &Shop, other: &Shop, request: R) {
        let (_, token) = R::open(own.send(request.clone()).await.unwrap());
        let request = request.at(token);
        assert_eq!(own.send(request.clone()).await.reason(), "OK");
        assert_eq!(other.send(request).await.bad_fields(), ["page_token"]);
    }
    let (page_size, skus) = (1, names("A,B"));
    crosses(&own, &other, ListStockRequest { page_size, ..Default::default() }).await;
    crosses(&own, &other, GetStockRequest { page_size, skus, ..Default::default() }).await;
    crosses(&own, &other, ListLocationsRequest { page_size, ..Default::default() }).await;
    crosses(&own, &other, ListReservationsRequest { page_size, ..Default::default() }).await;
    crosses(&own, &other, ListMovementsRequest { page_size, ..history_of("A") }).await;

    let mut events = own.send(WatchEventsRequest::default()).await.unwrap();
    let cursor = events.message().await.unwrap().unwrap().cursor;
    let resume = WatchEventsRequest { cursor, ..Default::default() };
    assert_eq!(other.send(resume).await.bad_fields(), ["cursor"]);
}

#[tokio::test]
async fn a_rotation_needs_no_restart_and_ends_only_the_streams_that_lost_their_right() {
    let files = Files::new();
    let (_server, caller) =
        guarded(&files, &["old read *", "narrowed read *", "kept read 1"]).await;
    let watch = async |name| caller.bearing(name).call(WATCH_EVENTS, for_shop(1)).await.unwrap();
    let (old, narrowed, mut kept) =
        (watch("old").await, watch("narrowed").await, watch("kept").await);

    files.tokens(&["new stock *", "narrowed read 2", "kept read 1,2"]);
    assert_eq!(ending(old).await, Code::Unauthenticated);
    assert_eq!(ending(narrowed).await, Code::PermissionDenied);
    assert_eq!(
        caller.bearing("old").call(LIST_STOCK, for_shop(1)).await.reason(),
        "Unauthenticated"
    );

    let count = SetStockRequest { shop_id: 1, ..overwrite("Fresh=1") };
    caller.bearing("new").call(SET_STOCK, count).await.unwrap();
    eventually("the kept stream has the change", async || {
        let message = kept.frame().await.unwrap().unwrap().into_data().unwrap();
        String::from_utf8_lossy(&message).contains("Fresh")
    })
    .await;
}

#[tokio::test]
async fn a_faulty_or_missing_file_keeps_the_old_tokens_and_the_log_says_why() {
    let files = Files::new();
    let (server, caller) = guarded(&files, &["old read *"]).await;
    let read = async |name| caller.bearing(name).call(LIST_STOCK, for_shop(1)).await.reason();

    let path = files.tokens(&["new read *", &format!("swapped {}", secret("role"))]);
    until_logged(&server, "keeping the old tokens: line 2: the role must be").await;
    fs::remove_file(path).unwrap();
    until_logged(&server, "keeping the old tokens: cannot read").await;
    assert_eq!([read("old").await, read("new").await], ["OK", "Unauthenticated"]);

    files.tokens(&["new read *"]);
    until_logged(&server, "reloaded the tokens").await;
    assert_eq!([read("old").await, read("new").await], ["Unauthenticated", "OK"]);
    assert!(!server.log().contains(TELLTALE));
}
