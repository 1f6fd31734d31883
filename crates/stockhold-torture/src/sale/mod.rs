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

/// A crowd that is some times this size gets deliveries that many times larger and rarer, so it
/// sells out as often.
const SMALL_CROWD: u32 = 12;
/// The share of turns in which an actor of a small crowd is the merchant and not a buyer.
const MERCHANT: f64 = 0.16;

#[derive(Clone, Copy)]
pub struct Sale {
    pub shop_id: i64,
    pub seed: u64,
    /// The more actors, the more of the time stock is in doubt, and the less can be judged.
    pub crowd: u32,
    pub turns: u32,
}

/// Makes one call at a time. What it asks depends only on its seed and on the answers.
struct Actor {
    shop_id: i64,
    /// The crowd's size, in small crowds.
    scale: i64,
    name: String,
    rng: SmallRng,
    caller: Caller,
    history: History,
}

impl Actor {
    async fn play(mut self, turns: u32) -> Result<History> {
        for turn in 0..turns {
            let id = format!("{}-{turn}", self.name);
            if self.rng.random_bool(MERCHANT / self.scale as f64) {
                self.manage(id).await?;
            } else {
                self.shop(id).await?;
            }
        }
        Ok(self.history)
    }
}

pub async fn run(fleet: Arc<Fleet>, sale: Sale) -> Result<History> {
    let Sale { shop_id, seed, crowd, turns } = sale;
    let mut seeds = SmallRng::seed_from_u64(seed.rotate_left(32) ^ shop_id.cast_unsigned());
    let mut actor = |name, manner| Actor {
        shop_id,
        scale: crowd.div_ceil(SMALL_CROWD).into(),
        name,
        rng: SmallRng::from_rng(&mut seeds),
        caller: Caller::new(&fleet, manner, seeds.random()),
        history: History::default(),
    };
    let feed = Feed::follow(Arc::clone(&fleet), shop_id).await?;
    let mut owner = actor("owner".into(), Manner::Steady);
    owner.open().await?;

    let crowd =
        (0..crowd).map(|number| actor(format!("actor{number}"), Manner::Unruly).play(turns));
    let mut crowd: JoinSet<_> = crowd.collect();
    while let Some(history) = crowd.join_next().await {
        owner.history.absorb(history??);
    }
    owner.close(feed).await
}
