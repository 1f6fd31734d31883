//! Connection time by tag for the whole database, by sampling `performance_schema`.
//!
//! Its summaries add up only statements' time, which leaves out a client that sits in a transaction
//! doing something else. Samples find that client too.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::db::{Dialect, Tag};
use crate::tables::server::{self, Session};
use crate::{Caller, Error, Result, Store};

/// The mean time between samples. Each gap is random, so as not to fall in step with a client's timer.
const GAP: Duration = Duration::from_millis(40);
/// On a slow database the gap grows to this multiple of a sample's time.
const REST: u32 = 9;
const LISTED: usize = 100;

#[derive(Default)]
pub struct Holder {
    /// Empty if its statements have none.
    pub tag: String,
    pub user: String,
    /// Connections in a statement or a transaction, on average.
    pub held: f64,
    /// The part of `held` that ran nothing.
    pub idle: f64,
    pub oldest_transaction: Duration,
}

pub struct Holders {
    /// Most held first.
    pub holders: Vec<Holder>,
    /// Why the list is empty or incomplete, if it is.
    pub limitation: Option<&'static str>,
}

impl Store {
    /// Watches for `window`, borrowing a connection only for each sample.
    pub async fn connection_holders(&self, window: Duration) -> Result<Holders> {
        if self.db.dialect() == Some(Dialect::Vitess) {
            let limitation = Some("vtgate does not show its shards' connections");
            return Ok(Holders { holders: Vec::new(), limitation });
        }
        let check = async {
            let conn = &mut self.db.conn(Tag::Admin).await?;
            let instrumented = conn.fetch_one(server::is_instrumented()).await?;
            Ok((instrumented, conn.fetch(server::busy_sessions(Caller::MOST_BYTES)).await?))
        };
        let (instrumented, mut sessions): (_, Vec<_>) = match check.await {
            Err(Error::Unfit(_) | Error::Internal(_)) if self.check().await.is_ok() => {
                let limitation =
                    "the server's account cannot read performance_schema; see `stockhold doctor`";
                return Ok(Holders { holders: Vec::new(), limitation: Some(limitation) });
            }
            outcome => outcome?,
        };

        let (started, mut samples) = (Instant::now(), 0.0);
        let mut gap = GAP;
        let mut holders = HashMap::<_, Holder>::new();
        loop {
            samples += 1.0;
            for Session { user, mut after_tag, idle, transaction_micros } in sessions {
                after_tag
                    .truncate(after_tag.iter().take_while(|&&byte| Caller::allows(byte)).count());
                let holder = holders.entry((after_tag, user)).or_default();
                holder.held += 1.0;
                holder.idle += f64::from(idle);
                let age = Duration::from_micros(transaction_micros.unsigned_abs());
                holder.oldest_transaction = holder.oldest_transaction.max(age);
            }
            if started.elapsed() >= window {
                break;
            }
            let left = window.saturating_sub(started.elapsed());
            tokio::time::sleep(gap.mul_f64(rand::random_range(0.5..1.5)).min(left)).await;
            let asked = Instant::now();
            let select = server::busy_sessions(Caller::MOST_BYTES);
            sessions = self.db.conn(Tag::Admin).await?.fetch(select).await?;
            gap = GAP.max(asked.elapsed() * REST);
        }

        let average = |((tag, user), sum): ((Vec<u8>, Vec<u8>), Holder)| Holder {
            tag: String::from_utf8_lossy(&tag).into_owned(),
            user: String::from_utf8_lossy(&user).into_owned(),
            held: sum.held / samples,
            idle: sum.idle / samples,
            ..sum
        };
        let most =
            holders.into_iter().map(average).k_largest_by(LISTED, |a, b| a.held.total_cmp(&b.held));
        let limitation = "performance_schema does not record statements and transactions; see `stockhold doctor`";
        Ok(Holders { holders: most.collect(), limitation: (!instrumented).then_some(limitation) })
    }
}
