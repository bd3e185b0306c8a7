//! termctl. It calls the API and shows the result; every decision is the daemon's.

#[macro_use]
mod client;
#[macro_use]
mod render;

mod agents;
mod args;
mod commands;
mod failure;
mod files;
mod launch;
mod lease;
mod service;
mod tty;
mod ui;
mod usage;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[cfg(feature = "fuzz")]
pub use agents::check_hook_input;
use client::Client;
use commands::Command;
use failure::Result;

/// Start, list, pause and stop the terminals of all your workspaces and agent threads
#[derive(Parser)]
#[command(name = "termctl", version, after_help = EXAMPLES)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  termctl run --name web -- npm run dev
  termctl ls
  termctl logs -f web
  termctl stop web";

pub fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(Cli::command).var(commands::COMPLETE_VARIABLE).complete();
    let words: Vec<OsString> = std::env::args_os().collect();
    ExitCode::from(match Cli::try_parse_from(&words) {
        Ok(cli) => {
            let exits = cli.command.exits();
            run(cli).unwrap_or_else(|failure| failure.report(exits))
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
