//! `termctl editor-shell`: a shell in termd for an editor's tab. The daemon only starts it; its keeper has the tab.

mod jobs;
mod link;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use clap::Args;
use rustix::process::{Resource, Rlimit, setrlimit};
use termd_client::{Client, Result, call, calls};
use termd_proto::Error;
use termd_proto::v1::{GetStatusRequest, StartRequest};
use termd_render::remark;
use termd_ui::tty;

use link::{End, Link, Offer};

/// A daemon that takes longer to answer counts as broken.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct EditorShell {
    /// The shell and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl EditorShell {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        self.take_name_of_shell();
        let link = match self.start(client).await {
            Ok(link) => link,
            Err(failure) => {
                remark!("termd: {}; this shell is outside termd", failure.headline());
                return Err(Command::new(&self.command[0]).args(&self.command[1..]).exec().into());
            }
        };
        // The editor tells a death by a signal from an exit code.
        match link.follow().await? {
            End::Exited(code) => Ok(code),
            End::Signalled(signal) => {
                let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                let _ = signal_hook::low_level::emulate_default_handler(signal);
                Ok(128 + signal as u8)
            }
        }
    }

    /// The editor names a tab after the first word of its process's command line.
    fn take_name_of_shell(&self) {
        let (mut words, name) = (std::env::args_os(), Path::new(&self.command[0]).file_name().unwrap_or_default());
        if words.next().is_some_and(|own| own != name)
            && let Ok(termctl) = termd_client::launch::sibling("termctl")
        {
            let _ = Command::new(termctl).arg0(name).args(words).exec();
        }
    }

    async fn start(&self, client: &Client) -> Result<Link> {
        // Only this call has a deadline. A start that was given up on might yet happen, and run a task twice.
        let status = async { call!(client, Repeat, daemon.get_status(GetStatusRequest {})) };
        let status =
            tokio::time::timeout(TIMEOUT, status).await.map_err(|_| Error::failed("the daemon does not answer"))??;
        // Once the shell has the tab, it is too late to say this.
        if let Some(confinement) = status.confinement {
            remark!("termd: {confinement}; termd restarts it if that helps");
        }
        let offer = Offer::make(client.paths.socket.parent().unwrap_or(&client.paths.home))?;
        let request = StartRequest {
            for_editor: true,
            labels: [("vscode.pid".into(), std::process::id().to_string())].into(),
            streams_socket: offer.path(),
            size: tty::size(),
            pixels: tty::pixels(),
            ..calls::with_command(calls::start_request(client, []), &self.command)
        };
        let (mut start, mut lent) = (pin!(calls::start(client, request)), pin!(offer.lend()));
        let (started, link) = tokio::select! {
            // A daemon on another machine has no keeper that could take the tab.
            started = &mut start => (Ok(started?), tokio::time::timeout(TIMEOUT, lent).await.map_err(|_| Error::failed("no keeper took this tab"))??),
            link = &mut lent => {
                let mut link = link?;
                // Once the command runs, nothing may keep the tab waiting or run the command again.
                tokio::select! { started = start => (started, link), true = link.has_started() => return Ok(link) }
            }
        };
        let tokens = started?.terminal.unwrap_or_default().pause_tokens;
        if !tokens.is_empty() {
            tty::write(format!("termd: this task waits for the end of pause {}\r\n", tokens.join(", ")).as_bytes())?;
        }
        Ok(link)
    }
}
