//! One borrowed connection: the only place where transactions begin and end.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::Object;
use futures::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Either};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::pool::{Backend, Connector};
use super::script::Answers;
use super::shards::Shards;
use super::{Dialect, Keyword, Script, Select, Sql, Tag, sql};
use crate::budget::runs;
use crate::error::CROSSED_SHARDS;
use crate::metrics::{self, METRICS, Usage};
use crate::{Error, Result};

/// There is no TCP keepalive, so a peer that is silent for this long is given up.
const ROUND_TRIP: Duration = Duration::from_secs(4);
/// A longer script goes in several round trips, so that each stays far inside [`ROUND_TRIP`].
const ROUND_TRIP_BYTES: usize = 256 << 10;
/// One statement may be short and still delete a whole pool.
const ROUND_TRIP_STATEMENTS: usize = 64;
/// Attempts at work that keeps losing races. Each loss means that another transaction made progress.
pub const ATTEMPTS: usize = 10;

/// What a locking read does when it meets a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Wait,
    /// Fail at once with [`Error::Locked`].
    NoWait,
    /// Leave the row out.
    Skip,
}

impl Patience {
    pub fn for_update(self) -> Keyword {
        Keyword(match self {
            Self::Wait => "FOR UPDATE",
            Self::NoWait => "FOR UPDATE NOWAIT",
            Self::Skip => "FOR UPDATE SKIP LOCKED",
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    /// BEGIN goes out with the next statements.
    Wanted,
    Open,
}

/// Dropped in the middle of a transaction or a round trip, it closes its socket, and MySQL rolls
/// back. So a future that holds one may be cancelled at any point.
pub struct Conn {
    connection: Option<Object<Connector>>,
    backend: Arc<Backend>,
    tag: Tag,
    transaction: Transaction,
    /// False from the start of a round trip until all of its answers are in.
    in_step: bool,
    usage: Usage,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Conn {
    pub(super) fn new(
        connection: Object<Connector>,
        backend: Arc<Backend>,
        tag: Tag,
        turn: Option<OwnedSemaphorePermit>,
        usage: Usage,
    ) -> Self {
        Self {
            connection: Some(connection),
            backend,
            tag,
            transaction: Transaction::None,
            in_step: true,
            usage: usage.granted(),
            _turn: turn,
        }
    }

    pub fn dialect(&self) -> Dialect {
        *self.backend.dialect.get().expect("the first connection finds the dialect")
    }

    pub(super) fn shards(&self) -> &Shards {
        &self.backend.shards
    }

    pub fn begin(&mut self) {
        if self.transaction == Transaction::None {
            self.transaction = Transaction::Wanted;
        }
    }

    pub async fn fetch<T, C: FromIterator<T>>(&mut self, select: Select<T>) -> Result<C> {
        let mut script = Script::default();
        let pending = script.select(select);
        self.run(script).await?.rows(pending)
    }

    pub async fn fetch_optional<T>(&mut self, select: Select<T>) -> Result<Option<T>> {
        Ok(self.fetch::<_, Vec<T>>(select).await?.pop())
    }

    pub async fn fetch_one<T>(&mut self, select: Select<T>) -> Result<T> {
        let mut script = Script::default();
        let pending = script.select(select);
        self.run(script).await?.one(pending)
    }

    /// Runs the statements in order, and stops at the first that fails.
    pub async fn run(&mut self, script: Script) -> Result<Answers> {
        let mut answers = Vec::with_capacity(script.statements.len());
        for run in runs(ROUND_TRIP_BYTES, &script.statements, |statement| statement.as_str().len())
        {
            for statements in run.chunks(ROUND_TRIP_STATEMENTS) {
                answers.extend(self.round_trip(statements).await?);
            }
        }
        Ok(Answers(answers))
    }

    /// Runs the transaction's last statements and commits.
    pub async fn commit(&mut self, mut script: Script) -> Result<()> {
        self.begin();

        script.statements.push(sql!("COMMIT"));
        self.run(script).await?;
        self.usage.ended(true);
        self.transaction = Transaction::None;
        Ok(())
    }

    /// Ends whatever transaction is open, and passes `outcome` on. After a lock timeout MySQL keeps
    /// the earlier statements, and a later BEGIN would commit them.
    pub async fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        if self.in_step
            && self.transaction == Transaction::Open
            && self.round_trip(&[sql!("ROLLBACK")]).await.is_ok()
        {
            self.transaction = Transaction::None;
        }
        outcome
    }

    async fn round_trip(&mut self, statements: &[Sql]) -> Result<Vec<Vec<MySqlRow>>> {
        let begin = (self.transaction == Transaction::Wanted).then(|| sql!("BEGIN"));
        if begin.is_some() {
            self.usage.began();
            self.transaction = Transaction::Open;
        }
        let mut text = String::with_capacity(
            statements.iter().map(|statement| statement.as_str().len() + 32).sum(),
        );
        for statement in begin.iter().chain(statements) {
            let separator = if text.is_empty() { "" } else { ";" };
            text.extend([separator, "/* conn_tag:", self.tag.name(), " */ "]);
            match self.transaction {
                Transaction::None => text.extend(self.dialect().unshared(statement.as_str())),
                _ => text.push_str(statement.as_str()),
            }
        }

        self.in_step = false;
        let is_vitess = self.dialect() == Dialect::Vitess;
        let connection = self.connection.as_mut().expect("the connection is kept until the drop");
        let exchange = async {
            let (mut answers, mut rows) = (Vec::new(), Vec::new());
            let mut stream = sqlx::raw_sql(AssertSqlSafe(text)).fetch_many(&mut **connection);
            while let Some(step) = stream.try_next().await? {
                match step {
                    Either::Left(_) => answers.push(std::mem::take(&mut rows)),
                    Either::Right(row) => rows.push(row),
                }
            }
            Ok(answers)
        };
        let answer: Result<sqlx::Result<_>, _> = timeout(ROUND_TRIP, exchange).await;
        // One shard's trouble leaves a connection to vtgate good for the others.
        let is_sound = is_vitess && matches!(answer, Ok(Err(sqlx::Error::Database(_))));
        let outcome = match answer {
            Ok(answer) => answer.map_err(Error::from),
            Err(_) => Err(Error::Unavailable("no answer in time".to_owned())),
        };
        self.in_step =
            is_sound || matches!(outcome, Ok(_) | Err(Error::Locked | Error::Conflict(_)));
        if let (Err(Error::Unavailable(_)), Some(pool), false) =
            (&outcome, Object::pool(connection), is_sound)
        {
            // The idle connections lead to the same server, so each would fail a request in turn.
            pool.retain(|_, _| false);
        }
        if matches!(outcome, Err(Error::Conflict(CROSSED_SHARDS))) {
            self.backend.shards.forget();
        }
        Ok(outcome.inspect_err(metrics::fault)?.split_off(usize::from(begin.is_some())))
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        if !self.in_step || self.transaction == Transaction::Open {
            drop(self.connection.take().map(Object::take));
        }
    }
}

/// Runs `attempt` again while it loses races, and once more after a lock timeout.
pub async fn retrying<T, F: Future<Output = Result<T>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut timed_out = false;
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(Error::Conflict(race)) => tracing::debug!(race, "trying again"),
            Err(Error::Locked) if !timed_out => timed_out = true,
            outcome => return outcome,
        }
        METRICS.retries.add(1, &[]);
    }
    attempt().await
}
