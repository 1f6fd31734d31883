use std::collections::HashMap;

use futures::future::join_all;

use super::*;
use crate::staged::{QUIET, Wiretap, run, started};

async fn activity(server: &Server) -> GetActivityResponse {
    admin(server).get_activity(GetActivityRequest {}).await.unwrap().into_inner()
}

async fn hold_times(server: &Server) -> HashMap<String, f64> {
    let totals = activity(server).await.connections;
    totals.into_iter().map(|total| (total.conn_tag, total.hold_seconds)).collect()
}

async fn release_as(server: &Server, tag: &str, id: &str) -> tonic::Result<ReleaseResponse> {
    let request = with_metadata(ReleaseRequest { shop_id: 1, ..release(id) }, "conn-tag", tag);
    checkout(server).release(request).await.map(tonic::Response::into_inner)
}

#[tokio::test]
async fn a_shared_transactions_time_is_divided_among_its_requests() {
    let (server, tap) = Wiretap::serve(&Database::migrated().await, QUIET).await;
    let batches = async || activity(&server).await.batches.iter().map(|it| it.batches).sum::<i64>();

    // A round counts only if all four calls were queued behind the first.
    for round in 0..20 {
        let (before, stop) = (batches().await, tap.stop_at("conn_tag:release"));
        let first = started(&server.shop(1), release(&format!("first-{round}")));
        stop.reached().await;
        let [many, one] = [format!("many-{round}"), format!("one-{round}")];
        let calls = [&many, &many, &many, &one].into_iter().enumerate().map(async |(n, tag)| {
            release_as(&server, tag, &format!("{round}-{n}")).await.unwrap();
        });
        tokio::join!(join_all(calls), async {
            server.shop(1).get("none").await.unwrap_err();
            stop.resume();
        });
        first.await.unwrap().unwrap();

        if batches().await == before + 2 {
            let held = hold_times(&server).await;
            assert!((held[&many] / held[&one] - 3.0).abs() < 1e-6, "{held:?}");
            assert!(held["release"] > 0.0, "a call without a tag goes by its operation");
            return;
        }
    }
    panic!("the calls never shared a batch");
}

#[tokio::test]
async fn a_bad_tag_is_refused_and_tags_past_the_sixty_fourth_share_one_total() {
    let server = Server::start(QUIET).await;
    for bad in ["", "two words", "*/ DROP", "\"}", &"x".repeat(65)] {
        assert_eq!(release_as(&server, bad, "r").await.bad_fields(), ["conn-tag"], "{bad}");
    }
    assert_eq!(server.shop(1).get("r").await.reason(), "UNKNOWN_RESERVATION");

    let call = async |n| release_as(&server, &format!("tag.{n}"), &format!("r{n}")).await.unwrap();
    join_all((0..70).map(call)).await;

    let held = hold_times(&server).await;
    assert_eq!(held.keys().filter(|tag| tag.starts_with("tag.")).count(), 64);
    assert!(held["other"] > 0.0);
}

#[tokio::test]
async fn another_application_that_sits_in_tagged_transactions_comes_first() {
    let server = Server::start(&[]).await;
    let mut foreign = Vec::new();
    // More than the servers of all other tests hold together.
    for _ in 0..40 {
        let mut connection = server.db.connect().await;
        // The tag outlasts a statement that has none.
        for sql in ["BEGIN", "/* conn_tag:slow_payments */ SELECT 'card 4242'", "SELECT 1"] {
            run(&mut connection, sql).await;
        }
        foreign.push(connection);
    }
    let mut finished = server.db.connect().await;
    run(&mut finished, "BEGIN; /* conn_tag:well_behaved */ COMMIT").await;

    let usage = admin(&server).get_connection_usage(GetConnectionUsageRequest::default()).await;

    let GetConnectionUsageResponse { holders, limitation } = usage.unwrap().into_inner();
    assert_eq!(limitation, "");
    let first = &holders[0];
    assert_eq!((first.conn_tag.as_str(), first.held, first.idle), ("slow_payments", 40.0, 40.0));
    assert!(first.oldest_transaction.unwrap().seconds >= 1);
    assert!(holders.iter().all(|holder| holder.conn_tag != "well_behaved"));

    let (shop, sku) = (server.shop(1), "\u{1b}[2JHot");
    shop.set(&format!("{sku}=100000")).await;
    let sales = async {
        for n in 0..100_000 {
            shop.sell(&format!("r{n}"), &format!("{sku}:1")).await;
        }
    };
    let top = ["top", "--once", "--interval", "3", "--server", &server.address];
    let report = tokio::select! {
        report = server.db.run_ok(&top) => report,
        () = sales => panic!("top did not end"),
    };
    assert!(report.lines().nth(2).unwrap().starts_with("slow_payments "), "{report}");
    for part in ["\nclaim ", "\nReserve ", "\nledger ", "\\u{1b}[2JHot"] {
        assert!(report.contains(part), "no {part:?} in\n{report}");
    }
}
