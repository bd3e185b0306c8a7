//! Leaving the caller behind: its session, its descriptors and its pipes.

use std::io::{self, PipeWriter, Read, Write};

use nix::unistd::{ForkResult, fork};

/// The detached side's way to say how its start-up went.
pub struct Startup(PipeWriter);

pub enum Side {
    /// The original process, which should exit with this code.
    Launcher(u8),
    Daemon(Startup),
}

/// Closes every descriptor above 2, or a caller that waits for the end of its pipe would wait for ever.
pub fn close_inherited() {
    let entries =
        std::fs::read_dir("/dev/fd").or_else(|_| std::fs::read_dir("/proc/self/fd")).into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: this runs first in `main`, when nothing in the process owns such a descriptor.
        unsafe { libc::close(fd) };
    }
}

/// Forks a daemon. It must be called while the process has one thread.
pub fn detach() -> io::Result<Side> {
    let (mut verdicts, verdict) = io::pipe()?;
    // SAFETY: the process has one thread.
    if let ForkResult::Child = unsafe { fork() }? {
        rustix::process::setsid()?;
        #[cfg(target_os = "macos")]
        super::system::leave_login_session();
        return Ok(Side::Daemon(Startup(verdict)));
    }
    drop(verdict);
    let mut code = [1];
    let _ = verdicts.read(&mut code);
    Ok(Side::Launcher(code[0]))
}

impl Startup {
    /// Lets go of the caller's standard streams, and lets the launcher exit with `code`.
    pub fn finish(mut self, code: u8) {
        use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
        if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
            let _ = (dup2_stdin(&null), dup2_stdout(&null), dup2_stderr(&null));
        }
        let _ = self.0.write_all(&[code]);
    }
}
