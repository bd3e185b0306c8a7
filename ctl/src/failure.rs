//! Errors with their exit codes, reported in one place.

use termd_proto::Error;
pub use termd_proto::outcomes::INCOMPLETE;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const NO_DAEMON: u8 = 7;
pub const TIMED_OUT: u8 = 124;
/// termctl's own failure, where its other codes could be mistaken for a command's.
const OWN_FAILURE: u8 = 125;

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub code: u8,
}

/// What a command's exit codes mean to its caller.
#[derive(Clone, Copy)]
pub enum ExitCodes {
    Own,
    /// They are those of a command that it runs or waits for.
    Command,
    /// To an agent, 2 means "deny".
    Hook,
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

    /// Prints it, and returns the code to exit with.
    pub fn report(self, exit_codes: ExitCodes) -> u8 {
        remark!("{}", self.error);
        match exit_codes {
            ExitCodes::Hook => 1,
            ExitCodes::Command if self.code < TIMED_OUT => OWN_FAILURE,
            ExitCodes::Command | ExitCodes::Own => self.code,
        }
    }
}
