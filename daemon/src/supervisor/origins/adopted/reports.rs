//! What agents' hooks tell: which processes are agents, and which shell calls they make.

use termd_core::adoption::{Agent, HookEvent, KEEPER};
use termd_core::ids::{ThreadId, TurnId};
use termd_core::{Identity, limits};
use termd_proto::Result;
use termd_proto::v1::Observation;

use super::Adoption;
use crate::supervisor::state::{Change, State};
use crate::supervisor::tasks::{best_effort, blocking};

/// One hook event, after its thread has been recorded.
pub struct Report {
    pub event: HookEvent,
    pub profile: Option<String>,
    pub control_socket: Option<String>,
    /// Whether the session takes the place of the agent's last, as after `/clear`.
    pub is_successor: bool,
}

impl Adoption {
    /// Describes a process that is about to report for the first time. `None` for one that is known.
    pub async fn describe_if_new(&'static self, process: Identity) -> Option<Agent> {
        if self.state.read().agent(process).is_some() {
            return None;
        }
        let (ancestry, settings) = (self.state.ancestry(process.pid).await, self.state.settings());
        let own = ancestry.line.first().filter(|own| own.id == process)?.clone();
        let (posix_session, is_shell) = (own.session, own.is_shell());
        let (markers, program) =
            blocking(move || (settings.processes.markers(own.pid()), settings.processes.program(&own))).await;
        Some(Agent {
            process,
            posix_session,
            surroundings: markers.surroundings,
            variables: markers.variables,
            keeper: ancestry.line.iter().find(|above| above.name == KEEPER).map(|keeper| keeper.id),
            host: self.state.read().terminal_above(&ancestry),
            is_shared: program.is_agents_server && posix_session == process.pid,
            is_below_server: ancestry.is_in_server,
            is_users_program: settings.shared_programs.has(&program) || is_shell,
            ..Agent::default()
        })
    }

    /// Records an event, in the change that records its thread. `first_seen` is from [`Self::describe_if_new`].
    pub fn report(&'static self, change: &mut Change<'_>, first_seen: Option<Agent>, mut report: Report) {
        let (is_new, known) = (first_seen.is_some(), self.tracker.calls());
        let has_room = known.0.len() < limits::CALLS;
        // A call that there is no room for counts as one whose event was missed.
        if !has_room && report.event.call.is_some() {
            report.event.tag = None;
        }
        if best_effort(register(change, first_seen, &report)) != Some(true) {
            return;
        }
        let event = report.event;
        let mut changed = known.changed_by(&event);
        changed.retain(|call| has_room || known.get(call.agent, &call.id).is_some());
        for call in &changed {
            best_effort(change.put_call(call));
        }
        let agents = change.agents().clone();
        drop(known);
        change.afterwards(move || {
            let starts_call = event.observation == Observation::ToolStarting && event.call.is_some();
            // A call that has ended, or that its thread no longer waits for, may have left something running.
            let may_have_left_something = changed.iter().any(|call| !call.is_open() || !call.is_latest);
            for call in changed.iter().filter(|call| call.has_returned) {
                let ended = self.ended_in_calls.lock().remove(&(call.agent, call.id.clone()));
                if let Some(entry) = ended.or_else(|| self.entry_of(call.agent, &call.id)) {
                    self.forget_if_over(entry);
                }
            }
            self.tracker.tell(agents, |calls| changed.into_iter().for_each(|call| calls.put(call)));
            if starts_call {
                self.state.wakeups().note_activity();
            }
            let is_between_turns = !matches!(
                event.observation,
                Observation::ToolStarting | Observation::PermissionRequested | Observation::ToolFinished
            );
            if is_new || may_have_left_something || is_between_turns {
                self.survey_soon();
            }
        });
    }

    /// Closes the open calls of a turn whose end no hook reports.
    pub fn close_calls(&'static self, change: &mut Change<'_>, thread: &ThreadId) {
        let Some(agent) = change.agent_of(thread) else { return };
        let event = HookEvent {
            agent: agent.process,
            thread: thread.clone(),
            parent: None,
            observation: Observation::Interrupted,
            ends_session: false,
            call: None,
            turn: None,
            tag: None,
            previous_tag: None,
            tick: None,
        };
        let (closed, agents) = (self.tracker.calls().changed_by(&event), change.agents().clone());
        closed.iter().for_each(|call| _ = best_effort(change.put_call(call)));
        change
            .afterwards(move || self.tracker.tell(agents, |calls| closed.into_iter().for_each(|call| calls.put(call))));
    }

    /// The ids of a turn's shell calls that may have left something running.
    pub fn calls_in(&self, turn: TurnId) -> Vec<String> {
        self.tracker.calls().0.iter().filter(|call| call.turn == Some(turn)).map(|call| call.id.clone()).collect()
    }

    /// The ids of the thread's open shell calls with such a command, the oldest first.
    pub fn open_calls(&self, thread: &ThreadId, fits: impl Fn(&str) -> bool) -> Vec<String> {
        let calls = self.tracker.calls();
        let found = calls.0.iter().filter(|call| call.is_open() && call.thread == *thread && fits(&call.command));
        found.map(|call| call.id.clone()).collect()
    }
}

/// Returns whether the agent is known now.
fn register(change: &mut Change<'_>, first_seen: Option<Agent>, report: &Report) -> Result<bool> {
    let (event, known) = (&report.event, change.agent(report.event.agent).cloned());
    let Some(mut agent) = known.clone().or(first_seen) else { return Ok(false) };
    if known.is_none() {
        limits::check_count("agents", change.agents().len(), limits::AGENTS, "close some")?;
    }
    agent.profile = report.profile.clone().or(agent.profile);
    agent.control_socket = report.control_socket.clone().filter(|_| agent.is_shared).or(agent.control_socket);
    if report.is_successor
        && !agent.threads.contains(&event.thread)
        && let Some(old) = last_session(change, &agent, &event.thread)
    {
        agent.cleared.push((event.thread.clone(), old));
        agent.cleared.drain(..agent.cleared.len().saturating_sub(limits::AGENT_THREADS));
    }
    if agent.threads.last() != Some(&event.thread) {
        change.note_use(&event.thread)?;
    }
    let is_idle =
        !agent.gaps.is_empty() && !change.store().open_turns()?.iter().any(|turn| agent.threads.contains(&turn.thread));
    agent.note(event, is_idle);
    if known.as_ref() != Some(&agent) {
        change.put_agent(agent)?;
    }
    Ok(true)
}

/// A shared server has the windows of many projects, so only a session of the same workspace counts.
fn last_session(state: &State, agent: &Agent, new: &ThreadId) -> Option<ThreadId> {
    let workspace = state.thread(new).ok()?.workspace;
    let mut threads = agent.threads.iter().rev().filter_map(|id| state.thread(id).ok());
    threads
        .find(|thread| thread.parent.is_none() && (!agent.is_shared || thread.workspace == workspace))
        .map(|it| it.id)
}
