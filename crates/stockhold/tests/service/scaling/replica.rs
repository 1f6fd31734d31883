//! A real replica, in step and out of it.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use stockhold_localdb::{LocalMysql, Options};

use crate::support::*;

async fn unsold(shop: &Shop, allow_stale: bool) -> i64 {
    let request = GetStockRequest { skus: vec!["A".into()], allow_stale, ..Default::default() };
    shop.send(request).await.unwrap().levels[0].unsold
}

async fn until_stale_reads_say(shop: &Shop, units: i64) {
    eventually("stale reads change", async || unsold(shop, true).await == units).await;
}

#[tokio::test]
async fn a_replica_answers_only_stale_reads_and_only_while_it_keeps_up() {
    let dir = tempfile::tempdir().unwrap();
    let start = |id| LocalMysql::start(Options::replicated(dir.path(), id));
    let (primary, mut replica) = tokio::try_join!(start(1), start(2)).unwrap();
    replica.follow(&primary).await.unwrap();
    let db = Database::on(&primary.url("")).await;
    db.run_ok(&["migrate"]).await;
    let server = db.serve(&["--no-background", "--replica-url", &replica.url(db.name())]).await;
    let shop = server.shop(1);
    shop.set("A=5").await;

    // The replica's copy is falsified, so that each answer shows who gave it.
    let falsify = format!(
        "SET GLOBAL read_only = OFF; SET sql_log_bin = 0; UPDATE {}.inventory_levels SET unsold = 0",
        db.name()
    );
    eventually("the replica answers", async || {
        replica.execute(&falsify).await.is_ok() && unsold(&shop, true).await == 0
    })
    .await;
    assert_eq!(unsold(&shop, false).await, 5);

    for thread in ["SQL_THREAD", "IO_THREAD"] {
        replica.execute(&format!("STOP REPLICA {thread}")).await.unwrap();
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert_eq!(unsold(&shop, true).await, 5, "2 s after its {thread} stopped");
        replica.execute("START REPLICA").await.unwrap();
        until_stale_reads_say(&shop, 0).await;
    }

    let pid = Pid::from_raw(replica.pid().cast_signed());
    kill(pid, Signal::SIGSTOP).unwrap();
    assert_eq!(unsold(&shop, true).await, 5, "while it is frozen");
    kill(pid, Signal::SIGCONT).unwrap();
    until_stale_reads_say(&shop, 0).await;

    // The replica says "sold out", and no cart hears of it.
    shop.reserve("r1", "A:5").await.unwrap();
    replica.kill().await.unwrap();
    assert_eq!(unsold(&shop, true).await, 5, "once it is gone");
    assert!(server.is_serving("").await);
}
