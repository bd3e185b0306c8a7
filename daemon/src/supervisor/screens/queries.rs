//! Reading each terminal's output as it comes, to reply to its queries and checkpoint its modes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use termd_core::offset::Offset;
use termd_core::terminal::Terminal;
use termd_keeper::protocol::Order;
use termd_output::escapes::modes::Modes;
use termd_output::escapes::queries::{Query, classify};
use termd_output::escapes::tokens::{Token, Tokenizer};
use termd_output::log::Cursor;
use termd_output::log::checkpoints::Checkpoints;
use termd_output::screen::replay;

use super::Screens;
use crate::supervisor::state::{Handle, Scanned, SharedState, Status};

/// More output than this within one period is a flood, and is read once a period.
const FLOOD: u64 = 16 << 10;
const PERIOD: Duration = Duration::from_millis(8);
/// The most that are answered in one piece of the log. A pty's input queue could not hold the replies to more.
const MAX_QUERIES: usize = 512;

impl Screens {
    /// Follows a terminal to its end. The queries up to `replied` have had their replies.
    pub async fn reply_to_queries(&'static self, state: &SharedState, handle: Arc<Handle>, replied: Offset) {
        let stride = replay::stride(self.log_limit);
        let (at, mut checkpoint) = Checkpoints::load(handle.folder()).modes.pop().unwrap_or_default();
        let mut cursor = Cursor::new(handle.folder(), at.max(handle.now().log_end.minus(4 * stride)));
        let (mut tokenizer, mut modes, mut checked_at) = (Tokenizer::default(), Modes::default(), cursor.offset);
        tokenizer.feed(checkpoint.as_bytes(), |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.follow(sequence);
            }
        });

        let (mut period, mut size) = ((Instant::now(), cursor.offset), handle.now().size);
        loop {
            // Attached clients get the output first.
            tokio::task::yield_now().await;
            let Status { log_end: end, size: new_size, .. } = handle.now();
            if new_size != size {
                // A resize ends the scrolling region.
                (size, modes.region) = (new_size, None);
            }
            while let Some(piece) = cursor.read(end) {
                let mut queries = Vec::new();
                tokenizer.feed(&piece.bytes, |token, following| {
                    let Token::Sequence(sequence) = token else { return };
                    let offset = cursor.offset.minus(following as u64);
                    modes.follow(sequence);
                    if offset > replied && queries.len() < MAX_QUERIES {
                        queries.extend(classify(sequence, &modes).map(|query| (offset, query)));
                    }
                });
                handle.set_scanned(Scanned {
                    end: cursor.offset,
                    title: modes.title().map(Into::into),
                    application_cursor: modes.application_cursor(),
                    bracketed_paste: modes.wants_bracketed_paste(),
                });
                if !queries.is_empty() {
                    self.reply_in_order(state, &handle, queries).await;
                }
                if cursor.offset.since(checked_at) >= stride {
                    checked_at = cursor.offset;
                    if std::mem::replace(&mut checkpoint, modes.sequences()) != checkpoint {
                        let mark = (cursor.offset.minus(tokenizer.pending()), checkpoint.clone());
                        Checkpoints::update(handle.folder(), |checkpoints| checkpoints.modes.push(mark));
                    }
                }
                if cursor.offset < end {
                    tokio::task::yield_now().await;
                }
            }
            if period.0.elapsed() > PERIOD {
                period = (Instant::now(), end);
            } else if end.since(period.1) > FLOOD {
                tokio::time::sleep(PERIOD).await;
                period = (Instant::now(), end);
            }
            handle.tell(&[Order::Watch { offset: end.0 }]);
            if handle.until(|status| status.log_end > end).await.has_ended() {
                return;
            }
        }
    }

    async fn reply_in_order(&'static self, state: &SharedState, handle: &Arc<Handle>, queries: Vec<(Offset, Query)>) {
        // A tab answers for itself.
        if state.read().live(handle.id()).is_some_and(|live| live.record().open_tab().is_some()) {
            return;
        } else if queries.iter().any(|(_, query)| matches!(query, Query::Window(_))) {
            handle.await_window().await;
        }
        let Some(record) = state.read().live(handle.id()).map(|live| live.record().clone()) else { return };
        if queries.iter().any(|(_, query)| matches!(query, Query::Screen)) {
            let handle = handle.clone();
            self.run(move || self.reply(&handle, &record, queries)).await;
        } else {
            self.reply(handle, &record, queries);
        }
    }

    /// Replies go through the keeper, which remembers the last one, so that no crash can make one go twice.
    fn reply(&self, handle: &Handle, record: &Terminal, queries: Vec<(Offset, Query)>) {
        for (offset, query) in queries {
            let reply = match query {
                Query::Fixed(reply) => Some(reply.to_owned()),
                Query::Screen => {
                    self.models.at(handle.folder(), offset, handle.now().size, |screen, _| screen.answer.clone())
                }
                Query::Window(query) => {
                    query.reply(&record.window().cloned().unwrap_or_default(), record.pixels, record.size)
                }
                Query::Unanswered => None,
            };
            if let Some(reply) = reply {
                handle.tell(&[Order::Answer { offset: offset.0, bytes: reply.into() }]);
            }
        }
    }
}
