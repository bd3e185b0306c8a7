//! An editor's tab, which the keeper reads and writes itself, so that it works with no daemon.
//!
//! The tab listens on a socket, and passes its own tty over that with one byte. It is the program's terminal in all but
//! name: it gets every byte, answers queries, and slows the program when it is slow.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::Errno;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use crate::passing;
use crate::tty::Tty;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Tab {
    window: OwnedFd,
    /// Output that the window had no room for. The pty is not read meanwhile.
    unsent: Vec<u8>,
    /// Keys that the pty had no room for. The window is not read meanwhile.
    untyped: Vec<u8>,
    pub is_closed: bool,
}

impl Tab {
    /// Gives the pty the window's modes, and makes the window raw. Also returns the connection to the tab.
    pub fn open(socket: &[u8], tty: &Tty) -> io::Result<(Self, UnixStream)> {
        let (stream, mut window) = (UnixStream::connect(OsStr::from_bytes(socket))?, None);
        stream.set_read_timeout(Some(TIMEOUT))?;
        passing::receive(&stream, &mut [0], &mut window)?;
        let window = window.ok_or(io::ErrorKind::InvalidData)?;
        let mut modes = termios::tcgetattr(&window)?;
        termios::tcsetattr(&tty.slave, OptionalActions::Now, &modes)?;
        let untyped = read_lines(&window, &modes);
        modes.make_raw();
        termios::tcsetattr(&window, OptionalActions::Now, &modes)?;
        Ok((Self { window, unsent: Vec::new(), untyped, is_closed: false }, stream))
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The window, if more keys are wanted now.
    pub fn awaited(&self) -> Option<RawFd> {
        self.untyped.is_empty().then(|| self.window.as_raw_fd())
    }

    /// What has to become writable before more can be read.
    pub fn blocked(&self, tty: &Tty) -> impl Iterator<Item = RawFd> + use<> {
        let keys = (!self.untyped.is_empty()).then(|| tty.master.as_raw_fd());
        self.has_unsent().then(|| self.window.as_raw_fd()).into_iter().chain(keys)
    }

    pub fn show(&mut self, output: &[u8]) {
        self.unsent.extend_from_slice(output);
        self.is_closed |= !write_some(&self.window, &mut self.unsent);
    }

    pub fn read_keys(&mut self, is_paused: bool) {
        let mut keys = [0; 4096];
        match rustix::io::read(&self.window, &mut keys) {
            Ok(length @ 1..) if is_paused && !is_reply(&keys[..length]) => self.show(b"\x07"),
            Ok(length @ 1..) => self.untyped.extend_from_slice(&keys[..length]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.is_closed = true,
        }
    }

    pub fn flush(&mut self, tty: &Tty) {
        if !write_some(&tty.master, &mut self.untyped) {
            self.untyped.clear();
        }
        self.show(b"");
    }

    /// Gives the pty the window's size, and returns that.
    pub fn fit(&self, tty: &Tty) -> Option<[u64; 4]> {
        let size = termios::tcgetwinsize(&self.window).ok()?;
        termios::tcsetwinsize(&tty.slave, size).ok()?;
        Some([size.ws_col, size.ws_row, size.ws_xpixel, size.ws_ypixel].map(Into::into))
    }
}

/// The lines that were typed before the keeper took the window. Once that is raw, a Ctrl-D among them reads as a NUL.
fn read_lines(window: &OwnedFd, modes: &Termios) -> Vec<u8> {
    let (mut keys, mut line) = (Vec::new(), [0; 4096]);
    while modes.local_modes.contains(LocalModes::ICANON)
        && keys.len() < line.len()
        && let Ok(length) = rustix::io::read(window, &mut line)
    {
        keys.extend_from_slice(&line[..length]);
        if !line[..length].ends_with(b"\n") {
            keys.push(modes.special_codes[SpecialCodeIndex::VEOF]);
        }
    }
    keys
}

/// Returns whether the descriptor can still be written.
fn write_some(sink: &OwnedFd, bytes: &mut Vec<u8>) -> bool {
    bytes.is_empty()
        || matches!(
            rustix::io::write(sink, bytes).map(|length| drop(bytes.drain(..length))),
            Ok(()) | Err(Errno::AGAIN | Errno::INTR)
        )
}

/// Whether the window answers a query with this. A program that was paused just after asking must still get that.
fn is_reply(input: &[u8]) -> bool {
    match input {
        [0x1b, b']' | b'P', _, ..] | [0x1b, b'[', b'?', .., b'u'] => true,
        [0x1b, b'[', _, .., last] => b"Rcnty".contains(last) && !input.starts_with(b"\x1b[200~"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_reply;

    #[test]
    fn a_reply_is_told_from_a_key() {
        assert!(
            ["\x1b[12;1R", "\x1b[?1;2c", "\x1b]11;rgb:0/0/0\x07", "\x1b[?0u"].iter().all(|it| is_reply(it.as_bytes()))
        );
        assert!(!["y", "\x1b[A", "\x1b[13;2u", "\x1b[200~cat", "\x1bP"].iter().any(|it| is_reply(it.as_bytes())));
    }
}
