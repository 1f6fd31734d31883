//! Hands each request to the chosen design.

use std::sync::Arc;

use parking_lot::RwLock;
use stockhold_proto::v1::{Line, StockCount};

use super::{
    Args, Baseline,
    batched::{Act, Lane},
    counter,
    database::Database,
    failure::Failure,
    ledger::{CartId, Catalog, Quantities, at_only_location},
    pools::Pools,
    published,
    redis_holds::RedisHolds,
};

/// How often a transaction is tried when it ends in a deadlock.
const MAX_TRIES: usize = 5;

enum Design {
    Published(Arc<Pools>),
    Counter,
    Redis(RedisHolds),
    Batched { reserves: Lane, claims: Lane },
}

pub struct Engine {
    database: Arc<Database>,
    catalog: RwLock<Catalog>,
    design: Design,
}

impl Engine {
    /// Returns `None` for the baseline that has no database.
    pub async fn start(args: &Args) -> Result<Option<Self>, Failure> {
        let Some(url) = args.database_url.as_ref().filter(|_| args.design != Baseline::NoDatabase)
        else {
            return Ok(None);
        };
        let connections = usize::from(args.connections);
        let database = Arc::new(Database::connect(url, connections).await?);
        database.lease().await?.finish(include_str!("schema.sql").into()).await?;
        let design = match (args.design, &args.redis_url) {
            (Baseline::Published, _) => {
                let own = Database::connect(url, 1).await?;
                Design::Published(Pools::start(own, args.first_fill).await?)
            }
            (Baseline::Redis, Some(url)) => Design::Redis(RedisHolds::connect(url).await?),
            (Baseline::Batched, _) => Design::Batched {
                reserves: Lane::start(Act::Reserve, &database, connections.div_ceil(2)),
                claims: Lane::start(Act::Claim, &database, connections.div_ceil(2)),
            },
            (Baseline::Counter, _) => Design::Counter,
            (Baseline::Redis | Baseline::NoDatabase, _) => unreachable!("the flags rule it out"),
        };
        let catalog = RwLock::new(Catalog::load(&database).await?);
        Ok(Some(Self { database, catalog, design }))
    }

    pub async fn stock(&self, shop: i64, counts: &[StockCount]) -> Result<(), Failure> {
        let (levels, insert) = self.catalog.write().add(shop, counts)?;
        let mut lease = self.database.lease().await?;
        lease.finish(insert).await?;
        match &self.design {
            Design::Published(pools) => pools.stock(&mut lease, &levels).await,
            Design::Redis(redis) => redis.stock(&levels).await,
            Design::Counter | Design::Batched { .. } => Ok(()),
        }
    }

    pub async fn reserve(&self, id: &CartId, lines: &[Line]) -> Result<(), Failure> {
        let demands = &self.catalog.read().demands(id.shop, lines)?;
        once(|| async move {
            match &self.design {
                Design::Published(pools) => {
                    published::reserve(&self.database, pools, id, demands).await
                }
                Design::Counter => {
                    let holds = at_only_location(demands)?;
                    counter::reserve(&mut self.database.lease().await?, &[(id, &holds)]).await
                }
                Design::Redis(redis) => redis.reserve(id, &at_only_location(demands)?).await,
                Design::Batched { reserves, .. } => {
                    reserves.submit(id.clone(), at_only_location(demands)?).await
                }
            }
        })
        .await
    }

    pub async fn claim(&self, id: &CartId) -> Result<(), Failure> {
        once(|| async move {
            match &self.design {
                Design::Published(_) => published::claim(&self.database, id).await,
                Design::Counter => counter::claim(&mut self.database.lease().await?, &[id]).await,
                Design::Redis(redis) => redis.claim(&self.database, id).await,
                Design::Batched { claims, .. } => {
                    claims.submit(id.clone(), Quantities::new()).await
                }
            }
        })
        .await
    }
}

/// Applies a request once: a deadlock is tried again, and a repeat succeeds.
async fn once<F: Future<Output = Result<(), Failure>>>(
    apply: impl Fn() -> F,
) -> Result<(), Failure> {
    for _ in 0..MAX_TRIES {
        match apply().await {
            Ok(()) | Err(Failure::Repeat) => return Ok(()),
            Err(Failure::Deadlock) => {}
            Err(failure) => return Err(failure),
        }
    }
    Err(Failure::Deadlock)
}
