//! What the command reads from and writes to: a pty, or pipes.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use crate::pipes::Pipes;
use crate::protocol::Spec;
use crate::tty::Tty;

/// The numbers of the streams of output. A pty has only the first.
pub const STREAMS: [usize; 2] = [0, 1];

pub enum Stdio {
    Tty(Tty),
    Pipes(Pipes),
}

impl Stdio {
    /// `tty` is used only if the command is to have one.
    pub fn open(spec: &Spec, tty: io::Result<Tty>) -> io::Result<Self> {
        match &spec.pipes {
            None => tty?.take_for(spec).map(Self::Tty),
            Some(callers_socket) => Pipes::open(callers_socket).map(Self::Pipes),
        }
    }

    pub fn tty(&self) -> Option<&Tty> {
        if let Self::Tty(tty) = self { Some(tty) } else { None }
    }

    pub fn pipes(&mut self) -> Option<&mut Pipes> {
        if let Self::Pipes(pipes) = self { Some(pipes) } else { None }
    }

    /// The command's input, output and errors.
    pub fn commands_ends(&self) -> Option<[BorrowedFd<'_>; 3]> {
        match self {
            Self::Tty(tty) => Some([tty.slave.as_fd(); 3]),
            Self::Pipes(pipes) => pipes.commands_ends(),
        }
    }

    pub fn source(&self, stream: usize) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Tty(tty) => (stream == 0).then(|| tty.master.as_fd()),
            Self::Pipes(pipes) => pipes.source(stream),
        }
    }

    /// The source of a stream, if more of it is wanted now.
    pub fn awaited(&self, stream: usize) -> Option<RawFd> {
        let is_held_up = matches!(self, Self::Pipes(pipes) if !pipes.has_room(stream));
        self.source(stream).filter(|_| !is_held_up).map(|source| source.as_raw_fd())
    }

    /// What has to become writable before more can be read.
    pub fn blocked(&self) -> Vec<RawFd> {
        if let Self::Pipes(pipes) = self { pipes.blocked().collect() } else { Vec::new() }
    }
}
