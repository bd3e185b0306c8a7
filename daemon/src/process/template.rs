//! The daemon's side of the process that keepers are forked from.

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use termd_core::Identity;
use termd_keeper::{passing, template};

use super::keeper::PROGRAM;

/// A reply takes well under a millisecond, and the daemon waits for it. After this long the template may have been
/// suspended, and is continued.
const PROMPT: Duration = Duration::from_millis(20);
/// A template that then takes this long is replaced.
const TIMEOUT: Duration = Duration::from_secs(2);

static RUNNING: Mutex<Option<Template>> = Mutex::new(None);

struct Template {
    connection: UnixStream,
    process: Option<Identity>,
}

/// Returns the pid of a new keeper for this folder, which is relative to `home`.
pub(super) fn fork(program: &Path, home: &Path, folder: &Path, listener: &UnixListener) -> io::Result<i32> {
    let mut running = RUNNING.lock();
    let mut template = running.take().map_or_else(|| Template::start(program, home), Ok)?;
    let reply = template.ask(folder, listener)?;
    *running = Some(template);
    if reply > 0 { Ok(reply) } else { Err(io::Error::from_raw_os_error(-reply)) }
}

pub fn pid() -> Option<i32> {
    Some(RUNNING.lock().as_ref()?.process?.pid)
}

impl Template {
    fn start(program: &Path, home: &Path) -> io::Result<Self> {
        let (connection, its_end) = UnixStream::pair()?;
        let mut command = Command::new(program);
        command.arg0(PROGRAM).arg(template::FLAG).arg(home).env_clear().process_group(0);
        let child = command.stdin(OwnedFd::from(its_end)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { connection, process: super::inspect(child.id() as i32).map(|process| process.id) })
    }

    fn ask(&mut self, folder: &Path, listener: &UnixListener) -> io::Result<i32> {
        let (mut request, mut reply) = (folder.as_os_str().as_bytes().to_vec(), [0; 4]);
        request.resize(template::REQUEST, 0);
        passing::send(&self.connection, &request, Some(listener.as_fd()))?;
        self.connection.set_read_timeout(Some(PROMPT))?;
        match self.connection.read_exact(&mut reply) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.continue_with_its_standby();
                self.connection.set_read_timeout(Some(TIMEOUT))?;
                self.connection.read_exact(&mut reply)?;
            }
            result => result?,
        }
        Ok(i32::from_le_bytes(reply))
    }

    /// The two are a process group, which each keeper leaves. While one of them has the connection open, the group's
    /// number can be nobody else's.
    fn continue_with_its_standby(&self) {
        if let Some(leader) = self.process.and_then(|it| Pid::from_raw(it.pid)) {
            let _ = kill_process_group(leader, Signal::CONT);
        }
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        let _ = self.process.map(|process| super::signal(process, libc::SIGKILL));
    }
}
