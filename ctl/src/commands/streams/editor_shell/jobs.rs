//! Letting an editor see that the shell in its tab is busy.
//!
//! An editor asks before it closes a tab whose process has children, and reads that process's folder for links and
//! splits. The shell is not below termctl, so termctl follows its folder, and keeps an idle child while it has jobs.

use std::process::Stdio;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::process::{Child, Command};

/// The time between output and the look that it causes, in which a job that was just entered starts.
pub const DELAY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Jobs {
    stand_in: Option<Child>,
}

impl Jobs {
    pub async fn mirror(&mut self, shell: u32) {
        if has_children(shell) {
            self.stand_in = self.stand_in.take().or_else(idle_child);
        } else if let Some(mut child) = self.stand_in.take() {
            // Waiting closes its input, which ends it.
            let _ = child.wait().await;
        }
        // On a thread, since the folder may be on a mount that does not answer.
        std::thread::spawn(move || follow_folder(Pid::from_u32(shell)));
    }
}

fn follow_folder(shell: Pid) -> Option<()> {
    let (mut system, wanted) =
        (System::new().ok()?, ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[shell]), true, wanted);
    std::env::set_current_dir(system.process(shell)?.cwd()?).ok()
}

fn has_children(shell: u32) -> bool {
    if let Ok(children) = std::fs::read(format!("/proc/{shell}/task/{shell}/children")) {
        return !children.is_empty();
    }
    let Some(mut system) = System::new().ok().filter(|_| shell != 0) else { return false };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    system.processes().values().any(|process| process.parent() == Some(Pid::from_u32(shell)))
}

fn idle_child() -> Option<Child> {
    Command::new("/bin/sh").args(["-c", "read termd_job"]).current_dir("/").stdin(Stdio::piped()).spawn().ok()
}
