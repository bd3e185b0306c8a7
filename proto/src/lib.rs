//! The `termd.v1` API: generated types, default paths, errors and connecting.
//!
//! It also has what the daemon and both clients must write or read alike: [`text`], [`outcomes`], [`units`] and [`window`].

#[cfg(unix)]
mod connect;
mod error;
pub mod features;
pub mod json;
pub mod outcomes;
mod paths;
pub mod text;
pub mod units;
pub mod window;

#[cfg(unix)]
pub use connect::Connection;
pub use error::{Error, Result};
pub use paths::Paths;

/// The generated messages, clients and servers.
pub mod v1 {
    tonic::include_proto!("termd.v1");
}

/// The encoded descriptors of the API, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// This release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The variables that name a caller's thread, strongest first.
pub const THREAD_VARIABLES: [&str; 3] = ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID", "TERMD_THREAD"];

/// Returns a terminal to the modes that a shell expects, without clearing it.
pub const RESET_MODES: &str = "\x1b[?2026l\x1b[0m\x1b(B\x0f\x1b[4l\x1b[20l\x1b[?7h\x1b[?25h\x1b[0 q\x1b[?1l\x1b>\
    \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?2004l\x1b[>4m\
    \x1b[?5l\x1b[?9l\x1b[?45l\x1b[?69l\x1b[?1015l\x1b[?1016l\x1b[?2031l\x1b[?2048l\x1b]8;;\x1b\\";

/// Empties the present screen's stack of kitty keyboard modes.
pub const RESET_KITTY_KEYS: &str = "\x1b[<99u";

impl v1::TerminalState {
    /// Whether no process of the terminal is left.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Exited | Self::Stopped | Self::Lost)
    }
}
