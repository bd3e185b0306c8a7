//! What a process shows of how it was started.

use termd_agents::value_of;
use termd_core::OsText;

use super::{bounded, system};

#[derive(Default)]
pub struct Origin {
    pub command: Vec<OsText>,
    pub cwd: Option<OsText>,
    /// The entries, each ended by a NUL.
    environment: Vec<u8>,
}

impl Origin {
    /// `None` if the process does not answer.
    pub fn of(pid: i32) -> Option<Self> {
        let read = |pid| Self {
            command: system::whole_arguments(pid),
            cwd: system::cwd(pid).map(Into::into),
            environment: system::environment(pid).unwrap_or_default(),
        };
        bounded::map(vec![pid], read).pop()?
    }

    pub fn variable(&self, name: &str) -> Option<OsText> {
        value_of(name, self.environment.split(|&byte| byte == 0)).map(|value| OsText(value.into()))
    }
}
