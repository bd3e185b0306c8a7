//! One hook event of an agent. With no pause in force, the agent goes on working whatever goes wrong here.

mod gate;
mod recording;
mod replies;
#[cfg(target_os = "linux")]
mod tagging;

use std::time::Duration;

use clap::Args;
use termd_agents::{Event, EventRule, File, Meaning, Profile};
use termd_client::calls::fields;
use termd_client::{Client, Result, call};
use termd_proto::Error;
use termd_proto::v1::{AwaitAnswerRequest, Caller, HookPowers, Observation};
use termd_render::remark;

use super::callers;
use gate::Verdict;
use replies::Replier;

#[derive(Args)]
pub struct Hook {
    /// Whose event it is; `termctl agents` lists the names
    agent: String,
    /// Deny a tool call that has waited this long; an agent lets it through when the hook times out
    #[arg(long, value_name = "D", value_parser = termd_proto::units::parse_duration, default_value = "590s")]
    deny_after: Duration,
    /// Also hold a prompt during a pause, and wait for the answer to a permission prompt
    #[arg(long)]
    intervene: bool,
}

impl Hook {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let unreadable = |cause| {
            Error::failed(format!("the hook's input is not an event: {cause}"))
                .hint("this command is for an agent to run")
        };
        // A pause holds even while the user's changes to a profile are wrong.
        let route = termd_agents::last_usable(&self.agent, &client.paths.profile_copy(&self.agent))?;
        let event = Event::parse(route, std::io::stdin().lock()).map_err(unreadable)?;
        recording::record(&event);
        let event = event.of_borrower(|name| std::env::var_os(name).is_some());
        let Some((rule, mut request)) = event.rule().zip(event.request()) else { return Ok(0) };
        let (profile, deny_after) = (event.profile(), self.deny_after.min(event.profile().hooks.deny_after()));
        let replier = Replier { profile, rule };
        if rule.means == Meaning::Listening {
            return Ok(if gate::await_interrupt(client, request.thread_id).await? { replier.interrupt() } else { 0 });
        }

        let parent = Some(std::os::unix::process::parent_id()).filter(|&pid| pid > 1);
        #[cfg(target_os = "linux")]
        let parent = match parent.and_then(tagging::Agent::find) {
            Some(agent) if agent.is_reaper() => None,
            Some(agent) if profile.processes.tag != Some(false) && !request.only_ask => {
                let begins_shell_call = request.observation() == Observation::ToolStarting && request.command.is_some();
                if let Some((tag, previous)) = agent.tag(&client.paths, begins_shell_call) {
                    (request.tag, request.previous_tag) = (Some(tag.limit()), previous.map(|tag| tag.limit()));
                }
                parent
            }
            _ => parent,
        };
        let mut caller = Caller { thread_id: String::new(), ..client.caller.clone() };
        if let Some(cwd) = event.cwd() {
            (caller.cwd, caller.cwd_bytes) = (cwd.into(), Vec::new());
        }
        let client = client.acting_as(caller);
        request.caller = client.who();
        request.holder = fields::owner(parent);
        request.powers = Some(self.powers(profile, rule, &event));
        request.control_socket = profile.control.app_server.as_ref().and_then(path_of);
        request.route = (route.name != profile.name).then(|| route.name.clone());
        if request.observation() == Observation::Prompted && request.parent_id.is_none() {
            request.transcript = transcript(&event, &request.thread_id);
            let file = request.transcript.as_ref().and_then(|path| std::fs::metadata(path).ok());
            request.transcript_length = file.map_or(0, |file| file.len());
        }

        let holds = rule.holds && (self.intervene || request.observation() != Observation::Prompted);
        let verdict = if holds {
            gate::wait_while_paused(&client, &request, deny_after).await
        } else {
            gate::report(&client, &request).await
        };
        let (held_by, reply) = match verdict {
            Verdict::Go { held_by, reply } => (held_by, reply),
            // Another agent's hooks have no such checkpoint.
            Verdict::Interrupt if rule.has_checkpoint && request.route.is_none() => return Ok(0),
            Verdict::Interrupt => return Ok(replier.interrupt()),
            Verdict::HeldTooLong(reason) => {
                if self.intervene && rule.ends_turn && rule.means != Meaning::ToolStarting {
                    // No event follows a turn that a hook has ended.
                    request.set_observation(Observation::Interrupted);
                    gate::report(&client, &request).await;
                }
                return Ok(replier.held_too_long(&reason, self.intervene));
            }
        };
        if let Some(question_id) = reply.question_id {
            // The agent's own dialog is up meanwhile, and decides unless an answer does come.
            let request = AwaitAnswerRequest { question_id };
            let answer =
                tokio::time::timeout(deny_after, async { call!(client, Never, threads.await_answer(request.clone())) });
            return Ok(if let Ok(Ok(reply)) = answer.await { replier.answer(&reply.answer) } else { 0 });
        }
        if let Some(call) = event.call_to_announce().filter(|_| rule.means == Meaning::ToolStarting)
            && let Err(cause) = callers::announce(&client.paths, call, &request.thread_id)
        {
            remark!("termd: cannot note which thread makes this call: {cause}");
        }
        Ok(replier.go_on(held_by, reply.message))
    }

    fn powers(&self, profile: &Profile, rule: &EventRule, event: &Event<'_>) -> HookPowers {
        let can_answer = rule.means == Meaning::PermissionRequested && profile.replies.allow_prompt.is_some();
        HookPowers {
            ends_turn: rule.ends_turn,
            tells_model: rule.tells_model,
            answers: self.intervene && can_answer && event.shows_whole_subject(),
            holds_model_calls: self.intervene && profile.holds_model_calls(),
        }
    }
}

fn path_of(file: &File) -> Option<String> {
    file.path(&std::env::home_dir()?, |name| std::env::var_os(name)).into_os_string().into_string().ok()
}

/// Where the agent keeps its own record of the chat, if the daemon needs that.
fn transcript(event: &Event<'_>, session: &str) -> Option<String> {
    let path = match &event.profile().control.transcript.as_ref()?.file {
        Some(file) => path_of(file)?.replace("{session}", session),
        None => event.transcript()?.into(),
    };
    Some(path).filter(|path| path.starts_with('/') && path.len() <= termd_proto::limits::LINE.0 && !path.contains('\0'))
}
