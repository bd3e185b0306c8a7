//! The pty, as the controlling terminal of the keeper's session.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::{self, Pid};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, OptionalActions, Termios, Winsize};

use crate::protocol::Spec;

pub struct Tty {
    pub master: OwnedFd,
    /// Kept open, so that the master never reports a hang-up and output is never discarded.
    pub slave: OwnedFd,
    first_modes: Termios,
}

impl Tty {
    pub fn open(spec: &Spec) -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let slave = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        process::ioctl_tiocsctty(&slave)?;
        let [ws_row, ws_col, ws_xpixel, ws_ypixel] =
            [spec.rows, spec.cols, spec.pixels.0, spec.pixels.1].map(|it| it as u16);
        termios::tcsetwinsize(&slave, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok(Self { master, slave, first_modes: modes })
    }

    /// Undoes what a program that crashed left of its modes.
    pub fn reset_modes(&self) {
        let _ = termios::tcsetattr(&self.slave, OptionalActions::Now, &self.first_modes);
    }

    /// Gives the foreground to `group` if nobody is left in the group that has it.
    pub fn give_foreground(&self, group: Pid) -> bool {
        let vacant = match termios::tcgetpgrp(&self.slave) {
            Ok(holder) => {
                holder == process::getpid() || process::test_kill_process_group(holder) == Err(rustix::io::Errno::SRCH)
            }
            Err(_) => true,
        };
        vacant && termios::tcsetpgrp(&self.slave, group).is_ok()
    }

    /// Takes the foreground back, or the keeper's exit would send SIGHUP to the group that has it.
    pub fn take_foreground(&self) {
        let _ = termios::tcsetpgrp(&self.slave, process::getpid());
    }
}
