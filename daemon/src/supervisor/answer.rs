//! Reading each terminal's output as it comes, to answer its queries and checkpoint its modes.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use termd_keeper::protocol::Order;

use super::live::Handle;
use super::{Supervisor, blocking};
use crate::model::offset::Offset;
use crate::output::log::Cursor;
use crate::output::marks::Marks;
use crate::output::modes::Modes;
use crate::output::queries::{Query, classify};
use crate::output::replay;
use crate::output::tokens::{Token, Tokenizer};

/// More output than this within one period is a flood, and is heard of once a period.
const FLOOD: u64 = 16 << 10;
const PERIOD: Duration = Duration::from_millis(8);
/// For one piece of the log. A pty's input queue could not hold the answers to more.
const MAX_QUERIES: usize = 512;

impl Supervisor {
    pub(super) async fn answer_queries(&'static self, handle: Arc<Handle>, answered: Offset) {
        let stride = replay::stride(self.settings.config.log_limit);
        let (at, mut checkpoint) = Marks::load(&handle.folder).modes.pop().unwrap_or_default();
        let mut cursor = Cursor::new(&handle.folder, at.max(handle.now().log_end.minus(4 * stride)));
        let (mut tokenizer, mut modes, mut checked_at) = (Tokenizer::default(), Modes::default(), cursor.offset);
        tokenizer.feed(checkpoint.as_bytes(), |token, _| {
            if let Token::Sequence(sequence) = token {
                modes.follow(sequence);
            }
        });

        let mut period = (Instant::now(), cursor.offset);
        loop {
            // Attached clients get the output first.
            tokio::task::yield_now().await;
            let end = handle.now().log_end;
            while let Some(piece) = cursor.read(end) {
                let mut queries = Vec::new();
                tokenizer.feed(&piece.bytes, |token, following| {
                    let Token::Sequence(sequence) = token else { return };
                    let offset = cursor.offset.minus(following as u64);
                    modes.follow(sequence);
                    if offset > answered && queries.len() < MAX_QUERIES {
                        queries.extend(classify(sequence).map(|query| (offset, query)));
                    }
                });
                handle.application_cursor.store(modes.application_cursor(), Ordering::Relaxed);
                if !queries.is_empty() {
                    let handle = handle.clone();
                    blocking(move || answer(&handle, queries)).await;
                }
                if cursor.offset.since(checked_at) >= stride {
                    checked_at = cursor.offset;
                    if std::mem::replace(&mut checkpoint, modes.sequences()) != checkpoint {
                        let mark = (cursor.offset.minus(tokenizer.pending()), checkpoint.clone());
                        Marks::update(&handle.folder, |marks| marks.modes.push(mark));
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
            if handle.until(|pulse| pulse.log_end > end).await.has_ended() {
                return;
            }
        }
    }
}

/// Answers go through the keeper, which remembers the last one, so that no crash can make one go twice.
fn answer(handle: &Handle, queries: Vec<(Offset, Query)>) {
    for (offset, query) in queries {
        let answer = match query {
            Query::Fixed(answer) => Some(answer.to_owned()),
            Query::Screen => handle.replay.lock().at(offset, handle.now().size, |screen, _| screen.answer.clone()),
            Query::Unanswered => None,
        };
        if let Some(answer) = answer {
            handle.tell(&[Order::Answer { offset: offset.0, bytes: answer.into() }]);
        }
    }
}
