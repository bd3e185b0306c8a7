//! Noticing that something else has continued a command. Only a keeper on Linux is told of that.

use std::sync::Arc;
use std::time::Duration;

use termd_core::freeze::Observation;
use termd_proto::v1::TerminalState;

use super::Lifecycle;
use crate::process::Run;
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::blocking;

const POLL: Duration = Duration::from_millis(500);

impl Lifecycle {
    /// Looks at the command from time to time, for as long as it is suspended or paused.
    pub(super) async fn watch_for_continue(&'static self, handle: Arc<Handle>) {
        while !handle
            .until(|status| matches!(status.state, TerminalState::Suspended | TerminalState::Paused))
            .await
            .has_ended()
        {
            tokio::time::sleep(POLL).await;
            let Some(live) = self.state.read().live(handle.id()).cloned() else { return };
            let (record, table, revision) = (live.record().clone(), self.state.processes(), handle.now().revision);
            let command = record.started().and_then(|started| started.identity);
            let watched: Vec<_> = command
                .into_iter()
                .chain(record.recorded_members().iter().copied())
                .filter(|id| !record.freeze().suspended().contains(id) || Some(*id) == command)
                .collect();
            let is_running =
                move || watched.into_iter().filter_map(|id| table.current(id)).any(|it| it.run == Run::Running);
            if !blocking(is_running).await || handle.now().revision != revision {
                continue;
            }
            self.state.update_always(|change| {
                if record.is_frozen_by_signals() {
                    change.observe_freeze(handle.id(), Observation::Disturbed);
                } else if let Some(transient) =
                    change.transient_mut(handle.id()).filter(|_| live.state() == TerminalState::Suspended)
                {
                    transient.suspended = false;
                }
            });
        }
    }
}
