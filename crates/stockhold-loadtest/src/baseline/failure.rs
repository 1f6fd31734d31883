//! Why a baseline did not do what it was asked.

use sqlx::mysql::MySqlDatabaseError;
use tonic::Status;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    SoldOut,
    /// The id is taken, so the request is a repeat.
    Repeat,
    /// The transaction was rolled back and may be tried again.
    Deadlock,
    UnknownSku,
    UnknownReservation,
    Unsupported(&'static str),
    Storage(String),
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        let mysql = error.as_database_error().and_then(|error| error.try_downcast_ref());
        match mysql.map(MySqlDatabaseError::number) {
            Some(1062) => Self::Repeat,
            Some(1213) => Self::Deadlock,
            // The ledger's CHECK constraint.
            Some(3819 | 4025) => Self::SoldOut,
            _ => Self::Storage(error.to_string()),
        }
    }
}

impl From<redis::RedisError> for Failure {
    fn from(error: redis::RedisError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::SoldOut => Self::failed_precondition("INSUFFICIENT_STOCK: sold out"),
            Failure::Repeat => Self::already_exists("ID_REUSED: the id is taken"),
            Failure::Deadlock => Self::unavailable("too many deadlocks"),
            Failure::UnknownSku => Self::not_found("UNKNOWN_SKU: never stocked"),
            Failure::UnknownReservation => Self::not_found("UNKNOWN_RESERVATION: never held"),
            Failure::Unsupported(what) => {
                Self::unimplemented(format!("this baseline has no {what}"))
            }
            Failure::Storage(cause) => Self::unavailable(cause),
        }
    }
}
