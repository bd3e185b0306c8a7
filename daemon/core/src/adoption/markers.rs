//! What termd keeps of a process's environment.

use termd_agents::{Marks, value_of};

use crate::digest;
use crate::ids::ThreadId;

/// Each is set by a program in which people open shells, or which runs their services.
const SURROUNDINGS: [&str; 6] =
    ["pm_id", "TERMD_TERMINAL", "TMUX", "STY", "ZELLIJ_SESSION_NAME", "VSCODE_GIT_IPC_HANDLE"];

const MAX_VARIABLES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markers {
    /// The threads that it says it was run for. An agent that another started passes on that one's markers.
    pub threads: Vec<ThreadId>,
    /// The agent's id of the tool call.
    pub call: Option<String>,
    /// The threads whose agents started it as a hook or an MCP server.
    pub helper_of: Vec<ThreadId>,
    /// Its variables that only some agent's shell tool sets.
    pub shell_marks: Vec<&'static str>,
    /// See [`terminal_marker`].
    pub terminal: Option<u64>,
    /// Digests of the variables that tell which terminal, multiplexer or editor it was started in. If one is not its
    /// agent's, then the agent only started that program, and this process is the user's work in it.
    pub surroundings: Vec<u64>,
    /// Digests of the names of all its variables, in order.
    pub variables: Vec<u32>,
}

impl Markers {
    /// The entries read `NAME=VALUE`.
    pub fn of<'a>(environment: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let value = |name: &str| value_of(name, environment.clone());
        let Marks { threads, call, helper_of, shell_marks } = Marks::of(termd_agents::all(), environment.clone());
        let ids = |ids: Vec<String>| ids.into_iter().filter_map(|id| ThreadId::parse(id).ok()).collect();
        let names = environment.clone().filter_map(|entry| Some(&entry[..memchr::memchr(b'=', entry)?]));
        let mut variables: Vec<_> = names.take(MAX_VARIABLES).map(|name| digest(name) as u32).collect();
        variables.sort_unstable();
        Self {
            variables,
            shell_marks,
            helper_of: ids(helper_of),
            threads: ids(threads),
            call: call.filter(|id| id.len() <= crate::limits::ID.0),
            terminal: value("TERMD_TERMINAL").zip(value("TERMD_HOME")).map(|(id, home)| terminal_marker(id, home)),
            surroundings: SURROUNDINGS.iter().filter_map(|name| value(name)).map(digest).collect(),
        }
    }

    /// Whether it has nearly all of these variables, and so has not cleared its environment or overwritten it with a title.
    pub fn inherits(&self, variables: &[u32]) -> bool {
        let shared = variables.iter().filter(|name| self.variables.binary_search(name).is_ok()).count();
        shared > 0 && shared * 4 >= variables.len() * 3
    }

    pub fn is_within(&self, surroundings: &[u64]) -> bool {
        self.surroundings.iter().all(|own| surroundings.contains(own))
    }
}

/// What the processes of one terminal of one instance have in common.
pub fn terminal_marker(id: &[u8], home: &[u8]) -> u64 {
    digest(&[id, home].join(&0))
}
