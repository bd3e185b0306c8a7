//! What termd keeps of a process's environment.

use crate::model::ids::ThreadId;
use crate::model::{digest, value_of};

/// Each is set by a program in which people open shells.
const SURROUNDINGS: [&str; 5] = ["TERMD_TERMINAL", "TMUX", "STY", "ZELLIJ_SESSION_NAME", "VSCODE_GIT_IPC_HANDLE"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markers {
    /// The threads that it says it was run for. An agent that another started passes on that one's markers.
    pub threads: Vec<ThreadId>,
    /// Codex's id of the tool call.
    pub call: Option<String>,
    /// See [`terminal_marker`].
    pub terminal: Option<u64>,
    /// Digests of the variables that tell which terminal, multiplexer or editor it was started in. If one is not its
    /// agent's, then the agent only started that program, and this process is the user's work in it.
    pub surroundings: Vec<u64>,
    /// Whether its environment was cleared, or overwritten with a title.
    pub is_bare: bool,
}

impl Markers {
    /// From entries that read `NAME=VALUE`.
    pub fn of<'a>(environment: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let value = |name: &str| value_of(name, environment.clone());
        let text = |name: &str| Some(str::from_utf8(value(name)?).ok()?.to_owned());
        // Claude Code's hooks and MCP servers have its session too, with an AI_AGENT that ends in `_harness`.
        let is_claudes = value("AI_AGENT").is_some_and(|role| role.ends_with(b"_agent"));
        let threads =
            [text("CODEX_THREAD_ID"), text("CODEX_SESSION_ID"), text("CLAUDE_CODE_SESSION_ID").filter(|_| is_claudes)];
        Self {
            threads: threads.into_iter().flatten().filter_map(|id| ThreadId::parse(id).ok()).collect(),
            call: text("CODEX_TOOL_CALL_ID").filter(|id| id.len() <= crate::model::limits::ID.0),
            terminal: value("TERMD_TERMINAL").zip(value("TERMD_HOME")).map(|(id, home)| terminal_marker(id, home)),
            surroundings: SURROUNDINGS.iter().filter_map(|name| value(name)).map(digest).collect(),
            is_bare: value("HOME").is_none(),
        }
    }

    pub fn is_within(&self, surroundings: &[u64]) -> bool {
        self.surroundings.iter().all(|own| surroundings.contains(own))
    }
}

/// What the processes of one terminal of one instance have in common.
pub fn terminal_marker(id: &[u8], home: &[u8]) -> u64 {
    digest(&[id, home].join(&0))
}
