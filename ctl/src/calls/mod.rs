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

pub use ask::ask;
pub use events::follow_events;
pub use ready::{has_conditions, readiness_of_start, until_ready};
pub use terminals::{get, list, resolve_for, resolve_id, restart_request, start, start_request, with_command};
pub use wait::{pass_gate, wait, with_timeout};
