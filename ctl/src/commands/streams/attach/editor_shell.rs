//! `termctl editor-shell`, which the shims of `integrate vscode` run: a shell in termd that lives as long as its tab.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use clap::Args;
use termd_proto::Error;
use termd_proto::v1::{GetActiveThreadRequest, ProcessScope, StartRequest};

use super::Manners;
use super::session::Exit;
use crate::calls::{self, fields};
use crate::client::Client;
use crate::failure::Result;
use crate::{files, tty};

/// A daemon that takes longer to answer counts as broken.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct EditorShell {
    /// The shell and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl EditorShell {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        self.take_name_of_shell();
        let terminal = match self.start(client).await {
            Ok(terminal) => terminal,
            Err(failure) => {
                remark!("termd: {}; this shell is outside termd", failure.headline());
                return Err(Command::new(&self.command[0]).args(&self.command[1..]).exec().into());
            }
        };
        let manners = Manners { no_detach_key: true, quiet: true, mirror_jobs: true };
        match super::follow_start(client, terminal, false, manners).await? {
            // The editor reports an exit code of 129 as a failure, but not a death by its own SIGHUP.
            (Exit::Signalled(signal), _) => {
                signal_hook::low_level::emulate_default_handler(signal.as_raw_value())?;
                Ok(tty::status_of(signal))
            }
            (Exit::Detached, _) => Ok(0),
            (Exit::Ended, terminal) if terminal.exit_signal.is_some() && !self.is_task() => Ok(0),
            (Exit::Ended, terminal) => crate::commands::streams::wait::exit_status(&terminal),
        }
    }

    fn is_task(&self) -> bool {
        let has_c =
            |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c') || word == "--command";
        self.command.iter().filter_map(|word| word.to_str()).any(has_c)
    }

    /// The editor names a tab after the first word of its process's command line.
    fn take_name_of_shell(&self) {
        let (mut words, name) = (std::env::args_os(), Path::new(&self.command[0]).file_name().unwrap_or_default());
        if words.next().is_some_and(|own| own != name)
            && let Ok(termctl) = files::sibling("termctl")
        {
            let _ = Command::new(termctl).arg0(name).args(words).exec();
        }
    }

    async fn start(&self, client: &Client) -> Result<String> {
        // Only this call has a deadline. A start that was given up on might yet happen, and run a task twice.
        let active = tokio::time::timeout(PATIENCE, active_thread(client)).await;
        let active = active.map_err(|_| Error::failed("the daemon does not answer"))??;
        let pid = std::process::id();
        let request = StartRequest {
            thread_id: active.filter(|_| !self.is_task()),
            labels: [("vscode.pid".into(), pid.to_string())].into(),
            process_scope: ProcessScope::Connection.into(),
            holder: fields::owner(Some(pid)),
            // Somebody who has paused everything needs a shell in which to resume it.
            no_queue: !self.is_task(),
            size: tty::size(),
            pixels: tty::pixels(),
            window_follows: true,
            ..calls::with_command(calls::start_request(client, []), &self.command)
        };
        let terminal = calls::start(client, request).await?.terminal.unwrap_or_default();
        if !terminal.pause_tokens.is_empty() {
            remark!("termd: this task waits for the end of pause {}", terminal.pause_tokens.join(", "));
        }
        Ok(terminal.id)
    }
}

/// That of the caller's workspace, unless a shell in it would be paused.
async fn active_thread(client: &Client) -> Result<Option<String>> {
    let request = GetActiveThreadRequest { caller: client.who() };
    let thread = call!(client, Repeat, threads.get_active_thread(request.clone()))?.thread;
    Ok(thread.filter(|thread| !thread.paused).map(|thread| thread.id))
}
