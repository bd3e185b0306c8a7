//! The tools that say something to a program or to the user, and return the answer.

use std::time::Duration;

use termd_client::{Result, call, calls};
use termd_proto::Error;
use termd_proto::v1::{GetBriefRequest, PutThreadRequest, SendInputRequest};

use super::arguments::{self, required};
use super::call::Call;
use super::cursors::Input;

/// How long a program gets to take its input.
const INPUT_TIMEOUT: Duration = Duration::from_secs(30);

impl Call {
    pub async fn send(&self, given: arguments::SendInput) -> Result<String> {
        let (mut text, mut keys) = (given.text.unwrap_or_default(), given.keys.unwrap_or_default());
        // A last line end is an Enter: within a paste it would submit nothing.
        if text.ends_with(['\n', '\r']) {
            text.truncate(text.strip_suffix("\r\n").map_or(text.len() - 1, str::len));
            keys.insert(0, "Enter".into());
        }
        if given.enter.unwrap_or(keys.is_empty()) {
            keys.push("Enter".into());
        }
        let request = SendInputRequest {
            caller: self.client.who(),
            terminal: required("terminal", given.terminal)?,
            data: text.clone().into_bytes(),
            keys,
            eof: false,
            // One line is typed, since it may be a command to an editor or a key for a menu.
            paste: text.contains('\n'),
        };
        let stalled = |_| Error::failed("the program does not read its input; only part of it was sent");
        let sending = async { call!(self.client, Never, terminals.send_input(request.clone())) };
        let sent = tokio::time::timeout(INPUT_TIMEOUT, sending).await.map_err(stalled)??;

        let terminal = self.when_quiet(&sent.terminal_id).await?;
        let output = self.raw_output(&terminal.id, sent.offset).await?;
        self.session.cursors.note_input(self.thread(), &terminal.id, Input { text, offset: sent.offset }, &output);
        self.report(&terminal, Some(sent.offset), 0).await
    }

    pub async fn ask(&self, given: arguments::Ask) -> Result<String> {
        let (question, client) = (required("question", given.question)?, &self.client);
        // An agent with no hooks may not have made its thread known yet. One that was closed stays so.
        let brief = GetBriefRequest { thread_id: self.thread().into(), include_adopted: false };
        if call!(client, Repeat, threads.get_brief(brief.clone())).is_err() {
            let request = PutThreadRequest { caller: client.who(), thread_id: client.thread(), ..Default::default() };
            call!(client, Repeat, threads.put_thread(request.clone()))?;
        }
        Ok(calls::ask(self.session.client, self.thread().into(), question, calls::AskPause::AllButServers, |_| {})
            .await?
            .answer)
    }
}
