//! `stockhold replenish`.

use crate::database::StoreArgs;
use crate::shutdown;
use crate::telemetry::MonitorArgs;

pub async fn run(
    database_url: &str,
    args: &StoreArgs,
    monitor: &MonitorArgs,
) -> anyhow::Result<()> {
    let stop = shutdown::requested()?;
    let store = args.open(database_url).await?;
    monitor.start(&store, true).await?;
    store.start_background();
    tracing::info!("running the background tasks");
    stop.await;
    store.close().await;
    Ok(())
}
