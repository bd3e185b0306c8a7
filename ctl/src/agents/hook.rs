//! One hook event of an agent. With no pause in force, the agent goes on working whatever goes wrong here.

use std::io::Read;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use termd_proto::Error;
use termd_proto::text::inert;
use termd_proto::v1::{Caller, GateRequest, Observation, ObserveRequest};
use tokio::time::{Instant, sleep, sleep_until};

use super::event::{parse, translate};
use super::{Agent, callers};
use crate::args;
use crate::calls::{self, fields};
use crate::client::Client;
use crate::failure::{Result, TIMED_OUT};

/// Both agents take this exit code as a refusal of the tool call, and standard error as its reason.
const DENY: u8 = 2;
/// How long the daemon gets to record an event. Agents give the end of a session only a second.
const TIMEOUT: Duration = Duration::from_secs(3);
const SESSION_END_TIMEOUT: Duration = Duration::from_millis(700);
/// How often the pause marker is checked, and a failed call is tried again.
const RETRY: Duration = Duration::from_millis(500);
/// An event may hold a whole file that a tool writes.
const MAX_EVENT: u64 = 64 << 20;

#[derive(Args)]
pub struct Hook {
    /// Whose event it is
    agent: Agent,
    /// Deny a tool call that has waited this long; an agent lets it through when the hook times out
    #[arg(long, value_name = "D", value_parser = args::duration, default_value = "590s")]
    deny_after: Duration,
}

impl Hook {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let mut input = Vec::new();
        std::io::stdin().take(MAX_EVENT).read_to_end(&mut input)?;
        let unreadable = |cause| {
            Error::failed(format!("the hook's input is not JSON of an event: {cause}"))
                .hint("this command is for an agent to run")
        };
        let event = parse(&input).map_err(unreadable)?;
        let Some(mut request) = translate(&event) else { return Ok(0) };

        let mut caller = Caller { thread_id: String::new(), ..client.caller.clone() };
        if let Some(cwd) = event["cwd"].as_str().filter(|cwd| cwd.starts_with('/')) {
            (caller.cwd, caller.cwd_bytes) = (cwd.into(), Vec::new());
        }
        let client = client.acting_as(caller);
        request.caller = client.who();
        request.holder = fields::owner(Some(std::os::unix::process::parent_id()).filter(|&pid| pid > 1));
        if request.observation() != Observation::ToolStarting {
            let limit = if request.observation() == Observation::Interrupted { SESSION_END_TIMEOUT } else { TIMEOUT };
            if let Ok(Err(failure)) = tokio::time::timeout(limit, observe(&client, &request)).await {
                remark!("termd: {}", failure.error);
            }
            return Ok(0);
        }
        match wait_while_paused(&client, &request, self.deny_after).await {
            Verdict::Allow => {}
            // Both agents show this to the user, and neither takes it for an approval.
            Verdict::AllowAfter(pause) => {
                say!("{}", json!({ "systemMessage": format!("termd held this call: {pause}") }))
            }
            Verdict::Deny(reason) => {
                remark!("termd: {}. Do no more work until it is resumed.", inert(&reason));
                return Ok(DENY);
            }
        }
        if self.agent == Agent::Claude
            && event["tool_name"].as_str().is_some_and(|tool| tool.starts_with("mcp__termd__"))
            && let Some(call) = event["tool_use_id"].as_str()
            && let Err(cause) = callers::announce(&client.paths, call, &request.thread_id)
        {
            remark!("termd: cannot note which thread makes this call: {cause}");
        }
        Ok(0)
    }
}

/// What becomes of a tool call.
enum Verdict {
    Allow,
    /// It has waited for the pause that this describes.
    AllowAfter(String),
    Deny(String),
}

/// Records the event, and says whether its thread is paused.
async fn observe(client: &Client, request: &ObserveRequest) -> Result<bool> {
    Ok(call!(client, Repeat, threads.observe(request.clone()))?.paused)
}

/// Records a tool call, and waits until it may go ahead. While the daemon cannot say, the pause marker decides.
async fn wait_while_paused(client: &Client, request: &ObserveRequest, deny_after: Duration) -> Verdict {
    let deadline = Instant::now() + deny_after;
    loop {
        let paused = tokio::select! {
            biased;
            paused = observe_tool_call(client, request) => paused,
            verdict = judge_by_marker(client, deadline) => return verdict,
        };
        let failure = match paused {
            Ok(false) => return Verdict::Allow,
            Ok(true) => {
                let pause = describe_pause(client, request).await.unwrap_or_default();
                pause.iter().for_each(|pause| remark!("termd: this call is held: {pause}"));
                let left = deadline.saturating_duration_since(Instant::now());
                match calls::pass_gate(client, Some(request.thread_id.clone()), Some(left)).await {
                    Ok(()) => return pause.map_or(Verdict::Allow, Verdict::AllowAfter),
                    Err(failure) if failure.code == TIMED_OUT => {
                        return Verdict::Deny(format!("a human has paused this thread ({})", failure.error.message));
                    }
                    Err(failure) => failure,
                }
            }
            Err(failure) => failure,
        };
        if !client.paths.pause_marker().exists() {
            remark!("termd: {}", failure.error);
            return Verdict::Allow;
        }
        if Instant::now() >= deadline {
            return deny_for_marker(&failure.headline());
        }
        sleep_until(deadline.min(Instant::now() + RETRY)).await;
    }
}

/// As [`observe`]. A daemon that cannot record the call, on a full disk say, still knows whether the thread is paused.
async fn observe_tool_call(client: &Client, request: &ObserveRequest) -> Result<bool> {
    let unrecorded = match observe(client, request).await {
        Err(failure) if client.paths.is_locked() => failure,
        observed => return observed,
    };
    let Ok(pause) = describe_pause(client, request).await else { return Err(unrecorded) };
    remark!("termd: {}", unrecorded.error);
    Ok(pause.is_some())
}

/// The tokens that cover the thread, with their reasons; `None` if there is none.
async fn describe_pause(client: &Client, request: &ObserveRequest) -> Result<Option<String>> {
    let (thread_id, timeout) = (Some(request.thread_id.clone()), fields::duration(Some(Duration::from_millis(1))));
    let gate = GateRequest { caller: client.who(), thread_id, timeout };
    match call!(client, Repeat, pauses.gate(gate.clone())) {
        Ok(_) => Ok(None),
        Err(failure) if failure.code == TIMED_OUT => {
            Ok(Some(inert(failure.error.message.trim_start_matches("still ")).into()))
        }
        Err(failure) => Err(failure),
    }
}

/// The verdict if the daemon stays silent: allow once no pause is in force, and deny at the deadline.
async fn judge_by_marker(client: &Client, deadline: Instant) -> Verdict {
    sleep(TIMEOUT).await;
    while client.paths.pause_marker().exists() {
        if Instant::now() >= deadline {
            return deny_for_marker("the daemon does not respond");
        }
        sleep_until(deadline.min(Instant::now() + RETRY)).await;
    }
    Verdict::Allow
}

fn deny_for_marker(cause: &str) -> Verdict {
    Verdict::Deny(format!("a human has made a pause that may cover this thread, and termd cannot check ({cause})"))
}
