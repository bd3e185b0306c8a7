//! An error with the code that a program exits with for it.

use termd_proto::Error;

pub use termd_proto::outcomes::INCOMPLETE;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const NO_DAEMON: u8 = 7;
pub const TIMED_OUT: u8 = 124;

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub code: u8,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: error.exit_code(), error }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Error::failed(error.to_string()).into()
    }
}

impl Failure {
    pub fn with_code(error: Error, code: u8) -> Self {
        Self { error, code }
    }

    /// The first line of what happened, for where there is room for no more.
    pub fn headline(&self) -> String {
        self.error.message.lines().next().unwrap_or_default().into()
    }
}
