//! Holding many groups still at once, and letting them go. These calls block.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Group, Listing, Process, Run, current, signal, system};
use crate::model::Identity;

/// What a freeze came to for one group.
#[derive(Debug, Default)]
pub struct Frozen {
    /// Parents before their children.
    pub members: Vec<Process>,
    /// Those that may still run, and why.
    pub running: Vec<(Process, String)>,
}

/// One group on its way to being still.
struct Attempt<'a> {
    group: &'a Mutex<Group>,
    by_cgroup: bool,
    listing: Listing,
    seen: HashSet<Identity>,
    /// Sent SIGSTOP, and not yet seen to have stopped.
    awaited: HashSet<Identity>,
    still: HashSet<Identity>,
    refused: HashMap<Identity, String>,
    departed: HashSet<i32>,
    done: bool,
}

/// Freezes the groups side by side, giving up on what still runs after `patience`.
/// `found_suspended` is told, by index, of each process that was already stopped. No group is locked meanwhile.
pub fn freeze(
    groups: &[&Mutex<Group>],
    patience: Duration,
    mut found_suspended: impl FnMut(usize, Identity),
) -> Vec<Frozen> {
    let began = Instant::now();
    let mut attempts: Vec<_> = groups.iter().map(|group| Attempt::new(group)).collect();
    for round in 0u32.. {
        for (index, attempt) in attempts.iter_mut().enumerate().filter(|(_, attempt)| !attempt.done) {
            attempt.advance().into_iter().for_each(|id| found_suspended(index, id));
        }
        if attempts.iter().all(|attempt| attempt.done) || began.elapsed() > patience {
            break;
        }
        // The kernel has no event for "that stranger has stopped", and it usually takes microseconds.
        match round {
            0..4 => std::thread::yield_now(),
            _ => std::thread::sleep((began.elapsed() / 8).min(Duration::from_millis(10))),
        }
    }
    attempts.into_iter().map(Attempt::finish).collect()
}

impl<'a> Attempt<'a> {
    fn new(group: &'a Mutex<Group>) -> Self {
        let by_cgroup = group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.set_frozen(true).is_ok());
        Self {
            group,
            by_cgroup,
            listing: Listing::default(),
            seen: HashSet::new(),
            awaited: HashSet::new(),
            still: HashSet::new(),
            refused: HashMap::new(),
            departed: HashSet::new(),
            done: false,
        }
    }

    fn cgroup_is_freezing(&self) -> bool {
        self.by_cgroup && self.group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.is_freezing())
    }

    /// Makes one pass, and returns the processes that it found stopped by somebody else.
    fn advance(&mut self) -> Vec<Identity> {
        let mut suspended = Vec::new();
        if self.cgroup_is_freezing() {
            return suspended;
        }
        let Self { seen, awaited, still, refused, by_cgroup, .. } = self;
        still.extend(awaited.extract_if(|&id| current(id).is_none_or(|process| system::is_still(&process))));

        // A parent is still before its children are touched, or a shell would see its job stop and take the terminal back.
        let mut moving = HashSet::new();
        let mut settled = true;
        let mut group = self.group.lock();
        let in_cgroup: HashSet<_> = group.cgroup.iter().filter(|_| *by_cgroup).flat_map(|it| it.pids()).collect();
        let mut hold = |process: &Process| {
            let id = process.id;
            if in_cgroup.contains(&id.pid) || refused.contains_key(&id) {
                return;
            }
            if seen.insert(id) && process.run == Run::Stopped {
                suspended.push(id);
                still.insert(id);
                settled = false;
            }
            if still.contains(&id) && process.run != Run::Going {
                return;
            }
            settled = false;
            if !moving.contains(&process.parent) {
                still.remove(&id);
                match signal(id, libc::SIGSTOP) {
                    Ok(()) => {
                        awaited.insert(id);
                    }
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) => {
                        refused.insert(id, super::signals::refusal(&error));
                    }
                }
            }
            moving.insert(id.pid);
        };
        // Signalling in the middle of the listing is what catches a process that forks and exits within microseconds.
        self.listing = if group.search.is_none() {
            group.list_visiting(hold)
        } else {
            let listing = group.list();
            listing.members.iter().for_each(&mut hold);
            listing
        };
        let new_departures = self.listing.departed.iter().filter(|&&pid| self.departed.insert(pid)).count();
        self.done = settled && new_departures == 0;
        suspended
    }

    fn finish(mut self) -> Frozen {
        let freezing = !self.done && self.cgroup_is_freezing();
        if freezing {
            self.listing = self.group.lock().list();
        }
        let cause = |member: &Process| {
            let held = self.done
                || self.still.contains(&member.id)
                || !freezing && self.listing.in_cgroup.contains(&member.pid());
            self.refused.get(&member.id).cloned().or((!held).then(|| "it did not stop in time".into()))
        };
        let running = self.listing.members.iter().filter_map(|member| Some((member.clone(), cause(member)?))).collect();
        Frozen { running, members: self.listing.members }
    }
}

/// Lets a paused group go on, but for the processes that were suspended before.
pub fn thaw(group: &Mutex<Group>, suspended: &[Identity]) {
    let mut group = group.lock();
    let listing = group.list();
    let signalled = listing.members.iter().filter(|member| !listing.in_cgroup.contains(&member.pid()));
    release(&group, signalled.filter(|member| !suspended.contains(&member.id)));
}

/// Continues these members, which come parents first, and thaws the cgroup.
pub fn release<'a>(group: &Group, members: impl DoubleEndedIterator<Item = &'a Process>) {
    // Children first: a shell that wakes to find its job stopped takes the terminal away from it.
    for member in members.rev() {
        let _ = signal(member.id, libc::SIGCONT);
    }
    if let Some(cgroup) = &group.cgroup {
        let _ = cgroup.set_frozen(false);
    }
}
