//! The events that the user is to be told of, each with one line that says it all.

use std::time::Duration;

use termd_core::OsText;
use termd_core::ids::ThreadId;
use termd_core::terminal::{EndReason, Exit, Life};
use termd_core::thread::Standing;
use termd_core::views::{Event, TerminalView};
use termd_proto::Result;
use termd_proto::text::fit;
use termd_proto::v1::NoteKind;

use super::{Events, Update};
use crate::config::Occasion;
use crate::process::signals;
use crate::supervisor::state::Notice;

/// Time for the last output to be in the log.
const SETTLING: Duration = Duration::from_millis(250);
/// Time for a client that has started a terminal to begin to wait for it, on a busy machine too.
const ARRIVAL: Duration = Duration::from_millis(1500);
const SUMMARY_WIDTH: usize = 300;

pub struct Notification {
    pub occasion: Occasion,
    pub summary: String,
    pub update: Update,
}

impl Events {
    /// Returns the next ones. There are none unless the setting `notify` is made.
    pub async fn notifications(&self) -> Vec<Notification> {
        let notices = self.state.wakeups().notices().await;
        let has_failure = notices.iter().any(|notice| matches!(notice, Notice::Failure(..)));
        tokio::time::sleep(if has_failure { ARRIVAL } else { SETTLING }).await;
        let mut notifications = Vec::new();
        for notice in notices {
            let Some((occasion, summary, event)) = self.describe(notice).await else { continue };
            if self.state.settings().config.notifies_of(occasion) {
                let update = Update::Change(self.state.read().last_event(), self.state.clock().now(), event.into());
                notifications.push(Notification {
                    occasion,
                    summary: fit(&summary.replace('\n', " "), SUMMARY_WIDTH),
                    update,
                });
            }
        }
        notifications
    }

    /// `None` if it is no news any more.
    async fn describe(&self, notice: Notice) -> Option<(Occasion, String, Event)> {
        match notice {
            Notice::Question(id) => {
                let question =
                    self.state.read().store().question(&id).ok()?.filter(|it| it.standing == Standing::Open)?;
                let workspace = self.state.read().thread(&question.thread).ok()?.workspace;
                let summary = format!("{} asks: {}", self.place(&workspace, Some(&question.thread)), question.text);
                Some((Occasion::Question, summary, Event::Question(question)))
            }
            Notice::Failure(id, at) if self.state.wakeups().attendance.was_attended(&id, at) => None,
            Notice::Failure(id, _) | Notice::Crash(id) => {
                let view = self.listing.describe(&id).await.ok()?;
                let summary =
                    format!("{}: {}", self.place(&view.record.workspace, view.record.thread.as_ref()), ending(&view));
                Some((Occasion::Failed, summary, Event::Terminal(view)))
            }
            Notice::Thread(id, occasion) => {
                let thread = self.state.read().thread(&id).ok()?;
                let what = match occasion {
                    // A subagent reports to its parent, and not to the user.
                    Occasion::TurnDone if thread.parent.is_some() => return None,
                    Occasion::TurnDone => {
                        let last_words = thread.preview.as_ref().filter(|_| self.has_spoken(&id).unwrap_or_default());
                        last_words.map_or("has finished".into(), |line| format!("has finished: {line}"))
                    }
                    Occasion::TurnFailed => format!("has failed: {}", thread.chat.as_ref()?.failure.as_ref()?),
                    _ => format!("has stalled: nothing for {:?}", self.state.settings().config.stalled_after),
                };
                let summary = format!("{} {what}", self.place(&thread.workspace, Some(&id)));
                Some((occasion, summary, Event::Thread(self.state.read().thread_viewer()(thread).ok()?)))
            }
        }
    }

    /// Whether the thread's preview is from its latest turn.
    fn has_spoken(&self, thread: &ThreadId) -> Result<bool> {
        let state = self.state.read();
        let Some(turn) = state.store().latest_turns(thread, 1)?.pop() else { return Ok(false) };
        Ok(state.store().notes(turn.id)?.iter().any(|note| note.kind == NoteKind::Output))
    }

    /// The project, and the chat if there is one.
    fn place(&self, workspace: &OsText, thread: Option<&ThreadId>) -> String {
        let project = workspace.path().file_name().map_or("/".into(), |name| name.to_string_lossy());
        let title = thread.map(|id| self.state.read().thread(id).ok().and_then(|it| it.title).unwrap_or(id.0.clone()));
        title.map_or(project.to_string(), |title| format!("{project} · {}", fit(&title, 60)))
    }
}

fn ending(TerminalView { record, preview, .. }: &TerminalView) -> String {
    let how = match (record.life(), record.life().exit()) {
        (Life::Ended { reason: EndReason::Memory, .. }, _) => "passed its memory limit".into(),
        (Life::Ended { reason: EndReason::Lost, .. }, _) => "was lost".into(),
        (_, Some(Exit::Code(code))) => format!("exited with {code}"),
        (_, Some(Exit::Signal(signal))) => format!("was ended by {}", signals::name(signal)),
        (_, None) => "has ended, and termd did not stop it".into(),
    };
    let name = record.name.clone().unwrap_or_else(|| fit(&record.command_line(), 60));
    preview.as_ref().map_or(format!("{name} {how}"), |line| format!("{name} {how}: {line}"))
}
