//! Streaming one terminal's log, as bytes or as plain text.

use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_output::log::{self, Cursor};
use termd_output::text::reader::{self, Reader};
use termd_output::text::recent::Lines;
use termd_proto::Result;

use super::{Logs, successor};
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// A follower is shown an unfinished line, such as a prompt, once it has stood this long.
const SETTLE: Duration = Duration::from_millis(100);
/// Text is sent in pieces of at most this size, however much one piece of the log has come to.
const MAX_TEXT: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct LogQuery {
    pub from: Offset,
    pub tail: Option<usize>,
    pub raw: bool,
    pub follow: bool,
    pub follow_restarts: bool,
}

#[derive(Default)]
pub struct LogPiece {
    pub terminal: Option<TerminalId>,
    pub text: String,
    /// This takes the place of the text where raw bytes were asked for.
    pub data: Vec<u8>,
    pub next_offset: Offset,
    /// How many bytes just before this piece are no longer in the log.
    pub dropped_bytes: u64,
}

struct TextStream {
    handle: Arc<Handle>,
    reader: Reader,
    /// How many lines are still to be left out, as they come before the tail.
    skipped: usize,
    /// The part of the unfinished line that the client already has.
    shown: String,
    outbox: Outbox<LogPiece>,
}

impl Logs {
    pub async fn read_log(
        &'static self,
        caller: &Caller,
        terminal: &str,
        query: LogQuery,
        outbox: Outbox<LogPiece>,
    ) -> Result<()> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Read).await?;
        let following = handle.follow_log().await?;
        tokio::spawn(async move {
            let (_following, mut handle, mut query) = (following, handle, query);
            loop {
                match query.raw {
                    true => stream_bytes(&handle, query, &outbox).await?,
                    false => self.stream_text(handle.clone(), query, outbox.clone()).await?,
                }
                if !(query.follow && query.follow_restarts) {
                    return Some(());
                }
                let next = successor::arrival(self.state, handle.id()).await?;
                (handle, query) =
                    (self.state.read().handle(&next).ok()?, LogQuery { from: Offset::START, tail: None, ..query });
            }
        });
        Ok(())
    }

    async fn stream_text(&self, handle: Arc<Handle>, query: LogQuery, outbox: Outbox<LogPiece>) -> Option<()> {
        let (source, end) = (handle.source(), handle.log_end());
        let from = query.from.min(end);
        let begin = move || {
            let tail = query.tail.map(|lines| reader::tail(&source, from..end, lines, count_lines));
            match tail.filter(|tail| tail.count > 0) {
                Some(tail) => (Reader::at(&source, tail.from), tail.skipped),
                None => {
                    let mut reader = Reader::after(&source, tail.map_or(from, |_| end));
                    reader.transcript.drop_unfinished();
                    (reader, 0)
                }
            }
        };
        let (reader, skipped) = self.readers.run(begin).await;
        TextStream { handle, reader, skipped, shown: String::new(), outbox }.run(end, query.follow).await
    }
}

async fn stream_bytes(handle: &Handle, query: LogQuery, outbox: &Outbox<LogPiece>) -> Option<()> {
    let mut end = handle.log_end();
    let from = query
        .tail
        .map_or(query.from.min(end), |lines| log::tail_start(handle.folder(), query.from.min(end), end, lines));
    let mut cursor = Cursor::new(handle.folder(), from);
    send(handle, outbox, LogPiece { next_offset: from, ..Default::default() }).await?;
    loop {
        while let Some(piece) = cursor.read(end) {
            let (data, dropped_bytes, next_offset) = (piece.bytes, piece.dropped, cursor.offset);
            send(handle, outbox, LogPiece { data, dropped_bytes, next_offset, ..Default::default() }).await?;
        }
        let status = tokio::select! {
            status = handle.until(|status| status.log_end > end), if query.follow => status,
            () = outbox.closed(), if query.follow => return None,
            else => return Some(()),
        };
        if status.log_end <= end {
            return Some(());
        }
        end = status.log_end;
    }
}

async fn send(handle: &Handle, outbox: &Outbox<LogPiece>, piece: LogPiece) -> Option<()> {
    outbox.send(Ok(LogPiece { terminal: Some(handle.id().clone()), ..piece })).await.ok()?;
    tokio::task::yield_now().await;
    Some(())
}

impl TextStream {
    async fn run(mut self, end: Offset, follow: bool) -> Option<()> {
        self.read_to(end).await?;
        self.show_unfinished().await?;
        let mut settled = true;
        while follow && !(self.handle.now().has_ended() && self.reader.offset() >= self.handle.now().log_end) {
            let (handle, outbox, offset) = (self.handle.clone(), self.outbox.clone(), self.reader.offset());
            tokio::select! {
                status = handle.until(|status| status.log_end > offset) => {
                    self.reader.transcript.resize(status.size);
                    self.read_to(status.log_end).await?;
                    settled = self.reader.transcript.unfinished() == self.shown;
                }
                () = tokio::time::sleep(SETTLE), if !settled => settled = self.show_unfinished().await.map(|()| true)?,
                () = outbox.closed() => return None,
            }
        }
        if settled { Some(()) } else { self.show_unfinished().await }
    }

    async fn read_to(&mut self, end: Offset) -> Option<()> {
        while let Some(dropped_bytes) = self.reader.advance(end) {
            let (is_last, transcript) = (self.reader.offset() >= end, &mut self.reader.transcript);
            let lines = if is_last { transcript.take_all() } else { transcript.take_final() };
            self.show_lines(lines.text, dropped_bytes).await?;
        }
        Some(())
    }

    async fn show_lines(&mut self, mut text: String, dropped_bytes: u64) -> Option<()> {
        self.skipped -= drop_lines(&mut text, self.skipped);
        if !text.is_empty() {
            text = news(&std::mem::take(&mut self.shown), text);
        } else if dropped_bytes == 0 {
            tokio::task::yield_now().await;
            return Some(());
        }
        self.send(text, dropped_bytes, self.reader.start_of_unsent(0)).await
    }

    async fn show_unfinished(&mut self) -> Option<()> {
        let line = self.reader.transcript.unfinished();
        let text = news(&std::mem::replace(&mut self.shown, line.clone()), line);
        self.send(text, 0, self.reader.resume_at()).await
    }

    async fn send(&mut self, mut text: String, mut dropped_bytes: u64, next_offset: Offset) -> Option<()> {
        loop {
            let rest = text.split_off(text.floor_char_boundary(MAX_TEXT));
            send(&self.handle, &self.outbox, LogPiece { text, dropped_bytes, next_offset, ..Default::default() })
                .await?;
            if rest.is_empty() {
                return Some(());
            }
            (text, dropped_bytes) = (rest, 0);
        }
    }
}

fn count_lines(lines: &Lines, is_unfinished: bool) -> usize {
    memchr::memchr_iter(b'\n', lines.text.as_bytes()).count() + usize::from(is_unfinished && !lines.text.is_empty())
}

/// Takes up to this many lines off the start of the text, and says how many there were.
fn drop_lines(text: &mut String, most: usize) -> usize {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).take(most);
    let (count, length) = ends.fold((0, 0), |(count, _), at| (count + 1, at + 1));
    // What is left may be the start of a long line that is to go too.
    text.drain(..if count < most { text.len() } else { length });
    count
}

/// What a client that has `shown` still lacks of `text`. What was shown cannot be redrawn, only followed.
fn news(shown: &str, text: String) -> String {
    match text.strip_prefix(shown) {
        Some(_) if shown.is_empty() => text,
        Some(rest) => rest.into(),
        None => format!("\n{text}"),
    }
}
