//! `stock import` and `stock export`.

use itertools::Itertools;
use serde_json::json;

use crate::{
    cli_support::{Cli, Ran, Relay, many_levels},
    support::*,
};

async fn start() -> (Server, Shop, Cli) {
    let server = Server::start(&[]).await;
    let (shop, cli) = (server.shop(1), Cli::of(&server));
    (server, shop, cli)
}

fn plain(rows: &str) -> String {
    format!("sku,location,quantity\n{rows}")
}

#[tokio::test]
async fn each_sample_gives_its_levels_and_reports_its_skipped_rows() {
    let (server, _, cli) = start().await;
    let samples: [(_, _, &[u64]); 5] = [
        ("plain.csv", "'01234,Dock Street,0\n1234,Dock Street,1200\nMUG-1,Dock Street,15\n", &[5]),
        (
            "shopify-by-row.csv",
            "'01234,Dock Street,-3\nMUG-1,Dock Street,15\n\"TEE/M 12\"\" print\",Dock Street,28\n",
            &[3, 6],
        ),
        (
            "shopify-by-column.csv",
            "MUG-1,Dock Street,15\nTEE-M,\"12 Mill Lane, Unit 4\",6\nTEE-M,Dock Street,0\n",
            &[2],
        ),
        ("magento.csv", "MUG-1,default,15\nMUG-1,east,4\nTEE-M,east,0\n", &[]),
        ("woocommerce.csv --location web", "MUG-1,web,15\nPIN,web,0\n", &[3, 4]),
    ];
    for (shop, (sample, levels, skipped)) in (1..).zip(samples) {
        let report = cli
            .run(&format!("stock import {sample} --create-locations --json --shop {shop}"))
            .await
            .json();
        assert_eq!(
            report.iter().filter_map(|entry| entry["line"].as_u64()).collect::<Vec<_>>(),
            skipped
        );
        let export = cli.run(&format!("stock export --shop {shop}")).await.ok();
        assert_eq!(
            export.lines().skip(1).sorted().collect_vec(),
            levels.lines().sorted().collect_vec()
        );
    }
    server.db.audit().await;
}

#[tokio::test]
async fn zero_empties_a_level_and_a_blank_leaves_it_and_is_reported() {
    let (_server, shop, cli) = start().await;
    shop.set("A=5 B=5").await;
    assert_eq!(
        cli.import(&plain("A,main,0\nB,main,"), "--overwrite").await.ok(),
        "LINE  SKU  LOCATION  RESULT\n   3  B    main      skipped: the count is blank\n\n\
         Imported 1 level and skipped 1.\n"
    );
    assert_eq!((shop.level("A").await.unsold, shop.level("B").await.unsold), (0, 5));
}

#[tokio::test]
async fn whatever_is_wrong_with_the_last_row_stops_the_import_before_its_first_write() {
    let (_server, shop, cli) = start().await;
    shop.set("Z=5").await;
    for (row, flags, code, message) in [
        ("Z,main,6.88", "--overwrite", 2, "line 2502, column 3: \"6.88\""),
        ("Z,main,6", "", 4, "line 2502: \"Z\" at \"main\" has 5, and the file says 6"),
        ("Z,east,6", "--overwrite", 4, "--create-locations:\n  line 2502: \"east\""),
        ("Z,Main,6", "--create-locations", 4, "line 2502: \"Main\" looks like \"main\""),
        ("Z,main,6", "--as-of 2999-01-01T00:00Z", 2, "in the future"),
    ] {
        cli.import(&(many_levels(2_500) + row), flags).await.exits(code, message);
    }
    let crowded: String = (0..10_000).map(|n| format!("A,{n},1\n")).collect();
    cli.import(&plain(&crowded), "--create-locations").await.exits(4, "10001 locations");
    assert_eq!(cli.run("stock export").await.ok(), plain("Z,main,5\n"));
    assert_eq!(cli.run("location list --json").await.json().len(), 1);
}

#[tokio::test]
async fn a_dry_run_lists_the_changes_and_leaves_no_trace() {
    let (_server, shop, cli) = start().await;
    shop.set("A=5 B=5").await;
    let file = plain("A,main,7\nB,main,5\nC,east,1");
    assert_eq!(
        cli.import(&file, "--overwrite --create-locations --dry-run --json").await.json(),
        [
            json!({"type": "differs", "line": 2, "sku": "A", "location": "main", "count": 7, "unsold": 5}),
            json!({"type": "new", "line": 4, "sku": "C", "location": "east", "count": 1}),
            json!({"type": "summary", "dry_run": true, "imported": 3, "imported_earlier": 0, "skipped": 0, "new_locations": ["east"]}),
        ]
    );
    assert_eq!(cli.run("stock export").await.ok(), plain("A,main,5\nB,main,5\n"));
    assert_eq!(cli.run("location list --json").await.json().len(), 1);
    cli.import(&file, "--overwrite --create-locations").await.ok();
    assert_eq!(shop.level("A").await.unsold, 7);
}

#[tokio::test]
async fn as_of_keeps_later_sales_however_often_it_runs_and_yields_to_a_later_count() {
    let (_server, shop, cli) = start().await;
    shop.set("A=100 B=1").await;
    let flags = format!("--as-of {} --json", shop.now("A").await);
    shop.set("B=2").await;
    for (id, unsold) in [("first", 45), ("second", 40)] {
        shop.sell(id, "A:5").await;
        let report = cli.import(&plain("A,main,50\nB,main,9"), &flags).await.json();
        assert_eq!(
            (&report[0]["line"], &report[0]["reason"]),
            (&json!(3), &json!("the level has a later count"))
        );
        assert_eq!((shop.level("A").await.unsold, shop.level("B").await.unsold), (unsold, 2));
    }
}

#[tokio::test]
async fn an_interrupted_import_is_finished_by_a_rerun_that_keeps_the_sales_in_between() {
    for flags in ["--json", "--json --overwrite", "--json --as-of 2020-01-01T00:00Z"] {
        let (server, shop, cli) = start().await;
        let file = many_levels(5_000);
        // Enough for a call or two of the five.
        let relay = Relay::to(&server, 70_000, u64::MAX).await;
        let mut child = relay.cli.spawn_import(&file, &format!("{flags} --create-locations")).await;
        eventually("the first call commits", async || shop.reserve("r", "S00000:3").await.is_ok())
            .await;
        child.kill().await.unwrap();
        shop.claim("r").await.unwrap();
        cli.run("stock get S04999").await.exits(3, "UNKNOWN_SKU");

        let summary = cli.import(&file, &format!("{flags} --reason again")).await.json().remove(0);
        assert_eq!(summary["imported_earlier"] == 0, flags.contains("--as-of"), "{summary}");
        let expected = file.replacen("S00000,main,10", "S00000,main,7", 1);
        assert!(cli.run("stock export").await.ok() == expected, "{flags}");
        server.db.audit().await;
    }
}

#[tokio::test]
async fn importing_the_same_counts_again_neither_erases_a_sale_nor_passes_in_silence() {
    let (_server, shop, cli) = start().await;
    shop.set("A=1").await;
    let file = plain("A,main,10\nB,main,10");
    cli.import(&file, "--overwrite").await.ok();
    assert!(
        cli.import(&file, "--overwrite").await.ok().contains("An earlier run imported 2 levels")
    );
    shop.sell("r", "A:3").await;
    let saved_again = "SKU;Location;Quantity\r\nB;main;10\r\nA;main;10\r\n";
    cli.import(saved_again, "--overwrite")
        .await
        .exits(6, "has 7, and the file says 10")
        .exits(6, "--label");
    assert_eq!(shop.level("A").await.unsold, 7);
    cli.import(&file, "--overwrite --label tuesday").await.ok();
    assert_eq!(shop.level("A").await.unsold, 10);
}

#[tokio::test]
async fn a_closed_pipe_does_not_cut_an_import_short() {
    let (_server, shop, cli) = start().await;
    let mut child = cli.spawn("stock import plain.csv --create-locations");
    drop((child.stdout.take(), child.stderr.take()));
    Ran::from(child).await.ok();
    assert_eq!(shop.level("MUG-1@Dock Street").await.unsold, 15);
}

#[tokio::test]
async fn an_export_keeps_formulas_as_text_and_imports_as_the_same_levels() {
    let (_server, shop, cli) = start().await;
    let mut request = overwrite("A=1 A=-2 A=3 A=4 A=5");
    for (count, sku) in request.counts.iter_mut().zip(["=1+1", " A ", "007", "a,\"b\"\n", "'x"]) {
        count.sku = sku.into();
    }
    shop.send(request).await.unwrap();
    let export = cli.run("stock export").await.ok();
    assert!(export.contains("\n'=1+1,main,1\n"), "{export}");
    cli.import(&export, "--create-locations --shop 2").await.ok();
    let levels = async |shop| {
        let levels = cli.run(&format!("stock list --json --shop {shop}")).await.json();
        levels
            .iter()
            .map(|level| json!([level["sku"], level["location"], level["unsold"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(levels(2).await, levels(1).await);
    assert_eq!(
        cli.run("stock export --location nowhere").await.exits(3, "UNKNOWN_LOCATION").stdout,
        ""
    );
}
