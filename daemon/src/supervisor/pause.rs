//! Making a token, and putting it in force.

use std::time::Duration;

use termd_proto::text::count;
use termd_proto::v1::{self, ErrorReason, EventKind};
use termd_proto::{Error, Result};

use super::live::Live;
use super::resolve::Access;
use super::{Caller, HolderName, ScopeName, State, Supervisor, best_effort, sleep_until};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::{self, Token};
use crate::model::limits;
use crate::model::pause::{Pause, Scope};
use crate::model::time::Moment;
use crate::store::EntryId;

pub struct PauseOrder {
    pub scope: ScopeName,
    pub reason: Option<String>,
    pub ttl: Option<Duration>,
    pub holder: Option<HolderName>,
    pub wait: Option<Duration>,
    pub request_id: Option<String>,
}

impl Supervisor {
    pub async fn pause(&'static self, caller: Caller, order: PauseOrder) -> Result<v1::PauseResponse> {
        let (pause, entry) = {
            let mut state = self.lock();
            match state.pauses.iter().find(|pause| order.request_id.is_some() && pause.request_id == order.request_id) {
                Some(repeated) => (repeated.clone(), None),
                None => {
                    let scope = state.scope(&caller, &order.scope, Access::Change)?;
                    let holder_pid = order.holder.as_ref().map(|name| match name {
                        HolderName::Lease(_) => caller.pid,
                        HolderName::Pid(pid) => *pid,
                    });
                    let pause = state.new_pause(&caller, scope)?;
                    state.check_pausable(&pause, holder_pid)?;
                    let pause = Pause {
                        reason: order.reason,
                        expires_at: order.ttl.map(|ttl| Moment::now().plus(ttl)),
                        holder: order.holder.map(|name| self.holder(&mut state, name)).transpose()?,
                        request_id: order.request_id,
                        ..pause
                    };
                    let entry = state.store_pause(&pause)?;
                    self.enforce(&mut state, pause.clone());
                    (pause, Some(entry))
                }
            }
        };
        let unfrozen = self.settle_pause(&pause, entry).await;
        if let Some(wait) = order.wait {
            let quiet = self.until(|state| Ok(state.working(&pause.scope)?.is_empty().then_some(())));
            let _ = tokio::time::timeout(wait, quiet).await;
        }
        let state = self.lock();
        Ok(v1::PauseResponse {
            // A stop overrides a pause.
            terminal_ids: state
                .held_by(&pause)
                .into_iter()
                .filter(|id| state.live[id].stop.is_none())
                .map(|id| id.0)
                .collect(),
            thread_ids: state.threads_in(&pause.scope)?.into_iter().filter(|it| !it.closed).map(|it| it.id.0).collect(),
            working_thread_ids: state.working(&pause.scope)?,
            skipped_terminal_ids: pause.skipped.into_iter().map(|id| id.0).collect(),
            token: pause.token.0,
            unfrozen,
        })
    }

    /// Puts a stored pause in force.
    pub(super) fn enforce(&'static self, state: &mut State, pause: Pause) {
        for id in state.held_by(&pause) {
            state.live.entry(id).and_modify(Live::doubt_freeze);
        }
        state.pauses.push(pause.clone());
        state.pause_changed(EventKind::Pause, &pause);
        let Some(expiry) = pause.expires_at else { return };
        tokio::spawn(async move {
            let released =
                self.until(|state| Ok((!state.pauses.iter().any(|it| it.token == pause.token)).then_some(())));
            tokio::select! {
                _ = released => {}
                () = sleep_until(Some(expiry)) => self.lapse(&mut self.lock(), "its time ran out", |it| it.token == pause.token),
            }
        });
    }

    /// Waits until what the pause covers is frozen, and returns what is not.
    pub(super) async fn settle_pause(&'static self, pause: &Pause, entry: Option<EntryId>) -> Vec<v1::ProcessOutcome> {
        self.reconcile().await;
        let state = self.lock();
        let unfrozen: Vec<_> = state
            .held_by(pause)
            .iter()
            .filter_map(|id| state.live[id].frozen.as_ref())
            .flat_map(|it| it.missed.clone())
            .collect();
        let result = if unfrozen.is_empty() {
            "paused".into()
        } else {
            format!("{} not frozen", count(unfrozen.len(), "process"))
        };
        if let Some(entry) = entry {
            best_effort(state.store.set_result(entry, &result));
        }
        unfrozen
    }

    pub fn pauses(&self) -> Vec<v1::Pause> {
        self.lock().pauses.iter().map(v1::Pause::from).collect()
    }
}

impl State {
    fn check_pausable(&self, pause: &Pause, holder_pid: Option<i32>) -> Result<()> {
        if let Some(id) = holder_pid.and_then(|pid| self.owner_of(pid))
            && self.held_by(pause).contains(&id)
        {
            let error = Error::refused(format!(
                "the pause's holder runs in {id}, and would be frozen with it; nothing was paused"
            ));
            return Err(error.hint("pause it from outside, or pause its thread, which skips the caller"));
        }
        let Scope::Terminals(ids) = &pause.scope else { return Ok(()) };
        match ids.iter().find(|id| !self.live.contains_key(id)) {
            Some(id) => Err(Error::new(ErrorReason::Ended, format!("{id} has ended; nothing was paused"))
                .hint("`termctl ls` shows the live terminals")),
            None => Ok(()),
        }
    }

    pub(super) fn new_pause(&self, caller: &Caller, scope: Scope) -> Result<Pause> {
        limits::check_count("pauses", self.pauses.len(), limits::PAUSES, "release some; `termctl pauses` lists them")?;
        Ok(Pause {
            token: Token(ids::random("p-", 8)),
            skipped: self.targets(&scope, caller).1,
            scope,
            reason: None,
            created_at: Moment::now(),
            expires_at: None,
            holder: None,
            question: None,
            actor: caller.actor(),
            request_id: None,
        })
    }

    pub(super) fn pause_entry(&self, action: Action, actor: &Actor, pause: &Pause) -> Entry {
        let entry = Entry::new(action, actor.clone(), Some(pause.scope.clone()));
        Entry {
            terminals: self.held_by(pause),
            reason: pause.reason.clone(),
            token: Some(pause.token.clone()),
            ..entry
        }
    }

    pub(super) fn store_pause(&self, pause: &Pause) -> Result<EntryId> {
        self.store.atomically(|| {
            self.store.put_pause(pause)?;
            self.audit(&self.pause_entry(Action::Pause, &pause.actor, pause))
        })
    }

    pub(super) fn pause_changed(&mut self, kind: EventKind, pause: &Pause) {
        self.ring();
        if self.events.is_kept() {
            self.publish_pause(kind, pause);
            let threads = best_effort(self.threads_in(&pause.scope)).unwrap_or_default();
            threads.iter().filter(|thread| !thread.closed).for_each(|thread| self.publish_thread(&thread.id));
            // Those that stay paused change only in their tokens, which the freezer does not announce.
            let mut held = self.held_by(pause);
            held.retain(|id| self.live[id].handle.now().is_paused() && self.is_paused(&self.live[id].record));
            held.iter().for_each(|id| self.publish_terminal(id));
        }
    }
}
