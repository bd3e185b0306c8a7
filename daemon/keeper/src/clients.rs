//! A connection from a daemon or a window. Nothing here ever blocks: a daemon that does not read just misses stale reports.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};

use crate::echo::{WindowOffsets, is_echo};
use crate::passing;
use crate::protocol::{Echoed, Message, Order, Report};

pub struct Client {
    stream: UnixStream,
    received: Vec<u8>,
    /// The descriptor that came with the orders last received.
    passed: Option<OwnedFd>,
    unsent: Vec<u8>,
    master_sent: bool,
    /// Where it wants the next output echoed, and for which viewer.
    window: Option<(OwnedFd, u64)>,
    /// Whether it has yet to hear of the latest change.
    pub needs_report: bool,
    /// It wants a report when the log passes this offset.
    pub watching: Option<u64>,
    /// The probe that it waits for, which has not been reaped.
    pub probe: Option<Pid>,
    pub closed: bool,
    pub is_tab: bool,
}

impl Client {
    pub fn accept(listener: &UnixListener) -> Option<Self> {
        Self::new(listener.accept().ok()?.0)
    }

    pub fn new(stream: UnixStream) -> Option<Self> {
        stream.set_nonblocking(true).ok()?;
        Some(Self {
            stream,
            received: Vec::new(),
            passed: None,
            unsent: Vec::new(),
            master_sent: false,
            window: None,
            needs_report: true,
            watching: None,
            probe: None,
            closed: false,
            is_tab: false,
        })
    }

    pub fn fd(&self) -> RawFd {
        self.stream.as_raw_fd()
    }

    pub fn has_unsent(&self) -> bool {
        self.needs_report || !self.unsent.is_empty()
    }

    pub fn reply(&mut self, message: &impl Message) {
        self.unsent.extend(message.encode());
    }

    /// A probe leads its process group, but only from a moment after its start.
    pub fn kill_probe(&self) {
        if let Some(probe) = self.probe {
            let _ = (process::kill_process(probe, Signal::KILL), process::kill_process_group(probe, Signal::KILL));
        }
    }

    /// The orders that have arrived whole.
    pub fn receive(&mut self) -> Vec<Order> {
        while self.read_chunk() {}
        let mut orders = Vec::new();
        loop {
            match Order::take(&mut self.received) {
                Ok(Some(order)) => orders.push(order),
                rest => {
                    self.closed |= rest.is_err();
                    break;
                }
            }
        }
        if self.received.is_empty() {
            self.received = Vec::new();
        }
        orders
    }

    /// Reads once, and says whether there may be more.
    fn read_chunk(&mut self) -> bool {
        let mut chunk = [0; 2048];
        match passing::receive(&self.stream, &mut chunk, &mut self.passed) {
            Ok(length @ 1..) => {
                self.received.extend_from_slice(&chunk[..length]);
                return length == chunk.len();
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.closed = true,
        }
        false
    }

    /// Takes the window that came with an [`Order::Echo`], unless there has been output since the daemon last looked.
    pub fn await_echo(&mut self, viewer: u64, offset: u64, log_end: u64, offsets: &mut WindowOffsets) {
        let shown = offsets.replace(viewer, offset);
        self.window = self.passed.take().filter(|_| offset == log_end).map(|window| (window, viewer));
        if self.window.is_none() {
            self.reply(&Echoed { length: shown.saturating_sub(offset) });
        }
    }

    /// Offers the output that begins at `offset` to the window, if one waits for it.
    pub fn echo(&mut self, output: &[u8], offset: u64, offsets: &mut WindowOffsets) {
        let Some((window, viewer)) = self.window.take().filter(|_| !self.closed) else { return };
        let length = if is_echo(output) { rustix::io::write(window, output).unwrap_or(0) as u64 } else { 0 };
        offsets.replace(viewer, offset + length);
        self.reply(&Echoed { length });
    }

    /// Sends the report if it is news; the first one carries the pty master.
    pub fn update(&mut self, report: &Report, master: Option<BorrowedFd<'_>>) {
        if self.watching.take_if(|offset| report.log_end > *offset).is_some() {
            self.needs_report = true;
        }
        if self.unsent.is_empty() && std::mem::take(&mut self.needs_report) {
            self.unsent = report.encode();
        }
        if self.unsent.is_empty() {
            return;
        }
        match passing::send(&self.stream, &self.unsent, master.filter(|_| !self.master_sent)) {
            Ok(sent) => {
                self.master_sent = true;
                self.unsent.drain(..sent);
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => self.closed = true,
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.kill_probe();
    }
}
