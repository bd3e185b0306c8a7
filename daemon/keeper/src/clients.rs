//! A connection from a daemon. Nothing here ever blocks: a daemon that does not read just misses stale reports.

use std::io::{ErrorKind, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::protocol::{Message, Order, Report};

pub struct Client {
    stream: UnixStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
    greeted: bool,
    /// Whether it has yet to hear of the latest change.
    pub stale: bool,
    /// It wants a report when the log passes this offset.
    pub watching: Option<u64>,
    pub closed: bool,
}

impl Client {
    pub fn accept(listener: &UnixListener) -> Option<Self> {
        let (stream, _) = listener.accept().ok()?;
        stream.set_nonblocking(true).ok()?;
        let (received, unsent) = (Vec::new(), Vec::new());
        Some(Self { stream, received, unsent, greeted: false, stale: true, watching: None, closed: false })
    }

    pub fn fd(&self) -> RawFd {
        self.stream.as_raw_fd()
    }

    pub fn is_behind(&self) -> bool {
        self.stale || !self.unsent.is_empty()
    }

    /// The orders that have arrived whole.
    pub fn receive(&mut self) -> Vec<Order> {
        let mut chunk = [0; 2048];
        loop {
            match self.stream.read(&mut chunk) {
                Ok(length) if length > 0 => {
                    self.received.extend_from_slice(&chunk[..length]);
                    if length == chunk.len() {
                        continue;
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => self.closed = true,
            }
            break;
        }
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

    /// Sends the report if it is news; the first one carries the pty master.
    pub fn update(&mut self, report: &Report, master: Option<BorrowedFd<'_>>) {
        if self.watching.take_if(|offset| report.log_end > *offset).is_some() {
            self.stale = true;
        }
        if self.unsent.is_empty() && std::mem::take(&mut self.stale) {
            self.unsent = report.encode();
        }
        if self.unsent.is_empty() {
            return;
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !self.greeted && master.is_some() {
            control.push(SendAncillaryMessage::ScmRights(master.as_slice()));
        }
        match rustix::net::sendmsg(&self.stream, &[IoSlice::new(&self.unsent)], &mut control, SendFlags::empty()) {
            Ok(sent) => {
                self.greeted = true;
                self.unsent.drain(..sent);
            }
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {}
            Err(_) => self.closed = true,
        }
    }
}
