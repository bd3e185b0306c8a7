//! A client's own terminal, which it has asked the daemon to write for it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, Mode, OFlags};

pub struct Window {
    tty: OwnedFd,
}

impl AsFd for Window {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.tty.as_fd()
    }
}

impl Window {
    /// The terminal that is both standard input and standard output of the process. It takes /proc, so Linux.
    pub fn of(pid: i32) -> Option<Self> {
        let [input, output] = [0, 1].map(|fd| format!("/proc/{pid}/fd/{fd}"));
        // Opening /dev/tty or /dev/ptmx again would give some other terminal.
        let device = |path: &str| {
            // The link comes first: a stat of any other file could wait for a mount that does not answer.
            std::fs::read_link(path).ok()?.to_str()?.strip_prefix("/dev/pts/")?.parse::<u32>().ok()?;
            let stat = rustix::fs::stat(path).ok()?;
            (FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice).then_some((stat.st_dev, stat.st_rdev))
        };
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let tty =
            (device(&input)? == device(&output)?).then(|| rustix::fs::open(&input, flags, Mode::empty()))?.ok()?;
        Some(Self { tty })
    }

    pub async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match super::pty::write_some(&self.tty, bytes)? {
                0 => super::pty::writable(&self.tty).await?,
                written => {
                    bytes = &bytes[written..];
                    // The kernel hands the bytes on from a worker thread, which should not wait for this one.
                    std::thread::yield_now();
                }
            }
        }
        Ok(())
    }
}
