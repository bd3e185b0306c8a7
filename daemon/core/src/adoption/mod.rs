//! Who owns a process. Hooks tell of agents and their calls, and the kernel of processes; [`Registry::sort`] is the one
//! pure function that puts the two together. It may be less exact than the truth, and is never wrong.

mod agent;
mod calls;
mod judge;
mod markers;
mod registry;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use termd_agents::{Program, Tag};

use crate::ids::{TerminalId, ThreadId};
use crate::{Identity, OsText};

pub use agent::{Agent, Window};
pub use calls::{Call, Calls, HookEvent, Instant, ShellCall};
pub use markers::{Markers, terminal_marker};
pub use registry::{Command, CommandKey, Evidence, Registry, Standing};

/// The programs that are termd's own, and with them all that they start.
pub const DAEMON: &str = "termd";
pub const KEEPER: &str = "termd-keeper";
/// It is termd's own too, but what it starts is not.
pub const CLIENT: &str = "termctl";

/// What a terminal that was adopted has in place of a keeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    pub trace: Trace,
    /// The terminal whose keeper is above its agent.
    pub host: Option<TerminalId>,
    /// Whether that terminal's stops and pauses reach it. They do not through a shared server.
    pub ends_with_host: bool,
    /// The terminal that shows its chat, where a shared server runs that.
    #[serde(default)]
    pub window: Option<TerminalId>,
    /// Whether its agent or its chat has ended.
    #[serde(default)]
    pub is_orphaned: bool,
    /// Whether the user has freed it from its host and its agent.
    #[serde(default)]
    pub is_kept: bool,
    /// Its processes at the last survey, the oldest first.
    pub members: Vec<Identity>,
    #[serde(default)]
    pub output: Output,
}

/// Where an entry's output goes, besides any file that its agent made for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Whether some member has written to a file of the user's. The entry's silence then proves nothing.
    pub has_users_file: bool,
    /// The file of the user's that serves as its log.
    pub in_place: Option<InPlace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InPlace {
    pub path: OsText,
    pub inode: u64,
    /// The offset in the file at which the log begins. It is negative once the file has been truncated.
    pub origin: i64,
}

/// Where a command came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub agent: Identity,
    /// The thread that ran it, or in doubt the nearest that covers all that may have. Its entry may since have been
    /// handed to another.
    pub thread: Option<ThreadId>,
    /// The agent's id of the tool call, unless that is in doubt.
    pub call: Option<String>,
    /// The tag of its first process.
    #[serde(default)]
    pub tag: Option<Tag>,
    /// Whether it is a hook's or an MCP server's process that has outlived its agent.
    #[serde(default)]
    pub is_helper: bool,
}

/// A process, as the census has it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: Identity,
    /// Its parent when it was first seen. It may have been orphaned since.
    pub parent: i32,
    pub session: i32,
    pub name: String,
    pub program: Program,
    pub markers: Markers,
    pub tag: Option<Tag>,
    /// Whether its standard input is a terminal. This is read only where it could be an agent's helper.
    pub reads_terminal: bool,
    /// Whether it runs as the daemon's user.
    pub is_own: bool,
    /// Its network namespace, if it may be an agent's and that is not the daemon's.
    pub network: Option<u64>,
}
