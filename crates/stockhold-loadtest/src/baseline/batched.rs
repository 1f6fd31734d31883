//! The counter with group commit: requests that wait at the same moment share a transaction.

use std::sync::Arc;

use itertools::Itertools;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{
    counter,
    database::Database,
    failure::Failure,
    ledger::{CartId, Quantities},
};

/// More than the benchmark's clients, so it never splits a batch there.
const MAX_BATCH: usize = 1_000;

struct Waiting {
    id: CartId,
    /// Empty for a claim.
    holds: Quantities,
    answer: oneshot::Sender<Result<(), Failure>>,
}

#[derive(Clone, Copy)]
pub enum Act {
    Reserve,
    Claim,
}

/// A queue of one kind of request, and the writers that empty it.
pub struct Lane(mpsc::Sender<Waiting>);

impl Lane {
    pub fn start(act: Act, database: &Arc<Database>, writers: usize) -> Self {
        let (sender, receiver) = mpsc::channel(MAX_BATCH);
        let queue = Arc::new(Mutex::new(receiver));
        for _ in 0..writers {
            tokio::spawn(write(act, database.clone(), queue.clone()));
        }
        Self(sender)
    }

    pub async fn submit(&self, id: CartId, holds: Quantities) -> Result<(), Failure> {
        let gone = || Failure::Storage("the writers have stopped".into());
        let (answer, answered) = oneshot::channel();
        self.0.send(Waiting { id, holds, answer }).await.map_err(|_| gone())?;
        answered.await.map_err(|_| gone())?
    }
}

async fn write(act: Act, database: Arc<Database>, queue: Arc<Mutex<mpsc::Receiver<Waiting>>>) {
    let mut batch = Vec::new();
    while queue.lock().await.recv_many(&mut batch, MAX_BATCH).await > 0 {
        let together = commit(act, &database, &batch).await;
        // A batch fails as a whole, and then each of its requests is decided alone.
        let alone = together.is_err() && batch.len() > 1;
        for waiting in batch.drain(..) {
            let result = match alone {
                true => commit(act, &database, std::slice::from_ref(&waiting)).await,
                false => together.clone(),
            };
            // The caller may have given up.
            let _ = waiting.answer.send(result);
        }
    }
}

async fn commit(act: Act, database: &Database, batch: &[Waiting]) -> Result<(), Failure> {
    let mut lease = database.lease().await?;
    match act {
        Act::Reserve => {
            let carts = batch.iter().map(|waiting| (&waiting.id, &waiting.holds)).collect_vec();
            counter::reserve(&mut lease, &carts).await
        }
        Act::Claim => {
            let carts = batch.iter().map(|waiting| &waiting.id).collect_vec();
            counter::claim(&mut lease, &carts).await
        }
    }
}
