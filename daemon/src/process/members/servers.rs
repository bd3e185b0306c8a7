//! Leaving shared servers out of the terminal that happened to start them, with all the work that people do in them.

use std::collections::{HashMap, HashSet};

use termd_agents::SharedPrograms;
use termd_core::Identity;
use termd_core::adoption::Markers;

use super::{Source, Verdict, Walk};
use crate::process::{Process, Run};

/// How many servers of one terminal are remembered.
const REMEMBERED: usize = 16;

pub struct SharedServers {
    programs: &'static SharedPrograms,
    /// Gives the pid of the terminal's own command, which is a member whatever it runs.
    command: Box<dyn Fn() -> Option<i32> + Send>,
    /// Whether servers count as members after all, as for a stop that is to end them.
    pub are_members: bool,
    /// The markers of each server that has been found, even one that has gone since.
    found: Vec<(Identity, Markers)>,
    /// What was decided of each process, and its name then. The second is being filled by the present listing.
    decided: HashMap<Identity, (String, Role)>,
    deciding: HashMap<Identity, (String, Role)>,
    visited: HashSet<i32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Member,
    Server,
    /// It was started inside a server, and then orphaned.
    WorkInServer,
}

impl SharedServers {
    pub fn new(programs: &'static SharedPrograms, command: impl Fn() -> Option<i32> + Send + 'static) -> Self {
        let (found, decided, deciding, visited) = Default::default();
        Self { programs, command: Box::new(command), are_members: false, found, decided, deciding, visited }
    }

    fn role_of(&mut self, process: &Process, is_orphan: bool, walk: &Walk) -> Role {
        let earlier = self.decided.get(&process.id).filter(|(name, _)| *name == process.name).map(|(_, role)| *role);
        if let Some(role @ (Role::Server | Role::WorkInServer)) = earlier {
            return role;
        }
        let program = walk.table.program(process);
        if self.programs.is_server(&program) {
            if !program.is_key_agent() {
                self.found.push((process.id, self.markers_of_server(process, walk)));
            }
            return Role::Server;
        } else if !is_orphan || self.found.is_empty() || earlier.is_some() || Some(process.session) == walk.keeper {
            return Role::Member;
        }
        let markers = walk.table.markers(process.pid());
        let names_only_its_terminal = markers.terminal.is_some() && markers.surroundings.len() == 1;
        let came_from = |(server, its): &(Identity, Markers)| {
            server.start <= process.id.start
                && (!markers.is_within(&its.surroundings) && !names_only_its_terminal
                    || markers.threads.iter().any(|thread| !its.threads.contains(thread)))
        };
        if self.found.iter().any(came_from) { Role::WorkInServer } else { Role::Member }
    }

    /// A server may hide or erase its environment. It began with the terminal's.
    fn markers_of_server(&self, server: &Process, walk: &Walk) -> Markers {
        let own = walk.table.markers(server.pid());
        match (self.command)() {
            Some(command) if own.variables.is_empty() => walk.table.markers(command),
            _ => own,
        }
    }
}

impl Source for SharedServers {
    fn begin(&mut self, walk: &mut Walk) {
        self.visited.clear();
        // A server is older than what came from it, and must be known first.
        if walk.queue.len() > 1 {
            let children: Vec<_> = walk.queue.iter().filter_map(|(pid, _)| walk.table.inspect(*pid)).collect();
            for child in children.iter().filter(|child| child.session == child.pid() && child.run != Run::Dead) {
                let role = self.role_of(child, false, walk);
                self.decided.extend((role == Role::Server).then(|| (child.id, (child.name.clone(), role))));
            }
        }
    }

    fn judge(&mut self, process: &Process, walk: &mut Walk) -> Verdict {
        let is_orphan = !self.visited.contains(&process.parent);
        self.visited.insert(process.pid());
        let leads_session = process.session == process.pid();
        // Before the keeper has told which its command is, only a process that has left the session cannot be that.
        let is_command = || (self.command)().map_or(!leads_session, |command| command == process.pid());
        if self.are_members || !is_orphan && !leads_session || is_orphan && is_command() {
            return Verdict::Member;
        }
        let role = self.role_of(process, is_orphan, walk);
        if is_orphan || role != Role::Member {
            self.deciding.insert(process.id, (process.name.clone(), role));
        }
        walk.listing.servers.extend((role == Role::Server).then(|| process.clone()));
        if role == Role::Member { Verdict::Member } else { Verdict::Fence }
    }

    fn end(&mut self, _: &mut Walk) {
        self.decided = std::mem::take(&mut self.deciding);
        self.found.drain(..self.found.len().saturating_sub(REMEMBERED));
    }
}
