//! Who belongs to a terminal, and how to signal, freeze and thaw them. All platform code is here.
#![allow(unsafe_code)]

pub mod background;
pub mod bounded;
mod census;
pub mod confinement;
pub mod containment;
#[cfg(any(test, target_os = "macos"))]
mod darwin;
pub mod detach;
pub mod echo;
pub mod freeze;
pub mod inheritance;
pub mod keeper;
pub mod key_agent;
pub mod limits;
pub mod members;
pub mod memory;
mod origin;
pub mod ports;
pub mod program;
pub mod pty;
pub mod signals;
mod table;
pub mod template;
#[cfg(test)]
mod tests;
pub mod tracker;
pub mod usage;
pub mod window;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod system;

use std::os::fd::OwnedFd;
use std::time::Duration;

use termd_agents::SHELLS;
use termd_core::audit::Actor;
use termd_core::{Identity, OsText, digest};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use system::{exited, inspect, signal};

#[cfg(test)]
pub use table::Children;
pub use table::{Kernel, ProcessTable};

pub use origin::Origin;
pub use system::{
    FolderWatch, age, arguments, boot, clear_tag, cwd, foreign_pids, host, namespace_exists, open_outputs,
    own_namespace, pipe_at,
};

/// A longer command line is cut in reports.
const COMMAND_WIDTH: usize = 400;
/// Where the kernel has no means left to tell of an exit or a removal, they are looked for this often.
const EXIT_POLL: Duration = Duration::from_millis(200);
const FOLDER_POLL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Run {
    Running,
    /// In an uninterruptible wait.
    #[cfg(target_os = "linux")]
    Blocked,
    Stopped,
    /// A zombie with no live thread.
    Dead,
}

/// What the kernel said of a process at one moment.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: Identity,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub name: String,
    pub run: Run,
    /// Whether it has stopped only for a tracer, and so may go on at any moment.
    pub awaits_tracer: bool,
    pub threads: usize,
    /// Whether it ignores or catches SIGTSTP.
    pub handles_suspend: bool,
    /// The signals that it has a handler for. The lowest bit is signal 1.
    pub caught: u64,
}

/// A regular file that a process writes its output to, opened for reading.
pub struct OutputFile {
    pub file: std::fs::File,
    pub path: OsText,
    /// Whether the process appends to it, so that it may hold older output too.
    pub appends: bool,
}

const HIDDEN: &str = "(a hidden process)";

impl Process {
    /// One that exists, but of which the system tells nothing more.
    #[cfg(target_os = "linux")]
    fn hidden(pid: i32, run: Run) -> Self {
        let id = Identity { boot: boot(), pid, start: 0 };
        Self {
            id,
            parent: 0,
            group: 0,
            session: 0,
            name: HIDDEN.into(),
            run,
            awaits_tracer: false,
            threads: 1,
            handles_suspend: false,
            caught: 0,
        }
    }

    /// The kernel's own names are too short to be taken for this.
    pub fn is_hidden(&self) -> bool {
        self.name == HIDDEN
    }

    pub fn pid(&self) -> i32 {
        self.id.pid
    }

    pub fn is_suspended(&self) -> bool {
        self.run == Run::Stopped && !self.awaits_tracer
    }

    /// Such a shell ignores SIGTERM, and ends only when it is hung up.
    pub fn is_interactive_shell(&self) -> bool {
        self.handles_suspend && self.is_shell()
    }

    pub fn catches(&self, signal: i32) -> bool {
        (1..=64).contains(&signal) && self.caught & (1 << (signal - 1)) != 0
    }

    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&self.name.trim_start_matches('-'))
    }

    pub fn command_line(&self) -> String {
        let line = arguments(self.pid()).iter().map(|word| word.lossy()).collect::<Vec<_>>().join(" ");
        let line = line.trim_end();
        if line.is_empty() { self.name.clone() } else { line[..line.floor_char_boundary(COMMAND_WIDTH)].into() }
    }

    /// Whether `program` is its name, or the file name of its executable or first argument.
    pub fn runs(&self, program: &str) -> bool {
        let is_it =
            |path: &std::path::Path| path.as_os_str() == program || path.file_name().is_some_and(|n| n == program);
        self.name == program
            || arguments(self.pid()).first().is_some_and(|first| is_it(first.path()))
            || system::executable(self.pid()).is_some_and(|path| is_it(&path))
    }
}

fn current(id: Identity) -> Option<Process> {
    Kernel.current(id)
}

/// What a caller means by a pid. `None` if the caller is in a pid namespace in which termd finds no such process.
pub fn translate(caller: i32, pid: i32) -> Option<i32> {
    // The kernel gives 0 for a caller that the daemon's namespace does not contain.
    let Some(namespace) = foreign_pids(Some(caller).filter(|&caller| caller > 0)?) else { return Some(pid) };
    let mut neighbours = system::all_pids().into_iter().filter(|&other| foreign_pids(other) == Some(namespace));
    neighbours.find(|&other| system::inner_pid(other) == Some(pid))
}

/// termd itself, acting on a timeout or an ended holder.
pub fn own_actor() -> Actor {
    Actor { pid: own_pid(), program: "termd".into(), parent_program: None }
}

pub fn own_pid() -> i32 {
    std::process::id() as i32
}

fn pollable(fd: OwnedFd, interest: Interest) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}
