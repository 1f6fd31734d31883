//! The Redis URL, the key template, and servers that lack them.

use super::*;

#[tokio::test]
async fn any_template_and_any_sku_name_the_counter_byte_for_byte() {
    let redis = Redis::start().await;
    let server =
        Server::start(&redis.flags(&["--redis-key", "{sku}/{{shop}}", PATIENT[0], PATIENT[1]]))
            .await;
    let shop = server.shop(1);
    let skus = ["{shop}", "a}{b", "nul\0\r\n\"\\", "é😀 *", "007"];
    for sku in skus {
        let mut count = overwrite("A=5");
        count.counts[0].sku = sku.into();
        shop.send(count).await.unwrap();
        redis.ask::<()>(&["SET", &format!("{sku}/{{1}}"), "4"]).await;
    }
    Operator::of(&server).enter(RolloutMode::Shadow).await;
    let lines = skus.map(|sku| Line { sku: sku.into(), quantity: 3, locations: vec![] });
    shop.send(ReserveRequest { lines: lines.into(), ..cart("id\0{é}", "") }).await.unwrap();
    shop.claim("id\0{é}").await.unwrap();
    for sku in skus {
        assert_eq!(redis.ask::<i64>(&["GET", &format!("{sku}/{{1}}")]).await, 1, "{sku:?}");
    }
}

#[tokio::test]
async fn a_template_without_the_shop_serves_one_shop() {
    let redis = Redis::start().await;
    let server = Server::start(&redis.flags(&["--redis-key", "stock:{sku}"])).await;
    let shops = Some(ShopChoice { shop_ids: vec![1, 2, 3], percent: None });
    let request =
        SetRolloutModeRequest { shops, mode: RolloutMode::Shadow.into(), ..Default::default() };
    let moved = Operator::of(&server).admin().set_rollout_mode(request).await.unwrap().into_inner();
    assert_eq!(moved.shops.iter().filter(|shop| shop.problem.contains("has no {shop}")).count(), 2);
}

#[tokio::test]
async fn a_server_without_redis_refuses_only_the_shops_in_shadow_mode() {
    let (_redis, server, _) = shop_in(RolloutMode::Shadow, "A=5").await;
    let plain = server.db.serve(&[]).await;
    let refusal = plain.shop(1).reserve("r", "A:1").await.unwrap_err();
    assert!(
        refusal.code() == tonic::Code::Unavailable && refusal.message().contains("--redis-url")
    );
    assert_eq!(plain.shop(1).send(adjustments("A=1")).await.reason(), "Unavailable");
    assert_eq!(
        Operator::of(&plain).set(RolloutMode::Cutover, false).await,
        "this server has no --redis-url"
    );
    plain.shop(2).set("A=1").await;
    plain.shop(2).sell("r", "A:1").await;
    eventually("the server complains", async || plain.log().contains("no --redis-url")).await;

    let operator = Operator::of(&server);
    operator.enter(RolloutMode::Cutover).await;
    until_heard(&plain).await;
    plain.shop(1).reserve("r", "A:1").await.unwrap();
    assert_eq!(operator.drift().await.reservation_ids, ["r"]);
    assert_eq!(operator.reconcile(false).await, Drift::default());
}

#[tokio::test]
async fn the_password_is_never_shown() {
    const PASSWORD: &str = "hunter2-hunter2";
    let (redis, db) = (Redis::start().await, Database::migrated().await);
    let wrong = format!("{}={PASSWORD}", redis.url.split_once('=').unwrap().0);
    let server =
        Server::with_env(&db, &[], &[("STOCKHOLD_REDIS_URL", &wrong), ("STOCKHOLD_LOG", "debug")])
            .await;
    let problem = Operator::of(&server).set(RolloutMode::Shadow, false).await;
    assert!(problem.contains("authentication failed"), "{problem}");

    let help =
        db.command(&["serve", "--help"]).env("STOCKHOLD_REDIS_URL", &wrong).output().await.unwrap();
    let malformed = format!("redis://:{PASSWORD}@127.0.0.1:port/?protocol={PASSWORD}");
    let refused = db.run(&["serve", "--listen", "127.0.0.1:0", "--redis-url", &malformed]).await;
    let [help, refused] =
        [help.stdout, refused.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(
        help.contains("--redis-url") && refused.contains("the Redis URL is not valid"),
        "{refused}"
    );
    for text in [problem, server.log(), help, refused] {
        assert!(!text.contains(PASSWORD), "{text}");
    }
}

#[tokio::test]
async fn redis_cluster_is_refused() {
    // The cluster's bus needs a port, which must not be the same in two runs at once.
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let redis =
        Redis::with(&["--cluster-enabled", "yes", "--bind", "127.0.0.1", "--cluster-port", &port])
            .await;
    let server = Server::start(&redis.flags(&[])).await;
    let problem = Operator::of(&server).set(RolloutMode::Shadow, false).await;
    assert!(problem.contains("Redis Cluster is not supported"), "{problem}");
}
