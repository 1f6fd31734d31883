//! The client commands, other than import and export.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::{
    cli_support::{Cli, Ran, Relay, many_levels},
    support::*,
};

async fn shop_with(counts: &str) -> (Server, Shop, Cli) {
    let server = Server::start(&[]).await;
    let (shop, cli) = (server.shop(1), Cli::of(&server));
    shop.set(counts).await;
    (server, shop, cli)
}

#[tokio::test]
async fn get_prints_a_table_or_json_and_names_unknown_skus() {
    let (_server, shop, cli) = shop_with("MUG=1200 茶碗@x=5").await;
    shop.reserve("r", "MUG:2").await.unwrap();
    assert_eq!(
        cli.run("stock get MUG 茶碗").await.ok(),
        "SKU   LOCATION  UNSOLD  HELD  AVAILABLE  SAFETY  BACKORDER  SELLABLE\n\
         MUG   main        1200     2       1198       0          0  yes\n\
         茶碗  x              5     0          5       0          0  yes\n"
    );
    let levels = cli.run("stock get MUG 茶碗 --location x --json").await.json();
    assert_eq!((levels.len(), &levels[0]["unsold"], &levels[0]["held"]), (1, &json!(5), &json!(0)));
    assert!(cli.run("stock get MUG NOPE").await.exits(3, "\"NOPE\"").stdout.contains("1198"));
    cli.run("stock get MUG --shop 2").await.exits(3, "UNKNOWN_SKU");
}

#[tokio::test]
async fn set_needs_a_guard_to_change_a_level_and_a_flag_to_create_a_location() {
    let (_server, shop, cli) = shop_with("A=100").await;
    let counted = shop.now("A").await;
    shop.sell("r", "A:5").await;
    cli.run("stock set A 90 --location main").await.exits(4, "--overwrite");
    cli.run("stock set A 90 --location main --expect 100").await.exits(4, "STALE");
    cli.run(&format!("stock set A 90 --location main --as-of {counted}")).await.ok();
    assert_eq!(shop.level("A").await.unsold, 85);
    cli.run("stock set A -2 --location main --overwrite").await.ok();
    cli.run(&format!("stock set A 90 --location main --as-of {counted}"))
        .await
        .exits(0, "has a later count");
    assert_eq!(shop.level("A").await.unsold, -2);
    cli.run("stock set A 1 --location new").await.exits(3, "--create-locations");
    cli.run("stock set A 1 --location new --create-locations").await.ok();
    assert_eq!(shop.level("A@new").await.unsold, 1);
}

#[tokio::test]
async fn adjustments_and_transfers_are_kept_in_the_history() {
    let (_server, shop, cli) = shop_with("A=10 A@x=0").await;
    for _ in 0..2 {
        cli.run("stock adjust A -3 --location main --reason damaged --request-id once").await.ok();
    }
    cli.run("stock transfer A 8 --from main --to x").await.exits(4, "INSUFFICIENT_STOCK");
    cli.run("stock transfer A 8 --from main --to x --allow-deficit").await.ok();
    assert_eq!(shop.level("A@x").await.unsold, 8);
    let history = cli.run("stock history A --location main --json").await.json();
    assert_eq!(history.iter().map(|m| m["unsold_after"].clone()).collect::<Vec<_>>(), [10, 7, -1]);
    assert_eq!(
        (&history[1]["reference"], &history[1]["reason"]),
        (&json!("once"), &json!("damaged"))
    );
}

#[tokio::test]
async fn policy_and_location_change_only_the_settings_that_are_named() {
    let (_server, _shop, cli) = shop_with("A=10").await;
    cli.run("stock policy A --location main --safety-stock 2 --untracked").await.ok();
    let level = cli
        .run("stock policy A --location main --untracked=false --backorder-limit 3 --json")
        .await
        .json();
    assert_eq!(
        level[0]["policy"],
        json!({"safety_stock": 2, "backorder_limit": 3, "untracked": false})
    );
    cli.run("location set east --priority -1").await.ok();
    cli.run("location set east --paused").await.ok();
    cli.run("location set eats --paused").await.exits(3, "Without --paused");
    cli.run("stock export --location=").await.exits(2, "--location");
    assert_eq!(
        cli.run("location list").await.ok(),
        "LOCATION  PRIORITY  PAUSED\neast            -1  yes\nmain             0  no\n"
    );
}

#[tokio::test]
async fn reservations_are_shown_filtered_and_released() {
    let (_server, shop, cli) = shop_with("A=1 A@x=5 B=1").await;
    shop.reserve("held", "A:3").await.unwrap();
    shop.sell("sold", "B:1").await;
    let shown = cli.run("reservation get held").await.ok();
    let cart = "\nLINE  SKU  ASKED  LOCATION  UNITS  BACKORDERED  SHORTFALL\n   \
                   0  A        3  main          1            0          0\n   \
                   0  A           x             2            0          0\n";
    assert!(shown.ends_with(cart), "{shown}");
    for (filter, id) in [("--state claimed", "sold"), ("--sku A", "held"), ("--location x", "held")]
    {
        let found = cli.run(&format!("reservation list {filter} --json")).await.json();
        assert_eq!(found.iter().map(|r| &r["reservation_id"]).collect::<Vec<_>>(), [id]);
    }
    cli.run("reservation release sold").await.exits(4, "RESERVATION_CLAIMED");
    cli.run("reservation release held --keep-claimable").await.ok();
    assert_eq!(shop.state("held").await, ReservationState::Expired);
    cli.run("reservation release held").await.ok();
    assert_eq!(shop.state("held").await, ReservationState::Released);
}

#[tokio::test]
async fn a_mistyped_id_is_not_recorded_as_released() {
    let (_server, shop, cli) = shop_with("A=1").await;
    cli.run("reservation release typo").await.exits(3, "--allow-unknown");
    assert_eq!(shop.get("typo").await.reason(), "UNKNOWN_RESERVATION");
    cli.run("reservation release typo --allow-unknown").await.ok();
    assert_eq!(shop.state("typo").await, ReservationState::Released);
}

#[tokio::test]
async fn control_characters_in_names_reach_the_terminal_as_text() {
    let (_server, _shop, cli) = shop_with("A=1").await;
    let table = cli.run("stock set a\x1b[2J\n\u{202e}b 1 --location main").await.ok();
    assert!(table.contains("a\\u{1b}[2J\\n\\u{202e}b  main"), "{table}");
    assert!(
        !cli.run("stock adjust \x1b[2J 1 --location main")
            .await
            .exits(3, "UNKNOWN_SKU")
            .stderr
            .contains('\x1b')
    );
}

#[tokio::test]
async fn a_list_runs_through_its_pages_and_ends_quietly_on_a_closed_pipe() {
    let (_server, _shop, cli) = shop_with("A=1").await;
    cli.import(&many_levels(2_500), "").await.ok();
    assert_eq!(cli.run("stock list").await.ok().lines().count(), 1 + 2_501);
    assert_eq!(cli.run("stock list --limit 1200 --json").await.json().len(), 1_200);
    for command in ["stock list", "stock list --json", "stock export", "completions bash"] {
        let mut child = cli.spawn(command);
        drop(child.stdout.take());
        assert_eq!(Ran::from(child).await.exits(0, "").stderr, "");
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_retried_and_applied_once() {
    let (server, shop, _) = shop_with("A=10").await;
    let relay = Relay::to(&server, u64::MAX, 0).await;
    let child = relay.cli.spawn("stock adjust A 5 --location main --json");
    eventually("the first attempt commits", async || shop.level("A").await.unsold == 15).await;
    relay.cut();
    assert_eq!(Ran::from(child).await.json()[0]["unsold"], 15);
}

#[tokio::test]
async fn a_write_that_times_out_names_the_id_that_makes_a_rerun_safe() {
    let (server, shop, cli) = shop_with("A=10").await;
    let relay = Relay::to(&server, u64::MAX, 0).await;
    let ran = relay.cli.run("stock adjust A 5 --location main --timeout 2s").await;
    let id = ran.exits(5, "--request-id").stderr.split_whitespace().last().unwrap();
    cli.run(&format!("stock adjust A 5 --location main --request-id {id}")).await.ok();
    assert_eq!(shop.level("A").await.unsold, 15);
}

#[tokio::test]
async fn a_wrong_command_line_or_an_absent_server_is_named_with_its_own_exit_code() {
    let (mut server, _shop, cli) = shop_with("A=1").await;
    let no_shop =
        stockhold(&["stock", "list", "--server", &server.address]).output().await.unwrap();
    assert_eq!(no_shop.status.code(), Some(2));
    cli.run("stock set A 1 --location main --as-of 2026-01-01T10:00").await.exits(2, "an offset");
    cli.run("stock set A 1 --location main --expect 1 --overwrite")
        .await
        .exits(2, "cannot be used with");
    cli.run("stock policy A --location main").await.exits(2, "--safety-stock");
    cli.run(&format!("stock get {}", "x".repeat(256))).await.exits(2, "255");
    server.kill().await;
    cli.run("stock list").await.exits(5, &format!("cannot reach http://{}", server.address));
    assert!(cli.run("completions zsh").await.ok().contains("--create-locations"));
}

struct Feed(Lines<BufReader<ChildStdout>>);

impl Feed {
    fn of(child: &mut Child) -> Self {
        Self(BufReader::new(child.stdout.take().unwrap()).lines())
    }

    async fn line(&mut self) -> String {
        in_time("an event is printed", self.0.next_line()).await.unwrap().unwrap()
    }

    async fn next_sale(&mut self) -> Value {
        loop {
            let message: Value = serde_json::from_str(&self.line().await).unwrap();
            let events = message["events"].as_array().unwrap();
            let mut moves = events.iter().map(|event| &event["stock_moved"]);
            if let Some(sale) = moves.find(|moved| moved["kind"] == "MOVEMENT_KIND_SALE") {
                return sale["reference"].clone();
            }
        }
    }
}

#[tokio::test]
async fn events_carry_on_without_a_gap_after_a_broken_connection_or_an_interrupt() {
    let (server, shop, cli) = shop_with("A=10").await;
    let relay = Relay::to(&server, u64::MAX, u64::MAX).await;
    let mut child = relay.cli.spawn("events --json");
    let mut feed = Feed::of(&mut child);
    feed.line().await;
    shop.sell("first", "A:1").await;
    assert_eq!(feed.next_sale().await, "first");
    relay.cut();
    shop.sell("second", "A:1").await;
    assert_eq!(feed.next_sale().await, "second");

    kill(Pid::from_raw(child.id().unwrap().try_into().unwrap()), Signal::SIGINT).unwrap();
    let ran = Ran::from(child).await;
    let cursor = ran.exits(0, "Resume with --cursor").stderr.split_whitespace().last().unwrap();
    shop.sell("third", "A:1").await;
    let mut child = cli.spawn(&format!("events --cursor {cursor}"));
    let mut feed = Feed::of(&mut child);
    let sale = loop {
        match feed.line().await {
            line if line.contains(" sale ") => break line,
            _ => {}
        }
    };
    assert!(sale.ends_with("-1 to 7  third"), "{sale}");
    cli.run("events --cursor nonsense").await.exits(2, "cursor");
}
