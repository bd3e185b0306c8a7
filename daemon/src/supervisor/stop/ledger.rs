//! Sending a stop's signals, and keeping account of what became of each process. These calls block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::Identity;
use termd_core::outcome::ProcessOutcome;
use termd_core::stop::{Look, Member, Signals, Stop, Terms};
use termd_proto::v1::Fate;

use crate::process::members::{Listing, Members};
use crate::process::{Process, freeze, signals};
use crate::supervisor::Settings;

pub(super) struct Ledger {
    settings: &'static Settings,
    group: Arc<Mutex<Members>>,
    outcomes: Vec<ProcessOutcome>,
    /// Where each process seen is in `outcomes`.
    seen: HashMap<Identity, usize>,
    /// The members at the last listing, parents first.
    members: Vec<Process>,
    /// Why the kernel would not signal these.
    refused: HashMap<Identity, String>,
    delivered: bool,
    /// Whether the cgroup held nothing but members at the last listing.
    is_cgroup_exact: bool,
}

impl Ledger {
    pub fn new(settings: &'static Settings, group: Arc<Mutex<Members>>) -> Self {
        let (outcomes, seen, members, refused) = Default::default();
        Self { settings, group, outcomes, seen, members, refused, delivered: false, is_cgroup_exact: false }
    }

    pub fn group(&self) -> Arc<Mutex<Members>> {
        self.group.clone()
    }

    /// What a stop on these terms would do to each process.
    pub fn plan(mut self, terms: Terms) -> Vec<ProcessOutcome> {
        let mut group = self.group.lock();
        let before = group.reach_servers(terms.ends_shared);
        let listing = group.list();
        group.reach_servers(before);
        drop(group);
        self.note(listing, false, Some(&Stop::Ordered { terms }));
        self.close(Some(Fate::Planned))
    }

    /// Enters the processes found, and describes them for the stop.
    pub fn note(&mut self, listing: Listing, frozen: bool, stop: Option<&Stop>) -> Look {
        let Listing { members, servers, outsiders, in_cgroup, .. } = listing;
        self.is_cgroup_exact = !outsiders.iter().any(|pid| in_cgroup.contains(pid));
        let terms = stop.and_then(Stop::terms);
        let spare = terms.map_or(&[][..], |terms| &terms.spare);
        let describe = |process: &Process| Member {
            id: process.id,
            parent: process.parent,
            runs: spare.iter().filter(|program| process.runs(program)).cloned().collect(),
            is_interactive_shell: process.is_interactive_shell(),
            goes_first: terms.is_some_and(|terms| process.catches(terms.signal)) && !process.is_shell(),
            is_out_of_reach: self.refused.contains_key(&process.id),
        };
        let look = Look { now: self.settings.clock.uptime(), frozen, members: members.iter().map(describe).collect() };
        for process in members.iter().chain(&servers) {
            self.seen.entry(process.id).or_insert_with(|| {
                let (pid, command) = (process.pid(), process.command_line());
                self.outcomes.push(ProcessOutcome { pid, command, fate: Fate::Exited, reason: None });
                self.outcomes.len() - 1
            });
        }
        for (member, spared_for) in look.members.iter().zip(stop.map(|stop| stop.spared(&look)).unwrap_or_default()) {
            let outcome = &mut self.outcomes[self.seen[&member.id]];
            (outcome.fate, outcome.reason) = match (spared_for, outcome.fate) {
                (Some(program), _) if member.runs.contains(&program) => {
                    (Fate::Spared, Some(format!("{program} is to be spared")))
                }
                (Some(_), _) => (Fate::Spared, Some("its parent is spared".into())),
                (None, Fate::Spared) => (Fate::Exited, None),
                (None, fate) => (fate, None),
            };
        }
        for server in &servers {
            let outcome = &mut self.outcomes[self.seen[&server.id]];
            (outcome.fate, outcome.reason) = (Fate::Spared, Some("it is a shared server".into()));
        }
        self.members = members;
        look
    }

    pub fn first_member(&self) -> Option<Identity> {
        self.members.first().map(|member| member.id)
    }

    pub fn send(&mut self, signals: Signals) -> Signals {
        for (signal, ids) in [&signals.first, &signals.hang_up] {
            for &id in ids {
                self.signal(id, *signal);
            }
        }
        signals
    }

    pub fn kill(&mut self, ids: &[Identity], frozen: bool) {
        // `cgroup.kill` reaches other users' processes too, but cannot leave any out.
        let means_all = frozen && self.is_cgroup_exact && ids.len() == self.members.len();
        let by_cgroup = means_all && self.group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.kill().is_ok());
        // The kernel hangs up a process group that loses its last link to the session while a member is stopped.
        let spared = self.members.iter().filter(|member| self.outcomes[self.seen[&member.id]].fate == Fate::Spared);
        for member in spared.rev().filter(|_| frozen) {
            let _ = self.settings.processes.signal(member.id, libc::SIGCONT);
        }
        for &id in ids {
            if self.signal(id, libc::SIGKILL) || by_cgroup {
                self.delivered = true;
                self.refused.remove(&id);
                self.outcomes[self.seen[&id]].fate = Fate::Killed;
            }
        }
    }

    fn signal(&mut self, id: Identity, signal: i32) -> bool {
        let result = self.settings.processes.signal(id, signal);
        if let Some(error) = result.as_ref().err().filter(|error| error.raw_os_error() != Some(libc::ESRCH)) {
            self.refused.insert(id, signals::refusal(error));
        }
        self.delivered |= result.is_ok();
        result.is_ok()
    }

    pub fn thaw(&self, except: &[Identity]) {
        // A cgroup thaws as a whole, so these are stopped one by one first.
        for &id in except {
            let _ = self.settings.processes.signal(id, libc::SIGSTOP);
        }
        let except: HashSet<_> = except.iter().collect();
        freeze::release(&self.group.lock(), self.members.iter().filter(|member| !except.contains(&member.id)));
    }

    pub fn has_delivered(&self) -> bool {
        self.delivered
    }

    pub fn has_killed(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.fate == Fate::Killed)
    }

    pub fn spares(&self, pid: i32) -> bool {
        self.outcomes.iter().any(|outcome| outcome.pid == pid && outcome.fate == Fate::Spared)
    }

    /// What became of each process. `rest` is the fate of those not spared that were there at the last look.
    pub fn close(mut self, rest: Option<Fate>) -> Vec<ProcessOutcome> {
        for (member, &fate) in self.members.iter().zip(rest.iter().cycle()) {
            let outcome = &mut self.outcomes[self.seen[&member.id]];
            if outcome.fate != Fate::Spared {
                let stuck =
                    || "it has not died of SIGKILL; it is probably waiting for a device or a network mount".into();
                outcome.fate = fate;
                outcome.reason =
                    (fate == Fate::Survived).then(|| self.refused.remove(&member.id).unwrap_or_else(stuck));
            }
        }
        for (&id, &index) in &self.seen {
            let outcome = &mut self.outcomes[index];
            if outcome.fate == Fate::Spared && self.settings.processes.current(id).is_none() {
                (outcome.fate, outcome.reason) = (Fate::Exited, Some("it was spared, and ended even so".into()));
            }
        }
        self.outcomes
    }
}
