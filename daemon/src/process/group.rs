//! The members of a terminal, or of a tree that termd did not start.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::cgroup::Cgroup;
use super::system::Family;
use super::tracker::Tracker;
use super::{Process, Run, census, current, inspect, own_pid, system};
use crate::model::Identity;
use crate::model::adoption::{CommandKey, Sighting};

/// How to find a set of processes. Each field that is set adds to it, along with all descendants.
#[derive(Default)]
pub struct Group {
    /// Its children are members; it is not.
    pub keeper: Option<Identity>,
    pub cgroup: Option<Cgroup>,
    pub search: Option<Search>,
    /// The members at the last listing: if the keeper is killed, some may be findable in no other way.
    pub last_seen: Vec<Identity>,
    /// For an adopted command. Its search is made anew for each listing.
    pub command: Option<(Arc<Tracker>, CommandKey)>,
    /// Set once an agent in this terminal has had a command adopted. Such commands' processes are no members, so that
    /// each process is counted, frozen and signalled by one terminal only.
    pub cedes_to: Arc<OnceLock<Arc<Tracker>>>,
}

/// Best-effort membership, for when no keeper adopts the orphans.
#[derive(Debug, Default)]
pub struct Search {
    pub session: Option<i32>,
    pub process_group: Option<i32>,
    /// The [terminal's marker](crate::model::adoption::terminal_marker) that members carry.
    pub marker: Option<u64>,
    /// No member started before this.
    pub since: u64,
    /// Every member found so far, wherever it has gone since.
    pub seen: HashSet<Identity>,
    /// Never members, though their other descendants may be.
    pub protected: HashSet<i32>,
    /// Never members, and nor is anything below them.
    pub fences: HashSet<i32>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Parents before their children.
    pub members: Vec<Process>,
    /// Pids that vanished or had turned zombie. Each may have left a child that this listing missed.
    pub departed: Vec<i32>,
    pub in_cgroup: HashSet<i32>,
}

impl Group {
    /// Forgets the keeper, and finds what it leaves behind as well as can be done.
    pub fn orphan(&mut self, marker: u64, command: Option<Identity>) {
        let keeper = self.keeper.take();
        let search = self.search.get_or_insert_default();
        search.marker = Some(marker);
        search.seen.extend(self.last_seen.drain(..).chain(command));
        // The id of a session cannot be reused while the session has a member, so it holds if it was never lost sight of.
        search.session = keeper.map(|keeper| keeper.pid);
    }

    pub fn list(&mut self) -> Listing {
        self.list_visiting(|_| {})
    }

    /// Lists the members, calling `visit` on each before its children are looked for.
    pub fn list_visiting(&mut self, mut visit: impl FnMut(&Process)) -> Listing {
        let mut family = Family::default();
        let mut listing = Listing::default();
        let mut ceded = self.cedes_to.get().map(|tracker| tracker.ceded()).unwrap_or_default();
        if let Some((tracker, key)) = &self.command {
            self.search = Some(tracker.search(*key));
        }
        // Each pid to look at, with the parent that it was found under.
        let mut queue = VecDeque::new();
        let keeper = self.keeper.filter(|&keeper| current(keeper).is_some()).map(|keeper| keeper.pid);
        if let Some(keeper) = keeper {
            queue.extend(family.children(keeper, 1).into_iter().rev().map(|pid| (pid, Some(keeper))));
        }
        let mut others = self.cgroup.iter().flat_map(Cgroup::pids).collect::<Vec<_>>();
        listing.in_cgroup = others.iter().copied().collect();
        if let Some(search) = &mut self.search {
            search.seen.retain(|&id| current(id).is_some());
            others.extend(search.seen.iter().map(|id| id.pid).chain(search.matches()));
        }

        let mut looked_at: HashSet<i32> = [0, 1, own_pid()].into_iter().chain(keeper).collect();
        looked_at.extend(self.search.iter().flat_map(|search| &search.fences));
        while let Some((pid, parent)) = queue.pop_front().or_else(|| Some((others.pop()?, None))) {
            if looked_at.contains(&pid) {
                continue;
            }
            // Another parent means that it was orphaned meanwhile, or that the pid is now a stranger's.
            let expected = |p: &Process| parent.is_none() || Some(p.parent) == parent || Some(p.parent) == keeper;
            let Some(process) = inspect(pid).filter(|process| process.run != Run::Dead && expected(process)) else {
                listing.departed.push(pid);
                continue;
            };
            looked_at.insert(pid);
            if self.command.as_ref().is_some_and(|(tracker, key)| !tracker.confirm(*key, &process)) {
                continue;
            }
            let is_protected = self.search.as_ref().is_some_and(|search| search.protected.contains(&pid));
            let is_member = !ceded.takes(&process) && !is_protected;
            if is_member {
                visit(&process);
            }
            queue.extend(family.children(pid, process.threads).into_iter().map(|child| (child, Some(pid))));
            listing.members.extend(is_member.then_some(process));
        }
        if let Some(search) = &mut self.search {
            search.seen.extend(listing.members.iter().map(|member| member.id));
            search.session.take_if(|&mut id| keeper.is_none() && !listing.members.iter().any(|m| m.session == id));
        }
        if keeper.is_some() {
            self.last_seen = listing.members.iter().map(|member| member.id).collect();
        }
        let depths = depths(&listing.members);
        listing.members.sort_by_key(|member| (depths[&member.pid()], member.id.start, member.pid()));
        listing
    }
}

impl Search {
    /// The pids that are in its session or process group, or carry its marker.
    fn matches(&self) -> Vec<i32> {
        let mut pids = Vec::new();
        if self.session.is_some() || self.marker.is_some() {
            let is_in_session = |it: &Sighting| {
                Some(it.session) == self.session && current(it.id).is_some_and(|now| now.session == it.session)
            };
            let sightings = census::take(self.since).into_iter();
            let found =
                sightings.filter(|it| self.marker.is_some() && it.markers.terminal == self.marker || is_in_session(it));
            pids.extend(found.map(|sighting| sighting.id.pid));
        }
        if let Some(group) = self.process_group {
            pids.extend(system::all_pids().into_iter().filter(|&pid| inspect(pid).is_some_and(|it| it.group == group)));
        }
        pids
    }
}

/// How many ancestors each process has among the others.
fn depths(members: &[Process]) -> HashMap<i32, usize> {
    let parents: HashMap<_, _> = members.iter().map(|member| (member.pid(), member.parent)).collect();
    let depth = |pid| std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(members.len() + 1).count();
    members.iter().map(|member| (member.pid(), depth(member.pid()))).collect()
}
