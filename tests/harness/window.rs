//! A command on a pty of its own, as in a user's terminal window.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::select::{FdSet, select};
use nix::sys::time::{TimeVal, TimeValLike};
use rustix::pty;
use rustix::termios::{self, LocalModes, Winsize};

use super::{Background, DEADLINE};

pub struct Window {
    pub process: Background,
    pub master: File,
    pub seen: Vec<u8>,
}

impl Window {
    #[allow(unsafe_code)]
    pub fn open(mut command: Command, cols: u16, rows: u16) -> Self {
        // Through the standard library, both ends are closed on exec from the start.
        let open =
            |path: &str| File::options().read(true).write(true).custom_flags(nix::libc::O_NOCTTY).open(path).unwrap();
        let master = open("/dev/ptmx");
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let slave = open(pty::ptsname(&master, Vec::new()).unwrap().to_str().unwrap());
        termios::tcsetwinsize(&slave, Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let lead_session =
            || Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?);
        // SAFETY: the closure makes two system calls, and allocates nothing.
        unsafe { command.pre_exec(lead_session) };
        let end = || slave.try_clone().unwrap();
        let process = Background(command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap());
        Self { process, master, seen: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads what arrives within this time, and says whether anything did.
    pub fn read(&mut self, timeout: Duration) -> bool {
        let mut chunk = [0; 8192];
        // macOS can select on a pty, but not poll it.
        let (mut awaited, mut timeout) = (FdSet::new(), TimeVal::microseconds(timeout.as_micros() as i64));
        awaited.insert(self.master.as_fd());
        let ready = select(None, &mut awaited, None, None, &mut timeout) == Ok(1);
        let length = if ready { self.master.read(&mut chunk).unwrap_or(0) } else { 0 };
        self.seen.extend(&chunk[..length]);
        length > 0
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.seen).into()
    }

    #[track_caller]
    pub fn shows(&mut self, wanted: &str) {
        let began = Instant::now();
        while !self.text().contains(wanted) {
            assert!(began.elapsed() < DEADLINE, "the window never showed {wanted:?}, only {:?}", self.text());
            self.read(Duration::from_millis(100));
        }
    }

    pub fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ICANON)
    }
}
