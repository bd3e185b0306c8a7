//! cgroup v2 folders. Freezing and killing need no controller, so `cgroup.subtree_control` is never written:
//! with one enabled, a service could not restart over surviving terminals.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Source, Walk};
use crate::process::Process;

#[derive(Clone, Debug)]
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    /// The cgroup v2 folder that a process is in.
    pub fn of(pid: i32) -> Option<Self> {
        let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let path = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        Some(Self(mounts.iter().find(|mount| mount.join("cgroup.controllers").exists())?.join(path)))
    }

    pub fn create(&self) -> io::Result<()> {
        fs::create_dir(&self.0)
    }

    /// The cgroup beside the terminals' own, for shared servers and whatever else belongs to none of them.
    pub fn for_outsiders(base: &Path) -> Self {
        Self(base.join("termd-shared"))
    }

    /// Whether termd made this cgroup in that folder.
    pub fn is_terminals_in(&self, base: &Path) -> bool {
        self.0.parent() == Some(base)
            && self.0.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"termd-"))
    }

    /// Moves a process here, and makes the cgroup if need be. Returns whether that worked.
    fn take_in(&self, pid: i32) -> bool {
        let _ = self.create();
        fs::write(self.0.join("cgroup.procs"), pid.to_string()).is_ok()
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.0.clone()];
        let mut next = 0;
        while let Some(folder) = folders.get(next) {
            // A folder with no subfolders has two links, which saves reading its forty files' names.
            if rustix::fs::stat(folder).is_ok_and(|stat| stat.st_nlink > 2) {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                folders
                    .extend(entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
            }
            next += 1;
        }
        folders
    }

    /// Its processes, and those of any cgroup that they made inside it.
    pub fn pids(&self) -> Vec<i32> {
        let lists: Vec<_> =
            self.folders().iter().filter_map(|it| fs::read_to_string(it.join("cgroup.procs")).ok()).collect();
        lists.iter().flat_map(|list| list.lines()).filter_map(|pid| pid.parse().ok()).collect()
    }

    pub fn set_frozen(&self, frozen: bool) -> io::Result<()> {
        fs::write(self.0.join("cgroup.freeze"), if frozen { "1" } else { "0" })
    }

    fn says(&self, event: &str) -> bool {
        fs::read_to_string(self.0.join("cgroup.events")).is_ok_and(|events| events.lines().any(|line| line == event))
    }

    pub fn has_not_frozen(&self) -> bool {
        self.says("frozen 0")
    }

    pub fn is_told_to_freeze(&self) -> bool {
        fs::read_to_string(self.0.join("cgroup.freeze")).is_ok_and(|flag| flag.trim() == "1")
    }

    pub fn is_populated(&self) -> bool {
        self.says("populated 1")
    }

    pub fn kill(&self) -> io::Result<()> {
        fs::write(self.0.join("cgroup.kill"), "1")
    }

    pub fn remove(&self) {
        for folder in self.folders().iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Source for Cgroup {
    fn begin(&mut self, walk: &mut Walk) {
        let pids = self.pids();
        walk.listing.in_cgroup.extend(&pids);
        walk.roots.extend(pids);
    }

    /// Makes the cgroup hold the members and nothing else, so that freezing and killing it reach no others.
    fn end(&mut self, walk: &mut Walk) {
        let (Some(base), listing) = (self.0.parent(), &mut walk.listing) else { return };
        for pid in &listing.outsiders {
            if listing.in_cgroup.contains(pid) && Self::for_outsiders(base).take_in(*pid) {
                listing.in_cgroup.remove(pid);
            }
        }
        // An adopted command is born in the cgroup of its agent's terminal.
        for pid in listing.members.iter().map(Process::pid).filter(|_| walk.keeper.is_none()) {
            if !listing.in_cgroup.contains(&pid)
                && Self::of(pid).is_some_and(|its| its.is_terminals_in(base))
                && self.take_in(pid)
            {
                listing.in_cgroup.insert(pid);
            }
        }
    }
}
