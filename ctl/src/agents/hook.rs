//! One hook event of an agent. Whatever goes wrong here, the agent goes on working: only a pause holds it.

use std::io::Read;
use std::time::Duration;

use clap::Args;
use serde_json::Value;
use termd_proto::Error;
use termd_proto::text::inert;
use termd_proto::v1::{Caller, Observation};

use super::event::translate;
use super::{Agent, callers};
use crate::args;
use crate::calls::{self, fields};
use crate::client::Client;
use crate::failure::{Result, TIMED_OUT};

/// Both agents take this exit code as a refusal of the tool call, and standard error as its reason.
const DENY: u8 = 2;
/// How long the daemon gets to record an event. Agents give the end of a session only a second.
const PATIENCE: Duration = Duration::from_secs(3);
const LAST_PATIENCE: Duration = Duration::from_millis(700);
/// An event may hold a whole file that a tool writes.
const MAX_EVENT: u64 = 64 << 20;

#[derive(Args)]
pub struct Hook {
    /// Whose event it is
    agent: Agent,
    /// Deny a tool call that has been held this long; an agent lets it through when the hook times out
    #[arg(long, value_name = "D", value_parser = args::duration, default_value = "590s")]
    deny_after: Duration,
}

impl Hook {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let mut input = Vec::new();
        std::io::stdin().take(MAX_EVENT).read_to_end(&mut input)?;
        let unreadable = |cause| {
            Error::failed(format!("the hook's input is not JSON: {cause}")).hint("this command is for an agent to run")
        };
        let event: Value = serde_json::from_slice(&input).map_err(unreadable)?;
        let Some(mut request) = translate(&event) else { return Ok(0) };

        let mut caller = Caller { thread_id: String::new(), ..client.caller.clone() };
        if let Some(cwd) = event["cwd"].as_str().filter(|cwd| cwd.starts_with('/')) {
            (caller.cwd, caller.cwd_bytes) = (cwd.into(), Vec::new());
        }
        let client = client.acting_as(caller);
        request.caller = client.who();
        request.holder = fields::owner(Some(std::os::unix::process::parent_id()).filter(|&pid| pid > 1));
        let patience = if request.observation() == Observation::Interrupted { LAST_PATIENCE } else { PATIENCE };
        let observed =
            tokio::time::timeout(patience, async { call!(client, Repeat, threads.observe(request.clone())) }).await;
        // An event that could not be recorded, on a full disk say, must not slip past a pause.
        let may_be_paused = match observed {
            Ok(Ok(reply)) => reply.paused,
            Ok(Err(failure)) => {
                remark!("termd: {}", failure.error);
                client.paths.is_locked()
            }
            Err(_) => false,
        };
        if request.observation() != Observation::ToolStarting {
            return Ok(0);
        }
        if self.agent == Agent::Claude
            && event["tool_name"].as_str().is_some_and(|tool| tool.starts_with("mcp__termd__"))
            && let Some(call) = event["tool_use_id"].as_str()
            && let Err(cause) = callers::announce(&client.paths, call, &request.thread_id)
        {
            remark!("termd: cannot note which thread makes this call: {cause}");
        }
        if !may_be_paused {
            return Ok(0);
        }
        match calls::pass_gate(&client, Some(request.thread_id), Some(self.deny_after)).await {
            Err(failure) if failure.code == TIMED_OUT => {
                let reason = inert(&failure.error.message);
                remark!("termd: a human has paused this thread ({reason}). Do no more work until it is resumed.");
                Ok(DENY)
            }
            _ => Ok(0),
        }
    }
}
