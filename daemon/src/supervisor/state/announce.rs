//! Telling tasks and clients of a change that has been stored.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use termd_core::ids::{TerminalId, ThreadId};
use termd_core::pause::{Pause, Place};
use termd_core::terminal::{EndReason, Exit, Life, Terminal};
use termd_core::thread::{Question, Standing};
use termd_core::views::Event;

use super::change::{Before, Touched};
use super::{Notice, State};
use crate::supervisor::tasks::best_effort;

/// What clients are to be told of.
#[derive(Default)]
struct News {
    pauses: Vec<Event>,
    questions: Vec<Question>,
    threads: Vec<ThreadId>,
    /// The key is the sequence number.
    terminals: BTreeMap<i64, Arc<Terminal>>,
}

impl State {
    pub(super) fn announce(&mut self, touched: Touched) {
        let mut wakes_waiters = touched.holders || touched.pauses.is_some() || !touched.threads.is_empty();
        if touched.pauses.is_some() || touched.thread_moved {
            self.wakeups.reconcile.notify_one();
        }
        if !self.settings.config.notify.is_empty() {
            self.add_notices(&touched);
        }
        let mut news = News { questions: touched.questions, threads: touched.threads, ..News::default() };
        for (id, before) in &touched.terminals {
            wakes_waiters |= self.announce_terminal(id, before, &mut news);
        }
        if let Some(before) = touched.pauses {
            best_effort(self.write_pause_marker());
            self.add_news_of_pauses(&before, &mut news);
        }
        if wakes_waiters {
            self.wakeups.changes.send_replace(());
        }
        if self.events.is_kept() {
            for (place, event) in self.events_of(news) {
                self.events.push(place, self.settings.clock.now(), event);
            }
            for (place, event) in touched.removals {
                self.events.push(Some(place), self.settings.clock.now(), event);
            }
        }
    }

    fn add_notices(&self, touched: &Touched) {
        for question in touched.questions.iter().filter(|question| question.standing == Standing::Open) {
            self.wakeups.add_notice(Notice::Question(question.id.clone()));
        }
        for (id, before) in &touched.terminals {
            let has_failed = |record: &Terminal| {
                record.has_failed() && record.started().is_some() && !record.is_ending() && record.tab.is_none()
            };
            if self.terminals.get(id).is_some_and(|live| has_failed(&live.record)) && !before.stored.has_failed() {
                self.wakeups.add_notice(Notice::Failure(id.clone(), std::time::Instant::now()));
            } else if self.terminals.get(id).is_some_and(|live| self.has_crashed(live)) {
                self.wakeups.add_notice(Notice::Crash(id.clone()));
            }
        }
        for (thread, occasion) in &touched.turn_ends {
            self.wakeups.add_notice(Notice::Thread(thread.clone(), *occasion));
        }
    }

    /// Whether an agent's server has ended by itself. While its chat is in a call, the agent may have ended it.
    fn has_crashed(&self, live: &super::Live) -> bool {
        let Life::Ended { reason: EndReason::Exit, exit, .. } = live.record.life() else { return false };
        let is_in_a_call = || {
            let chat = live.record.thread.as_ref().and_then(|id| {
                self.chat(id).ok()?.filter(|chat| chat.tool.is_some()).and(self.store.open_turn(id).ok()?)
            });
            chat.is_some()
        };
        live.record.adopted().is_some() && live.transient.has_listened && exit != Some(Exit::Code(0)) && !is_in_a_call()
    }

    /// Returns whether those who wait for a freeze or a thaw should look again.
    fn announce_terminal(&mut self, id: &TerminalId, before: &Before, news: &mut News) -> bool {
        let Some(live) = self.terminals.get(id) else { return false };
        live.handle.publish(live);
        let record = live.record.clone();
        let has_ended = record.life().ended_at().is_some();
        if before.live.as_ref().is_none_or(|old| !old.looks_like(live)) && !live.is_starting() {
            news.terminals.insert(record.sequence, record.clone());
        }
        if before.live.is_none() || has_ended {
            news.threads.extend(record.thread.clone());
        }
        let moved_on = before.live.as_ref().is_none_or(|old| {
            let freeze_inputs =
                |live: &super::Live| (live.record.life(), live.record.is_being_stopped(), live.transient.launched);
            old.record.freeze() != record.freeze()
                || old.record.thread != record.thread
                || old.record.host() != record.host()
                || old.record.workspace != record.workspace
                || freeze_inputs(old) != freeze_inputs(live)
        });
        if has_ended {
            let hosted = self.agents.iter().filter(|agent| agent.host.as_ref() == Some(id));
            news.threads.extend(hosted.flat_map(|agent| agent.threads.last().cloned()));
            self.terminals.remove(id);
            self.wakeups.retention.notify_one();
        } else if moved_on && !self.is_settled(live) {
            self.wakeups.reconcile.notify_one();
        }
        moved_on
    }

    fn add_news_of_pauses(&self, before: &[Arc<Pause>], news: &mut News) {
        if !self.events.is_kept() {
            return;
        }
        let made = self.pauses.iter().filter(|new| !before.iter().any(|old| Arc::ptr_eq(old, new)));
        let released = before.iter().filter(|old| self.pause(&old.token).is_none());
        let made = made.map(|pause| (pause, Event::Pause(pause.clone())));
        for (pause, event) in made.chain(released.map(|pause| (pause, Event::PauseReleased(pause.clone())))) {
            news.pauses.push(event);
            let threads = best_effort(self.notable_threads(&pause.scope)).unwrap_or_default();
            news.threads.extend(threads.into_iter().filter(|thread| !thread.closed).map(|thread| thread.id));
            // Terminals that stay paused change only in their tokens. The others are announced when they freeze or thaw.
            for live in
                self.paused_by(pause).filter(|live| live.handle.now().is_paused() && self.is_paused(&live.record))
            {
                news.terminals.insert(live.record.sequence, live.record.clone());
            }
        }
    }

    fn events_of(&self, news: News) -> Vec<(Option<Place>, Event)> {
        let mut events: Vec<_> = news.pauses.into_iter().map(|event| (None, event)).collect();
        let thread = |id: &ThreadId| best_effort(self.store.thread(id)).flatten();
        for question in news.questions {
            events
                .push((thread(&question.thread).and_then(|it| self.thread_place(&it).ok()), Event::Question(question)));
        }
        if !news.threads.is_empty() {
            let (view, mut seen) = (self.thread_viewer(), HashSet::new());
            for thread in news.threads.iter().filter(|id| seen.insert(*id)).filter_map(thread) {
                let place = self.thread_place(&thread).ok();
                events.extend(best_effort(view(thread)).map(|view| (place, Event::Thread(view))));
            }
        }
        for record in news.terminals.values() {
            events.push((self.place(record).ok(), Event::Terminal(self.terminal_view(record))));
        }
        events
    }
}
