//! Agents' own dialogs, each mirrored as a question for as long as it is up.

use std::time::Duration;

use termd_core::ids::{QuestionId, ThreadId};
use termd_core::thread::{Channel, Dialog, Question, Standing};
use termd_core::{Holder, Identity};
use termd_proto::Result;
use termd_proto::v1::Observation;

use super::questions::new_question;
use super::{Observed, Threads};
use crate::supervisor::state::{Change, State};
use crate::supervisor::tasks::best_effort;

/// No event says that the user has allowed a command. Its process does, which is looked for this often.
const COMMAND_CHECK: Duration = Duration::from_secs(1);

/// Calls run side by side, so the event of one says nothing of another's dialog.
pub(super) fn is_closed_by(question: &Question, event: &Observed) -> bool {
    let is_same_call = event.tool.is_none() || question.dialog.tool.is_none() || event.tool == question.dialog.tool;
    match event.observation {
        _ if !question.in_agent => false,
        Observation::TurnFinished | Observation::Interrupted => true,
        _ if matches!(question.dialog.channel, Some(Channel::Server(_))) => false,
        // An agent shows one dialog at a time, and its model makes no further call meanwhile.
        Observation::Prompted
        | Observation::SessionStarted
        | Observation::PermissionRequested
        | Observation::ToolStarting => true,
        Observation::ToolFinished | Observation::Unspecified => is_same_call,
    }
}

fn has_begun(state: &State, question: &Question) -> bool {
    let is_its = |call: &String| {
        state
            .all_live()
            .any(|live| live.record().call() == Some(call) && live.record().thread.as_ref() == Some(&question.thread))
    };
    question.dialog.call.as_ref().is_some_and(is_its)
}

impl Threads {
    /// Returns the question, if the hook is to wait for its answer.
    pub(super) fn open_dialog_of(
        &'static self,
        change: &mut Change<'_>,
        event: &Observed,
        agent: Option<Holder>,
        hook: Option<Identity>,
    ) -> Result<Option<QuestionId>> {
        if event.observation != Observation::PermissionRequested || event.server_has_dialogs {
            return Ok(None);
        }
        let hook = hook
            .filter(|_| event.powers.answers && !event.is_question)
            .filter(|&hook| change.rely_on(Holder::Process(hook)).is_ok());
        let is_asked_about = |command: &str| match (&event.command, &event.tool) {
            (Some(asked), _) => asked == command,
            // The agent has told only what its dialog says.
            (None, None) => event.text.strip_suffix(command).is_some_and(|start| start.ends_with(": ")),
            (None, Some(_)) => false,
        };
        let mut calls = self.adoption.open_calls(&event.thread, is_asked_about);
        let dialog = Dialog {
            is_permission: !event.is_question,
            options: event.options.clone(),
            tool: event.tool.clone(),
            call: calls.pop().filter(|_| calls.is_empty()),
            channel: hook.map(Channel::Hook),
        };
        let has_call = dialog.call.is_some();
        let id = self.open_dialog(change, &event.thread, event.text.clone(), agent, dialog)?;
        if has_call {
            let id = id.clone();
            change.afterwards(move || drop(tokio::spawn(self.watch_for_command(id))));
        }
        Ok(hook.map(|_| id))
    }

    pub fn open_dialog(
        &self,
        change: &mut Change<'_>,
        thread: &ThreadId,
        text: String,
        agent: Option<Holder>,
        dialog: Dialog,
    ) -> Result<QuestionId> {
        let question = Question { in_agent: true, dialog, ..new_question(change, thread, text, agent)? };
        change.put_question(&question).map(|()| question.id)
    }

    async fn watch_for_command(&'static self, id: QuestionId) {
        loop {
            tokio::time::sleep(COMMAND_CHECK).await;
            if !self.is_dialog_up(&id).await {
                return;
            }
        }
    }

    /// Withdraws the question if its command has begun, which the user must then have allowed.
    pub async fn is_dialog_up(&'static self, id: &QuestionId) -> bool {
        self.adoption.find_new().await;
        let checked = self.state.update_or_defer(|change| {
            match change.store().question(id)?.filter(|it| it.standing == Standing::Open) {
                Some(question) if has_begun(change, &question) => self.withdraw(change, question).map(|()| false),
                open => Ok(open.is_some()),
            }
        });
        best_effort(checked) == Some(true)
    }

    /// Leaves to the agent's window each dialog whose channel has closed.
    pub fn cut_channels(&self, change: &mut Change<'_>, is_cut: impl Fn(&Question) -> bool) -> Result<()> {
        for mut question in
            change.store().open_questions()?.into_iter().filter(|it| it.dialog.channel.is_some() && is_cut(it))
        {
            question.dialog.channel = None;
            change.put_question(&question)?;
        }
        Ok(())
    }
}
