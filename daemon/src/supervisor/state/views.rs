//! Adding to a record what clients are told besides.

use std::collections::HashMap;
use std::sync::Arc;

use termd_core::limits;
use termd_core::page::Weight;
use termd_core::terminal::Terminal;
use termd_core::thread::{Question, Thread};
use termd_core::turn::Turn;
use termd_core::views::{TerminalView, ThreadView, TurnView};
use termd_proto::Result;
use termd_proto::v1::Orphaned;

use super::{Live, State};

impl State {
    /// The record may be older than the terminal's present one, or that of an ended terminal.
    pub fn terminal_view(&self, record: &Arc<Terminal>) -> TerminalView {
        match self.live(&record.id) {
            Some(live) => self.live_view(live),
            None => TerminalView {
                record: record.clone(),
                state: record.state(false),
                preview: record.remains().preview.clone().filter(|_| !self.is_private(record)),
                ports: Vec::new(),
                udp_ports: Vec::new(),
                orphaned: Orphaned::Unspecified,
                branch: None,
                chat: None,
                pause_tokens: Vec::new(),
                title: record.remains().title.clone(),
                last_output: record.remains().last_output.filter(|_| record.remains().log_end.0 > 0),
                viewers: Vec::new(),
                usage: None,
                foreground: None,
            },
        }
    }

    /// Whether its output is kept from agents. Anybody gets a listing, so that has none of it.
    pub fn is_private(&self, record: &Terminal) -> bool {
        record.kind.is_private() && !self.settings.config.agents_read_editor_shells
    }

    pub fn live_view(&self, live: &Live) -> TerminalView {
        let chat = self.chat_in(live.id()).cloned();
        TerminalView {
            record: live.record.clone(),
            state: live.state(),
            // The last line of an agent's screen is its own furniture.
            preview: live.transient.preview.clone().filter(|_| chat.is_none() && !self.is_private(&live.record)),
            chat,
            ports: live.transient.ports.tcp.iter().copied().collect(),
            udp_ports: live.transient.ports.udp.iter().copied().collect(),
            orphaned: live.orphaned(),
            branch: live.transient.checkout.branch.clone(),
            pause_tokens: self.pauses_of(&live.record).iter().map(|pause| pause.token.clone()).collect(),
            title: live.transient.title.clone(),
            last_output: Some(live.handle().now())
                .filter(|status| status.log_end.0 > 0)
                .and_then(|status| status.last_output),
            viewers: live
                .record
                .open_tab()
                .map(|tab| tab.pid)
                .into_iter()
                .chain(live.transient.viewers.iter().map(|viewing| viewing.pid))
                .collect(),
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
                branch: self.checkout(&thread.workspace).and_then(|checkout| checkout.branch.clone()),
                question: questions.into_iter().next().map(Question::shortened),
                paused: self.is_thread_paused(&thread.id)?,
                live_terminals: terminals.get(&thread.id).copied().unwrap_or(0),
                host: self
                    .terminal_showing(thread.parent.as_ref().filter(|_| thread.chat.is_some()).unwrap_or(&thread.id))
                    .cloned(),
                agent_gone: thread.chat.as_ref().is_some_and(|chat| self.has_agent_gone(chat)),
                thread,
            })
        }
    }

    /// The turn with as many of its latest notes as fit a page.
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
