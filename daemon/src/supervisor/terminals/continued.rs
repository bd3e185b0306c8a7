//! Noticing that something else has continued a command. A keeper is told of that on Linux, but not on macOS.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::v1::TerminalState;

use super::Terminals;
use super::reports::was_continued;
use crate::model::freeze::Observation;
use crate::process::{self, Run};
use crate::supervisor::state::Handle;

const POLL: Duration = Duration::from_millis(500);

impl Terminals {
    /// Looks at the command from time to time, for as long as it is suspended or paused.
    pub(super) async fn watch_for_continue(&'static self, handle: Arc<Handle>) {
        while !handle
            .until(|status| matches!(status.state, TerminalState::Suspended | TerminalState::Paused))
            .await
            .has_ended()
        {
            tokio::time::sleep(POLL).await;
            self.state.record(|change| {
                let Some(live) = change.live(handle.id()) else { return };
                let command = live.record().started.and_then(|started| process::current(started.identity?));
                if was_continued(live) {
                    change.step_freeze(handle.id(), Observation::Disturbed);
                } else if live.state() == TerminalState::Suspended && command.is_some_and(|it| it.run != Run::Stopped) {
                    change.transient_mut(handle.id()).into_iter().for_each(|transient| transient.suspended = false);
                }
            });
        }
    }
}
