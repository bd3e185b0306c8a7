//! The tools that only look at terminals.

use std::time::{Duration, Instant};

use termd_client::calls::{self, fields, logs};
use termd_client::{Result, TIMED_OUT, call};
use termd_proto::v1::{ErrorReason, GetScreenRequest, ListRequest, WaitRequest, WaitResponse};
use termd_render::listing;

use super::arguments::{self, filled, required, seconds};
use super::call::{Call, MAX_OUTPUT, SUMMARY_LINES, headline};

const DEFAULT_LINES: u32 = 100;

impl Call {
    pub async fn list(&self, given: arguments::List) -> Result<String> {
        let request = ListRequest { include_ended: given.include_ended == Some(true), ..Default::default() };
        let mut found = calls::list(&self.client, request).await?;
        found.terminals.retain(|terminal| !terminal.state().has_ended() || terminal.thread_id == self.client.thread());
        let text = listing::text(&found);
        if text.is_empty() {
            return Ok("no terminals".into());
        }
        let shown = &text[..text[..text.floor_char_boundary(MAX_OUTPUT)].rfind('\n').map_or(0, |at| at + 1)];
        let left_out = found.terminals.iter().filter(|terminal| !shown.contains(&terminal.id)).count();
        let more = if left_out > 0 { format!("and {left_out} more\n") } else { String::new() };
        Ok(format!("{shown}{more}your thread: {}", self.thread()))
    }

    pub async fn read(&self, given: arguments::Read) -> Result<String> {
        let terminal = self.terminal(&required("terminal", given.terminal)?).await?;
        if given.screen != Some(true) {
            return self.report(&terminal, given.cursor, given.lines.unwrap_or(DEFAULT_LINES)).await;
        }
        let request = GetScreenRequest { caller: self.client.who(), terminal: terminal.id.clone(), history_lines: 0 };
        let screen = call!(self.client, Repeat, terminals.get_screen(request.clone()))?.screen.unwrap_or_default();
        let shown = logs::Excerpt { text: screen.lines.join("\n"), next_offset: screen.offset, dropped_bytes: 0 };
        Ok(self.describe(&terminal, &shown))
    }

    pub async fn wait(&self, given: arguments::Wait) -> Result<String> {
        let id = self.terminal(&required("terminal", given.terminal)?).await?.id;
        let request = WaitRequest {
            terminal: id.clone(),
            text: filled(given.text),
            port: given.port.filter(|&port| port > 0),
            idle: fields::duration(seconds(given.idle_seconds)?),
            ..Default::default()
        };
        let timeout = arguments::timeout(given.timeout_seconds)?;
        let (verdict, terminal) = match self.wait_past_echo(request, given.cursor, timeout).await {
            Ok(reply) => (if reply.satisfied { "" } else { "it ended first\n" }, reply.terminal.unwrap_or_default()),
            Err(failure) if failure.code == TIMED_OUT => {
                ("timed out; you may wait again. Text counts only in new output\n", self.terminal(&id).await?)
            }
            Err(failure) => return Err(failure),
        };
        let summary = match self.report(&terminal, given.cursor, SUMMARY_LINES).await {
            // termd does not have the output of every adopted command.
            Err(failure) if failure.error.reason == ErrorReason::Refused => headline(&terminal),
            summary => summary?,
        };
        Ok(format!("{verdict}{summary}"))
    }

    /// Waits again if the text may have been found in an echo that came after `send_input` had returned.
    async fn wait_past_echo(&self, request: WaitRequest, cursor: Option<u64>, limit: Duration) -> Result<WaitResponse> {
        let (began, cursors, id) = (Instant::now(), &self.session.cursors, &request.terminal);
        loop {
            let from_offset = cursors.search_from(self.thread(), id, cursor);
            let left = limit.saturating_sub(began.elapsed());
            let reply = calls::wait(&self.client, WaitRequest { from_offset, ..request.clone() }, Some(left)).await?;
            let Some(input) = request.text.as_ref().and_then(|_| cursors.take_unechoed(self.thread(), id)) else {
                return Ok(reply);
            };
            let output = self.raw_output(id, input.offset).await?;
            cursors.note_late_echo(self.thread(), id, input, &output);
            if cursors.search_from(self.thread(), id, cursor) == from_offset {
                return Ok(reply);
            }
        }
    }
}
