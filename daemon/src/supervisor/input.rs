//! Typing into a terminal, resizing it, and signalling its foreground.

use std::sync::atomic::Ordering;

use termd_proto::{Error, Result, v1};

use super::live::Handle;
use super::resolve::Access;
use super::{Caller, Supervisor, blocking};
use crate::model::terminal::Size;
use crate::output::keys;
use crate::output::marks::Marks;
use crate::process::pty::{LineMode, MAX_LINE, writable, write_some};
use crate::process::{self, signals};

/// A line must change by more than this to be worth a write. Typing at a prompt rarely is, so no password leaves its length.
const LINE_SLACK: usize = 128;

impl Supervisor {
    pub async fn send_input(
        &self,
        caller: &Caller,
        terminal: &str,
        mut bytes: Vec<u8>,
        keys: &[String],
        eof: bool,
    ) -> Result<v1::SendInputResponse> {
        let handle = self.find(caller, terminal, Access::Change)?;
        for key in keys {
            bytes.extend(keys::encode(key, handle.application_cursor.load(Ordering::Relaxed))?);
        }
        let written_bytes = self.type_into(&handle, bytes, eof).await? as u64;
        Ok(v1::SendInputResponse { written_bytes, terminal_id: handle.id.0.clone() })
    }

    /// Writes all the bytes, for as long as that takes. Only this caller, and others typing after it, wait.
    pub(super) async fn type_into(&self, handle: &Handle, mut bytes: Vec<u8>, eof: bool) -> Result<usize> {
        let mut line = handle.typing.lock().await;
        let pty = handle.awake_pty()?;
        let mode = pty.line_mode();
        *line = mode.as_ref().map_or(Ok(0), |mode| open_line(mode, *line, &bytes))?;
        if eof {
            // After an unfinished line, the first EOF character only hands that line over.
            let presses = if std::mem::take(&mut *line) > 0 { 2 } else { 1 };
            bytes.extend(std::iter::repeat_n(mode.map_or(4, |mode| mode.eof), presses));
        }
        self.remember_line(handle, *line);
        let failed = |error| Error::failed(format!("cannot write to {}: {error}", handle.id));
        let mut rest = &bytes[..];
        loop {
            rest = &rest[write_some(&pty.0, rest).map_err(failed)?..];
            if rest.is_empty() {
                return Ok(bytes.len());
            }
            tokio::select! {
                biased;
                _ = handle.ended() => {
                    let error = handle.ended_error();
                    return Err(Error { message: format!("{} with {} bytes unsent", error.message, rest.len()), ..error });
                }
                room = writable(&pty.0) => room.map_err(failed)?,
            }
        }
    }

    /// Stores the length of a long unfinished line, so that the next daemon too can refuse what the tty would cut.
    fn remember_line(&self, handle: &Handle, length: usize) {
        let mut state = self.lock();
        let Some(stored) = state.live.get_mut(&handle.id).map(|live| &mut live.record.open_line) else { return };
        if length.abs_diff(*stored) > LINE_SLACK {
            *stored = length;
            state.save([&handle.id]);
        }
    }

    pub async fn resize(&self, caller: &Caller, terminal: &str, size: Size) -> Result<v1::Screen> {
        let handle = self.find(caller, terminal, Access::Change)?;
        self.set_size(&handle, size)?;
        Ok(super::screens::read(handle, None).await.screen.unwrap_or_default())
    }

    pub(super) fn set_size(&self, handle: &Handle, size: Size) -> Result<()> {
        let (pty, old) = (handle.open_pty()?, handle.pulse.borrow().size);
        if size == old {
            return Ok(());
        }
        // Marked first, so that whatever the program draws in reply is replayed at the new size.
        Marks::update(&handle.folder, |marks| marks.resize(handle.log_end(), old, size));
        pty.resize(size).map_err(|error| Error::failed(format!("cannot resize {}: {error}", handle.id)))?;
        let mut state = self.lock();
        if let Some(live) = state.live.get_mut(&handle.id) {
            live.record.size = size;
        }
        state.save([&handle.id]);
        state.announce(&handle.id);
        Ok(())
    }

    pub async fn signal(&self, caller: &Caller, terminal: &str, signal: i32) -> Result<()> {
        self.signal_foreground(&*self.find(caller, terminal, Access::Change)?, signal).await
    }

    pub(super) async fn signal_foreground(&self, handle: &Handle, signal: i32) -> Result<()> {
        let (foreground, group) = (handle.awake_pty()?.foreground(), handle.group.clone());
        // A suspended command may have lost the foreground to a job of its own, and CONT is for it too.
        let suspended = self
            .lock()
            .live
            .get(&handle.id)
            .filter(|live| live.suspended && signal == libc::SIGCONT)
            .and_then(|live| live.record.started);
        // Each member is signalled by its identity: the group's number alone could be a stranger's by now.
        let results: Vec<_> = blocking(move || {
            let mut members = group.lock().list().members;
            members.retain(|member| {
                Some(member.group) == foreground || suspended.is_some_and(|command| command.pid == member.group)
            });
            members.iter().rev().map(|member| process::signal(member.id, signal)).collect()
        })
        .await;
        match results.iter().find_map(|result| result.as_ref().err()) {
            _ if results.iter().any(Result::is_ok) => Ok(()),
            Some(error) => Err(Error::failed(format!("the foreground of {}: {}", handle.id, signals::refusal(error)))),
            None => Err(Error::refused(format!("{} has no foreground process", handle.id))
                .hint("`termctl stop` reaches what lingers")),
        }
    }
}

/// The length of the line that is unfinished after these bytes, unless the tty would cut one short.
fn open_line(mode: &LineMode, length: usize, bytes: &[u8]) -> Result<usize> {
    bytes.iter().try_fold(length, |length, byte| match length {
        _ if mode.breaks.contains(byte) => Ok(0),
        _ if *byte == mode.erase => Ok(length.saturating_sub(1)),
        ..MAX_LINE => Ok(length + 1),
        _ => Err(Error::refused(format!(
            "the terminal is in canonical mode, where a line holds at most {MAX_LINE} bytes; nothing was sent"
        ))
        .hint("send shorter lines, use a file, or have the program run `stty -icanon` first")),
    })
}
