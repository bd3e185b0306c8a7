//! All that follows from who started a terminal: termd, or an agent. Features ask this file, and never test the origin.

use termd_proto::{Error, Result};

use super::{EndReason, Life, Spec, Started, Terminal};
use crate::adoption::{Adopted, InPlace};
use crate::ids::TerminalId;
use crate::kind::Kind;
use crate::time::Moment;

/// Which parts a terminal has besides its processes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abilities {
    /// A keeper, which runs the command on a pty.
    Pty,
    /// A keeper, which runs the command with pipes.
    Pipes,
    /// Neither a keeper nor a pty.
    ProcessesOnly,
}

impl Abilities {
    pub fn has_keeper(self) -> bool {
        self != Self::ProcessesOnly
    }

    pub fn check_keeper(self, id: &TerminalId) -> Result<()> {
        if self.has_keeper() { Ok(()) } else { Err(self.refusal(id)) }
    }

    /// Why the terminal cannot do what needs a part that it lacks.
    pub fn refusal(self, id: &TerminalId) -> Error {
        if self.has_keeper() {
            Error::refused(format!("{id} was started with --pipe, so it has no pty and no screen"))
                .hint(format!("`termctl logs -f {id}` shows its output"))
        } else {
            Error::refused(format!("{id} was run by an agent's own shell tool, so termd has no terminal for it"))
                .hint("it can be paused and stopped; for anything more, start it with `termctl run` or start_terminal")
        }
    }
}

impl Terminal {
    /// A command that an agent has started.
    pub fn adopt(spec: Spec, started: Started, adopted: Adopted) -> Self {
        Self { life: Life::Running, started: Some(started), adopted: Some(adopted), ..Self::held(spec) }
    }

    /// This is for the room that adopts, and for rendering.
    pub fn adopted(&self) -> Option<&Adopted> {
        self.adopted.as_ref()
    }

    pub fn abilities(&self) -> Abilities {
        match self.adopted {
            Some(_) => Abilities::ProcessesOnly,
            None if self.options.pipe => Abilities::Pipes,
            None => Abilities::Pty,
        }
    }

    /// The terminal in which the agent that ran it runs, if that one's stops and pauses reach it.
    pub fn host(&self) -> Option<&TerminalId> {
        let adopted = self.adopted.as_ref().filter(|adopted| !adopted.is_kept)?;
        adopted.window.as_ref().or(adopted.host.as_ref().filter(|_| adopted.ends_with_host))
    }

    /// As `host`, but even through a shared server.
    pub fn keepers_terminal(&self) -> Option<&TerminalId> {
        self.adopted.as_ref().filter(|adopted| !adopted.is_kept)?.host.as_ref()
    }

    /// Whether an agent ran it, or had termd start it.
    pub fn is_agents(&self) -> bool {
        self.adopted.is_some() || self.for_agent
    }

    /// The agent's id of the tool call that ran it.
    pub fn call(&self) -> Option<&String> {
        self.adopted.as_ref()?.trace.call.as_ref()
    }

    /// The file of the user's that serves as its log.
    pub fn log_in_place(&self) -> Option<&InPlace> {
        self.adopted.as_ref()?.output.in_place.as_ref()
    }

    /// Whether the agent or the chat that ran it has ended, and nobody has said that it is to be kept.
    pub fn has_lost_its_agent(&self) -> bool {
        self.adopted.as_ref().is_some_and(|it| it.is_orphaned && !it.is_kept)
    }

    /// The agent that ran it.
    pub fn agent(&self) -> Option<crate::Identity> {
        self.adopted.as_ref().map(|adopted| adopted.trace.agent)
    }

    /// The processes that are known to be its own though no keeper is above them.
    pub fn recorded_members(&self) -> &[crate::Identity] {
        self.adopted.as_ref().map_or(&[], |adopted| &adopted.members)
    }

    /// Its command's pid. An entry's first process may be a shell that has long exited, so there it is the oldest left.
    pub fn pid(&self) -> Option<i32> {
        self.recorded_members().first().map(|oldest| oldest.pid).or(self.started.map(|started| started.pid))
    }

    /// Clients get adopted commands only if they ask for them.
    pub fn is_listed(&self, include_adopted: bool) -> bool {
        include_adopted || self.adopted.is_none()
    }

    /// An exit status that is unknown is no failure where termd was never the parent. An interactive shell's is only
    /// that of its last command.
    pub fn has_failed(&self) -> bool {
        self.adopted.is_none() && self.life.is_failure() && self.kind != Kind::EditorShell
    }

    /// When its present silence began. `None` if termd cannot see all of its output, or it has not started.
    pub fn silent_since(&self, last_output: Option<Moment>) -> Option<Moment> {
        match &self.adopted {
            Some(adopted) => last_output.filter(|_| !adopted.output.has_users_file),
            None => last_output.max(self.started.map(|started| started.at)),
        }
    }

    /// The file name of what it runs. An agent's command is one line for a shell.
    pub fn program(&self) -> String {
        if self.adopted.is_some() {
            return self.command_line().split_whitespace().next().unwrap_or_default().rsplit('/').take(1).collect();
        }
        self.command.first().and_then(|program| program.path().file_name()).unwrap_or_default().to_string_lossy().into()
    }

    /// Why it has ended, if no stop was under way. Only a keeper can be lost before it tells the exit status.
    pub(super) fn unasked_end(&self) -> EndReason {
        if self.life.exit().is_some() || self.adopted.is_some() { EndReason::Exit } else { EndReason::Lost }
    }
}
