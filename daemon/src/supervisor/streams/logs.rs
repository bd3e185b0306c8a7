//! Streaming a terminal's log, as bytes or as plain text.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_proto::Result;

use super::Streams;
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::output::log::{self, Cursor};
use crate::output::plain::{self, Plain};
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// A follower is shown an unfinished line, such as a prompt, once it has stood this long.
const SETTLE: Duration = Duration::from_millis(100);

pub struct LogQuery {
    pub from: Offset,
    pub tail: Option<usize>,
    pub raw: bool,
    pub follow: bool,
}

#[derive(Default)]
pub struct LogPiece {
    pub terminal: Option<TerminalId>,
    pub text: String,
    /// In place of the text, where raw bytes were asked for.
    pub data: Vec<u8>,
    pub next_offset: Offset,
    /// How many bytes just before this piece are no longer in the log.
    pub dropped_bytes: u64,
}

struct Reader {
    handle: Arc<Handle>,
    cursor: Cursor,
    /// `None` for raw bytes.
    plain: Option<Plain>,
    /// The part of the unfinished line that the client already has.
    shown: String,
    outbox: Outbox<LogPiece>,
}

impl Streams {
    pub async fn read_log(
        &self,
        caller: &Caller,
        terminal: &str,
        query: LogQuery,
        outbox: Outbox<LogPiece>,
    ) -> Result<()> {
        let handle = self.naming.handle(caller, terminal, Access::Read).await?;
        let following = self.adoption.follow_output(&handle).await?;
        let end = handle.log_end();
        let from = query.from.min(end);
        let from = query.tail.map_or(from, |lines| tail_start(handle.folder(), from..end, lines, query.raw));
        let (cursor, plain) = (Cursor::new(handle.folder(), from), (!query.raw).then(Plain::default));
        tokio::spawn(async move {
            Reader { handle, cursor, plain, shown: String::new(), outbox }.run(end, query.follow).await;
            drop(following);
        });
        Ok(())
    }
}

/// Where the last `lines` lines begin. In plain text, mere escapes after the last line's end are no line.
fn tail_start(folder: &Path, Range { start, end }: Range<Offset>, lines: usize, raw: bool) -> Offset {
    let is_blank = || {
        let last = log::tail_start(folder, start, end, 1);
        end.since(last) <= log::CHUNK as u64 && plain::text(folder, last..end).is_empty()
    };
    log::tail_start(folder, start, end, lines + usize::from(lines > 0 && !raw && is_blank()))
}

impl Reader {
    async fn run(mut self, end: Offset, follow: bool) -> Option<()> {
        self.read_to(end).await?;
        self.show_unfinished().await?;
        let mut settled = true;
        while follow && !(self.handle.now().has_ended() && self.cursor.offset >= self.handle.now().log_end) {
            let (handle, outbox, offset) = (self.handle.clone(), self.outbox.clone(), self.cursor.offset);
            tokio::select! {
                status = handle.until(|status| status.log_end > offset) => {
                    self.read_to(status.log_end).await?;
                    settled = self.plain.as_ref().is_none_or(|plain| plain.unfinished() == self.shown);
                }
                () = tokio::time::sleep(SETTLE), if !settled => settled = self.show_unfinished().await.map(|()| true)?,
                () = outbox.closed() => return None,
            }
        }
        if settled { Some(()) } else { self.show_unfinished().await }
    }

    async fn read_to(&mut self, end: Offset) -> Option<()> {
        while let Some(piece) = self.cursor.read(end) {
            let mut message = LogPiece { dropped_bytes: piece.dropped, ..Default::default() };
            match &mut self.plain {
                None => message.data = piece.bytes,
                Some(plain) => {
                    if piece.dropped > 0 {
                        plain.gap(&mut message.text);
                    }
                    plain.feed(&piece.bytes, &mut message.text);
                    if !message.text.is_empty() {
                        message.text = news(&std::mem::take(&mut self.shown), message.text);
                    } else if piece.dropped == 0 {
                        continue;
                    }
                }
            }
            self.send(message).await?;
        }
        Some(())
    }

    async fn show_unfinished(&mut self) -> Option<()> {
        let line = self.plain.as_ref().map(Plain::unfinished).unwrap_or_default();
        let text = news(&std::mem::replace(&mut self.shown, line.clone()), line);
        self.send(LogPiece { text, ..Default::default() }).await
    }

    async fn send(&self, message: LogPiece) -> Option<()> {
        let next_offset = self.cursor.offset.minus(self.plain.as_ref().map_or(0, Plain::pending));
        self.outbox
            .send(Ok(LogPiece { next_offset, terminal: Some(self.handle.id().clone()), ..message }))
            .await
            .ok()?;
        tokio::task::yield_now().await;
        Some(())
    }
}

/// What a client that has `shown` still lacks of `text`. What was shown cannot be redrawn, only followed.
fn news(shown: &str, text: String) -> String {
    match text.strip_prefix(shown) {
        Some(_) if shown.is_empty() => text,
        Some(rest) => rest.into(),
        None => format!("\n{text}"),
    }
}
