//! Running the daemon, connecting other programs to it, and upgrading it.

mod api;
mod compatibility;
mod daemon;
mod macos;
mod recipes;
#[cfg(target_os = "linux")]
mod release;
mod vscode;
