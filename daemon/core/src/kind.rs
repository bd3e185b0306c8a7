//! What a terminal is for.

use serde::{Deserialize, Serialize};
use termd_proto::{Error, Result};

use super::OsText;
use crate::ids::TerminalId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Command,
    /// The interactive shell of an editor's tab.
    EditorShell,
    /// A shell that runs an editor's task.
    EditorTask,
}

/// The editor's tab that a terminal was started in, and that talks to its keeper directly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    pub pid: i32,
    pub is_closed: bool,
    /// Whether the terminal is to outlive the tab, and is no leftover then.
    pub is_kept: bool,
}

impl Kind {
    /// An editor gives a shell its task with `-c`, perhaps among other letters as in `-lc`.
    pub fn of_editors_shell(command: &[OsText]) -> Self {
        let gives_a_task = |word: &OsText| match &word.0[..] {
            [b'-', b'-', name @ ..] => name == b"command",
            b"-norc" | b"-rcfile" | b"-restricted" => false,
            [b'-', letters @ ..] => letters.contains(&b'c'),
            _ => false,
        };
        if command.iter().any(gives_a_task) { Self::EditorTask } else { Self::EditorShell }
    }

    /// Its editor starts it again, in a tab. termd could only destroy it.
    pub fn check_restartable(self, id: &TerminalId) -> Result<()> {
        if self.is_command() {
            return Ok(());
        }
        Err(Error::refused(format!("{id} is an editor's own shell or task; nothing was changed"))
            .hint("open it again in the editor, or stop it"))
    }

    /// Whether a user types into it, secrets included. Its output is then no log for others to follow.
    pub fn is_private(self) -> bool {
        self == Self::EditorShell
    }

    pub fn is_command(&self) -> bool {
        *self == Self::Command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_that_is_given_a_command_is_a_task() {
        let kind = |line: &str| Kind::of_editors_shell(&line.split(' ').map(OsText::from).collect::<Vec<_>>());
        assert_eq!(["bash -c make", "zsh -lc make", "fish --command make"].map(kind), [Kind::EditorTask; 3]);
        assert_eq!(["bash", "bash --norc -norc -l", "csh --init-file c"].map(kind), [Kind::EditorShell; 3]);
    }
}
