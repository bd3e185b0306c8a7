//! One call of a tool: whom it is for, and the text of its reply.

use std::sync::Arc;
use std::time::Duration;

use termd_client::calls::{self, fields, logs};
use termd_client::{Client, Lease, Result};
use termd_proto::v1::{Caller, ReadLogRequest, Terminal, WaitRequest};
use termd_render::terminals;
use tokio::sync::Mutex;

use super::cursors::Cursors;

/// The most output in one reply, which is some four thousand tokens.
pub const MAX_OUTPUT: usize = 16_000;
/// The lines of output that come with a start or a wait.
pub const SUMMARY_LINES: u32 = 20;
/// After a start or input, the reply waits for this much quiet.
const QUIET: Duration = Duration::from_millis(250);
const MAX_QUIET_WAIT: Duration = Duration::from_secs(2);

/// What all calls of one agent share.
pub struct Session {
    pub client: &'static Client,
    /// Whether the agent may change the terminals of other threads.
    pub any_thread: bool,
    /// The holder of the terminals that end with the agent.
    pub lease: Mutex<Option<Lease>>,
    pub cursors: Cursors,
}

#[derive(Clone)]
pub struct Call {
    pub session: Arc<Session>,
    /// It acts for the thread that makes the call.
    pub client: Arc<Client>,
}

impl Call {
    pub fn new(session: Arc<Session>, thread: &str) -> Self {
        let caller = Caller {
            thread_id: thread.into(),
            only_own: !session.any_thread,
            for_agent: true,
            for_model: true,
            ..session.client.caller.clone()
        };
        let client = session.client.acting_as(caller);
        // The shared connection may date from before a daemon restart, and a call that is not repeated needs a good one.
        client.disconnect();
        Self { session, client: Arc::new(client) }
    }

    pub fn thread(&self) -> &str {
        &self.client.caller.thread_id
    }

    pub async fn terminal(&self, word: &str) -> Result<Terminal> {
        Ok(calls::get(&self.client, word).await?.terminal.unwrap_or_default())
    }

    /// The terminal once it has fallen quiet, or has had long enough to.
    pub async fn when_quiet(&self, id: &str) -> Result<Terminal> {
        let request = WaitRequest { terminal: id.into(), idle: fields::duration(Some(QUIET)), ..Default::default() };
        match calls::wait(&self.client, request, Some(MAX_QUIET_WAIT)).await {
            Ok(reply) => Ok(reply.terminal.unwrap_or_default()),
            Err(_) => self.terminal(id).await,
        }
    }

    pub async fn raw_output(&self, id: &str, from_offset: u64) -> Result<Vec<u8>> {
        let request = ReadLogRequest { terminal: id.into(), from_offset, raw: true, ..Default::default() };
        let mut raw = Vec::new();
        logs::stream(&self.client, request, |piece| raw.extend(piece.data)).await?;
        Ok(raw)
    }

    /// The terminal's state, its output after `cursor` or else its last lines, and the next cursor.
    pub async fn report(&self, terminal: &Terminal, cursor: Option<u64>, lines: u32) -> Result<String> {
        let output =
            logs::read(&self.client, &terminal.id, cursor.unwrap_or(0), cursor.is_none().then_some(lines)).await?;
        Ok(self.describe(terminal, &output))
    }

    pub fn describe(&self, terminal: &Terminal, output: &logs::Excerpt) -> String {
        self.session.cursors.note_read(self.thread(), &terminal.id, output.next_offset);
        let text = last_part(&output.text, output.dropped_bytes);
        format!("{}\n{text}\ncursor: {}", headline(terminal), output.next_offset)
    }
}

pub fn headline(terminal: &Terminal) -> String {
    format!("{} {}", terminals::headline(terminal), terminals::ports(terminal)).trim_end().into()
}

/// As much of the output as fits a reply, after a line that says how much is missing.
fn last_part(output: &str, dropped_bytes: u64) -> String {
    let cut = output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT));
    let text = Some(output[cut..].trim_end()).filter(|text| !text.is_empty()).unwrap_or("[no output]");
    match cut as u64 + dropped_bytes {
        0 => text.into(),
        omitted => format!("[{omitted} earlier bytes left out]\n{text}"),
    }
}
