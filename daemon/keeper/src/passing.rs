//! Bytes with at most one descriptor, over a Unix socket: the pty master one way, and a window the other.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Result;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

/// Returns how many bytes were sent. The descriptor goes with the first.
pub fn send(socket: impl AsFd, bytes: &[u8], descriptor: Option<BorrowedFd<'_>>) -> Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::empty())
}

/// Returns how many bytes were read. A descriptor that came with them replaces `passed`, and is closed on exec.
pub fn receive(socket: impl AsFd, buffer: &mut [u8], passed: &mut Option<OwnedFd>) -> Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let length = rustix::net::recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut control, flags)?.bytes;
    if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() {
        *passed = descriptors.next();
        #[cfg(not(target_os = "linux"))]
        if let Some(descriptor) = passed {
            rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
        }
    }
    Ok(length)
}
