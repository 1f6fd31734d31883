//! How a command fails: a message on standard error and an exit code.

use std::{error::Error, fmt::Display, io, process::ExitCode};

use stockhold_proto::v1::ErrorReason;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::output::{note, printable};

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// The exit codes, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The reader of the output has had enough, as `head` does.
    PipeClosed = 0,
    Other = 1,
    /// As for a command line that does not parse.
    BadInput = 2,
    NotFound = 3,
    Refused = 4,
    Unavailable = 5,
    AlreadyImported = 6,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { exit: self, message: message.to_string() }
    }
}

impl Failure {
    /// Adds a line that says what to do next.
    pub fn advise(mut self, advice: impl Display) -> Self {
        self.message = format!("{}\n{advice}", self.message);
        self
    }

    pub fn report(self) -> ExitCode {
        if self.exit != Exit::PipeClosed {
            note(format_args!("error: {}", self.message));
        }
        ExitCode::from(self.exit as u8)
    }
}

/// Whether the same call may yet succeed. Only a status made on this side, for a broken
/// connection, has a source.
pub fn is_transient(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
        || status.source().is_some()
}

/// Why a call was refused, or `Unspecified`.
pub fn reason(status: &Status) -> ErrorReason {
    status
        .get_details_error_info()
        .and_then(|info| ErrorReason::from_word(&info.reason))
        .unwrap_or_default()
}

/// The deepest cause: the ones around it say only "transport error".
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    error.source().map_or(error, root_cause)
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let exit = match status.code() {
            _ if is_transient(&status) => Exit::Unavailable,
            Code::InvalidArgument => Exit::BadInput,
            Code::NotFound => Exit::NotFound,
            Code::FailedPrecondition | Code::Aborted | Code::AlreadyExists | Code::OutOfRange => {
                Exit::Refused
            }
            _ => Exit::Other,
        };
        match (status.source(), status.message()) {
            (Some(cause), _) => exit.because(format!("lost the server: {}", root_cause(cause))),
            (None, "") => exit.because(status.code()),
            (None, message) => exit.because(printable(message)),
        }
    }
}

/// From writing the output; a command that reads a file words those errors itself.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let closed = error.kind() == io::ErrorKind::BrokenPipe;
        let exit = if closed { Exit::PipeClosed } else { Exit::Other };
        exit.because(format!("cannot write the output: {error}"))
    }
}
