//! One sale: a new shop with too little stock, a crowd, and the closing of its books.

mod buyer;
mod catalog;
mod closing;
mod feed;
mod merchant;

use std::sync::Arc;

use anyhow::Result;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::task::JoinSet;

use self::feed::Feed;
use crate::caller::{Caller, Manner};
use crate::fleet::Fleet;
use crate::history::History;

/// With more, stock is in doubt for more of the time and fewer refusals can be judged.
const ACTORS: usize = 12;
/// The share of turns in which an actor is the merchant and not a buyer.
const MERCHANT: f64 = 0.16;

/// Makes one call at a time. What it asks depends only on its seed and on the answers.
struct Actor {
    shop_id: i64,
    name: String,
    rng: SmallRng,
    caller: Caller,
    history: History,
}

impl Actor {
    fn new(fleet: &Arc<Fleet>, shop_id: i64, name: String, manner: Manner, seed: u64) -> Self {
        let (rng, caller) = (SmallRng::seed_from_u64(seed), Caller::new(fleet, manner, !seed));
        Self { shop_id, name, rng, caller, history: History::default() }
    }

    async fn play(mut self, turns: u32) -> Result<History> {
        for turn in 0..turns {
            let id = format!("{}-{turn}", self.name);
            if self.rng.random_bool(MERCHANT) {
                self.manage(id).await?;
            } else {
                self.shop(id).await?;
            }
        }
        Ok(self.history)
    }
}

pub async fn run(fleet: Arc<Fleet>, shop_id: i64, seed: u64, turns: u32) -> Result<History> {
    let mut seeds = SmallRng::seed_from_u64(seed.rotate_left(32) ^ shop_id.cast_unsigned());
    let mut actor = |name, manner| Actor::new(&fleet, shop_id, name, manner, seeds.random());
    let feed = Feed::follow(Arc::clone(&fleet), shop_id).await?;
    let mut owner = actor("owner".into(), Manner::Steady);
    owner.open().await?;

    let crowd =
        (0..ACTORS).map(|number| actor(format!("actor{number}"), Manner::Unruly).play(turns));
    let mut crowd: JoinSet<_> = crowd.collect();
    while let Some(history) = crowd.join_next().await {
        owner.history.absorb(history??);
    }
    owner.close(feed).await
}
