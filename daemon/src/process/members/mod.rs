//! Finding the members of a terminal, or of a tree that termd did not start. These calls block.
//!
//! Each way of finding them is a [`Source`]. A listing begins where the sources say, and walks down from there.

mod cgroup;
mod scan;
mod servers;
mod subreaper;
mod tree;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use termd_core::Identity;
use tokio::sync::Notify;

use super::table::Children;
use super::{Process, ProcessTable, Run, own_pid};
use subreaper::Subreaper;

pub use servers::SharedServers;

pub use cgroup::Cgroup;
pub use scan::Scan;
pub use tree::Tree;

pub trait Source: Send {
    /// Says where a listing begins.
    fn begin(&mut self, walk: &mut Walk);

    /// A process is asked about before its children are. The strictest verdict of all the sources holds.
    fn judge(&mut self, _process: &Process, _walk: &mut Walk) -> Verdict {
        Verdict::Member
    }

    /// Takes note of a finished listing.
    fn end(&mut self, _walk: &mut Walk) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Member,
    /// The process is no member, though its descendants may be.
    PassedOver,
    /// Neither the process nor anything below it is a member.
    Fence,
}

pub struct Members {
    table: &'static dyn ProcessTable,
    subreaper: Subreaper,
    pub cgroup: Option<Cgroup>,
    pub scan: Option<Scan>,
    pub servers: Option<SharedServers>,
    others: Vec<Box<dyn Source>>,
    /// This is notified whenever a listing finds no member.
    emptied: Arc<Notify>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Parents come before their children.
    pub members: Vec<Process>,
    /// Pids that had vanished or turned zombie, each with whether it had vanished. Either may have hidden another process
    /// from this listing.
    pub departed: Vec<(i32, bool)>,
    pub in_cgroup: HashSet<i32>,
    /// The pids that were found, and are no members.
    pub outsiders: Vec<i32>,
    /// The shared servers among them.
    pub servers: Vec<Process>,
}

/// A listing under way.
pub struct Walk {
    pub table: &'static dyn ProcessTable,
    /// Pids to begin at, in no particular order.
    pub roots: Vec<i32>,
    pub listing: Listing,
    children: Children,
    /// The pid of the keeper, if it is alive.
    keeper: Option<i32>,
    /// The roots that were not found below the keeper, the oldest last.
    loose: Vec<Process>,
    /// Pids to inspect next, each with the parent that it was found under.
    queue: VecDeque<(i32, i32)>,
}

impl Members {
    /// It finds nothing until it is given a source.
    pub fn new(table: &'static dyn ProcessTable) -> Self {
        Self {
            table,
            subreaper: Subreaper::default(),
            cgroup: None,
            scan: None,
            servers: None,
            others: Vec::new(),
            emptied: Arc::default(),
        }
    }

    pub fn with(mut self, source: impl Source + 'static) -> Self {
        self.others.push(Box::new(source));
        self
    }

    pub fn table(&self) -> &'static dyn ProcessTable {
        self.table
    }

    pub fn emptied(&self) -> Arc<Notify> {
        self.emptied.clone()
    }

    pub fn set_keeper(&mut self, keeper: Option<Identity>) {
        self.subreaper.keeper = keeper;
        if let (Some(scan), Some(keeper)) = (&mut self.scan, keeper) {
            (scan.session, scan.since) = (Some(keeper.pid), keeper.start);
        }
    }

    /// Forgets the keeper, and finds what it leaves behind as well as can be done.
    pub fn lose_keeper(&mut self, marker: u64, command: Option<Identity>) {
        let Subreaper { keeper, last_seen } = std::mem::take(&mut self.subreaper);
        let scan = self.scan.get_or_insert_with(|| Scan::new(marker));
        scan.seen.extend(last_seen.into_iter().chain(command));
        // The id of a session cannot be reused while the session has a member, so it holds if it was never lost sight of.
        scan.session = keeper.map(|keeper| keeper.pid);
    }

    /// Sets whether shared servers count as members, and returns whether they did.
    pub fn reach_servers(&mut self, reaches: bool) -> bool {
        self.servers.as_mut().is_some_and(|servers| std::mem::replace(&mut servers.are_members, reaches))
    }

    pub fn list(&mut self) -> Listing {
        self.list_visiting(|_, _| {})
    }

    /// Lists the members, and calls `visit` on each, parents first, with whether it is in the cgroup. Where all are
    /// below the keeper, each is visited before its children are looked for.
    pub fn list_visiting(&mut self, mut visit: impl FnMut(&Process, bool)) -> Listing {
        let (table, children) = (self.table, self.table.children());
        let mut walk = Walk {
            table,
            children,
            roots: Vec::new(),
            listing: Listing::default(),
            keeper: None,
            loose: Vec::new(),
            queue: VecDeque::new(),
        };
        self.sources().for_each(|source| source.begin(&mut walk));
        let is_in_order = self.scan.is_none() && walk.keeper.is_some();
        let mut seen: HashSet<i32> = [0, 1, own_pid()].into_iter().chain(walk.keeper).collect();
        let mut fenced = HashSet::new();
        while let Some(process) = walk.next(&mut seen) {
            let verdict = match fenced.contains(&process.parent) {
                true => Verdict::Fence,
                false => {
                    self.sources().map(|source| source.judge(&process, &mut walk)).max().unwrap_or(Verdict::Member)
                }
            };
            if verdict == Verdict::Member && is_in_order {
                visit(&process, walk.listing.in_cgroup.contains(&process.pid()));
            }
            let children = (walk.children)(process.pid(), process.threads);
            walk.queue.extend(children.into_iter().map(|child| (child, process.pid())));
            fenced.extend((verdict == Verdict::Fence).then_some(process.pid()));
            match verdict {
                Verdict::Member => walk.listing.members.push(process),
                Verdict::PassedOver | Verdict::Fence => walk.listing.outsiders.push(process.pid()),
            }
        }
        let depths = depths(&walk.listing.members);
        walk.listing.members.sort_by_key(|member| (depths[&member.pid()], member.id.birth()));
        self.sources().for_each(|source| source.end(&mut walk));
        if !is_in_order {
            walk.listing
                .members
                .iter()
                .for_each(|member| visit(member, walk.listing.in_cgroup.contains(&member.pid())));
        }
        if walk.listing.members.is_empty() {
            self.emptied.notify_waiters();
        }
        walk.listing
    }

    fn sources(&mut self) -> impl Iterator<Item = &mut dyn Source> {
        let cgroup = self.cgroup.as_mut().map(|cgroup| cgroup as &mut dyn Source);
        let scan = self.scan.as_mut().map(|scan| scan as &mut dyn Source);
        let servers = self.servers.as_mut().map(|servers| servers as &mut dyn Source);
        let others = self.others.iter_mut().map(|other| &mut **other as &mut dyn Source);
        [&mut self.subreaper as &mut dyn Source].into_iter().chain(cgroup).chain(scan).chain(servers).chain(others)
    }
}

impl Walk {
    fn next(&mut self, seen: &mut HashSet<i32>) -> Option<Process> {
        while let Some((pid, parent)) = self.queue.pop_front() {
            // Another parent means that it was orphaned meanwhile, or that the pid is now a stranger's.
            let keeper = self.keeper;
            if !seen.contains(&pid)
                && let Some(process) = self.inspect(pid, |it| it.parent == parent || Some(it.parent) == keeper)
            {
                seen.insert(pid);
                return Some(process);
            }
        }
        if !self.roots.is_empty() {
            let roots = std::mem::take(&mut self.roots).into_iter().filter(|pid| !seen.contains(pid));
            self.loose = roots.filter_map(|pid| self.inspect(pid, |_| true)).collect();
            self.loose.sort_by_key(|process| std::cmp::Reverse(process.id.birth()));
        }
        std::iter::from_fn(|| self.loose.pop()).find(|process| seen.insert(process.pid()))
    }

    fn inspect(&mut self, pid: i32, is_expected: impl Fn(&Process) -> bool) -> Option<Process> {
        let process = self.table.inspect(pid);
        if process
            .as_ref()
            .is_some_and(|process| process.run != Run::Dead && (process.is_hidden() || is_expected(process)))
        {
            return process;
        }
        self.listing.departed.push((pid, process.is_none()));
        None
    }
}

/// How many ancestors each process has among the others.
fn depths(members: &[Process]) -> HashMap<i32, usize> {
    let parents: HashMap<_, _> = members.iter().map(|member| (member.pid(), member.parent)).collect();
    let depth = |pid| std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(members.len() + 1).count();
    members.iter().map(|member| (member.pid(), depth(member.pid()))).collect()
}
