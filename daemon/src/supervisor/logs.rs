//! Streaming a terminal's log, as bytes or as plain text.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_proto::{Result, v1};

use super::live::Handle;
use super::resolve::Access;
use super::{Caller, Outbox, Supervisor};
use crate::model::offset::Offset;
use crate::output::log::{self, Cursor};
use crate::output::plain::{self, Plain};

/// A follower is shown an unfinished line, such as a prompt, once it has stood this long.
const SETTLE: Duration = Duration::from_millis(100);

pub struct LogQuery {
    pub from: Offset,
    pub tail: Option<usize>,
    pub raw: bool,
    pub follow: bool,
}

struct Reader {
    handle: Arc<Handle>,
    cursor: Cursor,
    /// `None` for raw bytes.
    plain: Option<Plain>,
    /// The part of the unfinished line that the client already has.
    shown: String,
    outbox: Outbox<v1::ReadLogResponse>,
}

impl Supervisor {
    pub fn read_log(
        &self,
        caller: &Caller,
        terminal: &str,
        query: LogQuery,
        outbox: Outbox<v1::ReadLogResponse>,
    ) -> Result<()> {
        let handle = self.find(caller, terminal, Access::Read)?;
        let end = handle.log_end();
        let from = query.from.min(end);
        let from = query.tail.map_or(from, |lines| tail_start(&handle.folder, from..end, lines, query.raw));
        let (cursor, plain) = (Cursor::new(&handle.folder, from), (!query.raw).then(Plain::default));
        tokio::spawn(Reader { handle, cursor, plain, shown: String::new(), outbox }.run(end, query.follow));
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
                pulse = handle.until(|pulse| pulse.log_end > offset) => {
                    self.read_to(pulse.log_end).await?;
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
            let mut message = v1::ReadLogResponse { dropped_bytes: piece.dropped, ..Default::default() };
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
        self.send(v1::ReadLogResponse { text, ..Default::default() }).await
    }

    async fn send(&self, message: v1::ReadLogResponse) -> Option<()> {
        let next_offset = self.cursor.offset.minus(self.plain.as_ref().map_or(0, Plain::pending)).0;
        self.outbox
            .send(Ok(v1::ReadLogResponse { next_offset, terminal_id: self.handle.id.0.clone(), ..message }))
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
