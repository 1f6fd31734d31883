use super::*;
use crate::staged::*;

#[tokio::test]
async fn after_a_repair_every_kind_of_damaged_level_sells_exactly_its_stock() {
    let db = stocked("Lost=5 Extra=5 Over=5 Stray=5 Sound=5").await;
    let server = db.serve(QUIET).await;
    let shop = server.shop(1);
    shop.reserve("held", "Lost:1 Extra:1 Over:1 Stray:1 Sound:1").await.unwrap();
    for (sku, damage) in [
        ("Lost", "DELETE FROM reservation_units WHERE unit_id > 2 AND"),
        ("Extra", "UPDATE inventory_levels SET issued = 1 WHERE"),
        ("Over", "UPDATE inventory_levels SET unsold = 3 WHERE"),
        ("Stray", "UPDATE inventory_levels SET pool_floor = 9 WHERE"),
    ] {
        run(&mut db.connect().await, &format!("{damage} {}", rows_of(&db, sku).await)).await;
    }
    let found = admin(&server).audit(AuditRequest { repair: false }).await.unwrap().into_inner();
    let skus: Vec<_> = found.discrepancies.iter().map(|it| it.sku.as_str()).collect();
    assert_eq!((skus, found.repaired_levels), (vec!["Extra", "Lost", "Over", "Stray"], 0));

    let report = db.run_ok(&["audit", "--repair"]).await;

    assert!(report.ends_with("4 discrepancies\n4 levels repaired\n"), "{report}");
    assert_eq!(pool_of(&db, "Sound").await, 4);
    db.audit().await;
    for (sku, left) in [("Lost", 4), ("Extra", 4), ("Over", 2), ("Stray", 4)] {
        shop.sell(sku, &format!("{sku}:{left}")).await;
        assert_eq!(shop.reserve("more", &format!("{sku}:1")).await.reason(), "INSUFFICIENT_STOCK");
    }
    shop.claim("held").await.unwrap();
    db.audit().await;
}

#[tokio::test]
async fn a_repair_waits_for_a_take_under_way_and_counts_its_hold() {
    let db = stocked("A=5").await;
    let damage = format!("DELETE FROM reservation_units WHERE {} LIMIT 1", rows_of(&db, "A").await);
    run(&mut db.connect().await, &damage).await;
    let (repairer, (taker, tap)) = (db.serve(QUIET).await, Wiretap::serve(&db, QUIET).await);
    let stop = tap.stop_at(DELETE_UNITS);
    let take = started(&taker.shop(1), cart("r", "A:2"));
    stop.reached().await;

    let mut admin = admin(&repairer);
    let (repaired, ()) = tokio::join!(admin.audit(AuditRequest { repair: true }), async {
        until_waiting(&db, 1, LOCK_POOL).await;
        stop.resume();
    });

    assert_eq!(repaired.unwrap().into_inner().repaired_levels, 1);
    take.await.unwrap().unwrap();
    db.audit().await;
    assert_eq!(taker.shop(1).reserve("s", "A:4").await.shortages(), [(0, 3)]);
}

#[tokio::test]
async fn the_background_audit_reports_damage_until_it_is_repaired() {
    let server = Server::start(&[SCRAPED, &["--audit-interval", "100ms"]].concat()).await;
    server.shop(1).set("A=5").await;
    eventually("the pool is full", async || pool_of(&server.db, "A").await == 5).await;
    until_metric(&server, "audit_discrepancies", &[], |levels| levels == 0.0).await;

    run(&mut server.db.connect().await, "DELETE FROM reservation_units LIMIT 1").await;
    until_metric(&server, "audit_discrepancies", &[], |levels| levels == 1.0).await;
    eventually("the log names the level", async || server.log().contains("SKU \"A\"")).await;

    server.db.run_ok(&["audit", "--repair"]).await;
    until_metric(&server, "audit_discrepancies", &[], |levels| levels == 0.0).await;
    eventually("the pool is full again", async || pool_of(&server.db, "A").await == 5).await;
}
