//! Reads how a call ended.

use prost::Message;
use stockhold_proto::v1::Shortages;
use tonic::{Code, Status};
use tonic_types::StatusExt;

pub trait Outcome {
    /// `OK`, the contract's reason such as `STALE`, or else the gRPC code such as `InvalidArgument`.
    /// Fails the test if a reason comes with the wrong code, domain or message.
    fn reason(&self) -> String;
    /// Each short line's index, and the units it could have had.
    fn shortages(&self) -> Vec<(i32, i32)>;
    /// The fields that an `INVALID_ARGUMENT` names.
    fn bad_fields(&self) -> Vec<String>;
    /// The index of the entry for which a stock write was refused.
    fn entry(&self) -> Option<usize>;
}

impl<T> Outcome for Result<T, Status> {
    fn reason(&self) -> String {
        let Err(status) = self else { return "OK".into() };
        let Some(info) = status.get_details_error_info() else {
            return format!("{:?}", status.code());
        };
        assert_eq!(status.code(), code_of(&info.reason), "{status:?}");
        assert_eq!(info.domain, "stockhold");
        assert!(status.message().starts_with(&format!("{}: ", info.reason)), "{status:?}");
        info.reason
    }

    fn shortages(&self) -> Vec<(i32, i32)> {
        let Err(status) = self else { return vec![] };
        let details = tonic_types::Status::decode(status.details()).unwrap().details;
        details
            .iter()
            .filter(|detail| detail.type_url == "type.googleapis.com/stockhold.v1.Shortages")
            .flat_map(|detail| Shortages::decode(&*detail.value).unwrap().shortages)
            .map(|shortage| (shortage.line, shortage.available))
            .collect()
    }

    fn bad_fields(&self) -> Vec<String> {
        let invalid = self.as_ref().err().filter(|status| status.code() == Code::InvalidArgument);
        let Some(details) = invalid.and_then(Status::get_details_bad_request) else {
            return vec![];
        };
        details.field_violations.into_iter().map(|violation| violation.field).collect()
    }

    fn entry(&self) -> Option<usize> {
        let info = self.as_ref().err()?.get_details_error_info()?;
        Some(info.metadata.get("entry")?.parse().unwrap())
    }
}

fn code_of(reason: &str) -> Code {
    match reason {
        "INSUFFICIENT_STOCK" | "NOT_HELD" | "GUARD_REQUIRED" => Code::FailedPrecondition,
        "RESERVATION_CLAIMED" | "RESERVATION_RELEASED" | "RESERVATION_EXPIRED" => {
            Code::FailedPrecondition
        }
        "UNKNOWN_SKU" | "UNKNOWN_LOCATION" | "UNKNOWN_RESERVATION" => Code::NotFound,
        "ID_REUSED" => Code::AlreadyExists,
        "STALE" => Code::Aborted,
        "OVERLOADED" => Code::Unavailable,
        "CURSOR_EXPIRED" => Code::OutOfRange,
        _ => panic!("{reason} is not in the contract"),
    }
}
