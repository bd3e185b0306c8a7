//! The machine's processes, as the supervisor sees and signals them. A test passes in a table of its own.

use std::io;
use std::path::Path;
use std::sync::Arc;

use termd_agents::Program;
use termd_core::adoption::{Markers, Sighting};
use termd_core::{Identity, OsText};

use super::keeper::Link;
use super::{Process, Run, bounded, census, system};
use crate::clock::Boxed;

/// Gives the children of a pid that has so many threads. It serves for one listing.
pub type Children = Box<dyn FnMut(i32, usize) -> Vec<i32>>;

/// All calls but `exited` may wait for a process that is stuck, so none is made on the daemon's own thread.
pub trait ProcessTable: Send + Sync {
    fn inspect(&self, pid: i32) -> Option<Process>;
    fn children(&self) -> Children;
    fn markers(&self, pid: i32) -> Markers;
    fn program(&self, process: &Process) -> Program;
    fn arguments(&self, pid: i32) -> Vec<String>;
    fn cwd(&self, pid: i32) -> Option<OsText>;
    /// A number that changes whenever a process is born, where the system has one.
    fn births(&self) -> Option<u64>;
    /// Has the next census read this process again, as it has become another program.
    fn forget(&self, pid: i32);
    fn clear_tag(&self, id: Identity);
    /// The processes that started no earlier than `since`, in the order of their birth.
    fn census(&self, since: u64) -> Vec<Arc<Sighting>>;
    /// Signals exactly this process, or fails with ESRCH.
    fn signal(&self, id: Identity, signal: i32) -> io::Result<()>;
    /// Returns once the process is gone.
    fn exited(&self, id: Identity) -> Boxed<'static, ()>;
    /// Starts a keeper for a terminal's folder, and returns a link to it with its pid.
    fn start_keeper(&self, program: &Path, home: &Path, folder: &Path) -> io::Result<(Link, i32)>;

    /// The process as it is now, if it is alive and still that one, or may be.
    fn current(&self, id: Identity) -> Option<Process> {
        let may_be_it = |process: &Process| process.id == id || process.is_hidden() && process.id.boot == id.boot;
        self.inspect(id.pid).filter(|process| may_be_it(process) && process.run != Run::Dead)
    }

    /// A process, its parent, and so on, short of pid 1.
    fn ancestry(&self, pid: i32) -> Vec<Process> {
        let parent = |child: &Process| (child.parent > 1).then(|| self.inspect(child.parent))?;
        // Pids read at different moments could in principle form a loop.
        std::iter::successors(self.inspect(pid), parent).take(4096).collect()
    }
}

pub struct Kernel;

impl ProcessTable for Kernel {
    fn inspect(&self, pid: i32) -> Option<Process> {
        system::inspect(pid)
    }

    fn children(&self) -> Children {
        let mut family = system::Family::default();
        Box::new(move |pid, threads| family.children(pid, threads))
    }

    fn markers(&self, pid: i32) -> Markers {
        census::markers(pid)
    }

    fn program(&self, process: &Process) -> Program {
        census::program(process)
    }

    fn arguments(&self, pid: i32) -> Vec<String> {
        let words = bounded::map(vec![pid], system::whole_arguments).pop().flatten().unwrap_or_default();
        words.iter().map(OsText::lossy).collect()
    }

    fn cwd(&self, pid: i32) -> Option<OsText> {
        system::cwd(pid).map(Into::into)
    }

    fn births(&self) -> Option<u64> {
        system::births()
    }

    fn forget(&self, pid: i32) {
        census::forget(pid);
    }

    fn clear_tag(&self, id: Identity) {
        if self.current(id).is_some() {
            system::clear_tag(id.pid);
        }
    }

    fn census(&self, since: u64) -> Vec<Arc<Sighting>> {
        census::take(since)
    }

    fn signal(&self, id: Identity, signal: i32) -> io::Result<()> {
        system::signal(id, signal)
    }

    fn exited(&self, id: Identity) -> Boxed<'static, ()> {
        Box::pin(system::exited(id))
    }

    fn start_keeper(&self, program: &Path, home: &Path, folder: &Path) -> io::Result<(Link, i32)> {
        Link::spawn(program, home, folder)
    }
}
