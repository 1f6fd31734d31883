//! Everything that is said to Redis. `lua/prelude.lua` describes what is kept there.

mod ask;
mod fence;
mod holds;
mod items;
mod link;
mod owed;

use std::sync::LazyLock;

use redis::{FromRedisValue, Script};
use serde_json::{Value, json};
use stockhold_core::ShopId;

pub use self::ask::{Ask, Consent, RENEW_EVERY, Verdict};
pub use self::fence::{Fence, FenceStep};
pub use self::holds::Record;
pub use self::items::Correction;
use self::link::Link;
pub use self::owed::{MOST_OWED, Turn};
use crate::{KeyTemplate, Result};

macro_rules! script {
    ($name:ident, $file:literal) => {
        static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(include_str!("lua/prelude.lua"), include_str!($file)))
        });
    };
}

script!(BEHIND, "lua/behind.lua");
script!(CHORES, "lua/chores.lua");
script!(DOUBT, "lua/doubt.lua");
script!(DUE, "lua/due.lua");
script!(FENCE, "lua/fence.lua");
script!(FENCES, "lua/fences.lua");
script!(ITEMS, "lua/items.lua");
script!(LOOK, "lua/look.lua");
script!(OWED, "lua/owed.lua");
script!(PROMISE, "lua/promise.lua");
script!(PUT, "lua/put.lua");
script!(REBASE, "lua/rebase.lua");
script!(RENEW, "lua/renew.lua");
script!(SURE, "lua/sure.lua");
script!(TAKE, "lua/take.lua");
script!(UNBACKED, "lua/unbacked.lua");

/// Holds, SKUs or shops in one script. Redis does nothing else while it runs.
pub const BATCH: usize = 250;
/// For a script that is about no one shop.
const NO_SHOP: ShopId = ShopId(0);

pub struct Redis {
    link: Link,
    pub keys: KeyTemplate,
}

impl Redis {
    /// Connects on first use.
    pub fn new(url: &str, keys: KeyTemplate) -> Result<Self> {
        Ok(Self { link: Link::new(url)?, keys })
    }

    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        shop: ShopId,
        request: Value,
    ) -> Result<T> {
        self.run_with(script, shop, request, &[]).await
    }

    async fn run_with<T: FromRedisValue>(
        &self,
        script: &Script,
        shop: ShopId,
        request: Value,
        blob: &[u8],
    ) -> Result<T> {
        let (before, after) = self.keys.around_sku(shop);
        let mut call = script.arg(shop.0);
        call.arg(before).arg(after).arg(request.to_string()).arg(blob);
        self.link
            .call(|mut connection| async move { call.invoke_async(&mut connection).await })
            .await
    }

    async fn command<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T> {
        self.link
            .call(|mut connection| async move { command.query_async(&mut connection).await })
            .await
    }

    /// Fails unless Redis answers and runs scripts.
    pub async fn check(&self) -> Result<()> {
        self.fences(&[]).await.map(drop)
    }

    /// Adds to the count of the times that a server has reached MySQL, and returns it.
    pub async fn pulse(&self, beats: i64) -> Result<i64> {
        self.command(redis::cmd("INCRBY").arg("stockhold:pulse").arg(beats)).await
    }

    pub async fn due_shops(&self) -> Result<Vec<ShopId>> {
        let shops: Vec<i64> = self.run(&DUE, NO_SHOP, json!({ "most": BATCH })).await?;
        Ok(shops.into_iter().map(ShopId).collect())
    }

    /// Gives back expired holds, and returns the holds and the SKUs to check against MySQL.
    pub async fn chores(&self, shop: ShopId) -> Result<(Vec<String>, Vec<String>)> {
        self.run(&CHORES, shop, json!({ "most": BATCH })).await
    }

    pub async fn drop_chores(&self, shop: ShopId) -> Result<()> {
        self.command(redis::cmd("ZREM").arg("stockhold:due").arg(shop.0)).await
    }
}
