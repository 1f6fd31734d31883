//! Holds in Redis and the ledger in MySQL. A Reserve is one Lua script, and never reaches a disk.

use itertools::Itertools;
use redis::{AsyncCommands, Script, aio::MultiplexedConnection};

use super::{
    counter,
    database::Database,
    failure::Failure,
    ledger::{self, CartId, LevelId, Quantities},
};

/// KEYS are the cart and its levels; ARGV the cart's holds and the quantity of each level.
const RESERVE: &str = r"
    if redis.call('EXISTS', KEYS[1]) == 1 then return 1 end
    for i = 2, #KEYS do
        if tonumber(redis.call('GET', KEYS[i])) < tonumber(ARGV[i]) then return 0 end
    end
    for i = 2, #KEYS do redis.call('DECRBY', KEYS[i], ARGV[i]) end
    redis.call('SET', KEYS[1], ARGV[1])
    return 1";

pub struct RedisHolds {
    /// Pipelines the commands of all callers.
    connection: MultiplexedConnection,
    reserve: Script,
}

impl RedisHolds {
    pub async fn connect(url: &str) -> Result<Self, Failure> {
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
        Ok(Self { connection, reserve: Script::new(RESERVE) })
    }

    pub async fn stock(&self, levels: &Quantities) -> Result<(), Failure> {
        let counters =
            levels.iter().map(|(level, units)| (level_key(*level), *units)).collect_vec();
        Ok(self.connection.clone().mset(&counters).await?)
    }

    pub async fn reserve(&self, id: &CartId, holds: &Quantities) -> Result<(), Failure> {
        let mut script = self.reserve.key(cart_key(id));
        script.arg(serde_json::to_string(holds)?);
        for (level, quantity) in holds {
            script.key(level_key(*level)).arg(quantity);
        }
        let held: bool = script.invoke_async(&mut self.connection.clone()).await?;
        if held { Ok(()) } else { Err(Failure::SoldOut) }
    }

    /// The sale's row in MySQL is what makes a repeat harmless.
    pub async fn claim(&self, database: &Database, id: &CartId) -> Result<(), Failure> {
        let holds: Option<String> = self.connection.clone().get(cart_key(id)).await?;
        let holds = serde_json::from_str(&holds.ok_or(Failure::UnknownReservation)?)?;
        let record = counter::record(&[(id, &holds)], true);
        let sql = format!("BEGIN; {record}; {}; COMMIT", ledger::sell(&holds));
        database.lease().await?.finish(sql).await.map(drop)
    }
}

fn level_key(level: LevelId) -> String {
    format!("level:{level}")
}

fn cart_key(id: &CartId) -> String {
    format!("cart:{}:{}", id.shop, id.token)
}
