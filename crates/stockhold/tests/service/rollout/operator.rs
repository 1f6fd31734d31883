//! `stockhold rollout`.

use serde_json::Value;

use super::*;
use crate::cli_support::{Cli, Ran};
use crate::operations::{SCRAPED, until_metric};

fn shops_in(rows: &[Value], mode: &str) -> Vec<i64> {
    let chosen = rows.iter().filter(|row| row["mode"] == format!("ROLLOUT_MODE_{mode}"));
    chosen.map(|row| row["shop_id"].as_i64().unwrap()).collect()
}

#[tokio::test]
async fn every_shop_is_moved_though_nobody_reads_the_output() {
    let redis = Redis::start().await;
    let server = Server::start(&redis.flags(PATIENT)).await;
    for shop in 1..=25 {
        server.shop(shop).set("A=1").await;
    }
    let cli = Cli::of(&server);
    let mut unread = cli.spawn("rollout set shadow --percent 100");
    drop(unread.stdout.take());
    Ran::from(unread).await.ok();
    let status = cli.run("rollout status --percent 100 --skip-drift --json").await.json();
    assert_eq!(shops_in(&status, "SHADOW").len(), 25);
}

#[tokio::test]
async fn shops_move_by_percentage_and_one_command_sends_them_all_back() {
    let redis = Redis::start().await;
    let server = Server::start(&redis.flags(PATIENT)).await;
    for shop in 1..=40 {
        server.shop(shop).set("A=1").await;
    }
    let cli = Cli::of(&server);
    let set = async |words| cli.run(&format!("rollout set {words} --json")).await.json();
    let half = shops_in(&set("shadow --percent 50").await, "SHADOW");
    let quarter = shops_in(&set("cutover --percent 25").await, "CUTOVER");
    assert_eq!((half.len(), quarter.len()), (20, 11));
    assert!(quarter.iter().all(|shop| half.contains(shop)));
    assert_eq!(shops_in(&set("shadow --percent 100").await, "SHADOW").len(), 20);

    let status = async || cli.run("rollout status --percent 100 --json").await.json();
    assert_eq!(shops_in(&status().await, "CUTOVER"), quarter);
    let sent_back = cli.run("rollout kill-switch --json").await.json().remove(0);
    assert_eq!(sent_back["shop_ids"], Value::from(quarter));
    assert_eq!(shops_in(&status().await, "SHADOW").len(), 40);
}

#[tokio::test]
async fn status_shows_mismatches_and_drift_and_a_cut_over_leaves_out_the_shop_that_has_it() {
    let (redis, server, shop) = shop_in(RolloutMode::Mysql, "MUG=5").await;
    server.shop(2).set("CAP=1").await;
    let cli = Cli::of(&server);
    cli.run("rollout set shadow 1,2").await.ok();
    shop.sell("sold", "MUG:1").await;
    redis.run("DECRBY stock:1:MUG 4").await;
    shop.reserve("cart-7", "MUG:2").await.unwrap_err();
    Operator::of(&server).mismatch(MismatchKind::RedisRefused).await;

    let status = cli.run("rollout status 1 2").await.ok();
    let has = |words: &str| {
        let is_there =
            |line: &str| words.split(' ').all(|word| line.split(' ').any(|it| it == word));
        assert!(status.lines().any(is_there), "{words}\n{status}");
    };
    has("1 shadow 3 66.66% SKUs,");
    has("2 shadow none");
    has("1 redis_refused cart-7 \"MUG\":2");
    has("1 MUG 0 4");

    let moved = cli.run("rollout set cutover 1 2").await;
    let stdout = &moved.exits(4, "1 of 2 shops were not moved").stdout;
    assert!(
        stdout.contains("drift in 1 SKUs") && stdout.contains("2  shadow  cutover"),
        "{stdout}"
    );
    cli.run("rollout reconcile").await.exits(4, "1 of 1 shops are not mended");
    cli.run("rollout reconcile --hand-back --clear-counts").await.ok();
    let status = Operator::of(&server).status(true).await;
    assert_eq!((status.agreed, status.mismatches), (0, vec![]));
}

#[tokio::test]
async fn the_counts_of_all_servers_add_up_and_each_has_its_own_in_its_metrics() {
    let (redis, first, shop) = shop_in(RolloutMode::Shadow, "A=5").await;
    let second = first.db.serve(&redis.flags(&[PATIENT, SCRAPED].concat())).await;
    shop.reserve("r", "A:1").await.unwrap();
    second.shop(1).sell("s", "A:1").await;
    until_metric(&second, "rollout_comparisons_total", &["agreed"], |total| total == 2.0).await;
    until_metric(&second, "rollout_duration_seconds_count", &["mysql"], |calls| calls == 2.0).await;
    let operator = Operator::of(&first);
    eventually("both servers are counted", async || operator.status(true).await.agreed == 3).await;
}

#[tokio::test]
async fn a_faulty_request_names_its_field() {
    let server = Server::start(&[]).await;
    let shadow = RolloutMode::Shadow.into();
    for (shop_ids, percent, mode, field) in [
        (vec![], None, shadow, "shops"),
        (vec![1], Some(5), shadow, "shops"),
        (vec![1, 0], None, shadow, "shops.shop_ids[1]"),
        (vec![], Some(0), shadow, "shops.percent"),
        (vec![1], None, 0, "mode"),
    ] {
        let shops = Some(ShopChoice { shop_ids, percent });
        let request = SetRolloutModeRequest { shops, mode, ..Default::default() };
        assert_eq!(
            Operator::of(&server).admin().set_rollout_mode(request).await.bad_fields(),
            [field]
        );
    }
}

#[tokio::test]
async fn the_kill_switch_stops_a_cut_over_that_is_under_way() {
    let (_redis, server, _) = shop_in(RolloutMode::Shadow, "A=1").await;
    server.shop(2).set("A=1").await;
    let operator = Operator::of(&server);
    let set = async |mode: RolloutMode, page_token| {
        let shops = Some(ShopChoice { shop_ids: vec![], percent: Some(100) });
        let request = SetRolloutModeRequest {
            shops,
            mode: mode.into(),
            force: true,
            page_size: 1,
            page_token,
        };
        operator.admin().set_rollout_mode(request).await.map(tonic::Response::into_inner)
    };
    set(RolloutMode::Shadow, String::new()).await.unwrap();
    let first = set(RolloutMode::Cutover, String::new()).await.unwrap();
    assert_eq!(operator.kill_switch().await.unwrap(), [1]);
    assert_eq!(
        set(RolloutMode::Cutover, first.next_page_token).await.reason(),
        "FailedPrecondition"
    );

    let first = set(RolloutMode::Cutover, String::new()).await.unwrap();
    set(RolloutMode::Cutover, first.next_page_token).await.unwrap();
    assert_eq!(operator.kill_switch().await.unwrap(), [1, 2]);
}
