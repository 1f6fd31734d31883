//! Text that means something to SQL stays data, in every field and under every `sql_mode`.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use super::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "'", "''", "\"", "`", "\\", "\\'", "\\\\", "\0", "\\0", "\n", "\r", "\x1a", " ", "%", "_", "?",
    "{}", "/*", "*/", "/*!", "/*+", "-- ", "#", ";", ")", ",", "x'41'", "NULL", "a", "A", "é",
    "縗", "ʼ", "🛒", "' OR '1'='1", "'; DROP TABLE items; -- ",
];
const MODES: [&str; 4] =
    ["DEFAULT", "'NO_BACKSLASH_ESCAPES'", "'ANSI_QUOTES'", "'ANSI,NO_BACKSLASH_ESCAPES'"];
const SHOPS_PER_MODE: usize = 10;

fn text(random: &mut StdRng) -> String {
    (0..random.random_range(1..=5)).map(|_| *PIECES.choose(random).unwrap()).collect()
}

#[tokio::test]
async fn quotes_backslashes_nul_and_comments_come_back_as_they_were_sent() {
    let files = Files::new();
    let mysql = files.mysql(vec![]).await;
    let url = mysql.create_database("shop").await.unwrap();
    let (db, flags) = (Database::empty().await, ["--database-url", &url]);
    db.run_ok(&["migrate", "--database-url", &url]).await;

    let mut root = MySqlConnection::connect(&url).await.unwrap();
    let mut shops = 1..;
    for mode in MODES {
        let set = AssertSqlSafe(format!("SET GLOBAL sql_mode = {mode}"));
        sqlx::raw_sql(set).execute(&mut root).await.unwrap();
        let server = db.serve(&flags).await;
        for id in shops.by_ref().take(SHOPS_PER_MODE) {
            trade(&server.shop(id), &mut StdRng::seed_from_u64(id as u64)).await;
        }
    }
    db.run_ok(&["audit", "--database-url", &url]).await;
}

/// Stocks a new shop and sells from it, and reads each name back, also through page tokens.
async fn trade(shop: &Shop, random: &mut StdRng) {
    let mut skus: Vec<_> = (0..12).map(|_| text(random)).collect();
    skus.sort();
    skus.dedup();
    let [location, id, request_id, reason] = [(); 4].map(|()| text(random));

    let count = |sku: &String| StockCount {
        sku: sku.clone(),
        location: location.clone(),
        unsold: Some(5),
        ..Default::default()
    };
    let counts = skus.iter().map(count).collect();
    let write = SetStockRequest { counts, request_id, reason: reason.clone(), ..overwrite("") };
    shop.send(write.clone()).await.unwrap();

    let line =
        |sku: &String| Line { sku: sku.clone(), quantity: 2, locations: vec![location.clone()] };
    let lines: Vec<_> = skus.iter().map(line).collect();
    shop.send(ReserveRequest { lines: lines.clone(), ..cart(&id, "") }).await.unwrap();
    shop.claim(&id).await.unwrap();
    // Its id is found again, so this changes nothing.
    shop.send(write).await.unwrap();

    let stock = ListStockRequest { location: location.clone(), page_size: 4, ..Default::default() };
    let stock = shop.list(stock).await.unwrap();
    let stock: Vec<_> = stock.iter().map(|it| (&it.sku, &it.location, it.unsold)).collect();
    assert_eq!(stock, skus.iter().map(|sku| (sku, &location, 3)).collect::<Vec<_>>());

    let sku = skus.choose(random).unwrap();
    let filter = ListReservationsRequest { sku: sku.clone(), page_size: 1, ..Default::default() };
    let [sold] = &shop.list(filter).await.unwrap()[..] else { panic!("shop {}", shop.id) };
    assert_eq!((&sold.reservation_id, &sold.lines), (&id, &lines));

    let history = ListMovementsRequest { sku: sku.clone(), location, ..Default::default() };
    let history = shop.list(history).await.unwrap();
    assert!(history.iter().any(|movement| movement.reason == reason), "{history:?}");
    assert!(history.iter().any(|movement| movement.reference == id), "{history:?}");

    let unknown = format!("{sku}\0 ");
    let near_miss = GetStockRequest { skus: vec![unknown.clone()], ..Default::default() };
    assert_eq!(shop.send(near_miss).await.unwrap().unknown_skus, [unknown]);
}
