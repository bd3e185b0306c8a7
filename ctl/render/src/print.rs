//! Writing to standard output and standard error.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::Serialize;
use termd_client::Result;

/// Whether `--json` was given. It holds for all that the process prints.
static WANTS_JSON: AtomicBool = AtomicBool::new(false);

/// Prints a line on standard output.
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => {
        $crate::print(format!("{}\n", format_args!($($format)*)))
    };
}

/// Prints a line on standard error, for people rather than scripts.
#[macro_export]
macro_rules! remark {
    ($($format:tt)*) => {{
        let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{}\n", format_args!($($format)*)).as_bytes());
    }};
}

/// As `remark`, but only if standard error is a terminal: a script has no use for it.
#[macro_export]
macro_rules! aside {
    ($($format:tt)*) => {
        if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            $crate::remark!($($format)*);
        }
    };
}

/// Writes to standard output. A reader that has gone, as `head` does, ends the program quietly.
pub fn print(text: impl AsRef<[u8]>) {
    match write(text.as_ref()) {
        Ok(()) => {}
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(141),
        Err(error) => {
            remark!("error: cannot write the output: {error}");
            std::process::exit(1)
        }
    }
}

pub fn write(bytes: &[u8]) -> io::Result<()> {
    write_to(io::stdout().as_fd(), bytes)
}

/// It waits for room even where another program has made the descriptor non-blocking.
pub fn write_to(sink: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None)),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub fn json(value: &impl Serialize) {
    say!("{}", json_text(value));
}

pub fn json_text(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).unwrap_or_default();
    // JSON allows DEL and the C1 controls as they are, and terminals act on some of them.
    let escape =
        |letter: char| if letter.is_control() { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() };
    if text.contains(char::is_control) { text.chars().map(escape).collect() } else { text }
}

pub fn set_wants_json(wanted: bool) {
    WANTS_JSON.store(wanted, Ordering::Relaxed);
}

pub fn wants_json() -> bool {
    WANTS_JSON.load(Ordering::Relaxed)
}

/// Prints a result as JSON or for people, and succeeds.
pub fn show(value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<u8> {
    if wants_json() {
        json(value);
    } else {
        print(for_people());
    }
    Ok(0)
}

/// As `show`, for an object with one key.
pub fn show_as(key: &str, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<u8> {
    show(&std::collections::BTreeMap::from([(key, value)]), for_people)
}
