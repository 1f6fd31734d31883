//! Group commit: requests that wait at the same moment share a transaction.
//!
//! There are two lanes. Reserves start in the *pool* lane, which never waits for a ledger row.
//! Everything else, and each Reserve that the pools cannot settle, goes to the *ledger* lane.

mod pace;
mod queue;
mod worker;

use std::sync::Arc;
use std::time::Instant;

use stockhold_core::{Action, Refusal, Reservation, ShopId};
use tokio::sync::oneshot;

use self::queue::{Limits, Queue};
use crate::db::{Patience, Shard};
use crate::{Error, Origin, Result};

/// Room for some 4,000 clients with one call each, and under a second of work.
const WAITING_RESERVES: usize = 5_000;

pub struct Request {
    pub shop: ShopId,
    pub id: String,
    pub action: Action,
}

impl Request {
    pub fn key(&self) -> (ShopId, &str) {
        (self.shop, &self.id)
    }
}

/// What a batch did with one request.
pub enum Outcome {
    Done(Result<Reservation, Refusal>),
    /// Nothing yet: it goes into the ledger lane's next batch.
    ToLedger,
}

/// How a batch is to be tried.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub patience: Patience,
    /// Whether an earlier attempt lost a race.
    pub after_conflict: bool,
}

struct Job {
    request: Request,
    reply: oneshot::Sender<Result<Reservation>>,
    shard: Shard,
    since: Instant,
    /// When it came to its present lane.
    queued: Instant,
    origin: Origin,
    /// Its shop has met a row that stays locked, so it shares no batch with other shops.
    blocked: bool,
}

impl Job {
    fn answer(self, outcome: Result<Reservation>) {
        // A caller that has gone learns the outcome by sending the request again.
        let _ = self.reply.send(outcome);
    }
}

pub struct Lanes {
    pool: Queue,
    ledger: Queue,
}

impl Lanes {
    pub fn new() -> Self {
        let pace = Arc::default();
        Self {
            // Takes never wait for each other, so a shop with a backlog may have several under way.
            pool: Queue::new(
                Limits { waiting: WAITING_RESERVES, parallel_from: 256 },
                Arc::clone(&pace),
            ),
            // Twice the room, so that a payment which has succeeded is the last thing to be shed.
            // One shop's batches would only wait for each other's ledger rows.
            ledger: Queue::new(
                Limits { waiting: 2 * WAITING_RESERVES, parallel_from: usize::MAX },
                pace,
            ),
        }
    }

    /// New carts are also shed while their shop's claims and releases are behind.
    pub fn sheds_carts(&self, shop: ShopId) -> bool {
        self.pool.is_full(shop) || self.ledger.is_behind(shop)
    }

    pub fn submit(
        &self,
        request: Request,
        shard: Shard,
    ) -> Result<impl Future<Output = Result<Reservation>> + use<>> {
        let (queue, is_shed) = match request.action {
            Action::Reserve { .. } => (&self.pool, self.sheds_carts(request.shop)),
            _ => (&self.ledger, self.ledger.is_full(request.shop)),
        };
        if is_shed {
            return Err(Error::Overloaded);
        }
        let (reply, answer) = oneshot::channel();

        let (origin, since) = (Origin::current(), Instant::now());
        queue.add(Job { request, reply, shard, since, queued: since, origin, blocked: false });
        Ok(async {
            answer
                .await
                .unwrap_or_else(|_| Err(Error::Unavailable("the server is stopping".to_owned())))
        })
    }
}
