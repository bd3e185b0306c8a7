//! Coding agents: the MCP server, the hooks, and setting both up.

mod callers;
mod cursors;
mod event;
mod hook;
mod mcp;
mod schemas;
mod setup;
mod tools;

#[cfg(feature = "fuzz")]
pub use event::check_hook_input;
pub use hook::Hook;
pub use mcp::Mcp;
pub use setup::Setup;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    /// The Codex CLI
    Codex,
}
