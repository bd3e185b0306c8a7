//! What agents' hooks tell: which processes are agents, and which shell calls they make.

use termd_proto::Result;
use termd_proto::v1::Observation;

use super::Adoption;
use crate::model::adoption::{Agent, Call, KEEPER};
use crate::model::ids::ThreadId;
use crate::model::{Identity, limits};
use crate::process::{self, census};
use crate::supervisor::state::{Change, State};
use crate::supervisor::tasks::{best_effort, blocking};

/// One hook event, after its thread has been recorded.
pub struct Report {
    pub agent: Identity,
    /// The pid of the hook itself.
    pub hook: i32,
    pub thread: ThreadId,
    pub parent: Option<ThreadId>,
    pub observation: Observation,
    pub call: Option<ShellCall>,
    /// Whether the session takes the place of the agent's last, as after `/clear`.
    pub is_successor: bool,
}

pub struct ShellCall {
    pub id: String,
    pub command: String,
}

impl Adoption {
    pub async fn report(&'static self, report: Report) {
        let known = self.state.read().agent(report.agent).cloned();
        let first_seen = match known {
            Some(_) => None,
            None => Some(blocking(move || describe_agent(report.agent)).await),
        };
        best_effort(self.state.update_or_defer(|change| register(change, first_seen, &report)));
        if self.note_call(report) {
            // The hook does not wait: whoever asks next takes a look of their own, after this one.
            tokio::spawn(self.look_in_turn());
        }
    }

    /// Returns whether a call may have left something running, or a new agent may have older commands.
    fn note_call(&'static self, report: Report) -> bool {
        let Report { agent, thread, observation, .. } = report;
        let (hook, mut calls) = (|| process::inspect(report.hook).map(|hook| hook.id), self.calls.lock());
        let was_waiting = calls.iter().any(|call| call.thread == thread && call.is_latest && call.ended.is_none());
        let new_call = |ShellCall { id, command }, began, ended| {
            let turn = self.state.read().store().open_turn(&thread).ok().flatten().map(|turn| turn.id);
            Call { agent, id, thread: thread.clone(), turn, command, began, ended, is_latest: true, entry: None }
        };
        match (observation, report.call) {
            (Observation::ToolStarting, call) => {
                calls.move_on(&thread);
                if let Some(call) = call {
                    calls.add(new_call(call, hook(), None));
                    self.state.wakeups().note_activity();
                }
                was_waiting
            }
            (Observation::ToolFinished, Some(call)) => {
                match calls.get_mut(agent, &call.id) {
                    Some(known) => {
                        known.ended = hook().or(known.began);
                        known.entry.take().into_iter().for_each(|id| self.forget_if_over(id));
                    }
                    // It began under an earlier daemon.
                    None => calls.add(new_call(call, None, hook())),
                }
                true
            }
            (Observation::TurnFinished | Observation::Interrupted, _) => {
                hook().into_iter().for_each(|hook| calls.end_all(&thread, hook));
                true
            }
            _ => false,
        }
    }
}

fn describe_agent(process: Identity) -> Agent {
    Agent {
        process,
        threads: Vec::new(),
        cleared: Vec::new(),
        surroundings: census::markers(process.pid).surroundings,
        keeper: process::ancestry(process.pid).find(|above| above.name == KEEPER).map(|keeper| keeper.id),
        host: None,
        is_shared: process::current(process).is_some_and(|agent| agent.is_shared_server()),
    }
}

fn register(change: &mut Change<'_>, first_seen: Option<Agent>, report: &Report) -> Result<()> {
    let known = change.agent(report.agent).cloned();
    let hosted = |agent: Agent| Agent { host: change.hosting_terminal(agent.process.pid), ..agent };
    let Some(mut agent) = known.clone().or_else(|| first_seen.map(hosted)) else { return Ok(()) };
    if known.is_none() {
        limits::check_count("agents", change.agents().len(), limits::AGENTS, "close some")?;
    }
    if report.is_successor
        && !agent.threads.contains(&report.thread)
        && let Some(old) = last_session(change, &agent, &report.thread)
    {
        agent.cleared.push((report.thread.clone(), old));
    }
    if agent.threads.last() != Some(&report.thread) {
        let reported: Vec<_> = report.parent.iter().chain([&report.thread]).cloned().collect();
        agent.threads.retain(|thread| !reported.contains(thread));
        agent.threads.extend(reported);
    }
    agent.threads.drain(..agent.threads.len().saturating_sub(limits::AGENT_THREADS));
    agent.cleared.drain(..agent.cleared.len().saturating_sub(limits::AGENT_THREADS));
    if known.as_ref() != Some(&agent) {
        change.note_use(&report.thread)?;
        change.put_agent(agent)?;
    }
    Ok(())
}

/// One Codex process serves the windows of many projects, so only a session of the same workspace counts.
fn last_session(state: &State, agent: &Agent, new: &ThreadId) -> Option<ThreadId> {
    let workspace = state.thread(new).ok()?.workspace;
    let mut threads = agent.threads.iter().rev().filter_map(|id| state.thread(id).ok());
    threads
        .find(|thread| thread.parent.is_none() && (!agent.is_shared || thread.workspace == workspace))
        .map(|it| it.id)
}
