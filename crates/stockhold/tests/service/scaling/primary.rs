//! A database that is no fit primary.

use stockhold_localdb::{LocalMysql, Options};
use tonic::Code;

use crate::staged::{QUIET, Wiretap};
use crate::support::*;

#[tokio::test]
async fn a_primary_that_has_turned_read_only_refuses_no_cart() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { dir: dir.path().into(), ..Options::default() };
    let mysql = LocalMysql::start(options).await.unwrap();
    let db = Database::on(&mysql.url("")).await;
    db.run_ok(&["migrate"]).await;
    // Root could still write.
    let account =
        format!("CREATE USER shop@localhost; GRANT ALL ON {}.* TO shop@localhost", db.name());
    mysql.execute(&account).await.unwrap();
    let url = mysql.url(db.name()).replace("root@", "shop@");
    let server = db.serve(&["--no-background", "--database-url", &url]).await;
    let shop = server.shop(1);
    shop.set("A=0").await;
    assert_eq!(shop.reserve("r1", "A:1").await.reason(), "INSUFFICIENT_STOCK");

    // Its successor may have had a delivery by now.
    mysql.execute("SET GLOBAL read_only = ON").await.unwrap();
    assert_eq!(shop.reserve("r1", "A:1").await.unwrap_err().code(), Code::Unavailable);
    eventually("the server is not ready", async || !server.is_serving("").await).await;

    mysql.execute("SET GLOBAL read_only = OFF").await.unwrap();
    eventually("the server is ready", async || server.is_serving("").await).await;
    shop.set("A=1").await;
    shop.sell("r1", "A:1").await;
}

#[tokio::test]
async fn a_database_that_is_too_old_is_refused_by_name() {
    let db = Database::empty().await;
    let (url, tap) = Wiretap::before(&db).await;
    tap.rewrite("SELECT VERSION()", "SELECT '5.7.44' ");

    for command in [&["migrate"], &["doctor"], &[&["serve"], QUIET].concat()[..]] {
        let output = db.run(&[command, &["--database-url", &url]].concat()).await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success());
        assert!(said.contains("version 5.7.44; use MySQL 8.0.16"), "{command:?}: {said}");
    }
}
