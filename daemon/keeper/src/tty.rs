//! The pty, as the controlling terminal of the keeper's session.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::{self, Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, OptionalActions, SpecialCodeIndex, Termios, Winsize};

use crate::protocol::Spec;

pub struct Tty {
    pub master: OwnedFd,
    /// Kept open, so that the master never reports a hang-up and output is never discarded.
    pub slave: OwnedFd,
    first_modes: Termios,
}

impl Tty {
    pub fn open() -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let slave = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok(Self { master, slave, first_modes: modes })
    }

    /// Makes it the session's terminal, at the size that was asked for.
    pub fn take_for(self, spec: &Spec) -> io::Result<Self> {
        process::ioctl_tiocsctty(&self.slave)?;
        let [ws_row, ws_col, ws_xpixel, ws_ypixel] =
            [spec.rows, spec.cols, spec.pixels.0, spec.pixels.1].map(|it| it as u16);
        termios::tcsetwinsize(&self.slave, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?;
        Ok(self)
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

    /// As the kernel does when the leader of a session exits.
    pub fn hang_up_foreground(&self, is_paused: bool) {
        if let Some(group) = termios::tcgetpgrp(&self.slave).ok().filter(|&group| group != process::getpid()) {
            hang_up(|signal| process::kill_process_group(group, signal), is_paused);
        }
    }

    /// A program that ignores SIGHUP finds the end of its input next.
    pub fn type_end_of_input(&self) {
        if let Ok(modes) = termios::tcgetattr(&self.slave) {
            let _ = rustix::io::write(&self.master, &[modes.special_codes[SpecialCodeIndex::VEOF]]);
        }
    }

    /// Takes the foreground back, or the keeper's exit would send SIGHUP to the group that has it.
    pub fn take_foreground(&self) {
        let _ = termios::tcsetpgrp(&self.slave, process::getpid());
    }
}

/// What is paused stays so, and gets the signal when it is resumed.
pub fn hang_up(send: impl Fn(Signal) -> rustix::io::Result<()>, is_paused: bool) {
    let _ = send(Signal::HUP);
    if !is_paused {
        let _ = send(Signal::CONT);
    }
}
