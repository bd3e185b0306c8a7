//! termctl on Windows. It has `kill-tree`, with no daemon; for all else there is WSL 2.
#![cfg(windows)]

mod system;
mod tree;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use termd_proto::units::parse_duration;
use termd_proto::v1::{KillTreeResponse, StopResult};
use termd_proto::{Error, Result, outcomes};

const DEFAULT_GRACE: Duration = Duration::from_secs(5);
const COLUMNS: usize = 200;

/// Stop a process tree. termctl's other commands need WSL 2
#[derive(Parser)]
#[command(name = "termctl", version, arg_required_else_help = true)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Stop a process and its descendants
    KillTree(KillTree),
    /// Press Ctrl-C on the console of the first process, if no others than these are on it
    #[command(hide = true, name = tree::INTERRUPT)]
    Interrupt { pids: Vec<u32> },
    #[command(external_subcommand)]
    Other(Vec<OsString>),
}

#[derive(Args)]
struct KillTree {
    /// The root
    pid: u32,
    /// The time between asking the processes to end and terminating them [default: 5s]
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// Ask every process together, as is always done on Windows
    #[arg(long)]
    at_once: bool,
    /// Only show what would be stopped
    #[arg(long)]
    dry_run: bool,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    report(match cli.command {
        Command::KillTree(command) => command.run(cli.json),
        Command::Interrupt { pids } => Ok(u8::from(!system::interrupt_console(&pids))),
        Command::Other(words) => Err(needs_wsl(&format!("termctl {}", words[0].display()))),
    })
}

/// The whole of `termd` and `termd-keeper` here.
pub fn daemon() -> ExitCode {
    report(Err(needs_wsl("the daemon")))
}

fn needs_wsl(what: &str) -> Error {
    Error::refused(format!("{what} does not run on Windows, where termctl has only kill-tree"))
        .hint("install termd in WSL 2")
}

fn report(result: Result<u8>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("{error}");
        error.exit_code()
    }))
}

impl KillTree {
    fn run(self, json: bool) -> Result<u8> {
        let tree = tree::Tree::find(self.pid)?;
        let outcome = if self.dry_run { tree.plan() } else { tree.stop(self.grace.unwrap_or(DEFAULT_GRACE))? };
        let has_survivors = outcome.result() == StopResult::Survivors;
        let text = match json {
            true => format!("{}\n", serde_json::json!(KillTreeResponse { outcomes: vec![outcome] })),
            false => outcomes::describe(&outcome, COLUMNS),
        };
        // A reader that has gone changes nothing about the tree.
        let _ = std::io::stdout().write_all(text.as_bytes());
        if has_survivors {
            eprintln!("{}", outcomes::SURVIVORS);
        }
        Ok(if has_survivors { outcomes::INCOMPLETE } else { 0 })
    }
}
