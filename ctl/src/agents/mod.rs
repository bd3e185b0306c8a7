//! Coding agents: the MCP server, the hooks, and setting both up.

mod calls;
pub mod files;
mod hook;
mod integrate;
mod mcp;
mod tools;

pub use hook::Hook;
pub use integrate::Integrate;
pub use mcp::Mcp;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Agent {
    /// Claude Code
    Claude,
    /// The Codex CLI
    Codex,
}
