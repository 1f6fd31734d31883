//! TLS to MySQL.

use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use super::certificates::Authority;
use super::*;

#[tokio::test]
async fn mysql_must_prove_its_name_and_may_ask_for_a_certificate_in_turn() {
    let (files, ours) = (Files::new(), Authority::new("ours"));
    let ca = files.put("ca", &ours.pem());
    let other_ca = files.put("other-ca", &Authority::new("theirs").pem());
    let [cert, key] = ours.issue("127.0.0.1").save(&files, "mysql");
    let options = [("ca", &ca), ("cert", &cert), ("key", &key)];
    let mysql =
        files.mysql(options.map(|(name, path)| format!("--ssl-{name}={path}")).into()).await;
    let root = mysql.create_database("shop").await.unwrap();
    let grant = format!(
        "CREATE USER app@'%' IDENTIFIED BY '{TELLTALE}' REQUIRE X509; GRANT ALL ON shop.* TO app@'%'"
    );
    let mut root = MySqlConnection::connect(&root).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(grant)).execute(&mut root).await.unwrap();

    let [cert, key] = ours.issue("app").save(&files, "app");
    let address = format!("mysql://app:{TELLTALE}@127.0.0.1:{}/shop", mysql.port().unwrap());
    let url = |query: &str| format!("{address}?ssl-cert={cert}&ssl-key={key}&{query}");
    for (url, said) in [
        (url("ssl-mode=verify_identity"), "invalid peer certificate: UnknownIssuer"),
        (url(&format!("ssl-ca={other_ca}")), "invalid peer certificate: UnknownIssuer"),
        (url(&format!("ssl-ca={ca}&tls-sni-servername=db.example")), "not valid for name"),
        (url("ssl-mode=disabled"), "Access denied"),
        (format!("{address}?ssl-ca={ca}"), "Access denied"),
    ] {
        let serve = stockhold(&["serve", "--listen", "127.0.0.1:0", "--database-url", &url]);
        assert_says(&refusal(serve).await, said);
    }

    let (db, url) = (Database::empty().await, url(&format!("ssl-ca={ca}")));
    db.run_ok(&["migrate", "--database-url", &url]).await;
    let server = db.serve(&["--database-url", &url]).await;
    server.shop(1).set("A=5").await;
    server.shop(1).sell("r1", "A:2").await;
    assert_eq!(server.shop(1).stock("A").await, (3, 0, 3));
}
