//! Who belongs to a terminal, and how to signal, freeze and thaw them. All platform code is here.
#![allow(unsafe_code)]

pub mod background;
pub mod census;
pub mod cgroup;
pub mod containment;
#[cfg(any(test, target_os = "macos"))]
mod darwin;
pub mod detach;
pub mod echo;
pub mod freeze;
mod group;
pub mod keeper;
pub mod limits;
pub mod memory;
mod origin;
pub mod patient;
pub mod ports;
pub mod program;
pub mod pty;
pub mod signals;
pub mod template;
#[cfg(test)]
mod tests;
pub mod tracker;
pub mod usage;
pub mod window;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod system;

pub use group::{Group, Listing, Search};
pub use origin::Origin;
pub use system::{FolderWatch, age, arguments, boot, cwd, exited, foreign_pids, host, inspect, open_output, signal};

use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::model::audit::Actor;
use crate::model::{Identity, digest};

/// A longer command line is cut in reports.
const COMMAND_WIDTH: usize = 400;
/// Where the kernel has no means left to tell of an exit or a removal, they are looked for this often.
const EXIT_POLL: Duration = Duration::from_millis(200);
const FOLDER_POLL: Duration = Duration::from_secs(5);
/// What a stop is told to spare for [`Process::is_shared_server`].
pub const SHARED_SERVER: &str = "codex app-server";
pub const SHELLS: [&str; 14] =
    ["sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "elvish", "xonsh", "pwsh"];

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
    pub threads: usize,
    /// Whether it ignores or catches SIGTSTP.
    pub handles_suspend: bool,
    /// The signals that it has a handler for. The lowest bit is signal 1.
    pub caught: u64,
}

impl Process {
    pub fn pid(&self) -> i32 {
        self.id.pid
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

    /// Interactive Codex detaches a server, in which the sessions of all the user's windows then run.
    pub fn is_shared_server(&self) -> bool {
        self.name == "codex" && self.session == self.pid() && arguments(self.pid()).contains(&"app-server".into())
    }

    /// Whether `program` is its name, or the file name of its executable or first argument.
    pub fn runs(&self, program: &str) -> bool {
        if program == SHARED_SERVER {
            return self.is_shared_server();
        }
        let is_it =
            |path: &std::path::Path| path.as_os_str() == program || path.file_name().is_some_and(|n| n == program);
        self.name == program
            || arguments(self.pid()).first().is_some_and(|first| is_it(first.path()))
            || system::executable(self.pid()).is_some_and(|path| is_it(&path))
    }
}

/// The process as it is now, if it is still that one and alive.
pub fn current(id: Identity) -> Option<Process> {
    inspect(id.pid).filter(|process| process.id == id && process.run != Run::Dead)
}

/// A process, its parent, and so on, short of pid 1.
pub fn ancestry(pid: i32) -> impl Iterator<Item = Process> {
    // Pids read at different moments could in principle form a loop.
    std::iter::successors(inspect(pid), |child| (child.parent > 1).then(|| inspect(child.parent))?).take(4096)
}

/// What a caller means by a pid. `None` if the caller is in a pid namespace in which termd finds no such process.
pub fn translate(caller: i32, pid: i32) -> Option<i32> {
    // The kernel gives 0 for a caller that the daemon's namespace does not contain.
    let Some(namespace) = foreign_pids(Some(caller).filter(|&caller| caller > 0)?) else { return Some(pid) };
    let mut neighbours = system::all_pids().into_iter().filter(|&other| foreign_pids(other) == Some(namespace));
    neighbours.find(|&other| system::inner_pid(other) == Some(pid))
}

/// The process as the audit trail names it.
pub fn actor(pid: i32) -> Actor {
    let mut names = ancestry(pid).map(|process| process.name);
    Actor { pid, program: names.next().unwrap_or("unknown".into()), parent_program: names.next() }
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
