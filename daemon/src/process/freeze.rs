//! Freezing a group of processes, and thawing it. These calls read /proc, so they block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::Identity;

use super::members::{Listing, Members};
use super::{Process, Run, system};

/// How long a thread goes on with a freeze before it leaves the waiting to a timer.
const TIME_SLICE: Duration = Duration::from_millis(3);

/// How long a process that has been told to stop, and waits in the kernel, gets to finish a fork.
const FORK_TIME: Duration = Duration::from_millis(20);

/// What a freeze came to.
#[derive(Debug, Default)]
pub struct Frozen {
    pub listing: Listing,
    /// The members that may still run, and why.
    pub running: Vec<(Process, String)>,
}

/// A freeze under way. It takes several passes, between which no thread needs to wait for it.
pub struct Attempt {
    group: Arc<Mutex<Members>>,
    began: Instant,
    timeout: Duration,
    passes: u32,
    by_cgroup: bool,
    listing: Listing,
    seen: HashSet<Identity>,
    /// Sent SIGSTOP, and not yet seen to have stopped.
    awaited: HashSet<Identity>,
    still: HashSet<Identity>,
    refused: HashMap<Identity, String>,
    departed: HashSet<(i32, bool)>,
    done: bool,
}

impl Attempt {
    /// It gives up on what still runs after `timeout`.
    pub fn begin(group: Arc<Mutex<Members>>, timeout: Duration) -> Self {
        let by_cgroup = group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.set_frozen(true).is_ok());
        Self {
            group,
            began: Instant::now(),
            timeout,
            passes: 0,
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

    pub fn is_over(&self) -> bool {
        // In a large batch the first passes alone can outlast the timeout.
        self.done || self.passes > 4 && self.began.elapsed() > self.timeout
    }

    /// How long to wait before the next pass. The kernel has no event for "that process has stopped", and it usually
    /// takes microseconds.
    pub fn delay(&self) -> Duration {
        if self.passes < 4 { Duration::ZERO } else { (self.began.elapsed() / 8).min(Duration::from_millis(10)) }
    }

    fn cgroup_has_not_frozen(&self) -> bool {
        self.by_cgroup && self.group.lock().cgroup.as_ref().is_some_and(|cgroup| cgroup.has_not_frozen())
    }

    /// Makes one pass, and returns the processes that it found stopped by somebody else.
    fn pass(&mut self) -> Vec<Identity> {
        self.passes += 1;
        let mut suspended = Vec::new();
        // The first listing moves out of the cgroup what does not belong there.
        if self.passes > 1 && self.cgroup_has_not_frozen() {
            return suspended;
        }
        let has_frozen = !self.cgroup_has_not_frozen();
        let table = self.group.lock().table();
        let Self { seen, awaited, still, refused, by_cgroup, began, .. } = self;
        still.extend(awaited.extract_if(|&id| table.current(id).is_none_or(|process| system::is_still(&process))));

        // A parent is still before its children are touched, or a shell would see its job stop and take the terminal back.
        let mut moving = HashSet::new();
        let mut settled = true;
        let mut group = self.group.lock();
        let stop_one = |process: &Process, is_in_cgroup: bool| {
            let id = process.id;
            // Until the cgroup has frozen, one that seems outside it may just have been born in it, and no thaw would continue that.
            if *by_cgroup && (is_in_cgroup || !has_frozen) || refused.contains_key(&id) {
                return;
            }
            // One that waits for a debugger above it is left alone too, in the pass that finds the debugger still.
            if !process.awaits_tracer && seen.insert(id) && process.is_suspended() {
                suspended.push(id);
                still.insert(id);
                settled = false;
            }
            // One that waits in the kernel may be in the middle of a fork, which its signal does not undo.
            let may_be_forking = process.run != Run::Stopped && began.elapsed() < FORK_TIME;
            settled &= !may_be_forking;
            if still.contains(&id) && (process.run != Run::Running || system::is_still(process)) {
                return;
            }
            settled = false;
            if !moving.contains(&process.parent) {
                seen.insert(id);
                still.remove(&id);
                match table.signal(id, libc::SIGSTOP) {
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
        self.listing = group.list_visiting(stop_one);
        let new_departures = self.listing.departed.iter().filter(|&&departure| self.departed.insert(departure)).count();
        drop(group);
        self.done = settled && has_frozen && !self.cgroup_has_not_frozen() && new_departures == 0;
        suspended
    }

    pub fn finish(mut self) -> Frozen {
        let freezing = !self.done && self.cgroup_has_not_frozen();
        if freezing {
            self.listing = self.group.lock().list();
        }
        let cause = |member: &Process| {
            let is_still = self.done
                || self.still.contains(&member.id)
                || !freezing && self.listing.in_cgroup.contains(&member.pid());
            self.refused.get(&member.id).cloned().or((!is_still).then(|| "it did not stop in time".into()))
        };
        let running = self.listing.members.iter().filter_map(|member| Some((member.clone(), cause(member)?))).collect();
        Frozen { running, listing: self.listing }
    }
}

/// Makes passes over the freezes, side by side, until all are over or a moment has gone by.
/// `on_suspended` is told, with the index of its freeze, of processes that somebody else had stopped.
pub fn advance(attempts: &mut [Attempt], mut on_suspended: impl FnMut(usize, Vec<Identity>)) {
    let began = Instant::now();
    loop {
        for (index, attempt) in attempts.iter_mut().enumerate().filter(|(_, attempt)| !attempt.is_over()) {
            let suspended = attempt.pass();
            if !suspended.is_empty() {
                on_suspended(index, suspended);
            }
        }
        match attempts.iter().filter(|attempt| !attempt.is_over()).map(Attempt::delay).min() {
            Some(Duration::ZERO) => std::thread::yield_now(),
            Some(delay) if began.elapsed() + delay < TIME_SLICE => std::thread::sleep(delay),
            Some(_) | None => return,
        }
    }
}

/// Lets a paused group go on, but for the processes that were suspended before.
pub fn thaw(group: &Mutex<Members>, suspended: &[Identity]) {
    let mut group = group.lock();
    let listing = group.list();
    let signalled = listing.members.iter().filter(|member| !listing.in_cgroup.contains(&member.pid()));
    release(&group, signalled.filter(|member| !suspended.contains(&member.id)));
}

/// Continues these members, which come parents first, and thaws the cgroup.
pub fn release<'a>(group: &Members, members: impl DoubleEndedIterator<Item = &'a Process>) {
    // Children first: a shell that wakes to find its job stopped takes the terminal away from it.
    for member in members.rev() {
        let _ = group.table().signal(member.id, libc::SIGCONT);
    }
    if let Some(cgroup) = &group.cgroup {
        let _ = cgroup.set_frozen(false);
    }
}
