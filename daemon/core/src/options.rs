//! What a start was given besides its command. It is stored, and a restart keeps it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::OsText;
use super::rerun::Policy;

/// What `--auto-port` replaces in the arguments.
const PORT_MARK: &[u8] = b"{port}";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The defaults for every stop of the terminal.
    pub stop_signal: Option<i32>,
    pub grace: Option<Duration>,
    pub rerun: Option<Policy>,
    /// The limit is in bytes.
    pub memory_limit: Option<u64>,
    pub auto_port: bool,
    /// Pipes in place of a pty.
    pub pipe: bool,
    pub readiness: Readiness,
    /// The variables that were set on purpose, with `--env`. Their values are never stored.
    pub pinned: Vec<OsText>,
}

/// When the terminal counts as up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readiness {
    pub text: Option<String>,
    pub port: Option<u16>,
    pub command: Option<String>,
    pub timeout: Option<Duration>,
}

impl Options {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Readiness {
    pub fn has_conditions(&self) -> bool {
        self.text.is_some() || self.port.is_some() || self.command.is_some()
    }

    /// New conditions replace all the old ones. The timeout is replaced apart from them.
    pub fn overridden_by(self, new: &Self) -> Self {
        let timeout = new.timeout.or(self.timeout);
        Self { timeout, ..if new.has_conditions() { new.clone() } else { self } }
    }

    /// An assigned port is waited for, unless a command is given: that is how to wait for a container's port.
    pub fn with_assigned_port(self, assigned: Option<u16>) -> Self {
        let port = self.port.or(assigned.filter(|_| self.command.is_none()));
        let fill = |command: String| {
            assigned.map_or(command.clone(), |port| OsText(fill_port(command.as_bytes(), port)).lossy())
        };
        Self { port, command: self.command.map(fill), ..self }
    }
}

/// The argument with the port in place of each `{port}`.
pub fn fill_port(mut word: &[u8], port: u16) -> Vec<u8> {
    let mut filled = Vec::new();
    while let Some(at) = memchr::memmem::find(word, PORT_MARK) {
        filled.extend([&word[..at], port.to_string().as_bytes()].concat());
        word = &word[at + PORT_MARK.len()..];
    }
    filled.extend(word);
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_port_mark_is_filled_in_and_nothing_else() {
        assert_eq!(fill_port(b"\xff{port}:{port}{PORT}{port", 80), b"\xff80:80{PORT}{port");
    }

    #[test]
    fn a_new_timeout_keeps_the_conditions_and_a_new_condition_keeps_only_the_timeout() {
        let minute = Some(Duration::from_secs(60));
        let old = Readiness { text: Some("up".into()), ..Readiness::default() };
        let patient = old.clone().overridden_by(&Readiness { timeout: minute, ..Readiness::default() });
        assert_eq!(patient, Readiness { timeout: minute, ..old });
        let by_port = Readiness { port: Some(80), ..Readiness::default() };
        assert_eq!(patient.overridden_by(&by_port), Readiness { timeout: minute, ..by_port });
    }
}
