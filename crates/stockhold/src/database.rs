//! The store's settings.

use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use stockhold_store::{Error, Settings, Store};

#[derive(Args)]
pub struct DatabaseArgs {
    /// Such as mysql://user:password@host:3306/stockhold
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
}

/// Servers that share a database should agree on these.
#[derive(Args, Clone, Debug)]
pub struct StoreArgs {
    /// The most connections to the database that this process opens.
    #[arg(long, env = "STOCKHOLD_MAX_CONNECTIONS", default_value_t = Settings::DEFAULT.max_connections as u16, value_parser = value_parser!(u16).range(1..=1_000))]
    max_connections: u16,
    /// The most units in one pool.
    #[arg(long, env = "STOCKHOLD_POOL_SIZE", default_value_t = Settings::DEFAULT.pool_size, value_parser = value_parser!(i64).range(1..=10_000))]
    pool_size: i64,
    /// The rows that idle pools share. Busy pools are filled beyond it.
    #[arg(long, env = "STOCKHOLD_POOL_BUDGET", default_value_t = Settings::DEFAULT.pool_budget, value_parser = value_parser!(i64).range(0..))]
    pool_budget: i64,
    /// How long ended reservations, request ids and events are kept.
    #[arg(long, env = "STOCKHOLD_RETENTION", default_value_t = Settings::DEFAULT.retention.into(), value_parser = period)]
    retention: humantime::Duration,
    /// How long movements are kept. Unset: for good.
    #[arg(long, env = "STOCKHOLD_HISTORY_RETENTION", value_parser = period)]
    history_retention: Option<humantime::Duration>,
    /// Record no events. WatchEvents is then refused.
    #[arg(long, env = "STOCKHOLD_NO_EVENTS")]
    no_events: bool,
}

/// A time such as `90s` or `30days`.
pub fn period(text: &str) -> Result<humantime::Duration, String> {
    const CENTURY: Duration = Duration::from_hours(24 * 36_525);
    let period: humantime::Duration = text.parse().map_err(|error| format!("{error}"))?;
    if period.is_zero() || *period > CENTURY {
        Err("must be above zero and at most 100 years".to_owned())
    } else {
        Ok(period)
    }
}

impl StoreArgs {
    pub fn settings(&self) -> Settings {
        Settings {
            max_connections: self.max_connections.into(),
            pool_size: self.pool_size,
            pool_budget: self.pool_budget,
            retention: *self.retention,
            history_retention: self.history_retention.map(Into::into),
            events: !self.no_events,
            ..Settings::DEFAULT
        }
    }
}

/// Opens the store. A database that cannot be reached is no error, since it may come back; one
/// that refuses the login, has another schema or does not lock rows is.
pub async fn open(database_url: &str, settings: Settings) -> anyhow::Result<Arc<Store>> {
    let store = Store::open(database_url, settings)?;
    store.require_locking();
    match store.check().await {
        Ok(()) | Err(Error::Unavailable(_)) => Ok(store),
        Err(error) => Err(error.into()),
    }
}
