//! The sets of processes that are measured together.

use std::collections::HashSet;
use std::sync::Arc;

use termd_core::Identity;
use termd_core::ids::TerminalId;

use crate::process::Process;
use crate::process::members::{Members, SharedServers, Tree};
use crate::supervisor::Settings;
use crate::supervisor::state::Handle;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Terminal(TerminalId),
    Program(Identity),
}

#[derive(Clone)]
pub(super) enum Group {
    Terminal(Arc<Handle>),
    /// An agent or its window, with its launcher, its helpers and all below them that is nobody else's.
    Program {
        process: Identity,
        helpers: Vec<Identity>,
    },
}

impl Group {
    pub fn owner(&self) -> Owner {
        match self {
            Self::Terminal(handle) => Owner::Terminal(handle.id().clone()),
            Self::Program { process, .. } => Owner::Program(*process),
        }
    }

    /// The keeper reaps a terminal's orphans, and so is handed their time.
    pub fn reaper(&self) -> Option<Identity> {
        match self {
            Self::Terminal(handle) => handle.keeper_process(),
            Self::Program { .. } => None,
        }
    }

    pub fn is_entry(&self) -> bool {
        matches!(self, Self::Terminal(handle) if handle.check_has_keeper().is_err())
    }

    /// `others` are the pids that a program's group leaves out, with all below them. This call blocks.
    pub fn list(&self, settings: &'static Settings, others: &HashSet<i32>) -> Vec<Process> {
        let (&process, helpers) = match self {
            Self::Terminal(handle) => return handle.list_members_blocking(),
            Self::Program { process, helpers } => (process, helpers),
        };
        let fences = others.iter().copied().filter(|&pid| pid != process.pid).collect();
        let tree = Tree { seen: helpers.iter().copied().chain([process]).collect(), fences, ..Tree::default() };
        let mut members = Members::new(settings.processes).with(tree);
        members.servers = Some(SharedServers::new(&settings.shared_programs, move || Some(process.pid)));
        let mut found = members.list().members;
        found.extend(launchers(settings, process).into_iter().filter(|launcher| !others.contains(&launcher.pid())));
        found
    }
}

/// The processes right above an agent that run the same program, as npm's wrapper does. A server has none: the window
/// that happened to start it is another matter.
pub(super) fn launchers(settings: &Settings, agent: Identity) -> Vec<Process> {
    let table = settings.processes;
    let mut line = table.ancestry(agent.pid).into_iter();
    let Some(own) = line.next().map(|it| table.program(&it)).filter(|it| it.agent.is_some() && !it.is_agents_server)
    else {
        return Vec::new();
    };
    line.take_while(|above| Some(table.program(above)).is_some_and(|it| it.agent == own.agent && !it.is_agents_server))
        .collect()
}
