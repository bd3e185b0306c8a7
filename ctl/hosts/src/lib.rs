//! What coding agents run: the MCP server, and the hook.

mod callers;
mod hook;
mod mcp;

pub use hook::Hook;
pub use mcp::Mcp;
