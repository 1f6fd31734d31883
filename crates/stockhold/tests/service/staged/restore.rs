//! A database that loses commits under running servers.

use super::*;

#[tokio::test]
async fn a_sku_that_was_lost_and_is_stocked_again_is_found_by_servers_that_knew_it() {
    let db = Database::migrated().await;
    let mut shops = Vec::new();
    let servers = [db.serve(QUIET).await, db.serve(QUIET).await, db.serve(QUIET).await];
    servers[0].shop(1).set("A=5 B=5").await;
    for server in &servers {
        shops.push(server.shop(1));
        assert_eq!(server.shop(1).stock("A").await, (5, 0, 5));
    }
    shops[0].reserve("amended", "B:1").await.unwrap();

    let rows = rows_of(&db, "A").await;
    let lose = format!(
        "DELETE FROM inventory_levels WHERE {rows}; DELETE FROM items WHERE shop_id = 1 AND sku = 'A'"
    );
    run(&mut db.connect().await, &lose).await;
    shops[0].set("A=7").await;

    shops[0].send(amendment("amended", 1, "A:1")).await.unwrap();
    shops[1].reserve("new", "A:2").await.unwrap();
    assert_eq!(shops[2].stock("A").await, (7, 3, 4));
}
