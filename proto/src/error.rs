//! An error with a kind, a cause and a hint, and its form on the wire.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::v1::ErrorReason;

const DOMAIN: &str = "termd";
const PREFIX: &str = "ERROR_REASON_";

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub reason: ErrorReason,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(reason: ErrorReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorReason::Failed, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorReason::Invalid, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorReason::NotFound, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorReason::Refused, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The error in a status that termd made; `None` for one from the transport.
    pub fn from_status(status: &Status) -> Option<Self> {
        let mut info = status.get_details_error_info().filter(|info| info.domain == DOMAIN)?;
        let reason = ErrorReason::from_str_name(&format!("{PREFIX}{}", info.reason)).unwrap_or(ErrorReason::Failed);
        Some(Self { reason, message: status.message().into(), hint: info.metadata.remove("hint") })
    }

    /// The exit code of a program that fails with this error.
    pub fn exit_code(&self) -> u8 {
        use ErrorReason::*;
        match self.reason {
            Unspecified | Failed => 1,
            Invalid => 2,
            NotFound => 3,
            Ambiguous => 4,
            Refused | Paused | NameInUse | LimitReached | Ended | Confined => 6,
            Elsewhere => 7,
            TimedOut => 124,
            CannotExecute => 126,
            ProgramNotFound => 127,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.message.lines().map(crate::text::inert).collect();
        write!(out, "error: {}", lines.join("\n"))?;
        self.hint.iter().try_for_each(|hint| write!(out, "\nhint: {}", crate::text::inert(hint)))
    }
}

impl std::error::Error for Error {}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        use ErrorReason::*;
        let code = match error.reason {
            Unspecified | Failed => Code::Internal,
            Invalid | Ambiguous => Code::InvalidArgument,
            NotFound | ProgramNotFound => Code::NotFound,
            Refused | Paused | Ended | CannotExecute | Confined | Elsewhere => Code::FailedPrecondition,
            NameInUse => Code::AlreadyExists,
            LimitReached => Code::ResourceExhausted,
            TimedOut => Code::DeadlineExceeded,
        };
        // Both travel in HTTP/2 trailers, which clients cap at a few kilobytes.
        let fit = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
        let metadata: HashMap<_, _> = error.hint.iter().map(|hint| ("hint".to_owned(), fit(hint, 400))).collect();
        let reason = error.reason.as_str_name().trim_start_matches(PREFIX);
        let details = ErrorDetails::with_error_info(reason, DOMAIN, metadata);
        Status::with_error_details(code, fit(&error.message, 1400), details)
    }
}
