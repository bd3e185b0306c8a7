//! Making and releasing tokens, and the gate.

use std::time::Duration;

use termd_proto::text::{count, fit};
use termd_proto::v1::{self, ErrorReason, EventKind};
use termd_proto::{Error, Result};

use super::resolve::Access;
use super::{Caller, HolderName, ScopeName, State, Supervisor, best_effort, sleep_until};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::{self, TerminalId, ThreadId, Token};
use crate::model::limits;
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::Terminal;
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

/// Counts a call as waiting at a thread's gate for as long as it lives.
struct AtGate(&'static Supervisor, ThreadId);

impl Drop for AtGate {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.gated.entry(self.1.clone()).and_modify(|waiting| *waiting -= 1);
        state.gated.retain(|_, waiting| *waiting > 0);
    }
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
                    state.check_pausable(&scope, holder_pid)?;
                    let pause = Pause {
                        reason: order.reason,
                        expires_at: order.ttl.map(|ttl| Moment::now().plus(ttl)),
                        holder: order.holder.map(|name| self.holder(&mut state, name)).transpose()?,
                        request_id: order.request_id,
                        ..state.new_pause(&caller, scope)?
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
            state.live.entry(id).and_modify(|live| live.refreeze = live.frozen);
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
        let unfrozen: Vec<_> = state.held_by(pause).iter().flat_map(|id| state.live[id].unfrozen.clone()).collect();
        let result = if unfrozen.is_empty() {
            "paused".into()
        } else {
            format!("{} not frozen", count(unfrozen.len(), "process"))
        };
        entry.map(|entry| best_effort(state.store.set_result(entry, &result)));
        unfrozen
    }

    pub async fn resume_token(&'static self, caller: Caller, token: Token) -> Result<v1::ResumeResponse> {
        let unknown = || {
            Error::not_found(format!("there is no pause \"{}\"; nothing was resumed", fit(&token.0, 40)))
                .hint("`termctl pauses` lists them")
        };
        let scope = self.lock().store.pause(&token)?.ok_or_else(unknown)?.scope;
        self.resume(&caller, &scope, vec![token]).await
    }

    pub async fn resume_scope(
        &'static self,
        caller: Caller,
        scope: ScopeName,
        force: bool,
    ) -> Result<v1::ResumeResponse> {
        let (scope, tokens) = {
            let state = self.lock();
            let scope = state.scope(&caller, &scope, Access::Change)?;
            let made: Vec<_> = state
                .pauses
                .iter()
                .filter(|pause| state.is_made_on(pause, &scope) || force && scope == Scope::All)
                .collect();
            match made[..] {
                [_, _, ..] if !force => {
                    let list: String = made.iter().take(10).map(|pause| format!("\n  {}", describe(pause))).collect();
                    let message =
                        format!("{} were made on that scope; nothing was resumed{list}", count(made.len(), "pause"));
                    return Err(Error::new(ErrorReason::Ambiguous, message)
                        .hint("resume one by its token, or all with --force"));
                }
                [pause] if !force && pause.is_tied() => {
                    let tie = pause.question.as_ref().map_or("a live holder".into(), |id| format!("question {id}"));
                    let message = format!("{} is tied to {tie}; nothing was resumed", describe(pause));
                    return Err(Error::refused(message).hint("it ends with that; --force releases it now"));
                }
                _ => {}
            }
            (scope, made.iter().map(|pause| pause.token.clone()).collect())
        };
        self.resume(&caller, &scope, tokens).await
    }

    async fn resume(&'static self, caller: &Caller, scope: &Scope, tokens: Vec<Token>) -> Result<v1::ResumeResponse> {
        let resumed = {
            let mut state = self.lock();
            let pauses: Vec<_> = state.pauses.iter().filter(|pause| tokens.contains(&pause.token)).cloned().collect();
            state.store_release(&pauses, &caller.actor(), None)?;
            state.drop_pauses(&pauses)
        };
        self.reconcile().await;
        let state = self.lock();
        Ok(v1::ResumeResponse {
            resumed_terminal_ids: resumed.into_iter().map(|id| id.0).collect(),
            remaining: state.pauses_touching(scope)?.into_iter().map(v1::Pause::from).collect(),
        })
    }

    /// Releases the pauses whose time or holder has ended.
    pub(super) fn lapse(&'static self, state: &mut State, why: &str, lapsed: impl Fn(&Pause) -> bool) {
        let pauses: Vec<_> = state.pauses.iter().filter(|pause| lapsed(pause)).cloned().collect();
        if !pauses.is_empty() {
            best_effort(state.store_release(&pauses, &Actor::daemon(), Some(why)));
            state.drop_pauses(&pauses);
            tokio::spawn(self.reconcile());
        }
    }

    pub fn pauses(&self) -> Vec<v1::Pause> {
        self.lock().pauses.iter().map(v1::Pause::from).collect()
    }

    pub async fn gate(
        &'static self,
        caller: &Caller,
        thread: Option<ThreadId>,
        timeout: Option<Duration>,
    ) -> Result<()> {
        let thread = thread.or(caller.thread.clone());
        let passage = self.pass_gate(caller, thread.as_ref(), |_| Ok(()));
        let Ok(passed) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), passage).await else {
            let blockers: Vec<_> =
                self.lock().blockers(caller, thread.as_ref())?.into_iter().take(5).map(describe).collect();
            let error = Error::new(ErrorReason::TimedOut, format!("still paused by {}", blockers.join(", ")));
            return Err(error.hint("`termctl resume TOKEN` releases a pause"));
        };
        passed
    }

    /// Waits at the gate, and does `then` in the same step in which it finds the gate open.
    pub(super) async fn pass_gate<T>(
        &'static self,
        caller: &Caller,
        thread: Option<&ThreadId>,
        mut then: impl FnMut(&mut State) -> Result<T>,
    ) -> Result<T> {
        let mut waiting = None;
        self.until(|state| {
            if state.blockers(caller, thread)?.is_empty() {
                return then(state).map(Some);
            }
            if let Some(thread) = thread.filter(|_| waiting.is_none()) {
                *state.gated.entry(thread.clone()).or_default() += 1;
                waiting = Some(AtGate(self, thread.clone()));
                state.ring();
            }
            Ok(None)
        })
        .await
    }
}

impl State {
    pub(super) fn is_paused(&self, record: &Terminal) -> bool {
        !self.pauses_of(record).is_empty()
    }

    pub(super) fn pauses_of(&self, record: &Terminal) -> Vec<&Pause> {
        if self.pauses.is_empty() { Vec::new() } else { self.pauses_at(&self.place(record)) }
    }

    pub(super) fn pauses_at(&self, place: &Place) -> Vec<&Pause> {
        self.pauses.iter().filter(|pause| pause.covers(place)).collect()
    }

    /// The pauses that keep a thread, or a caller with no known thread, from working.
    pub(super) fn blockers(&self, caller: &Caller, thread: Option<&ThreadId>) -> Result<Vec<&Pause>> {
        if self.pauses.is_empty() {
            return Ok(Vec::new());
        }
        let place = match thread.map(|id| self.store.thread(id)).transpose()?.flatten() {
            Some(thread) => self.thread_place(&thread),
            None => {
                let lineage = caller.thread.iter().flat_map(|own| self.lineage(own)).collect();
                Place { terminal: None, workspace: caller.workspace().unwrap_or_default(), lineage }
            }
        };
        Ok(self.pauses_at(&place))
    }

    /// The pauses that cover any part of a scope.
    pub(super) fn pauses_touching(&self, scope: &Scope) -> Result<Vec<&Pause>> {
        if self.pauses.is_empty() || *scope == Scope::All {
            return Ok(self.pauses.iter().collect());
        }
        let mut places: Vec<_> = self.covered(scope).map(|live| self.place(&live.record)).collect();
        places.extend(self.threads_in(scope)?.iter().map(|thread| self.thread_place(thread)));
        let touches = |pause: &&Pause| {
            [scope, &Scope::All].contains(&&pause.scope) || places.iter().any(|place| pause.covers(place))
        };
        Ok(self.pauses.iter().filter(touches).collect())
    }

    /// A restart adds a terminal to a pause and leaves an ended one behind, which does not make it another scope.
    fn is_made_on(&self, pause: &Pause, scope: &Scope) -> bool {
        match (&pause.scope, scope) {
            (Scope::Terminals(made), Scope::Terminals(asked)) => {
                asked.is_subset(made) && made.difference(asked).all(|id| !self.live.contains_key(id))
            }
            (made, asked) => made == asked,
        }
    }

    fn held_by(&self, pause: &Pause) -> Vec<TerminalId> {
        self.covered(&pause.scope)
            .map(|live| live.record.id.clone())
            .filter(|id| Some(id) != pause.skipped.as_ref())
            .collect()
    }

    fn working(&self, scope: &Scope) -> Result<Vec<String>> {
        let mut working = Vec::new();
        for turn in self.store.open_turns()?.into_iter().filter(|turn| !self.gated.contains_key(&turn.thread)) {
            let thread = self.thread(&turn.thread)?;
            if scope.covers(&self.thread_place(&thread)) && self.store.open_questions_of(&thread.id)?.is_empty() {
                working.push(thread.id.0);
            }
        }
        Ok(working)
    }

    fn check_pausable(&self, scope: &Scope, holder_pid: Option<i32>) -> Result<()> {
        let Scope::Terminals(ids) = scope else { return Ok(()) };
        if let Some(id) = holder_pid.and_then(|pid| self.owner_of(pid)).filter(|id| ids.contains(id)) {
            let error = Error::refused(format!(
                "the pause's holder runs in {id}, and would be frozen with it; nothing was paused"
            ));
            return Err(error.hint("pause it from outside, or pause its thread, which skips the caller"));
        }
        match ids.iter().find(|id| !self.live.contains_key(id)) {
            Some(id) => Err(Error::new(ErrorReason::Ended, format!("{id} has ended; nothing was paused"))
                .hint("`termctl ls` shows the live terminals")),
            None => Ok(()),
        }
    }

    pub(super) fn new_pause(&self, caller: &Caller, scope: Scope) -> Result<Pause> {
        limits::check_count("pauses", self.pauses.len(), limits::PAUSES, "release some; `termctl pauses` lists them")?;
        let skipped = scope.skips_caller().then(|| self.targets(&scope, caller).1).flatten();
        let (reason, expires_at, holder, question, request_id) = Default::default();
        let (token, created_at) = (Token(ids::random("p-", 8)), Moment::now());
        Ok(Pause {
            token,
            scope,
            reason,
            created_at,
            expires_at,
            holder,
            question,
            actor: caller.actor(),
            skipped,
            request_id,
        })
    }

    fn entry(&self, action: Action, actor: &Actor, pause: &Pause) -> Entry {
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
            self.audit(&self.entry(Action::Pause, &pause.actor, pause))
        })
    }

    pub(super) fn store_release(&self, pauses: &[Pause], actor: &Actor, why: Option<&str>) -> Result<()> {
        self.store.atomically(|| {
            pauses.iter().try_for_each(|pause| {
                self.store.release_pause(&pause.token)?;
                let entry = self.entry(Action::Resume, actor, pause);
                self.audit(&Entry { result: Some("released".into()), reason: why.map(Into::into), ..entry }).map(drop)
            })
        })
    }

    /// Takes pauses out of force, and returns the terminals that are now free.
    pub(super) fn drop_pauses(&mut self, pauses: &[Pause]) -> Vec<TerminalId> {
        self.pauses.retain(|pause| !pauses.iter().any(|dropped| dropped.token == pause.token));
        pauses.iter().for_each(|pause| self.pause_changed(EventKind::PauseReleased, pause));
        let freed = self.in_order().into_iter().filter(|live| {
            let place = self.place(&live.record);
            live.record.stop.is_none()
                && pauses.iter().any(|pause| pause.covers(&place))
                && self.pauses_at(&place).is_empty()
        });
        freed.map(|live| live.record.id.clone()).collect()
    }

    fn pause_changed(&mut self, kind: EventKind, pause: &Pause) {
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

fn describe(pause: &Pause) -> String {
    pause
        .reason
        .as_ref()
        .map_or_else(|| pause.token.0.clone(), |reason| format!("{} ({})", pause.token, fit(reason, 100)))
}
