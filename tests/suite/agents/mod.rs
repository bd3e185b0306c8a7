//! Threads, hooks and agents' own commands, with stand-ins for the agents. tests/agents has the real ones.

mod adoption;
#[cfg(target_os = "linux")]
mod board;
mod entries;
mod hooks;
mod interventions;
mod leftovers;
mod notify;
#[cfg(target_os = "linux")]
mod owners;
mod permissions;
mod ports;
#[cfg(target_os = "linux")]
mod profiles;
mod sandbox;
mod shared_servers;
mod status;
mod threads;
mod wire;
