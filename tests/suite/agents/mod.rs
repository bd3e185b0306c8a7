//! Threads, hooks and agents' own commands, with stand-ins for the agents. tests/agents has the real ones.

mod adoption;
mod hooks;
mod notify;
#[cfg(target_os = "linux")]
mod sandbox;
mod threads;
