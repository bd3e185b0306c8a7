//! Terminals that are stopped to make way for a successor. Any other stop that means one has the last word.

use termd_core::filter::Filter;
use termd_core::ids::TerminalId;
use termd_core::pause::Scope;
use termd_core::terminal::{Restart, TerminalEvent};
use termd_proto::Result;

use super::Stops;
use crate::supervisor::state::Change;

/// While this lives, a stop of a wide scope reaches the terminal even after its end.
pub struct Succession(&'static Stops, TerminalId);

impl Drop for Succession {
    fn drop(&mut self) {
        let mut awaited = self.0.awaiting_successors.lock();
        if let Some(at) = awaited.iter().position(|id| *id == self.1) {
            awaited.swap_remove(at);
        }
    }
}

impl Stops {
    pub fn await_successor(
        &'static self,
        change: &mut Change<'_>,
        id: &TerminalId,
        request: String,
    ) -> Result<Succession> {
        change.apply_to_any(id, TerminalEvent::RestartAsked(request))?;
        self.awaiting_successors.lock().push(id.clone());
        Ok(Succession(self, id.clone()))
    }

    /// Calls off the successors of the terminals in a scope that have ended already. The audit trail has those that an
    /// earlier daemon had stopped.
    pub(super) fn call_off_successors(&self, change: &mut Change<'_>, scope: &Scope, filter: &Filter) -> Result<()> {
        let unfinished = change.store().unfinished_audit_records()?.into_iter().flat_map(|(_, entry)| entry.terminals);
        let awaited = self.awaiting_successors.lock().clone();
        for id in unfinished.chain(awaited) {
            let Ok(record) = change.record(&id) else { continue };
            if record.life().ended_at().is_some() && change.covers(scope, &record)? && change.matches(filter, &record) {
                call_off_successor(change, &id)?;
            }
        }
        Ok(())
    }
}

pub(super) fn call_off_successor(change: &mut Change<'_>, id: &TerminalId) -> Result<()> {
    if let Some(Restart::Pending(_)) = change.record(id)?.restart() {
        change.apply_to_any(id, TerminalEvent::RestartCalledOff)?;
    }
    Ok(())
}
