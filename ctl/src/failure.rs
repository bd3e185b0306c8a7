//! Errors and exit codes, reported in one place.

use std::ffi::OsString;
use std::io::Write;

use clap::error::ErrorKind;
use termd_proto::Error;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const INCOMPLETE: u8 = 5;
pub const NO_DAEMON: u8 = 7;
pub const TIMED_OUT: u8 = 124;
/// termctl's own failure, where its other codes could be mistaken for a command's.
const OWN_FAILURE: u8 = 125;

#[derive(Debug)]
pub struct Failure {
    /// `error: …`, and usually `hint: …`.
    pub text: String,
    pub code: u8,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { text: error.to_string(), code: error.exit_code() }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Error::failed(error.to_string()).into()
    }
}

impl Failure {
    pub fn with_code(error: Error, code: u8) -> Self {
        Self { code, ..error.into() }
    }

    pub fn usage(error: clap::Error) -> Self {
        use ErrorKind::*;
        if matches!(error.kind(), DisplayHelp | DisplayVersion | DisplayHelpOnMissingArgumentOrSubcommand) {
            error.exit()
        }
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let line = |prefix| text.lines().find_map(|line| line.trim().strip_prefix(prefix));
        let hint = line("tip: ").map(String::from).or(line("Usage: ").map(|usage| format!("usage: {usage}")));
        Error::invalid(message).hint(hint.unwrap_or("--help shows what it takes".into())).into()
    }

    /// Prints it, and returns the code to exit with. That depends on the command, even one that did not parse.
    pub fn report(self, words: &[OsString]) -> u8 {
        let _ = writeln!(std::io::stderr(), "{}", self.text);
        let own: Vec<_> =
            words.iter().skip(1).map(|word| word.to_string_lossy()).take_while(|word| word != "--").collect();
        let has = |flag: &str| own.iter().any(|word| word.split('=').next() == Some(flag));
        let exits_as_a_command = match own.iter().find(|word| !word.starts_with('-')).map(AsRef::as_ref) {
            // To an agent, 2 means "deny".
            Some("hook") => return 1,
            Some("wait") => !["--text", "--port", "--idle"].into_iter().any(has),
            Some("run") => has("--attach"),
            Some("pause") => own.len() + 1 < words.len(),
            _ => false,
        };
        if exits_as_a_command && self.code < TIMED_OUT { OWN_FAILURE } else { self.code }
    }
}
