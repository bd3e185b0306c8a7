//! termctl. It calls the API and shows the result; every decision is the daemon's.
//!
//! Imports run one way: a module uses only those in the rows below its own.
//!
//! | modules | job |
//! |---|---|
//! | `usage` | explains a command line that did not parse |
//! | `commands` | the command line, with a file for each command |
//! | `agents`, `vscode`, `ui` | MCP, hooks and their set-up; the editor's set-up; the tab strip |
//! | `args` | arguments that several commands take |
//! | `calls` | calls to the daemon that several of the above make |
//! | `render`, `lease`, `moments` | results as text; a lease; times as people type them |
//! | `client` | the connection |
//! | `launch` | starting the daemon |
//! | `service` | systemd and launchd |
//! | `jsonc` | editing a user's JSON |
//! | `files` | finding termd's programs, and changing a user's file |
//! | `failure` | errors and exit codes |
//! | `print` | standard output and standard error |
//! | `tty`, `keys`, `child_command` | the user's terminal and its keys; a command that runs in termctl's place |

#[macro_use]
mod print;
#[macro_use]
mod client;

mod agents;
mod args;
mod calls;
mod child_command;
mod commands;
mod failure;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
mod jsonc;
mod keys;
mod launch;
mod lease;
mod moments;
mod render;
mod service;
mod tty;
mod ui;
mod usage;
mod vscode;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[cfg(feature = "fuzz")]
pub use agents::check_hook_input;
use client::Client;
use commands::Cli;
use failure::Result;

pub fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(Cli::command).var(commands::COMPLETE_VARIABLE).complete();
    let words: Vec<OsString> = std::env::args_os().collect();
    ExitCode::from(match Cli::try_parse_from(&words) {
        Ok(cli) => {
            let exit_codes = cli.command.exit_codes();
            run(cli).unwrap_or_else(|failure| failure.report(exit_codes))
        }
        Err(error) => usage::explain(error, &words),
    })
}

fn run(cli: Cli) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = &*Box::leak(Box::new(Client::new(cli.json)?));
    let result = runtime.block_on(cli.command.run(client));
    // A thread may be blocked on standard input, and nothing here needs tidying.
    std::mem::forget(runtime);
    result
}
