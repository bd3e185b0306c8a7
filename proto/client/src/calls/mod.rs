//! Calls to the daemon that commands, the ui and agents share. Nothing here knows of a flag.
//!
//! A call that only one command makes stays in that command's file.

mod ask;
mod events;
pub mod fields;
pub mod logs;
mod ready;
mod terminals;
mod wait;

pub use ask::{AskPause, ask};
pub use events::follow_events;
pub use ready::until_ready;
pub use terminals::{get, list, resolve_for, restart, restart_request, start, start_request, with_command};
pub use wait::{pass_gate, pauses_of, wait, with_timeout};
