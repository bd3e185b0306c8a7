//! Changing a live terminal's name, labels, thread or holder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Terminals;
use crate::clock;
use crate::model::audit::{Action, Entry};
use crate::model::ids::ThreadId;
use crate::model::limits;
use crate::model::pause::Scope;
use crate::model::terminal::{Restart, Terminal};
use crate::model::views::TerminalView;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::State;

/// How long the call waits for a pause of the new thread to take hold.
const FREEZE_PATIENCE: Duration = Duration::from_secs(4);

/// What is absent stays as it is.
pub struct Amendment {
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub unlabel: Vec<String>,
    pub thread: Option<ThreadId>,
    /// Free it from its holder.
    pub keep: bool,
}

impl Terminals {
    pub async fn amend(&'static self, caller: Caller, terminal: String, amendment: Amendment) -> Result<TerminalView> {
        let id = self.naming.terminal(&caller, &terminal, Access::Change).await?;
        self.state.update(|change| {
            let old = change.record(&id)?;
            if change.live(&id).is_none() {
                let error = Error::new(ErrorReason::Ended, format!("{id} has ended; nothing was changed"));
                return Err(error.hint("`termctl ls` shows the live terminals"));
            }
            if old.is_ending() && matches!(old.restart, Some(Restart::Pending(_))) {
                let error = Error::refused(format!("{id} is being restarted; nothing was changed"));
                return Err(error.hint("change its successor, which `termctl ls` will show"));
            }
            let new = amendment.applied_to(&old);
            check(change, &old, &new)?;
            let entry = Entry {
                terminals: vec![id.clone()],
                result: Some(amendment.describe()),
                ..Entry::new(Action::Set, caller.actor(), Some(Scope::Terminals([id.clone()].into())), clock::now())
            };
            // Audited while it is its old thread's, which is the one that will miss it.
            change.audit(&entry);
            old.thread.iter().chain(&new.thread).try_for_each(|thread| change.note_use(thread))?;
            change.edit_record(&id, |record| *record = new)
        })?;
        let _ = tokio::time::timeout(FREEZE_PATIENCE, self.state.settled(&id)).await;
        let state = self.state.read();
        Ok(state.terminal_view(&state.record(&id)?))
    }
}

impl Amendment {
    fn applied_to(&self, old: &Terminal) -> Terminal {
        let mut new = old.clone();
        new.name = self.name.clone().or(new.name);
        new.labels.retain(|key, _| !self.unlabel.contains(key));
        new.labels.extend(self.labels.clone());
        new.holder.take_if(|_| self.keep);
        if self.thread.is_some() && self.thread != old.thread {
            (new.thread, new.turn) = (self.thread.clone(), None);
        }
        new
    }

    fn describe(&self) -> String {
        let parts = (self.name.iter().map(|name| format!("name {name}")))
            .chain(self.labels.keys().map(|key| format!("label {key}")))
            .chain(self.unlabel.iter().map(|key| format!("unlabel {key}")))
            .chain(self.thread.iter().map(|thread| format!("thread {}", thread.0)))
            .chain(self.keep.then(|| "keep".into()));
        termd_proto::text::fit(&parts.collect::<Vec<_>>().join(", "), limits::PREVIEW_WIDTH)
    }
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
