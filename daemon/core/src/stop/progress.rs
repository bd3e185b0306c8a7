//! How far a stop has got with each process.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Look, Member, Signals, Terms};
use crate::Identity;
use crate::time::Uptime;

/// A process in none of these lists was born after the stop began. It gets no signal, and is killed with the last wave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Processes that have yet to get the first signal.
    unsignalled: Vec<Identity>,
    /// When they get it even though their parents are still there: half a grace period after the first wave.
    #[serde(default)]
    rest_at: Option<Uptime>,
    waves: Vec<Wave>,
    /// Each with the program for whose sake it is spared. It stays so when that program has gone.
    spared: Vec<(Identity, String)>,
    hung_up: Vec<Identity>,
}

/// Processes that got the first signal together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wave {
    processes: Vec<Identity>,
    kill_at: Uptime,
}

impl Progress {
    pub(super) fn begin(look: &Look) -> Self {
        Self { unsignalled: look.members.iter().map(|member| member.id).collect(), ..Self::default() }
    }

    /// The progress of a stop of which it is known only that its signal has gone out.
    pub fn signalled(kill_at: Uptime) -> Self {
        Self { waves: vec![Wave { processes: Vec::new(), kill_at }], ..Self::default() }
    }

    pub(super) fn record(&mut self, signals: &Signals, now: Uptime, grace: Duration) {
        let (_, processes) = &signals.first;
        if !processes.is_empty() || self.waves.is_empty() {
            let sent: HashSet<_> = processes.iter().collect();
            self.unsignalled.retain(|id| !sent.contains(id));
            self.waves.push(Wave { processes: processes.clone(), kill_at: now.plus(grace) });
            self.rest_at.get_or_insert(now.plus(grace / 2));
        }
        self.hung_up.extend(&signals.hang_up.1);
    }

    pub(super) fn shorten(&mut self, grace: Duration, now: Uptime) {
        for wave in &mut self.waves {
            wave.kill_at = wave.kill_at.min(now.plus(grace));
        }
        self.rest_at = self.rest_at.map(|at| at.min(now.plus(grace / 2)));
    }

    /// Spares what runs a spared program, and its descendants. What a later order no longer spares awaits the signal.
    pub(super) fn update_spared(&mut self, terms: &Terms, look: &Look) {
        if terms.spare.is_empty() && self.spared.is_empty() {
            return;
        }
        let signalled: HashSet<_> = self.waves.iter().flat_map(|wave| &wave.processes).collect();
        let before: HashMap<_, _> = self.spared.drain(..).collect();
        let (mut spared, mut released) = (HashMap::new(), HashSet::new());
        for member in look.members.iter().filter(|member| !signalled.contains(&member.id)) {
            let mut programs = before.get(&member.id).into_iter().chain(&member.runs).chain(spared.get(&member.parent));
            if let Some(program) = programs.find(|program| terms.spare.contains(program)).cloned() {
                self.spared.push((member.id, program.clone()));
                spared.insert(member.id.pid, program);
            } else if before.contains_key(&member.id) || released.contains(&member.parent) {
                released.insert(member.id.pid);
                if !self.unsignalled.contains(&member.id) {
                    self.unsignalled.push(member.id);
                }
            }
        }
        self.unsignalled.retain(|id| !spared.contains_key(&id.pid));
    }

    pub(super) fn spared_for(&self, look: &Look) -> Vec<Option<String>> {
        let spared: HashMap<_, _> = self.spared.iter().cloned().collect();
        look.members.iter().map(|member| spared.get(&member.id).cloned()).collect()
    }

    /// The members that are not spared.
    pub(super) fn targets<'a>(&self, look: &'a Look) -> Vec<&'a Member> {
        let spared: HashSet<_> = self.spared.iter().map(|(id, _)| id).collect();
        look.members.iter().filter(|member| !spared.contains(&member.id)).collect()
    }

    /// Whether the terminal will outlive the stop, and so never report that it is empty.
    fn leaves_terminal_live(&self, terms: &Terms) -> bool {
        terms.for_rerun || !self.spared.is_empty()
    }

    /// Whether such a stop has nothing left to end.
    pub(super) fn is_complete(&self, terms: &Terms, look: &Look) -> bool {
        self.leaves_terminal_live(terms) && self.targets(look).is_empty()
    }

    fn unsignalled<'a>(&self, look: &'a Look) -> Vec<&'a Member> {
        let unsignalled: HashSet<_> = self.unsignalled.iter().collect();
        look.members.iter().filter(|member| unsignalled.contains(&member.id)).collect()
    }

    pub(super) fn signals_due(&self, terms: &Terms, look: &Look) -> Option<Signals> {
        let all_together = terms.at_once || self.rest_at.is_some_and(|at| at <= look.now);
        let family = Family::of(look);
        let is_next = |member: &&Member| all_together || !family.ancestors(member).any(|above| above.goes_first);
        let first: Vec<_> = self.unsignalled(look).into_iter().filter(is_next).map(|member| member.id).collect();
        let shells = self.shells(look).into_iter().filter(|(_, job)| job.is_none()).map(|(shell, _)| shell);
        let shells: Vec<_> = shells.collect();
        // A shell passes SIGHUP on to its jobs, spared or not. It ends of SIGUSR1 too, and keeps that to itself.
        let hang_up = if self.spared.is_empty() { libc::SIGHUP } else { libc::SIGUSR1 };
        // With nobody to signal, an empty wave still starts the grace period.
        let is_due = self.waves.is_empty() || !first.is_empty() || !shells.is_empty();
        is_due.then_some(Signals { first: (terms.signal, first), hang_up: (hang_up, shells) })
    }

    /// The interactive shells that have not been hung up, each with a job that it still has to wait for.
    fn shells(&self, look: &Look) -> Vec<(Identity, Option<Identity>)> {
        let targets = self.targets(look);
        let family = Family::of(look);
        let job_of = |shell: &Member| {
            // What the shell runs under may be waiting for it to end, and so is no job.
            let above: HashSet<_> = family.ancestors(shell).map(|member| member.id.pid).collect();
            targets.iter().find(|other| !other.is_interactive_shell && !above.contains(&other.id.pid)).map(|job| job.id)
        };
        let shells = targets.iter().filter(|member| member.is_interactive_shell && !self.hung_up.contains(&member.id));
        shells.map(|shell| (shell.id, job_of(shell))).collect()
    }

    pub(super) fn shells_to_keep_stopped(&self, look: &Look) -> Vec<Identity> {
        self.shells(look).into_iter().map(|(shell, _)| shell).collect()
    }

    /// `None` once the last grace period is over.
    pub(super) fn next_deadline(&self, look: &Look) -> Option<Uptime> {
        let rest_at = self.rest_at.filter(|_| !self.unsignalled(look).is_empty());
        self.waves.iter().map(|wave| wave.kill_at).chain(rest_at).filter(|&at| at > look.now).min()
    }

    /// The members whose own grace period is over.
    pub(super) fn overdue(&self, look: &Look) -> Vec<Identity> {
        let over = self.waves.iter().filter(|wave| wave.kill_at <= look.now);
        let over: HashSet<_> = over.flat_map(|wave| &wave.processes).collect();
        look.members.iter().map(|member| member.id).filter(|id| over.contains(id)).collect()
    }

    /// Processes whose exit could give the stop something to do.
    pub(super) fn awaited(&self, terms: &Terms, look: &Look) -> Vec<Identity> {
        let job = self.shells(look).into_iter().find_map(|(_, job)| job);
        let target = self.targets(look).first().filter(|_| self.leaves_terminal_live(terms)).map(|target| target.id);
        let mut awaited = Vec::from_iter(job.or(target));
        let (family, mut seen) = (Family::of(look), HashSet::new());
        for member in self.unsignalled(look) {
            awaited.extend(family.ancestors(member).map(|above| above.id).take_while(|&id| seen.insert(id)));
        }
        awaited
    }
}

/// The members of a look, by pid.
struct Family<'a>(HashMap<i32, &'a Member>);

impl<'a> Family<'a> {
    fn of(look: &'a Look) -> Self {
        Self(look.members.iter().map(|member| (member.id.pid, member)).collect())
    }

    /// Its parent, that one's parent, and so on, as far as they are members.
    fn ancestors(&self, member: &Member) -> impl Iterator<Item = &'a Member> {
        let parent = |member: &Member| self.0.get(&member.parent).copied();
        std::iter::successors(parent(member), move |member| parent(member)).take(self.0.len())
    }
}
