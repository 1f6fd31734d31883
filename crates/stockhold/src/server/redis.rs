//! The settings for a move from Redis.

use std::sync::Arc;

use clap::Args;
use stockhold_shadow::{KeyTemplate, Rollout, Settings};
use stockhold_store::Store;

use crate::database::period;

/// Servers that share a database must agree on the first two.
#[derive(Args, Clone)]
pub struct RedisArgs {
    /// The Redis that shops are moving from, such as redis://:password@host:6379/0
    #[arg(long, env = "STOCKHOLD_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    /// The key of a SKU's counter in that Redis.
    #[arg(
        long,
        env = "STOCKHOLD_REDIS_KEY",
        hide_env_values = true,
        value_name = "TEMPLATE",
        default_value = "stock:{shop}:{sku}"
    )]
    redis_key: KeyTemplate,
    /// How long a call waits for the store that does not decide.
    #[arg(long, env = "STOCKHOLD_MIRROR_TIMEOUT", default_value = "250ms", value_parser = period)]
    mirror_timeout: humantime::Duration,
}

impl RedisArgs {
    pub async fn open(self, store: &Arc<Store>) -> anyhow::Result<Arc<Rollout>> {
        let Self { redis_url, redis_key: keys, mirror_timeout } = self;
        let url = redis_url.filter(|url| !url.is_empty());
        let settings = url.map(|url| Settings { url, keys, patience: *mirror_timeout });
        Ok(Rollout::open(Arc::clone(store), settings).await?)
    }
}
