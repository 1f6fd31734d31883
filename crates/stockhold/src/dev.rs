//! `stockhold dev`: a server with a private MySQL of its own.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;

use anyhow::Result;
use stockhold_localdb::{LocalMysql, Options};
use tokio::sync::Notify;

use crate::server::{self, ServeArgs};
use crate::shutdown;

#[derive(clap::Args)]
pub struct DevArgs {
    /// Where MySQL's data is kept between runs.
    #[arg(long, env = "STOCKHOLD_DATA_DIR", default_value = ".stockhold")]
    data_dir: PathBuf,
    #[command(flatten)]
    serve: ServeArgs,
}

/// Returns after SIGTERM or SIGINT, once the server has drained and MySQL has stopped.
pub async fn run(args: DevArgs) -> Result<()> {
    let mut stop = pin!(shutdown::requested()?);
    eprintln!("Starting MySQL in {}", args.data_dir.display());
    let mysql = tokio::select! {
        started = LocalMysql::start(Options { dir: args.data_dir, ..Options::default() }) => started?,
        () = &mut stop => return Ok(()),
    };
    let served = migrate_and_serve(&mysql, args.serve, stop).await;
    served.and(mysql.stop().await)
}

async fn migrate_and_serve(
    mysql: &LocalMysql,
    args: ServeArgs,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let url = mysql.create_database("stockhold").await?;
    // A signal waits for this: MySQL cannot roll back half a migration.
    stockhold_store::migrate(&url).await?;

    // Once it is ready, the server answers signals itself, by draining.
    let ready = Notify::new();
    let mut serving = pin!(server::serve(&url, args, |address| {
        print_welcome(address, &url);
        ready.notify_one();
    }));
    tokio::select! {
        biased;
        () = ready.notified() => serving.await,
        () = stop => Ok(()),
        result = &mut serving => result,
    }
}

fn print_welcome(address: SocketAddr, url: &str) {
    eprintln!(
        "\nStockhold is ready; Ctrl-C stops it. Its database is '{url}'\nTry:\n  \
         grpcurl -plaintext -d '{{\"shop_id\": 1}}' {address} stockhold.v1.StockService/ListStock\n"
    );
}
