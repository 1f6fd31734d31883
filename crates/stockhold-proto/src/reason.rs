//! An [`ErrorReason`] as it stands in an `ErrorInfo` and at the start of a status's message.

use crate::v1::ErrorReason;

const PREFIX: &str = "ERROR_REASON_";

impl ErrorReason {
    /// Such as `STALE`.
    pub fn word(self) -> &'static str {
        &self.as_str_name()[PREFIX.len()..]
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::from_str_name(&[PREFIX, word].concat())
    }
}
