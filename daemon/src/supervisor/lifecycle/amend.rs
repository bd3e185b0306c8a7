//! Changing a live terminal's name, labels, thread or holder.

use std::sync::Arc;
use std::time::Duration;

use termd_core::audit::{AuditRecord, Intervention};
use termd_core::limits;
use termd_core::pause::Scope;
use termd_core::terminal::{Amendment, Restart, Terminal, TerminalEvent};
use termd_core::views::TerminalView;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Lifecycle;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::State;

/// How long the call waits for a pause of the new thread to take hold.
const FREEZE_TIMEOUT: Duration = Duration::from_secs(4);

impl Lifecycle {
    pub async fn amend(&'static self, caller: Caller, terminal: String, amendment: Amendment) -> Result<TerminalView> {
        let caller = self.naming.locate(&caller).await;
        let id = self.naming.terminal(&caller, &terminal, Access::Change).await?;
        self.state.update(|change| {
            let old = change.record(&id)?;
            if change.live(&id).is_none() {
                let error = Error::new(ErrorReason::Ended, format!("{id} has ended; nothing was changed"));
                return Err(error.hint("`termctl ls` shows the live terminals"));
            }
            if old.is_ending() && matches!(old.restart(), Some(Restart::Pending(_))) {
                let error = Error::refused(format!("{id} is being restarted; nothing was changed"));
                return Err(error.hint("change its successor, which `termctl ls` will show"));
            }
            let mut new = Terminal::clone(&old);
            new.apply(TerminalEvent::Amended(&amendment), self.state.clock().both());
            check(change, &old, &new)?;
            let entry = AuditRecord {
                terminals: vec![id.clone()],
                result: Some(describe(&amendment)),
                ..AuditRecord::new(
                    Intervention::Set,
                    caller.actor(),
                    Some(Scope::Terminals([id.clone()].into())),
                    self.state.clock().now(),
                )
            };
            // Audited while it is its old thread's, which is the one that will miss it.
            change.audit(&entry);
            old.thread.iter().chain(&new.thread).try_for_each(|thread| change.note_use(thread))?;
            change.apply(&id, TerminalEvent::Amended(&amendment));
            Ok(())
        })?;
        let _ = tokio::time::timeout(FREEZE_TIMEOUT, self.state.settled(&id)).await;
        let state = self.state.read();
        Ok(state.terminal_view(&state.record(&id)?))
    }
}

fn describe(amendment: &Amendment) -> String {
    let parts = (amendment.name.iter().map(|name| format!("name {name}")))
        .chain(amendment.labels.keys().map(|key| format!("label {key}")))
        .chain(amendment.unlabel.iter().map(|key| format!("unlabel {key}")))
        .chain(amendment.thread.iter().map(|thread| format!("thread {}", thread.0)))
        .chain(amendment.keep.then(|| "keep".into()));
    termd_proto::text::fit(&parts.collect::<Vec<_>>().join(", "), limits::PREVIEW_WIDTH)
}

fn check(state: &State, old: &Terminal, new: &Terminal) -> Result<()> {
    limits::LIST.check("list of labels", new.labels.len())?;
    let others = state.all_live().map(|live| live.record()).filter(|other| other.id != new.id);
    if let Some(rival) =
        others.filter(|it| it.workspace == new.workspace).find(|it| it.name.is_some() && it.name == new.name)
    {
        let message = format!("the name is in use by {}; nothing was changed", rival.label());
        return Err(Error::new(ErrorReason::NameInUse, message).hint("choose another, or rename that one first"));
    }
    if let Some(thread) = new.thread.as_ref().filter(|_| new.thread != old.thread) {
        state.thread(thread)?.if_open()?;
    }
    let afterwards = state.pauses_of(new);
    match state.pauses_of(old).into_iter().find(|pause| !afterwards.iter().any(|other| Arc::ptr_eq(pause, other))) {
        Some(pause) => {
            let message = format!("it would leave the pause {}; nothing was changed", pause.describe());
            Err(Error::new(ErrorReason::Paused, message).hint(format!("`termctl resume {}` first", pause.token)))
        }
        None => Ok(()),
    }
}
