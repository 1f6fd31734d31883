//! The one mapping from errors to gRPC. What the database said is logged, never returned.

use std::collections::HashMap;
use std::time::Duration;

use prost::Message;
use prost_types::Any;
use stockhold_core::{Refusal, Shortage, limits};
use stockhold_proto::v1::{self, ErrorReason};
use stockhold_store::Error;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt, pb};

/// Long enough for a full queue to have shortened.
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// The message travels twice in the trailers, of which many clients take 8 KiB.
const MESSAGE_BYTES: usize = 400;

pub fn status(error: impl Into<stockhold_shadow::Error>) -> Status {
    match error.into() {
        stockhold_shadow::Error::Store(error) => of_store(error),
        error @ stockhold_shadow::Error::Redis(_) => {
            tracing::debug!(%error, "a call found no Redis");
            Status::unavailable(
                "Redis decides for this shop and has failed; send the request again",
            )
        }
        error @ stockhold_shadow::Error::NoRedis => Status::unavailable(error.to_string()),
        stockhold_shadow::Error::Refused(problem) => Status::failed_precondition(problem),
    }
}

fn of_store(error: Error) -> Status {
    match error {
        Error::Refused(refusal) => refused(&refusal),
        Error::Overloaded => {
            let retry = pb::RetryInfo { retry_delay: RETRY_AFTER.try_into().ok() };
            with_reason(
                Code::Unavailable,
                ErrorReason::Overloaded,
                &error,
                HashMap::new(),
                Some(any("google.rpc.RetryInfo", &retry)),
            )
        }
        Error::Locked | Error::Conflict(_) => {
            Status::unavailable("other transactions hold this stock; send the request again")
        }
        Error::Unavailable(_) | Error::Unfit(_) => {
            tracing::debug!(%error, "a call found no database");
            Status::unavailable("the database is unavailable; send the request again")
        }
        Error::Internal(_) => {
            tracing::error!(%error, "a call failed");
            Status::internal("internal error; the server's log has the cause")
        }
    }
}

pub fn bad_request(faults: Vec<(String, String)>) -> Status {
    let message = faults
        .iter()
        .map(|(field, problem)| format!("{field}: {problem}"))
        .collect::<Vec<_>>()
        .join("; ");
    let mut details = ErrorDetails::new();
    for (field, problem) in faults {
        details.add_bad_request_violation(field, problem);
    }
    Status::with_error_details(Code::InvalidArgument, message, details)
}

fn refused(refusal: &Refusal) -> Status {
    let mut metadata = HashMap::new();
    let mut cause = refusal;
    let (code, reason) = loop {
        break match cause {
            Refusal::Entry(entry, inner) => {
                metadata.insert("entry".to_owned(), entry.to_string());
                cause = inner;
                continue;
            }
            Refusal::Invalid { field, problem } => {
                return bad_request(vec![(field.clone(), problem.clone())]);
            }
            Refusal::InsufficientStock(_) | Refusal::Deficit(_) => {
                (Code::FailedPrecondition, ErrorReason::InsufficientStock)
            }
            Refusal::UnknownSku(_) => (Code::NotFound, ErrorReason::UnknownSku),
            Refusal::UnknownLocation(_) => (Code::NotFound, ErrorReason::UnknownLocation),
            Refusal::UnknownReservation => (Code::NotFound, ErrorReason::UnknownReservation),
            Refusal::IdReused => (Code::AlreadyExists, ErrorReason::IdReused),
            Refusal::Claimed => (Code::FailedPrecondition, ErrorReason::ReservationClaimed),
            Refusal::Released => (Code::FailedPrecondition, ErrorReason::ReservationReleased),
            Refusal::Expired(_) => (Code::FailedPrecondition, ErrorReason::ReservationExpired),
            Refusal::NotHeld(_) => (Code::FailedPrecondition, ErrorReason::NotHeld),
            Refusal::StaleVersion(_) | Refusal::StaleCount(_) => {
                (Code::Aborted, ErrorReason::Stale)
            }
            Refusal::GuardRequired(_) => (Code::FailedPrecondition, ErrorReason::GuardRequired),
            Refusal::CursorExpired => (Code::OutOfRange, ErrorReason::CursorExpired),
        };
    };
    let shortages = match cause {
        Refusal::InsufficientStock(short) | Refusal::Deficit(short) | Refusal::Expired(short)
            if !short.is_empty() =>
        {
            let shortage = |&Shortage { line, available }: &Shortage| v1::Shortage {
                line: line as i32,
                available: i32::try_from(available).unwrap_or(i32::MAX),
            };
            let shortages = v1::Shortages {
                shortages: short.iter().take(limits::LINES).map(shortage).collect(),
            };
            Some(any("stockhold.v1.Shortages", &shortages))
        }
        _ => None,
    };
    with_reason(code, reason, refusal, metadata, shortages)
}

fn with_reason(
    code: Code,
    reason: ErrorReason,
    text: &dyn std::error::Error,
    metadata: HashMap<String, String>,
    more: Option<Any>,
) -> Status {
    let reason = reason.word();
    let mut message = format!("{reason}: {text}");
    message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
    let info =
        pb::ErrorInfo { reason: reason.to_owned(), domain: "stockhold".to_owned(), metadata };
    let details = [any("google.rpc.ErrorInfo", &info)].into_iter().chain(more).collect();
    let details = pb::Status { code: code.into(), message: message.clone(), details };
    Status::with_details(code, message, details.encode_to_vec().into())
}

fn any(name: &str, message: &impl Message) -> Any {
    Any { type_url: format!("type.googleapis.com/{name}"), value: message.encode_to_vec() }
}
