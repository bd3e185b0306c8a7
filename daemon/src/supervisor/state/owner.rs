//! Which terminal a process belongs to.

use termd_core::Identity;
use termd_core::adoption::KEEPER;
use termd_core::audit::Actor;
use termd_core::ids::TerminalId;
use termd_core::terminal::Containment;

use super::{Live, SharedState, State};
use crate::process::{self, Process};
use crate::supervisor::tasks::blocking;

/// What the kernel said of a process and its ancestors. It is read before the state is locked.
#[derive(Clone, Default)]
pub struct Ancestry {
    pub pid: i32,
    /// The process, its parent, and so on.
    pub line: Vec<Process>,
    /// The terminal whose scan finds it.
    scanned_into: Option<TerminalId>,
    /// Whether a shared server lies between it and any terminal, or it is one itself.
    pub is_in_server: bool,
}

impl Ancestry {
    /// The process as the audit trail names it.
    pub fn actor(&self) -> Actor {
        let mut names = self.line.iter().map(|process| process.name.clone());
        Actor { pid: self.pid, program: names.next().unwrap_or("unknown".into()), parent_program: names.next() }
    }

    fn below_daemon(&self) -> impl Iterator<Item = &Process> {
        self.line.iter().take_while(|process| process.pid() != process::own_pid())
    }
}

impl SharedState {
    pub async fn ancestry(&self, pid: i32) -> Ancestry {
        let is_scanned = |live: &&Live| {
            live.record.abilities().has_keeper()
                && (live.record.containment == Containment::Scan || live.handle.keeper_process().is_none())
        };
        let scanned: Vec<_> = self.read().all_live().filter(is_scanned).map(|live| live.handle.clone()).collect();
        let (table, settings) = (self.processes(), self.settings.clone());
        blocking(move || {
            let line = table.ancestry(pid);
            let marker = if scanned.is_empty() { None } else { table.markers(pid).terminal };
            let finder = scanned
                .iter()
                .find(|it| it.members().lock().scan.as_ref().is_some_and(|scan| scan.covers(&line, marker)));
            // Below a keeper, a session of its own is what a server that people work in has.
            let kept = &line[..line.iter().position(|it| it.name == KEEPER).unwrap_or(if finder.is_some() {
                line.len()
            } else {
                0
            })];
            let is_in_server =
                kept.iter().any(|it| it.session == it.pid() && settings.shared_programs.is_server(&table.program(it)));
            Ancestry { is_in_server, pid, scanned_into: finder.map(|handle| handle.id().clone()), line }
        })
        .await
    }
}

impl State {
    /// The adopted command that the process is in, or else the terminal.
    pub fn owner_of(&self, ancestry: &Ancestry) -> Option<TerminalId> {
        self.entry_of(ancestry).or_else(|| self.hosting_terminal(ancestry))
    }

    /// The adopted command that the process is in.
    pub fn entry_of(&self, ancestry: &Ancestry) -> Option<TerminalId> {
        let is_agent = |process: &&Process| self.agent(process.id).is_some();
        if let Some(agent) = ancestry.line.first().filter(is_agent) {
            return self.entry_with(agent.id);
        }
        let mut below = ancestry.below_daemon().take_while(|it| it.name != KEEPER && !is_agent(it));
        below.find_map(|process| self.entry_with(process.id))
    }

    fn entry_with(&self, process: Identity) -> Option<TerminalId> {
        self.all_live().find(|live| live.record.recorded_members().contains(&process)).map(|live| live.id().clone())
    }

    /// The terminal that the process is in, and then each command that runs the agent of the one before.
    pub fn nested_owners(&self, ancestry: &Ancestry) -> Vec<TerminalId> {
        let agent_above =
            ancestry.below_daemon().take_while(|it| it.name != KEEPER).find(|it| self.agent(it.id).is_some());
        let first = self.entry_of(ancestry).or_else(|| self.entry_with(agent_above?.id));
        let outer = |id: &TerminalId| self.entry_with(self.live(id)?.record.agent()?);
        std::iter::successors(first.or_else(|| self.hosting_terminal(ancestry)), outer)
            .take(self.all_live().len())
            .collect()
    }

    /// The terminal that termd started and that the process is in, even if it is in an adopted command too.
    pub fn hosting_terminal(&self, ancestry: &Ancestry) -> Option<TerminalId> {
        self.terminal_above(ancestry).filter(|_| !ancestry.is_in_server)
    }

    /// As `hosting_terminal`, but even through a shared server.
    pub fn terminal_above(&self, ancestry: &Ancestry) -> Option<TerminalId> {
        let keepers: Vec<_> =
            self.all_live().filter_map(|live| Some((live.handle.keeper_process()?.pid, live))).collect();
        let kept_by = |pid| keepers.iter().find(|(keeper, _)| *keeper == pid).map(|(_, live)| *live);
        let owner =
            ancestry.below_daemon().find_map(|process| kept_by(process.parent).or_else(|| kept_by(process.session)));
        owner.or_else(|| self.live(ancestry.scanned_into.as_ref()?)).map(|live| live.id().clone())
    }
}
