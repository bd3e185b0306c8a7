//! The steps of a stop, as far as they concern processes, and the record of what became of each. They block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_proto::v1::{Fate, ProcessOutcome};

use super::{Group, Process, freeze, signal, signals};
use crate::model::Identity;

/// A stop freezes only to get an exact list, so it does not wait long for a process that will not hold still.
const FREEZE_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Takedown {
    group: Arc<Mutex<Group>>,
    spare: Vec<String>,
    outcomes: Vec<ProcessOutcome>,
    /// Where each process seen is in `outcomes`.
    seen: HashMap<Identity, usize>,
    /// As of the last look, parents first: all members, and those not spared.
    members: Vec<Process>,
    targets: Vec<Process>,
    dismissed: HashSet<Identity>,
    refused: HashMap<Identity, String>,
    pub delivered: bool,
    pub forced: bool,
}

impl Takedown {
    pub fn new(group: Arc<Mutex<Group>>, spare: Vec<String>) -> Self {
        Self { group, spare, ..Self::default() }
    }

    /// Freezes all the groups side by side, and lists their members.
    pub fn freeze_all(takedowns: &mut [Self]) {
        let groups: Vec<_> = takedowns.iter().map(|takedown| &*takedown.group).collect();
        let frozen = freeze::freeze(&groups, FREEZE_PATIENCE, |_, _| {});
        takedowns.iter_mut().zip(frozen).for_each(|(takedown, frozen)| takedown.note(frozen.members));
    }

    /// Lists the members without touching them.
    pub fn look(&mut self) {
        let members = self.group.lock().list().members;
        self.note(members);
    }

    fn note(&mut self, members: Vec<Process>) {
        let mut spared = HashSet::new();
        self.targets.clear();
        for member in &members {
            let index = *self.seen.entry(member.id).or_insert_with(|| {
                let (pid, command) = (member.pid() as u32, member.command_line());
                self.outcomes.push(ProcessOutcome { pid, command, fate: Fate::Exited.into(), reason: None });
                self.outcomes.len() - 1
            });
            let outcome = &mut self.outcomes[index];
            let reason =
                (self.spare.iter().find(|program| member.runs(program)).map(|it| format!("{it} is to be spared")))
                    .or_else(|| spared.contains(&member.parent).then(|| "its parent is spared".into()));
            if reason.is_some() && outcome.fate() == Fate::Exited {
                (outcome.fate, outcome.reason) = (Fate::Spared.into(), reason);
            }
            if outcome.fate() == Fate::Spared {
                spared.insert(member.pid());
            } else {
                self.targets.push(member.clone());
            }
        }
        self.members = members;
    }

    /// Sends the signal once to each member that is not spared.
    pub fn signal(&mut self, number: i32) {
        let whole_cgroup = number == libc::SIGKILL
            && !self.has_spared()
            && self.group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.kill().is_ok());
        for target in &self.targets {
            // cgroup.kill has reached other users' processes too.
            if let Err(error) = signal(target.id, number)
                && !whole_cgroup
            {
                if error.raw_os_error() != Some(libc::ESRCH) {
                    self.refused.insert(target.id, signals::refusal(&error));
                }
                continue;
            }
            self.delivered = true;
            if number == libc::SIGKILL {
                self.forced = true;
                self.outcomes[self.seen[&target.id]].set_fate(Fate::Killed);
            }
        }
    }

    /// Continues every member, whoever stopped it: a signal handler cannot run in a stopped process.
    /// Interactive shells alone stay stopped until they are hung up, or each would go on to its next command.
    pub fn thaw(&self) {
        let waiting = |member: &&Process| member.is_interactive_shell() && !self.dismissed.contains(&member.id);
        let held: HashSet<_> = self.targets.iter().filter(waiting).map(|shell| shell.id).collect();
        for &shell in &held {
            let _ = signal(shell, libc::SIGSTOP);
        }
        freeze::release(&self.group.lock(), self.members.iter().filter(|member| !held.contains(&member.id)));
    }

    /// One round of SIGKILL. Freezing first leaves a process no time to fork a successor.
    pub fn kill(&mut self) {
        Self::freeze_all(std::slice::from_mut(self));
        self.signal(libc::SIGKILL);
        self.thaw();
    }

    /// Hangs up each interactive shell whose jobs have gone, and returns a process whose exit is worth another look.
    pub fn hang_up_idle_shells(&mut self) -> Option<Identity> {
        let parents: HashMap<_, _> = self.members.iter().map(|member| (member.pid(), member.parent)).collect();
        let (mut awaited, dismissed) = (None, self.dismissed.len());
        // A shell passes SIGHUP on to its jobs, spared or not. It ends of SIGUSR1 too, and keeps that to itself.
        let dismissal = if self.has_spared() { libc::SIGUSR1 } else { libc::SIGHUP };
        for shell in self.targets.iter().filter(|target| target.is_interactive_shell()) {
            // What the shell runs under may be waiting for it to end.
            let above = std::iter::successors(Some(shell.parent), |pid| parents.get(pid).copied()).take(parents.len());
            let above: HashSet<_> = above.collect();
            match self.targets.iter().find(|other| !other.is_interactive_shell() && !above.contains(&other.pid())) {
                Some(job) => awaited = Some(job.id),
                None if self.dismissed.insert(shell.id) => self.delivered |= signal(shell.id, dismissal).is_ok(),
                None => {}
            }
        }
        if self.dismissed.len() > dismissed {
            self.thaw();
        }
        awaited.or(self.next_target().filter(|_| self.has_spared()))
    }

    pub fn next_target(&self) -> Option<Identity> {
        self.targets.first().map(|target| target.id)
    }

    pub fn has_spared(&self) -> bool {
        self.members.len() > self.targets.len()
    }

    pub fn only_spared_are_left(&self) -> bool {
        self.has_spared() && self.targets.is_empty()
    }

    pub fn spares(&self, pid: i32) -> bool {
        self.outcomes.iter().any(|outcome| outcome.pid == pid as u32 && outcome.fate() == Fate::Spared)
    }

    /// Whether all that is left has refused its signals.
    pub fn is_stuck(&self) -> bool {
        !self.targets.is_empty() && self.targets.iter().all(|target| self.refused.contains_key(&target.id))
    }

    /// What became of each process. `rest` is the fate of those not spared that were there at the last look.
    pub fn outcomes(mut self, rest: Option<Fate>) -> Vec<ProcessOutcome> {
        for (&id, &index) in &self.seen {
            let outcome = &mut self.outcomes[index];
            if outcome.fate() == Fate::Spared && super::current(id).is_none() {
                (outcome.fate, outcome.reason) = (Fate::Exited.into(), Some("it was spared, and ended even so".into()));
            }
        }
        for (target, fate) in self.targets.iter().zip(rest.iter().cycle()) {
            let outcome = &mut self.outcomes[self.seen[&target.id]];
            let stuck = || "it has not died of SIGKILL; it is probably waiting for a device or a network mount".into();
            outcome.set_fate(*fate);
            outcome.reason = (*fate == Fate::Survived).then(|| self.refused.remove(&target.id).unwrap_or_else(stuck));
        }
        self.outcomes
    }
}
