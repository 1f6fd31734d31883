//! A semi-synchronous replica, and its promotion. It needs MySQL 8.0.26 or later.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use stockhold_localdb::{LocalMysql, Options};

use crate::caller::GIVE_UP;
use crate::lab::{Lab, query};

const POLL: Duration = Duration::from_millis(50);

/// For either of the pair. A commit waits for the replica for as long as that takes.
pub fn options(dir: &Path, id: u32) -> Options {
    let mut options = Options::replicated(dir, id);
    let semi_sync = [
        "--plugin-load-add=semisync_source.so;semisync_replica.so",
        "--rpl-semi-sync-replica-enabled=ON",
        "--rpl-semi-sync-source-timeout=4294967295",
    ];
    options.extra_args.extend(semi_sync.map(String::from));
    options
}

/// Starts an empty replica of the lab's MySQL.
pub async fn new_replica(lab: &Lab) -> Result<LocalMysql> {
    let replica = LocalMysql::start(options(lab.dir(), rand::random_range(2..u32::MAX))).await?;
    attach(&replica, &lab.mysql).await?;
    Ok(replica)
}

/// Returns once every commit of `primary` waits for `replica`.
pub async fn attach(replica: &LocalMysql, primary: &LocalMysql) -> Result<()> {
    replica.execute("SET GLOBAL rpl_semi_sync_source_enabled = OFF").await?;
    replica.follow(primary).await?;
    catch_up(replica, primary).await?;
    primary.execute("SET GLOBAL rpl_semi_sync_source_enabled = ON").await?;
    let acknowledged = "SELECT variable_value FROM performance_schema.global_status \
                        WHERE variable_name = 'Rpl_semi_sync_source_clients'";
    let attached = async {
        while text(primary, acknowledged).await? != "1" {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    };
    tokio::time::timeout(GIVE_UP, attached).await.context("the replica did not attach")?
}

/// Waits until `replica` has applied what `primary` has committed so far.
pub async fn catch_up(replica: &LocalMysql, primary: &LocalMysql) -> Result<()> {
    apply(replica, &text(primary, "SELECT @@gtid_executed").await?).await
}

/// Applies all that `replica` has received, and lets it take writes.
pub async fn promote(replica: &LocalMysql) -> Result<()> {
    replica.execute("STOP REPLICA IO_THREAD").await?;
    let received =
        "SELECT received_transaction_set FROM performance_schema.replication_connection_status";
    apply(replica, &text(replica, received).await?).await?;
    replica.execute("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF").await
}

async fn apply(replica: &LocalMysql, transactions: &str) -> Result<()> {
    let wait = format!("SELECT CONCAT(WAIT_FOR_EXECUTED_GTID_SET('{transactions}', 600))");
    ensure!(text(replica, &wait).await? == "0", "the replica did not catch up");
    Ok(())
}

async fn text(mysql: &LocalMysql, sql: &str) -> Result<String> {
    Ok(query::<String>(&mysql.url(""), sql).await?.concat())
}
