//! Adding to a record what clients are told besides.

use std::collections::HashMap;
use std::sync::Arc;

use termd_proto::Result;

use super::{Live, State};
use crate::model::limits;
use crate::model::page::Weight;
use crate::model::terminal::Terminal;
use crate::model::thread::{Question, Thread};
use crate::model::turn::Turn;
use crate::model::views::{TerminalView, ThreadView, TurnView};

impl State {
    /// The record may be older than the terminal's present one, or that of an ended terminal.
    pub fn terminal_view(&self, record: &Arc<Terminal>) -> TerminalView {
        match self.live(&record.id) {
            Some(live) => self.live_view(live),
            None => TerminalView {
                record: record.clone(),
                state: record.state(false),
                preview: record.preview.clone(),
                ports: Vec::new(),
                pause_tokens: Vec::new(),
                title: record.title.clone(),
                last_output: record.last_output.filter(|_| record.log_end.0 > 0),
                viewers: Vec::new(),
                usage: None,
                foreground: None,
            },
        }
    }

    pub fn live_view(&self, live: &Live) -> TerminalView {
        TerminalView {
            record: live.record.clone(),
            state: live.state(),
            preview: live.transient.preview.clone(),
            ports: live.transient.ports.clone(),
            pause_tokens: self.pauses_of(&live.record).iter().map(|pause| pause.token.clone()).collect(),
            title: live.transient.title.clone(),
            last_output: Some(live.handle().now())
                .filter(|status| status.log_end.0 > 0)
                .and_then(|status| status.last_output),
            viewers: live.transient.viewers.iter().map(|viewing| viewing.pid).collect(),
            usage: None,
            foreground: None,
        }
    }

    /// A function that shows threads. It counts terminals once for all of them.
    pub fn thread_viewer(&self) -> impl Fn(Thread) -> Result<ThreadView> {
        let mut terminals = HashMap::new();
        for thread in self.all_live().filter_map(|live| live.record.thread.as_ref()) {
            *terminals.entry(thread).or_insert(0) += 1;
        }
        move |thread| {
            let activity = self.store.activity(&thread.id)?;
            let questions = if activity.questions > 0 { self.store.open_questions_of(&thread.id)? } else { Vec::new() };
            Ok(ThreadView {
                activity,
                question: questions.into_iter().next().map(Question::shortened),
                paused: !self.pauses.is_empty() && !self.pauses_at(&self.thread_place(&thread)?).is_empty(),
                live_terminals: terminals.get(&thread.id).copied().unwrap_or(0),
                host: self
                    .agent_of(&thread.id)
                    .and_then(|agent| agent.host.clone())
                    .filter(|id| self.live(id).is_some()),
                thread,
            })
        }
    }

    /// With as many of its latest notes as fit a page.
    pub fn turn_view(&self, turn: Turn) -> Result<TurnView> {
        let mut notes = self.store.notes(turn.id)?;
        let mut bytes = 0;
        let last_omitted = notes.iter().rposition(|note| {
            bytes += note.weight();
            bytes > limits::PAGE_BYTES
        });
        let omitted_notes = last_omitted.map_or(0, |last| last + 1);
        Ok(TurnView { turn, notes: notes.split_off(omitted_notes), omitted_notes })
    }
}
