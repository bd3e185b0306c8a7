//! Running a helper program beside the daemon, for a limited time.

use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use termd_core::{Identity, OsText};
use termd_proto::{Error, Result};

use super::program;

/// Starts the program, with no shell, in a process group of its own. It blocks. `None` if it has ended already.
pub fn start(command: &[OsText], input: &[u8]) -> Result<Option<Identity>> {
    let cwd = std::env::home_dir().filter(|home| home.is_dir()).unwrap_or("/".into());
    let search_path = std::env::var_os("PATH").map(|path| std::path::PathBuf::from(path).into());
    let program = program::resolve(command, &cwd, search_path.as_ref())?;
    let spawn = || -> io::Result<u32> {
        // A file, so that a program that does not read holds up nobody.
        let mut stdin = tempfile::tempfile_in(".")?;
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let mut helper = Command::new(OsText(program.path).path());
        helper.args(program.arguments.into_iter().skip(1).map(|word| OsText(word).path().to_owned()));
        helper.current_dir(cwd).process_group(0).stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null());
        let prepare = || {
            super::signals::undo_prepare_daemon();
            Ok(())
        };
        // SAFETY: the closure only sets dispositions, which is allowed between fork and exec.
        unsafe { helper.pre_exec(prepare) };
        Ok(helper.spawn()?.id())
    };
    let pid = spawn().map_err(|error| Error::failed(format!("cannot run {}: {error}", command[0])))?;
    Ok(super::inspect(pid as i32).filter(|helper| helper.parent == super::own_pid()).map(|helper| helper.id))
}

/// Waits for a helper, and kills its process group if it takes longer than this.
pub async fn await_or_kill(helper: Identity, timeout: Duration) {
    if tokio::time::timeout(timeout, super::exited(helper)).await.is_err()
        && let Some(leader) = super::current(helper).and_then(|helper| Pid::from_raw(helper.pid()))
    {
        let _ = rustix::process::kill_process_group(leader, Signal::KILL);
    }
}
