use std::time::Duration;

use super::*;
use crate::staged::pool_of;

fn sizes(pools: &[Pool]) -> Vec<(&str, i64, i64)> {
    pools.iter().map(|pool| (pool.sku.as_str(), pool.units, pool.unissued)).collect()
}

#[tokio::test]
async fn a_warmed_pool_outlasts_the_row_budget_and_serves_the_first_cart() {
    let server = Server::start(&["--pool-size", "50", "--pool-budget", "4"]).await;
    let shop = server.shop(1);
    shop.set("Sale=80").await;
    eventually("Sale has the budget", async || pool_of(&server.db, "Sale").await == 4).await;

    let warm = WarmPoolsRequest { shop_id: 1, skus: names("Sale"), ..Default::default() };
    let warmed = admin(&server).warm_pools(warm).await.unwrap().into_inner();
    assert_eq!(sizes(&warmed.pools), [("Sale", 50, 30)]);

    // A round of the scan has passed once it has given a new level its share.
    shop.set("Idle=80").await;
    eventually("Idle has its share", async || pool_of(&server.db, "Idle").await == 2).await;
    let both = GetPoolsRequest { shop_id: 1, skus: names("Sale,Idle"), locations: vec![] };
    let pools = admin(&server).get_pools(both).await.unwrap().into_inner().pools;
    assert_eq!(sizes(&pools), [("Sale", 50, 30), ("Idle", 2, 78)]);

    shop.reserve("r", "Sale:40").await.unwrap();
    let activity = admin(&server).get_activity(GetActivityRequest {}).await.unwrap().into_inner();
    assert_eq!(activity.batches.iter().map(|it| &it.lane).collect::<Vec<_>>(), ["pool"]);
    shop.reserve("s", "Idle:1").await.unwrap();
    let busy = admin(&server).list_busy_pools(ListBusyPoolsRequest {}).await.unwrap().into_inner();
    assert_eq!(busy.pools[0].sku, "Sale");
    server.db.audit().await;
}

#[tokio::test]
async fn admin_calls_name_what_is_wrong_with_them() {
    let server = Server::start(&[]).await;
    server.shop(1).set("A=1").await;
    let warm = async |shop_id, skus, locations, keep| {
        let request = WarmPoolsRequest { shop_id, skus, locations, keep };
        admin(&server).warm_pools(request).await.map(tonic::Response::into_inner)
    };

    assert_eq!(warm(1, names("A,B"), vec![], None).await.reason(), "UNKNOWN_SKU");
    assert_eq!(warm(1, names("A"), names("nowhere"), None).await.reason(), "UNKNOWN_LOCATION");
    let too_long = ttl(Duration::from_hours(25));
    assert_eq!(warm(0, vec![], vec![], too_long).await.bad_fields(), ["shop_id", "skus", "keep"]);
    let usage = GetConnectionUsageRequest { window: too_long };
    assert_eq!(admin(&server).get_connection_usage(usage).await.bad_fields(), ["window"]);
}
