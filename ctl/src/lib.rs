//! termctl. It calls the API and shows the result; every decision is the daemon's.
//!
//! This crate is the command line. It stands on `termd-client` and `termd-render`, as do the three crates that have
//! commands of their own: `termd-hosts`, `termd-setup` and `termd-ui`.

mod args;
mod child_command;
mod commands;
mod exit;
#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
mod moments;
mod progress;
mod usage;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use termd_client::{Client, Result, Upgrade};
use termd_render::remark;

use commands::Cli;

pub fn main() -> ExitCode {
    termd_proto::users::keep_lookups_local();
    clap_complete::CompleteEnv::with_factory(Cli::command).var(commands::COMPLETE_VARIABLE).complete();
    let words: Vec<OsString> = std::env::args_os().collect();
    ExitCode::from(match commands::parse(&words) {
        Ok(cli) => {
            let exit_codes = cli.command.exit_codes();
            run(cli).unwrap_or_else(|failure| exit::report(failure, exit_codes))
        }
        Err(error) => usage::explain(error, &words),
    })
}

fn report_upgrade(Upgrade { from, to }: &Upgrade) {
    remark!("termctl: restarted the daemon to upgrade it from {from} to {to}; every terminal goes on");
}

fn run(cli: Cli) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    termd_render::set_wants_json(cli.global.json);
    let client = &*Box::leak(Box::new(Client::new(report_upgrade)?));
    let result = runtime.block_on(cli.command.run(client));
    // A thread may be blocked on standard input, and nothing here needs tidying.
    std::mem::forget(runtime);
    result
}
