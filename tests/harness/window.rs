//! A command on a pty of its own, as in a user's terminal window.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use super::{Background, DEADLINE};

pub struct Window {
    pub process: Background,
    pub master: File,
    pub seen: Vec<u8>,
}

impl Window {
    pub fn open(command: Command, cols: u16, rows: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        termios::tcsetwinsize(&master, Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut leader = Command::new("setsid");
        leader
            .arg("--ctty")
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap());
        leader.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let process = Background(leader.stdin(slave()).stdout(slave()).stderr(slave()).spawn().unwrap());
        Self { process, master: master.into(), seen: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads what arrives within this time, and says whether anything did.
    pub fn read(&mut self, patience: Duration) -> bool {
        let mut chunk = [0; 8192];
        let ready = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience.try_into().unwrap())) == Ok(1);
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
