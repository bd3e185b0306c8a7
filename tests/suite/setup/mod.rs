//! Running the daemon, connecting other programs to it, and upgrading it.

mod agents_files;
mod api;
mod birth;
mod compatibility;
mod daemon;
mod macos;
mod recipes;
#[cfg(target_os = "linux")]
mod release;
#[cfg(target_os = "linux")]
mod upgrade;
mod vscode;
