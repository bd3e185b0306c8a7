//! Releasing tokens: by token, by scope, or because their time or holder has ended.

use termd_proto::text::{count, fit};
use termd_proto::v1::{self, ErrorReason, EventKind};
use termd_proto::{Error, Result};

use super::resolve::Access;
use super::{Caller, ScopeName, State, Supervisor, best_effort};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::{TerminalId, Token};
use crate::model::limits::LISTED;
use crate::model::pause::{Pause, Scope};

impl Supervisor {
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
                    let list: String =
                        made.iter().take(LISTED).map(|pause| format!("\n  {}", pause.describe())).collect();
                    let message =
                        format!("{} were made on that scope; nothing was resumed{list}", count(made.len(), "pause"));
                    return Err(Error::new(ErrorReason::Ambiguous, message)
                        .hint("resume one by its token, or all with --force"));
                }
                [pause] if !force && pause.is_tied() => {
                    let tie = pause.question.as_ref().map_or("a live holder".into(), |id| format!("question {id}"));
                    let message = format!("{} is tied to {tie}; nothing was resumed", pause.describe());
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
}

impl State {
    /// A restart adds a terminal to a pause and leaves an ended one behind, which does not make it another scope.
    fn is_made_on(&self, pause: &Pause, scope: &Scope) -> bool {
        match (&pause.scope, scope) {
            (Scope::Terminals(made), Scope::Terminals(asked)) => {
                asked.is_subset(made) && made.difference(asked).all(|id| !self.live.contains_key(id))
            }
            (made, asked) => made == asked,
        }
    }

    pub(super) fn store_release(&self, pauses: &[Pause], actor: &Actor, why: Option<&str>) -> Result<()> {
        self.store.atomically(|| {
            pauses.iter().try_for_each(|pause| {
                self.store.release_pause(&pause.token)?;
                let entry = self.pause_entry(Action::Resume, actor, pause);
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
}
