//! The recent events, in order, from which a client that has fallen behind catches up.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use termd_core::page::Weight;
use termd_core::pause::{Place, Scope};
use termd_core::time::Moment;
use termd_core::views::Event;
use tokio::sync::watch;

use super::State;

/// Enough for every event of stopping 1,000 terminals. A client further behind gets a new snapshot.
const KEPT_EVENTS: usize = 8192;
const KEPT_BYTES: usize = 8 << 20;
/// How many events a client is given while the state is locked.
const BATCH: usize = 64;

pub(super) struct EventLog {
    /// Each event has the place that it concerns, or none if it concerns everyone.
    recent: VecDeque<(Option<Place>, Moment, Event)>,
    bytes: usize,
    /// The sequence number of the latest.
    last: watch::Sender<u64>,
    /// Until a first client has watched, nobody could ask for earlier events, and none are made.
    kept: AtomicBool,
}

impl EventLog {
    pub fn new(now: Moment) -> Self {
        // Counting from the time in microseconds keeps the numbers rising across restarts, with nothing stored.
        let last = watch::Sender::new(now.0 as u64 * 1000);
        Self { recent: VecDeque::new(), bytes: 0, last, kept: AtomicBool::new(false) }
    }

    pub fn is_kept(&self) -> bool {
        self.kept.load(Ordering::Relaxed)
    }

    pub fn push(&mut self, place: Option<Place>, now: Moment, event: Event) {
        self.last.send_modify(|last| *last += 1);
        self.bytes += event.weight();
        self.recent.push_back((place, now, event));
        while self.recent.len() > KEPT_EVENTS || self.bytes > KEPT_BYTES {
            self.bytes -= self.recent.pop_front().map_or(self.bytes, |(.., event)| event.weight());
        }
    }
}

impl State {
    /// Follows the sequence number of the latest event.
    pub fn watch_events(&self) -> watch::Receiver<u64> {
        self.events.kept.store(true, Ordering::Relaxed);
        self.events.last.subscribe()
    }

    pub fn has_watchers(&self) -> bool {
        self.events.last.receiver_count() > 0
    }

    pub fn last_event(&self) -> u64 {
        *self.events.last.borrow()
    }

    /// Some of the events that follow `seen`, which moves past them; `None` if they are no longer all here.
    pub fn events_after(&self, seen: &mut u64, scope: &Scope) -> Option<Vec<(u64, Moment, Event)>> {
        let recent = &self.events.recent;
        let missed = usize::try_from(self.last_event().checked_sub(*seen)?).ok()?;
        let mut events = Vec::new();
        for (place, time, event) in recent.range(recent.len().checked_sub(missed)?..).take(BATCH) {
            *seen += 1;
            if place.as_ref().is_none_or(|place| scope.covers(place)) {
                events.push((*seen, *time, event.clone()));
            }
        }
        Some(events)
    }
}
