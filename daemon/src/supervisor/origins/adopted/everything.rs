//! All of the user's processes at one moment, each with what it is to a job. These calls block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use termd_core::adoption::{CLIENT, DAEMON, KEEPER, Sighting};
use termd_core::jobs::{Forest, Node, Role};
use termd_core::kind::Kind;

use super::Adoption;
use crate::process::{Process, pipe_at};

/// A longer command line is cut.
const COMMAND_BYTES: usize = 400;

pub(super) struct Everything {
    pub forest: Forest,
    /// The oldest comes first.
    pub sightings: Vec<Arc<Sighting>>,
}

impl Adoption {
    /// `callers` are the caller's pid and its ancestors'.
    pub(super) fn everything(&self, callers: &HashSet<i32>) -> Everything {
        let (settings, agents) = (self.state.settings(), self.state.read().agents().clone());
        let mut sightings = settings.processes.census(0);
        sightings.retain(|sighting| sighting.is_own && sighting.id.pid > 1);
        let mut present: HashMap<_, _> =
            sightings.iter().filter_map(|it| Some((it.id, settings.processes.current(it.id)?))).collect();
        // A census keeps what it has read, and a process may have become another program since.
        let stale = sightings.iter().filter(|it| present.get(&it.id).is_some_and(|now| now.name != it.name));
        if stale.inspect(|it| settings.processes.forget(it.id.pid)).count() > 0 {
            sightings = settings.processes.census(0);
        }
        sightings.retain(|sighting| present.contains_key(&sighting.id));
        let role = |seen: &Sighting, now: &Process| {
            if seen.program.is_agents_server && now.session == now.pid() || settings.shared_programs.has(&seen.program)
            {
                Role::SharedServer
            } else if seen.program.agent.is_some() || agents.iter().any(|agent| agent.process == seen.id) {
                Role::Agent
            } else if now.is_interactive_shell() && !self.runs_a_task(now.pid()) {
                Role::InteractiveShell
            } else if callers.contains(&now.pid()) || [DAEMON, KEEPER, "systemd"].iter().any(|own| seen.program.is(own))
            {
                Role::OffLimits
            } else {
                Role::Ordinary
            }
        };
        let node = |seen: &Arc<Sighting>| {
            let now = present.remove(&seen.id)?;
            Some(Node {
                id: now.id,
                parent: now.parent,
                group: now.group,
                role: role(seen, &now),
                may_be_in_use: seen.reads_terminal && !now.is_shell() && !seen.program.is_runner,
                input_pipe: pipe_at(now.pid(), libc::STDIN_FILENO),
                output_pipe: pipe_at(now.pid(), libc::STDOUT_FILENO),
            })
        };
        let forest = Forest::new(sightings.iter().filter_map(node));
        sightings.retain(|sighting| !sighting.program.is(CLIENT));
        Everything { forest, sightings }
    }

    /// A shell that is started as `bash -ic COMMAND` has job control, and never shows a prompt.
    fn runs_a_task(&self, shell: i32) -> bool {
        let words = self.state.processes().arguments(shell);
        let options: Vec<_> = words.iter().skip(1).map(|word| word.as_str().into()).collect();
        Kind::of_editors_shell(&options) == Kind::EditorTask
    }

    /// The command line of a process as it was typed.
    pub(super) fn typed_command(&self, pid: i32) -> String {
        let line = termd_agents::wrapper::unwrap(&self.state.processes().arguments(pid));
        line[..line.floor_char_boundary(COMMAND_BYTES)].into()
    }
}
