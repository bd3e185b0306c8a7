//! Which processes are an agent's own commands. Agents mark the environment of what they run, and their hooks tell of
//! each call; [`Registry`] puts the two together.

mod calls;
mod markers;
mod registry;
#[cfg(test)]
mod tests;
pub mod wrapper;

use serde::{Deserialize, Serialize};

pub use calls::{Call, Calls};
pub use markers::{Markers, terminal_marker};
pub use registry::{Command, CommandKey, Registry, Reports};

use super::ids::{TerminalId, ThreadId};
use super::{Identity, OsText};

/// The programs that are termd's own, and with them all that they start.
pub const DAEMON: &str = "termd";
pub const KEEPER: &str = "termd-keeper";
/// It is termd's own too, but what it starts is not.
pub const CLIENT: &str = "termctl";

/// A process whose hooks have reported to this instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub process: Identity,
    /// Its sessions and their subagents, the latest to have been active last.
    pub threads: Vec<ThreadId>,
    /// Each session that `/clear` began, with the one before it.
    pub cleared: Vec<(ThreadId, ThreadId)>,
    /// See [`Markers::surroundings`].
    pub surroundings: Vec<u64>,
    /// The nearest keeper above it, and that keeper's terminal if it is of this instance.
    pub keeper: Option<Identity>,
    pub host: Option<TerminalId>,
    /// Whether it serves other windows than the one that started it.
    pub is_shared: bool,
}

/// What a terminal that was adopted has in place of a keeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    pub trace: Trace,
    /// The terminal that its agent runs in. A pause of that one covers it.
    pub host: Option<TerminalId>,
    /// Whether a stop of the host ends it too.
    pub ends_with_host: bool,
    /// As of the last look, the oldest first.
    pub members: Vec<Identity>,
}

/// How the processes of one command are recognised, besides by their parents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub agent: Identity,
    /// The thread that ran it. Its entry may since have been handed to another.
    pub thread: ThreadId,
    /// The agent's id of the tool call.
    pub call: Option<String>,
    /// The leaders of POSIX sessions among its members, dead or alive.
    pub leaders: Vec<Identity>,
    /// The file that its root wrote to. Claude Code makes one for each call, and marks calls in no other way.
    pub output: Option<OsText>,
    pub surroundings: Vec<u64>,
}

/// A process, as the census has it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: Identity,
    /// When it was first seen. It may have been orphaned since.
    pub parent: i32,
    pub session: i32,
    /// Its name, and the file names of its first argument and its executable.
    pub programs: Vec<String>,
    pub markers: Markers,
    /// The files at its standard output and error, if it is marked.
    pub outputs: Vec<OsText>,
    pub is_own: bool,
    /// Its network namespace, if it is marked and that is not the daemon's.
    pub network: Option<u64>,
}

impl Sighting {
    pub fn runs(&self, program: &str) -> bool {
        self.programs.iter().any(|own| own == program)
    }
}

impl Agent {
    /// The sessions that came before this one in the same window.
    pub fn earlier_sessions<'a>(&'a self, session: &'a ThreadId) -> impl Iterator<Item = &'a ThreadId> {
        let before = |session: &ThreadId| self.cleared.iter().find(|(new, _)| new == session).map(|(_, old)| old);
        std::iter::successors(before(session), move |session| before(session)).take(self.cleared.len())
    }
}
