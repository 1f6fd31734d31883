//! `stockhold replenish`.

use crate::database::{self, StoreArgs};
use crate::shutdown;
use crate::telemetry::MonitorArgs;

pub async fn run(
    database_url: &str,
    args: &StoreArgs,
    monitor: &MonitorArgs,
) -> anyhow::Result<()> {
    let stop = shutdown::requested()?;
    let store = database::open(database_url, args.settings()).await?;
    monitor.start(&store, true).await?;
    store.start_background();
    tracing::info!("running the background tasks");
    stop.await;
    store.close().await;
    Ok(())
}
