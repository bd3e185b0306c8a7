//! Typing into a terminal.

use std::time::{Duration, Instant};

use termd_agents::Profile;
use termd_core::Identity;
use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_core::terminal::TerminalEvent;
use termd_output::escapes::keys;
use termd_proto::{Error, Result};

use super::Windows;
use crate::process::pty::{LineMode, MAX_LINE, Master, writable, write_some};
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::{Handle, Typing};
use crate::supervisor::tasks::blocking;

/// A line must change by more than this to be worth a write. Typing at a prompt rarely is, so no password leaves its length.
const LINE_SLACK: usize = 128;

/// Some programs take an Enter within 120 ms of a burst of keys for a part of a paste.
const ENTER_DELAY: Duration = Duration::from_millis(150);
/// How long a program gets to read the text before that delay begins, and how often that is checked.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const READ_POLL: Duration = Duration::from_millis(5);

pub struct Input {
    pub text: Vec<u8>,
    /// Whether the text is a paste, to a program that has asked to be told.
    pub paste: bool,
    pub keys: Vec<String>,
    pub eof: bool,
}

pub struct Sent {
    pub terminal: TerminalId,
    /// How many the pty took.
    pub bytes: usize,
    /// The end of the log just before.
    pub offset: Offset,
}

impl Windows {
    pub async fn send_input(&self, caller: &Caller, terminal: &str, input: Input) -> Result<Sent> {
        let handle = self.naming.handle(caller, terminal, Access::Change).await?;
        let shows_chat = self.state.read().chat_in(handle.id()).is_some();
        let ends_in_enter = input.keys.first().is_some_and(|key| key.eq_ignore_ascii_case("enter"));
        let is_from_agent = caller.for_agent || !self.state.read().agents().is_empty();
        let agent = if ends_in_enter || is_from_agent { self.agent_at_keyboard(&handle).await } else { None };
        if (shows_chat || agent.is_some()) && self.naming.is_on_agents_side(caller).await {
            return Err(Error::refused(format!(
                "{} is an agent's terminal, which no agent may type into; nothing was sent",
                handle.id()
            ))
            .hint("keys there could answer a permission prompt; ask the user"));
        }
        let is_prompt = ends_in_enter && input.text.len() > 1 && !input.text.iter().any(u8::is_ascii_control);
        let input =
            Input { paste: input.paste || is_prompt && agent.is_some_and(|agent| agent.control.needs_paste), ..input };
        let needs_modes = input.paste || !input.keys.is_empty();
        let modes = if needs_modes { handle.fully_scanned().await } else { Default::default() };
        let keys =
            input.keys.iter().map(|key| keys::encode(key, modes.application_cursor)).collect::<Result<Vec<_>>>()?;
        let is_bracketed = input.paste && modes.bracketed_paste && !input.text.is_empty();
        let mut bytes = if is_bracketed { keys::bracket(&input.text) } else { input.text };

        let mut typing = handle.lock_typing().await?;
        let (pty, offset, mut written) = (handle.unpaused_master()?, handle.log_end(), 0);
        for key in keys {
            if key == b"\r" && pty.line_mode().is_none() {
                written += self.type_text(&handle, &mut typing, std::mem::take(&mut bytes)).await?;
                wait_before_enter(&pty, &mut typing).await;
            }
            bytes.extend(key);
        }
        let ends_in_text = input.keys.is_empty() && !bytes.is_empty();
        written += self.write(&handle, &mut typing.open_line, bytes, input.eof).await?;
        typing.last_text = ends_in_text.then(Instant::now);
        Ok(Sent { terminal: handle.id().clone(), bytes: written, offset })
    }

    /// The profile of the program that leads the terminal's foreground job, if it is an agent.
    async fn agent_at_keyboard(&self, handle: &Handle) -> Option<&'static Profile> {
        let (leader, table) = (handle.foreground(None).ok()??, self.state.processes());
        termd_agents::profile(blocking(move || table.program(&table.inspect(leader)?).agent).await?)
    }

    /// Whether a key that is typed now goes to this process, and is read at once.
    pub async fn has_keyboard(&self, handle: &Handle, process: Identity) -> bool {
        let table = self.state.processes();
        let group = blocking(move || table.current(process).map(|it| it.group)).await;
        handle
            .unpaused_master()
            .is_ok_and(|pty| group.is_some() && pty.foreground() == group && pty.line_mode().is_none())
    }

    async fn type_text(&self, handle: &Handle, typing: &mut Typing, text: Vec<u8>) -> Result<usize> {
        let written = self.write(handle, &mut typing.open_line, text, false).await?;
        typing.last_text = (written > 0).then(Instant::now).or(typing.last_text);
        Ok(written)
    }

    pub async fn type_into(&self, handle: &Handle, bytes: Vec<u8>) -> Result<usize> {
        self.write(handle, &mut handle.lock_typing().await?.open_line, bytes, false).await
    }

    /// Writes all the bytes, for as long as that takes. Only this caller, and others typing after it, wait.
    async fn write(&self, handle: &Handle, line: &mut usize, mut bytes: Vec<u8>, eof: bool) -> Result<usize> {
        let pty = handle.unpaused_master()?;
        let mode = pty.line_mode();
        *line = mode.as_ref().map_or(Ok(0), |mode| open_line(mode, *line, &bytes))?;
        if eof {
            // After an unfinished line, the first EOF character only hands that line over.
            let presses = if std::mem::take(line) > 0 { 2 } else { 1 };
            bytes.extend(std::iter::repeat_n(mode.map_or(4, |mode| mode.eof), presses));
        }
        self.remember_line(handle, *line);
        let failed = |error| Error::failed(format!("cannot write to {}: {error}", handle.id()));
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
        self.state.update_always(|change| {
            if change.live(handle.id()).is_some_and(|live| length.abs_diff(live.record().open_line()) > LINE_SLACK) {
                change.apply(handle.id(), TerminalEvent::LineGrew(length));
            }
        });
    }
}

/// So that an Enter arrives in a read of its own, and well after the text before it.
async fn wait_before_enter(pty: &Master, typing: &mut Typing) {
    let Some(mut last_seen) = typing.last_text.take() else { return };
    let began = Instant::now();
    // The kernel hands input on to the program a moment after it was written.
    tokio::time::sleep(READ_POLL.saturating_sub(last_seen.elapsed())).await;
    while pty.has_unread_input() && began.elapsed() < READ_TIMEOUT {
        tokio::time::sleep(READ_POLL).await;
        last_seen = Instant::now();
    }
    tokio::time::sleep(ENTER_DELAY.saturating_sub(last_seen.elapsed())).await;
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
