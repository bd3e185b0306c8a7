//! A command's standard streams where it has no pty.
//!
//! A caller that wants them as its own listens on a socket, and passes three descriptors over it, each with one byte:
//! the command's input, and a pipe each for copies of its output and its errors. With no third, they share the
//! second. Later the byte 0 or 1 says that the
//! reader of that copy has gone. A caller that goes without a word is simply sent no more.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{Errno, ioctl_fionbio};

use crate::passing;

const CALLER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Pipes {
    /// Input, output and errors, for as long as the command may be run.
    commands_ends: Option<[OwnedFd; 3]>,
    streams: Vec<Stream>,
    caller: Option<UnixStream>,
}

struct Stream {
    /// Unset once nobody writes to it, or nobody is to.
    source: Option<OwnedFd>,
    copy: Option<OwnedFd>,
    /// What the copy had no room for. The source is not read meanwhile, so that a slow reader slows the program.
    unsent: Vec<u8>,
}

impl Stream {
    /// Returns the pipe, and the end that the command writes to.
    fn new(copy: Option<OwnedFd>) -> io::Result<(Self, OwnedFd)> {
        let (source, sink) = io::pipe()?;
        ioctl_fionbio(&source, true)?;
        copy.iter().try_for_each(|copy| ioctl_fionbio(copy, true))?;
        Ok((Self { source: Some(source.into()), copy, unsent: Vec::new() }, sink.into()))
    }
}

impl Pipes {
    /// With no caller, output and errors share a pipe, which keeps their order.
    pub fn open(callers_socket: &[u8]) -> io::Result<Self> {
        let caller =
            (!callers_socket.is_empty()).then(|| UnixStream::connect(OsStr::from_bytes(callers_socket))).transpose()?;
        let mut passed = [None, None, None];
        if let Some(caller) = &caller {
            caller.set_read_timeout(Some(CALLER_TIMEOUT))?;
            passed.iter_mut().try_for_each(|descriptor| passing::receive(caller, &mut [0], descriptor).map(drop))?;
            caller.set_nonblocking(true)?;
        }
        let [input, output, errors] = passed;
        let input = input.map_or_else(|| File::open("/dev/null").map(OwnedFd::from), Ok)?;
        let (output, output_sink) = Stream::new(output)?;
        let (errors, errors_sink) = errors.map(|copy| Stream::new(Some(copy))).transpose()?.unzip();
        let errors_sink = errors_sink.map_or_else(|| output_sink.try_clone(), Ok)?;
        let streams = [output].into_iter().chain(errors).collect();
        Ok(Self { commands_ends: Some([input, output_sink, errors_sink]), streams, caller })
    }

    pub fn commands_ends(&self) -> Option<[BorrowedFd<'_>; 3]> {
        self.commands_ends.as_ref().map(|ends| ends.each_ref().map(AsFd::as_fd))
    }

    /// After this, a stream ends when the last process that has it lets go.
    pub fn release_commands_ends(&mut self) {
        self.commands_ends = None;
    }

    pub fn source(&self, stream: usize) -> Option<BorrowedFd<'_>> {
        self.streams.get(stream)?.source.as_ref().map(AsFd::as_fd)
    }

    pub fn has_room(&self, stream: usize) -> bool {
        self.streams.get(stream).is_some_and(|stream| stream.unsent.is_empty())
    }

    /// The copies that have bytes waiting.
    pub fn blocked(&self) -> impl Iterator<Item = RawFd> {
        self.streams.iter().filter(|it| !it.unsent.is_empty()).filter_map(|it| Some(it.copy.as_ref()?.as_raw_fd()))
    }

    pub fn pass_on(&mut self, stream: usize, bytes: &[u8], has_ended: bool) {
        let stream = &mut self.streams[stream];
        if stream.copy.is_some() {
            stream.unsent.extend_from_slice(bytes);
        }
        stream.source.take_if(|_| has_ended);
        self.flush();
    }

    pub fn flush(&mut self) {
        let mut is_broken = false;
        for stream in &mut self.streams {
            match stream
                .copy
                .as_ref()
                .filter(|_| !stream.unsent.is_empty())
                .map(|it| rustix::io::write(it, &stream.unsent))
            {
                Some(Ok(written)) => drop(stream.unsent.drain(..written)),
                None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
                Some(Err(_)) => (stream.copy, stream.unsent, is_broken) = (None, Vec::new(), true),
            }
            stream.copy.take_if(|_| stream.source.is_none() && stream.unsent.is_empty());
        }
        if is_broken {
            self.break_streams_without_reader();
        }
    }

    /// The program then gets SIGPIPE or EPIPE, as it would without termd.
    fn break_streams_without_reader(&mut self) {
        let mut said = [0; 2];
        let length = self.caller.as_ref().and_then(|mut caller| caller.read(&mut said).ok()).unwrap_or(0);
        for &stream in &said[..length] {
            if let Some(stream) = self.streams.get_mut(usize::from(stream)) {
                stream.source = None;
            }
        }
    }
}
