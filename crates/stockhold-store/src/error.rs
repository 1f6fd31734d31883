//! What can go wrong, sorted by what to do about it.

use std::fmt::Display;
use std::io::ErrorKind;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use sqlx::mysql::MySqlDatabaseError;
use stockhold_core::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const CROSSED_SHARDS: &str = "a transaction crossed shards";

/// The text inside a variant is for logs. It never holds SQL or a request's data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A queue is full. Nothing was done.
    #[error("too many requests are waiting")]
    Overloaded,
    /// A row stayed locked by another transaction. Nothing was done.
    #[error("a row is locked by another transaction")]
    Locked,
    /// Another transaction got there first. Nothing was done, and a new attempt will see its work.
    #[error("lost a race: {0}")]
    Conflict(&'static str),
    /// The database cannot be reached or takes no writes. A commit may or may not have happened.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The database or its schema is not one that this version can use.
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    Internal(String),
}

/// Turns a panic into an error, for work whose task must go on.
pub async fn unless_panicking<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Error::Internal("a task panicked".to_owned())))
}

fn untrusted(cause: impl Display) -> Error {
    Error::Unfit(format!(
        "TLS to the database failed: {cause}; in its URL, `ssl-ca=FILE` names the authority to \
         trust"
    ))
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let sqlx::Error::Database(error) = error else {
            return match error {
                sqlx::Error::Tls(cause) => untrusted(cause),
                // This is how rustls reports a certificate that it refuses.
                sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => {
                    untrusted(cause)
                }
                sqlx::Error::Io(_) | sqlx::Error::Protocol(_) => {
                    Self::Unavailable(error.to_string())
                }
                sqlx::Error::Configuration(cause) => {
                    Self::Unfit(format!("the database URL is not valid: {cause}"))
                }
                _ => Self::Internal(error.to_string()),
            };
        };
        let number =
            error.try_downcast_ref::<MySqlDatabaseError>().map_or(0, MySqlDatabaseError::number);
        // Vitess appends the statement and its values.
        let message = error.message().split(": Sql: ").next().unwrap_or_default();
        let described = || format!("MySQL error {number}: {message}");
        match number {
            1062 => Self::Conflict("duplicate key"),
            1213 => Self::Conflict("deadlock"),
            // A lock wait timed out; NOWAIT met a lock.
            1205 | 3572 => Self::Locked,
            1317 if message.contains("multi-db transaction") => Self::Conflict(CROSSED_SHARDS),
            // See `Write::expecting`.
            1690 => Self::Internal(
                "other rows changed than were locked; does this database lock rows?".to_owned(),
            ),
            1146 => Self::Unfit("the schema is missing; run `stockhold migrate`".to_owned()),
            // Access denied; no such database.
            1044 | 1045 | 1049 | 1142 | 1698 => Self::Unfit(described()),
            // Too many connections; shutting down or killed; network faults; read-only; idle too long.
            1040 | 1203 | 1226 | 1053 | 1317 | 1927 | 1152..=1161 | 1290 | 1792 | 1836 | 4031 => {
                Self::Unavailable(described())
            }
            // Vitess cannot reach a shard, or a tablet cannot reach its MySQL.
            1105 if message.contains("target: ") || message.starts_with("VT15001") => {
                Self::Unavailable(described())
            }
            1041 | 2002 | 2003 | 2006 | 2013 => Self::Unavailable(described()),
            // A syntax error quotes the statement.
            1064 => Self::Internal("MySQL error 1064: syntax".to_owned()),
            _ => Self::Internal(described()),
        }
    }
}
