//! The event stream: a snapshot, then every change in order.

use termd_core::limits;
use termd_core::page::Weight;
use termd_core::pause::Scope;
use termd_core::time::Moment;
use termd_core::views::Event;
use termd_proto::Result;

use super::Events;
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::State;
use crate::supervisor::tasks::Outbox;

/// One message of the stream, with the sequence number of the last change that it covers.
pub enum Update {
    Change(u64, Moment, Box<Event>),
    /// Changes were missed. A snapshot follows.
    Resync(u64),
    /// A part of the present state, as the events that would lead to it.
    Snapshot {
        sequence: u64,
        items: Vec<Event>,
        more: bool,
    },
}

impl Events {
    pub async fn watch_events(
        &'static self,
        caller: &Caller,
        scope: ScopeName,
        mut seen: Option<u64>,
        include_adopted: bool,
        outbox: Outbox<Update>,
    ) -> Result<()> {
        let scope = self.naming.scope(caller, &scope, Access::Read).await?;
        self.listing.scan_ports().await;
        let mut last = self.state.read().watch_events();
        tokio::spawn(async move {
            loop {
                match self.catch_up(&scope, &mut seen, include_adopted).await {
                    Ok(updates) => {
                        for update in updates {
                            outbox.send(Ok(update)).await.ok()?;
                        }
                    }
                    Err(error) => return outbox.send(Err(error)).await.ok(),
                }
                tokio::select! {
                    _ = last.wait_for(|last| Some(*last) != seen) => {}
                    () = outbox.closed() => return None,
                }
            }
        });
        Ok(())
    }

    /// What a client that has seen so much is to be sent next.
    async fn catch_up(&self, scope: &Scope, seen: &mut Option<u64>, include_adopted: bool) -> Result<Vec<Update>> {
        let is_wanted = |event: &Event| event.is_listed(include_adopted);
        if let Some(events) = seen.as_mut().and_then(|seen| self.state.read().events_after(seen, scope)) {
            let events = events.into_iter().filter(|(.., event)| is_wanted(event));
            return Ok(events.map(|(sequence, time, event)| Update::Change(sequence, time, event.into())).collect());
        }
        self.listing.refresh_previews().await;
        let state = self.state.read();
        let sequence = state.last_event();
        let mut updates = Vec::from_iter(seen.replace(sequence).map(|_| Update::Resync(sequence)));
        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in snapshot(&state, scope)?.into_iter().filter(is_wanted) {
            if bytes > limits::PAGE_BYTES {
                updates.push(Update::Snapshot { sequence, items: std::mem::take(&mut items), more: true });
                bytes = 0;
            }
            bytes += item.weight();
            items.push(item);
        }
        updates.push(Update::Snapshot { sequence, items, more: false });
        Ok(updates)
    }
}

fn snapshot(state: &State, scope: &Scope) -> Result<Vec<Event>> {
    let terminals = state.covered(scope)?.into_iter();
    let mut items: Vec<_> = terminals.map(|live| Event::Terminal(state.live_view(live))).collect();
    let view = state.thread_viewer();
    for thread in state.threads_in(scope)?.into_iter().filter(|thread| !thread.closed) {
        let view = view(thread)?;
        let questions =
            if view.activity.questions > 0 { state.store().open_questions_of(&view.thread.id)? } else { Vec::new() };
        items.push(Event::Thread(view));
        items.extend(questions.into_iter().map(Event::Question));
    }
    items.extend(state.pauses().iter().cloned().map(Event::Pause));
    Ok(items)
}
