//! Setting up agents, editors and the user service, and checking the result. Only this crate changes a user's files.

mod agents;
mod doctor;
mod files;
mod integrate;
mod jsonc;
mod service;
mod vscode;

#[cfg(feature = "fuzz")]
pub use agents::invariants::any_agent_settings;
pub use agents::{Agents, integrated_agents};
pub use doctor::Doctor;
pub use integrate::Integrate;
pub use service::Service;
#[cfg(feature = "fuzz")]
pub use vscode::check_round_trip;
