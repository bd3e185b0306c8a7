//! Letting an editor see that the shell in its tab is busy.
//!
//! An editor asks before it closes a tab whose process has children, and reads that process's folder for links and
//! splits. The shell is not below termctl, so termctl follows its folder, and keeps an idle child while it has jobs.

use std::convert::Infallible;
use std::process::Stdio;
use std::time::Duration;

use termd_proto::v1::{GetRequest, Terminal};
use tokio::process::{Child, Command};
use tokio::sync::{Notify, watch};

use crate::client::Client;

/// The time between output and the look that it causes, in which a job that was just entered starts.
const DELAY: Duration = Duration::from_millis(400);

pub(super) async fn mirror(client: &Client, terminal: &watch::Sender<Terminal>, printed: &Notify) -> Infallible {
    let mut stand_in = None;
    loop {
        printed.notified().await;
        tokio::time::sleep(DELAY).await;
        let request = GetRequest { caller: None, terminal: terminal.borrow().id.clone(), skip_ports: true };
        let Ok(reply) = call!(client, AwaitDaemon, terminals.get(request.clone())) else { continue };
        let shell = reply.terminal.unwrap_or_default();
        let has_jobs = reply.processes.iter().any(|process| Some(process.parent_pid) == shell.pid);
        if has_jobs {
            stand_in = stand_in.or_else(idle_child);
        } else if let Some(mut child) = stand_in.take() {
            // Waiting closes its input, which ends it.
            let _ = child.wait().await;
        }
        if let Some(folder) = shell.current_cwd {
            // On a thread, since the folder may be on a mount that does not answer.
            tokio::task::spawn_blocking(|| std::env::set_current_dir(folder));
        }
    }
}

fn idle_child() -> Option<Child> {
    Command::new("/bin/sh").args(["-c", "read termd_job"]).current_dir("/").stdin(Stdio::piped()).spawn().ok()
}
