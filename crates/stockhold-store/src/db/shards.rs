//! Which shops may share a transaction.
//!
//! On Vitess those of one shard may. vtgate does all the routing, and refuses a transaction that
//! writes to two shards, so what is remembered here is only a hint.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use quick_cache::sync::Cache;
use stockhold_core::ShopId;

use super::{Conn, Dialect, Select, Sql, sql};
use crate::{Error, Result};

const CACHED_SHOPS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shard {
    /// The database is not sharded.
    Only,
    /// A hash of the shard's name.
    Named(u64),
    /// The shop's shard is not known, so it keeps to itself.
    Of(ShopId),
}

pub struct Shards(Cache<ShopId, Shard>);

impl Shards {
    pub fn new() -> Self {
        Self(Cache::new(CACHED_SHOPS))
    }

    pub fn of(&self, dialect: Option<Dialect>, shop: ShopId) -> Shard {
        match dialect {
            Some(Dialect::MySql | Dialect::MariaDb) => Shard::Only,
            Some(Dialect::Vitess) | None => self.0.get(&shop).unwrap_or(Shard::Of(shop)),
        }
    }

    /// For after a resharding.
    pub fn forget(&self) {
        self.0.clear();
    }
}

impl Conn {
    /// The shop, where statements are routed by it.
    pub fn route(&self, shop: ShopId) -> Option<ShopId> {
        (self.dialect() == Dialect::Vitess).then_some(shop)
    }

    /// Asks vtgate's vindex for the shards of those of `shops` that are new to this server.
    pub async fn learn_shards(&mut self, shops: impl IntoIterator<Item = ShopId>) -> Result<()> {
        if self.dialect() != Dialect::Vitess {
            return Ok(());
        }
        let new = shops.into_iter().filter(|shop| !self.shards().0.contains_key(shop));
        let new = new.unique().collect_vec();
        let ask = |shops: &[ShopId]| {
            sql!("SELECT id, shard FROM shop_hash WHERE id IN ({})", Sql::join(",", shops))
        };
        let named: Vec<(ShopId, String)> =
            match self.fetch(Select::new(new.chunks(1_000).map(ask))).await {
                Err(Error::Internal(_)) => {
                    let cause = "the keyspace has no vindex shop_hash; apply Stockhold's VSchema";
                    return Err(Error::Unfit(cause.to_owned()));
                }
                named => named?,
            };
        for (shop, name) in named {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
            self.shards().0.insert(shop, Shard::Named(hash));
        }
        Ok(())
    }

    /// Sorts `rows` into groups that one transaction may write. Each keeps its rows' order.
    pub async fn by_shard<T>(
        &mut self,
        rows: Vec<T>,
        shop: impl Fn(&T) -> ShopId,
    ) -> Result<Vec<Vec<T>>> {
        self.learn_shards(rows.iter().map(&shop).dedup().collect_vec()).await?;
        let shard = |row: &T| self.shards().of(Some(self.dialect()), shop(row));
        Ok(rows.into_iter().into_group_map_by(shard).into_values().collect())
    }
}
