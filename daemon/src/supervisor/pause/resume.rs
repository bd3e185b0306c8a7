//! Releasing tokens: by token, by scope, or because their time has run out.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::ids::{TerminalId, Token};
use termd_core::limits::LISTED;
use termd_core::pause::{Pause, Scope};
use termd_proto::text::{count, fit};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Pauses;
use super::make::audit_record;
use crate::process;
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::{Change, Live, State};

/// Timers stand still while the machine sleeps, and a time limit does not. So the clock is read at least this often.
const EXPIRY_CHECK: Duration = Duration::from_secs(1);

pub struct Resumed {
    pub terminals: Vec<TerminalId>,
    /// The pauses that still cover some part of the scope.
    pub remaining: Vec<Arc<Pause>>,
}

impl Pauses {
    pub async fn resume_token(&'static self, caller: Caller, token: Token) -> Result<Resumed> {
        let in_force = self.state.read().pause(&token).map(|pause| pause.scope.clone());
        let scope = match in_force {
            Some(scope) => scope,
            None => self.state.read().store().pause(&token)?.ok_or_else(|| unknown(&token))?.scope,
        };
        self.resume(&caller, &scope, &[token]).await
    }

    pub async fn resume_scope(&'static self, caller: Caller, scope: ScopeName, force: bool) -> Result<Resumed> {
        let scope = self.naming.scope(&caller, &scope, Access::Change).await?;
        let tokens = tokens_made_on(&self.state.read(), &scope, force)?;
        self.resume(&caller, &scope, &tokens).await
    }

    async fn resume(&self, caller: &Caller, scope: &Scope, tokens: &[Token]) -> Result<Resumed> {
        let caller = self.naming.locate(caller).await;
        let is_meant = |pause: &Pause| tokens.contains(&pause.token);
        let terminals = self.state.update_always(|change| self.release(change, &caller.actor(), None, is_meant));
        // The token may have expired, or another call released it, so shortly before that the thaw is still to come.
        let mut awaited: HashSet<_> = self.state.read().covered(scope)?.iter().map(|live| live.id().clone()).collect();
        awaited.extend(terminals.iter().cloned());
        let is_going_on = |state: &State, live: &Live| {
            !state.is_paused(live.record()) && (!state.is_settled(live) || live.is_starting())
        };
        self.wait_while(|state, live| awaited.contains(live.id()) && is_going_on(state, live)).await;
        Ok(Resumed { remaining: self.state.read().pauses_touching(scope)?, terminals })
    }

    /// Takes pauses out of force, and returns the terminals that no token covers any more.
    pub fn release(
        &self,
        change: &mut Change<'_>,
        actor: &Actor,
        why: Option<&str>,
        is_meant: impl Fn(&Pause) -> bool,
    ) -> Vec<TerminalId> {
        let pauses: Vec<_> = change.pauses().iter().filter(|pause| is_meant(pause)).cloned().collect();
        let mut covered = HashSet::new();
        for pause in &pauses {
            let entry = audit_record(change, Intervention::Resume, actor, pause);
            covered.extend(entry.terminals.clone());
            change.audit(&AuditRecord { result: Some("released".into()), reason: why.map(Into::into), ..entry });
            change.release_pause(&pause.token);
        }
        let mut freed: Vec<_> = covered.iter().filter_map(|id| Some(change.live(id)?.record())).collect();
        freed.retain(|record| record.stop().is_none() && !change.is_paused(record));
        freed.sort_by_key(|record| record.sequence);
        freed.iter().map(|record| record.id.clone()).collect()
    }

    pub(super) async fn release_when_expired(&self) {
        let mut changes = self.state.wakeups().changes();
        loop {
            match self.release_expired() {
                Some(left) => drop(tokio::time::timeout(left.min(EXPIRY_CHECK), changes.changed()).await),
                None => drop(changes.changed().await),
            }
        }
    }

    /// Returns the time until the next token expires.
    pub(super) fn release_expired(&self) -> Option<Duration> {
        let (uptime, now) = (self.state.clock().uptime_with_sleep(), self.state.clock().now());
        let time_left = |pause: &Pause| pause.time_left(process::boot(), uptime, now);
        self.state.update_always(|change| {
            let has_expired = |pause: &Pause| time_left(pause) == Some(Duration::ZERO);
            self.release(change, &process::own_actor(), Some("its time ran out"), has_expired);
            change.pauses().iter().filter_map(|pause| time_left(pause)).min()
        })
    }
}

fn unknown(token: &Token) -> Error {
    Error::not_found(format!("there is no pause \"{}\"; nothing was resumed", fit(&token.0, 40)))
        .hint("`termctl pauses` lists them")
}

/// The tokens that a resume of this scope means. Without `force` there must be no doubt which.
fn tokens_made_on(state: &State, scope: &Scope, force: bool) -> Result<Vec<Token>> {
    let is_meant = |pause: &&Arc<Pause>| is_made_on(state, pause, scope) || force && *scope == Scope::All;
    let made: Vec<_> = state.pauses().iter().filter(is_meant).collect();
    match made[..] {
        [_, _, ..] if !force => {
            let list: String = made.iter().take(LISTED).map(|pause| format!("\n  {}", pause.describe())).collect();
            let list = list + &termd_proto::text::and_more("\n  ", made.len(), LISTED);
            let message = format!("{} were made on that scope; nothing was resumed{list}", count(made.len(), "pause"));
            Err(Error::new(ErrorReason::Ambiguous, message).hint("resume one by its token, or all with --force"))
        }
        [pause] if !force && pause.is_tied() => {
            let tie = pause.question.as_ref().map_or("a live holder".into(), |id| format!("question {id}"));
            let message = format!("{} is tied to {tie}; nothing was resumed", pause.describe());
            Err(Error::refused(message).hint("it ends with that; --force releases it now"))
        }
        _ => Ok(made.iter().map(|pause| pause.token.clone()).collect()),
    }
}

/// A restart adds a terminal to a pause and leaves an ended one behind, which does not make it another scope.
fn is_made_on(state: &State, pause: &Pause, scope: &Scope) -> bool {
    match (&pause.scope, scope) {
        (Scope::Terminals(made), Scope::Terminals(asked)) => {
            asked.is_subset(made) && made.difference(asked).all(|id| state.live(id).is_none())
        }
        (made, asked) => made == asked,
    }
}
