//! The `termd.v1` API: generated types, default paths, errors and connecting.
//!
//! It also has what the daemon and both clients must write or read alike: [`limits`], [`text`],
//! [`outcomes`], [`units`] and [`window`].

#[cfg(unix)]
mod connect;
mod error;
pub mod features;
pub mod json;
pub mod limits;
pub mod outcomes;
mod paths;
pub mod pause_marker;
pub mod text;
pub mod units;
pub mod users;
pub mod version;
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

/// Returns a terminal to the modes that a shell expects, without clearing it.
pub const RESET_MODES: &str = "\x1b[?2026l\x1b[0m\x1b(B\x0f\x1b[4l\x1b[20l\x1b[?7h\x1b[?25h\x1b[0 q\x1b[?1l\x1b>\
    \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?2004l\x1b[>4m\
    \x1b[?5l\x1b[?9l\x1b[?45l\x1b[?69l\x1b[?1015l\x1b[?1016l\x1b[?2031l\x1b[?2048l\x1b]8;;\x1b\\";

/// Empties the present screen's stack of kitty keyboard modes.
pub const RESET_KITTY_KEYS: &str = "\x1b[<99u";

/// A short stable digest (FNV-1a).
pub fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl v1::TerminalState {
    /// Whether no process of the terminal is left.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Exited | Self::Stopped | Self::Lost)
    }
}

/// The name of the service under launchd.
pub const LAUNCHD_LABEL: &str = "dev.termd.daemon";
