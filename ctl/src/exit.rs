//! Reporting a failure, which happens in one place.

use termd_client::{Failure, TIMED_OUT};
use termd_render::remark;

/// termctl's own failure, where its other codes could be mistaken for a command's.
const OWN_FAILURE: u8 = 125;

/// What a command's exit codes mean to its caller.
#[derive(Clone, Copy)]
pub enum ExitCodes {
    Own,
    /// They are those of a command that it runs or waits for.
    Command,
    /// To an agent, 2 means "deny".
    Hook,
}

/// Prints the failure, and returns the code to exit with.
pub fn report(failure: Failure, exit_codes: ExitCodes) -> u8 {
    remark!("{}", failure.error);
    match exit_codes {
        ExitCodes::Hook => 1,
        ExitCodes::Command if failure.code < TIMED_OUT => OWN_FAILURE,
        ExitCodes::Command | ExitCodes::Own => failure.code,
    }
}
