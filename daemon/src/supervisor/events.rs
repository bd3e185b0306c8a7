//! The event stream: a snapshot, then every change in order, from a bounded record of recent ones.

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use termd_proto::Result;
use termd_proto::v1::{self, EventKind, WatchEventsResponse as Event};
use tokio::sync::watch;

use super::resolve::Access;
use super::{Caller, Outbox, ScopeName, State, Supervisor, best_effort};
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::limits;
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::Terminal;
use crate::model::thread::{Question, Thread};
use crate::model::time::Moment;

/// Enough for every event of stopping 1,000 terminals. A client further behind gets a new snapshot.
const KEPT_EVENTS: usize = 8192;
const KEPT_BYTES: usize = 8 << 20;
/// How many events a client is given while the state is locked.
const BATCH: usize = 64;
/// After a start or output, previews and ports are looked at this soon, and again at doubling intervals.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LOOKS: u32 = 6;

pub(super) struct EventLog {
    /// Encoded events, each with the place that it concerns. Pauses concern everyone.
    recent: VecDeque<(Vec<u8>, Option<Place>)>,
    bytes: usize,
    last: watch::Sender<u64>,
    /// Until a first client has watched, nobody could ask for earlier events, and none are made.
    kept: bool,
}

impl EventLog {
    pub fn new() -> Self {
        // Counting from the time in microseconds keeps the numbers rising across restarts, with nothing stored.
        Self { recent: VecDeque::new(), bytes: 0, last: watch::Sender::new(Moment::now().0 as u64 * 1000), kept: false }
    }

    pub fn is_kept(&self) -> bool {
        self.kept
    }

    fn push(&mut self, kind: EventKind, place: Option<Place>, event: Event) {
        self.last.send_modify(|last| *last += 1);
        let encoded = Event { sequence: *self.last.borrow(), kind: kind.into(), ..event }.encode_to_vec();
        self.bytes += encoded.len();
        self.recent.push_back((encoded, place));
        while self.recent.len() > KEPT_EVENTS || self.bytes > KEPT_BYTES {
            self.bytes -= self.recent.pop_front().map_or(self.bytes, |(encoded, _)| encoded.len());
        }
    }

    /// Some of the events that follow `seen`, which moves past them; `None` if they are no longer all here.
    fn after(&self, seen: &mut u64, scope: &Scope) -> Option<Vec<Event>> {
        let missed = usize::try_from(self.last.borrow().checked_sub(*seen)?).ok()?;
        let batch = self.recent.range(self.recent.len().checked_sub(missed)?..).take(BATCH);
        *seen += batch.len() as u64;
        let wanted = batch.filter(|(_, place)| place.as_ref().is_none_or(|place| scope.covers(place)));
        Some(wanted.filter_map(|(encoded, _)| Event::decode(&encoded[..]).ok()).collect())
    }
}

impl State {
    pub(super) fn publish_terminal(&mut self, id: &TerminalId) {
        if let Some(live) = self.live.get(id).filter(|_| self.events.kept) {
            self.publish_record(EventKind::Terminal, &live.record.clone());
        }
    }

    pub(super) fn publish_ended(&mut self, record: &Terminal) {
        self.publish_record(EventKind::Terminal, record);
        if let Some(thread) = &record.thread {
            self.publish_thread(thread);
        }
    }

    pub(super) fn publish_record(&mut self, kind: EventKind, record: &Terminal) {
        if self.events.kept {
            let (place, terminal) = (self.place(record), self.terminal_view(record));
            self.events.push(kind, Some(place), Event { terminal: Some(terminal), ..Event::default() });
        }
    }

    pub(super) fn publish_thread(&mut self, id: &ThreadId) {
        self.ring();
        if self.events.kept
            && let Ok(thread) = self.thread(id)
        {
            self.publish_thread_as(EventKind::Thread, thread);
        }
    }

    pub(super) fn publish_thread_as(&mut self, kind: EventKind, thread: Thread) {
        if self.events.kept {
            let (place, thread) = (self.thread_place(&thread), best_effort(self.thread_viewer()(thread)));
            self.events.push(kind, Some(place), Event { thread, ..Event::default() });
        }
    }

    pub(super) fn publish_pause(&mut self, kind: EventKind, pause: &Pause) {
        if self.events.kept {
            self.events.push(kind, None, Event { pause: Some(pause.into()), ..Event::default() });
        }
    }

    pub(super) fn publish_question(&mut self, question: &Question) {
        if self.events.kept {
            let place = self.thread(&question.thread).ok().map(|thread| self.thread_place(&thread));
            self.events.push(
                EventKind::Question,
                place,
                Event { question: Some(question.clone().into()), ..Event::default() },
            );
        }
        self.publish_thread(&question.thread);
    }

    /// The present state of a scope, in as many events as it takes to keep each small.
    fn snapshot(&self, scope: &Scope) -> Result<Vec<Event>> {
        let blank =
            Event { sequence: *self.events.last.borrow(), kind: EventKind::Snapshot.into(), ..Event::default() };
        let (mut parts, mut part, mut bytes) = (Vec::new(), blank.clone(), 0);
        let mut add = |size: usize, put: &mut dyn FnMut(&mut Event)| {
            if bytes > limits::PAGE_BYTES {
                parts.push(Event { more: true, ..std::mem::replace(&mut part, blank.clone()) });
                bytes = 0;
            }
            bytes += size;
            put(&mut part);
        };
        for terminal in self.covered(scope).map(|live| self.terminal_view(&live.record)) {
            add(terminal.encoded_len(), &mut |part| part.terminals.push(terminal.clone()));
        }
        let view = self.thread_viewer();
        for thread in self.threads_in(scope)?.into_iter().filter(|thread| !thread.closed) {
            let (id, thread) = (thread.id.clone(), view(thread)?);
            add(thread.encoded_len(), &mut |part| part.threads.push(thread.clone()));
            let questions = if thread.question_count > 0 { self.store.open_questions_of(&id)? } else { Vec::new() };
            for question in questions.into_iter().map(v1::Question::from) {
                add(question.encoded_len(), &mut |part| part.questions.push(question.clone()));
            }
        }
        for pause in self.pauses.iter().map(v1::Pause::from) {
            add(pause.encoded_len(), &mut |part| part.pauses.push(pause.clone()));
        }
        parts.push(part);
        Ok(parts)
    }

    /// What a client that has seen so much is to be sent next.
    fn catch_up(&mut self, scope: &Scope, seen: &mut Option<u64>) -> Result<Vec<Event>> {
        if let Some(events) = seen.as_mut().and_then(|seen| self.events.after(seen, scope)) {
            return Ok(events);
        }
        self.refresh_previews();
        let sequence = *self.events.last.borrow();
        let resync =
            seen.replace(sequence).map(|_| Event { sequence, kind: EventKind::Resync.into(), ..Event::default() });
        Ok(resync.into_iter().chain(self.snapshot(scope)?).collect())
    }
}

impl Supervisor {
    pub async fn watch_events(
        &'static self,
        caller: &Caller,
        scope: ScopeName,
        mut seen: Option<u64>,
        outbox: Outbox<Event>,
    ) -> Result<()> {
        self.refresh_ports().await;
        let mut state = self.lock();
        let scope = state.scope(caller, &scope, Access::Read)?;
        state.events.kept = true;
        let mut last = state.events.last.subscribe();
        let stream = async move {
            loop {
                let events = self.lock().catch_up(&scope, &mut seen);
                match events {
                    Ok(events) => {
                        for event in events {
                            outbox.send(Ok(event)).await.ok()?;
                        }
                    }
                    Err(error) => return outbox.send(Err(error)).await.ok(),
                }
                tokio::select! {
                    _ = last.wait_for(|last| Some(*last) != seen) => {}
                    () = outbox.closed() => return None,
                }
            }
        };
        tokio::spawn(stream);
        Ok(())
    }

    /// Keeps previews and ports current for those who watch. With nobody watching, or nothing stirring, it sleeps.
    pub(super) async fn keep_watchers_current(&'static self) {
        loop {
            self.stirred.notified().await;
            let mut look = 0;
            while look < LOOKS && self.lock().events.last.receiver_count() > 0 {
                tokio::time::sleep(FIRST_LOOK).await;
                self.lock().refresh_previews();
                self.refresh_ports().await;
                let stirred = tokio::time::timeout(FIRST_LOOK * ((1 << look) - 1), self.stirred.notified()).await;
                look = if stirred.is_ok() { 0 } else { look + 1 };
            }
        }
    }
}
