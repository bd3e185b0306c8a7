//! The daemon's copy of a pty master: input, size, and the foreground process group.

use std::io;
use std::os::fd::OwnedFd;

use rustix::termios::{self, InputModes, LocalModes, SpecialCodeIndex, Winsize};
use termd_core::terminal::Size;
use termd_core::window::Pixels;
use tokio::io::Interest;

/// The longest line, less its end, that the tty keeps in canonical mode. It drops the rest and reports success.
pub const MAX_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

pub struct Master(pub OwnedFd);

/// How a tty in canonical mode splits its input.
pub struct LineMode {
    pub eof: u8,
    /// Bytes that end or discard the line.
    pub breaks: Vec<u8>,
    pub erase: u8,
}

impl Master {
    pub fn resize(&self, size: Size, pixels: Option<Pixels>) -> io::Result<()> {
        let (ws_xpixel, ws_ypixel) = pixels.map_or((0, 0), |pixels| pixels.at(size));
        Ok(termios::tcsetwinsize(&self.0, Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel, ws_ypixel })?)
    }

    /// Whether the program has yet to read some of its input. Only Linux can tell.
    pub fn has_unread_input(&self) -> bool {
        #[cfg(target_os = "linux")]
        {
            use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer};
            let slave = ioctl_tiocgptpeer(&self.0, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
            slave.and_then(rustix::io::ioctl_fionread).is_ok_and(|unread| unread > 0)
        }
        #[cfg(not(target_os = "linux"))]
        false
    }

    pub fn size(&self) -> Option<Size> {
        let size = termios::tcgetwinsize(&self.0).ok()?;
        Some(Size { cols: size.ws_col, rows: size.ws_row })
    }

    pub fn foreground(&self) -> Option<i32> {
        termios::tcgetpgrp(&self.0).ok().map(|group| group.as_raw_pid())
    }

    /// `None` in raw mode.
    pub fn line_mode(&self) -> Option<LineMode> {
        let modes = termios::tcgetattr(&self.0).ok().filter(|modes| modes.local_modes.contains(LocalModes::ICANON))?;
        let code = |index| modes.special_codes[index];
        let mut breaks = vec![b'\n', code(SpecialCodeIndex::VEOF), code(SpecialCodeIndex::VKILL)];
        breaks.extend(modes.input_modes.contains(InputModes::ICRNL).then_some(b'\r'));
        if modes.local_modes.contains(LocalModes::ISIG) {
            breaks.extend([SpecialCodeIndex::VINTR, SpecialCodeIndex::VQUIT, SpecialCodeIndex::VSUSP].map(code));
        }
        Some(LineMode { eof: code(SpecialCodeIndex::VEOF), breaks, erase: code(SpecialCodeIndex::VERASE) })
    }
}

/// Writes what a non-blocking tty has room for.
pub fn write_some(tty: &OwnedFd, bytes: &[u8]) -> io::Result<usize> {
    match rustix::io::write(tty, bytes) {
        Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => Ok(0),
        result => Ok(result?),
    }
}

/// Waits until there may be room.
pub async fn writable(tty: &OwnedFd) -> io::Result<()> {
    super::pollable(tty.try_clone()?, Interest::WRITABLE)?.writable().await.map(drop)
}
