//! The pauses in force, and whom they cover. Where a query fails, a pause that might cover something does.

use std::sync::Arc;

use termd_core::ids::{ThreadId, Token};
use termd_core::pause::{Pause, Place, Scope};
use termd_core::terminal::Terminal;
use termd_core::time::Moment;
use termd_proto::Result;

use super::{Change, Live, State};
use crate::supervisor::tasks::best_effort;

impl State {
    /// Oldest first.
    pub fn pauses(&self) -> &[Arc<Pause>] {
        &self.pauses
    }

    pub fn pause(&self, token: &Token) -> Option<&Arc<Pause>> {
        self.pauses.iter().find(|pause| pause.token == *token)
    }

    pub fn is_thread_paused(&self, id: &ThreadId) -> Result<bool> {
        Ok(!self.pauses.is_empty() && !self.pauses_at(&self.thread_place(&self.thread(id)?)?).is_empty())
    }

    pub fn pauses_at(&self, place: &Place) -> Vec<&Arc<Pause>> {
        self.pauses.iter().filter(|pause| pause.covers(place)).collect()
    }

    pub fn pauses_of(&self, record: &Terminal) -> Vec<&Arc<Pause>> {
        if self.pauses.is_empty() { Vec::new() } else { self.pauses.iter().filter(self.covering(record)).collect() }
    }

    pub fn is_paused(&self, record: &Terminal) -> bool {
        !self.pauses_of(record).is_empty()
    }

    /// The live terminals that a pause covers, in order of creation.
    pub fn paused_by<'a>(&'a self, pause: &'a Arc<Pause>) -> impl Iterator<Item = &'a Live> {
        self.in_order().into_iter().filter(move |live| match pause.scope {
            Scope::Thread { descendants: true, .. } | Scope::Repo(_) => self.covering(&live.record)(&pause),
            _ if live.record.host().is_some() => self.covering(&live.record)(&pause),
            _ => pause.covers(&Place::short_of_ancestors(&live.record)),
        })
    }

    fn covering(&self, record: &Terminal) -> impl Fn(&&Arc<Pause>) -> bool {
        let place = best_effort(self.place(record)).ok_or_else(|| Place::short_of_ancestors(record));
        move |pause| match &place {
            Ok(place) => pause.covers(place),
            Err(partial) => pause.may_cover(partial),
        }
    }

    /// The pauses that cover any part of a scope.
    pub fn pauses_touching(&self, scope: &Scope) -> Result<Vec<Arc<Pause>>> {
        if self.pauses.is_empty() || *scope == Scope::All {
            return Ok(self.pauses.clone());
        }
        let mut threads = self.notable_threads(scope)?;
        for pause in &self.pauses {
            if let (Scope::Thread { id, .. }, Scope::Workspace(_) | Scope::Repo(_)) = (&pause.scope, scope) {
                threads.extend(
                    self.store
                        .thread(id)?
                        .filter(|thread| scope.covers(&self.workspace_place(&thread.workspace)) && !thread.closed),
                );
            }
        }
        let terminals = self.covered(scope)?.into_iter().map(|live| self.place(&live.record));
        let places =
            terminals.chain(threads.iter().map(|thread| self.thread_place(thread))).collect::<Result<Vec<_>>>()?;
        let touches = |pause: &&Arc<Pause>| {
            [scope, &Scope::All].contains(&&pause.scope) || places.iter().any(|place| pause.covers(place))
        };
        Ok(self.pauses.iter().filter(touches).cloned().collect())
    }

    /// Whether a terminal is frozen, thawed or held just as the tokens say. A stop overrides them.
    pub fn is_settled(&self, live: &Live) -> bool {
        if live.record.is_being_stopped() {
            true
        } else if live.transient.launched {
            live.record.freeze().is_settled(self.is_paused(&live.record))
        } else {
            self.is_paused(&live.record)
        }
    }
}

impl Change<'_> {
    /// Puts a pause in force, in place of any with the same token.
    pub fn put_pause(&mut self, pause: Pause) -> Result<Arc<Pause>> {
        self.state.store.put_pause(&pause)?;
        let (pause, pauses) = (Arc::new(pause), self.pauses_mut());
        match pauses.iter_mut().find(|old| old.token == pause.token) {
            Some(old) => *old = pause.clone(),
            None => pauses.push(pause.clone()),
        }
        self.write_pause_marker().map(|()| pause)
    }

    pub fn release_pause(&mut self, token: &Token) {
        best_effort(self.state.store.release_pause(token));
        self.pauses_mut().retain(|pause| pause.token != *token);
    }

    pub fn forget_pauses(&mut self, released_before: Moment) -> Result<()> {
        self.state.store.forget_pauses(released_before)
    }

    fn pauses_mut(&mut self) -> &mut Vec<Arc<Pause>> {
        self.touched.pauses.get_or_insert_with(|| self.state.pauses.clone());
        &mut self.state.pauses
    }
}
