//! The shell calls that agents' hooks have told of.

use serde::{Deserialize, Serialize};
use termd_agents::Tag;
use termd_proto::v1::Observation;

use super::Sighting;
use crate::Identity;
use crate::ids::{ThreadId, TurnId};

/// One hook event, as far as ownership needs it.
#[derive(Clone, Debug)]
pub struct HookEvent {
    pub agent: Identity,
    pub thread: ThreadId,
    pub parent: Option<ThreadId>,
    pub observation: Observation,
    pub ends_session: bool,
    pub call: Option<ShellCall>,
    /// The thread's open turn.
    pub turn: Option<TurnId>,
    /// The tag that the hook set, and the one before that.
    pub tag: Option<Tag>,
    pub previous_tag: Option<Tag>,
    /// When the hook's own process started.
    pub tick: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct ShellCall {
    pub id: String,
    /// The command as the model wrote it.
    pub command: String,
}

/// When an event happened, by the agent's tags and by the kernel's clock. Either may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instant {
    serial: Option<u32>,
    tick: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub agent: Identity,
    pub id: String,
    pub thread: ThreadId,
    /// That thread, or its parent if it is a subagent.
    pub session: ThreadId,
    pub turn: Option<TurnId>,
    pub command: String,
    began: Instant,
    ended: Option<Instant>,
    /// Whether the agent has asked for permission. The call may then run late, twice or never.
    pub has_asked: bool,
    /// Whether the agent has said that it ran.
    pub has_returned: bool,
    /// Whether its thread has made no other call since, and so is probably waiting for this one.
    pub is_latest: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Calls(pub Vec<Call>);

impl HookEvent {
    pub fn session(&self) -> &ThreadId {
        self.parent.as_ref().unwrap_or(&self.thread)
    }
}

impl Call {
    pub fn is_open(&self) -> bool {
        self.ended.is_none()
    }

    /// Whether the agent may have started this call's command while it had this tag.
    pub(super) fn spans_tag(&self, tag: Tag) -> bool {
        let (serial, ended) = (tag.serial(), self.ended.and_then(|ended| ended.serial));
        self.began.serial.is_none_or(|began| began <= serial)
            && (ended.is_none_or(|ended| serial < ended) || self.began.serial == Some(serial))
    }

    pub(super) fn began_before(&self, process: &Sighting) -> bool {
        self.began.tick.is_none_or(|tick| tick <= process.id.start)
    }

    pub(super) fn ended_before(&self, process: &Sighting) -> bool {
        self.ended.and_then(|ended| ended.tick).is_some_and(|tick| tick < process.id.start)
    }
}

impl Calls {
    pub fn get(&self, agent: Identity, id: &str) -> Option<&Call> {
        self.0.iter().rev().find(|call| call.agent == agent && call.id == id)
    }

    /// The calls that this event adds or changes. A hook is repeated if the daemon dies, so an event may come twice.
    pub fn changed_by(&self, event: &HookEvent) -> Vec<Call> {
        let now = Instant { serial: event.tag.map(Tag::serial), tick: event.tick };
        let is_its = |call: &&Call| {
            call.agent == event.agent
                && call.is_open()
                && (call.thread == event.thread || event.ends_session && call.session == event.thread)
        };
        let open = self.0.iter().filter(is_its).cloned();
        let known = event.call.as_ref().and_then(|call| self.get(event.agent, &call.id)).cloned();
        let new = |began| {
            event.call.clone().map(|ShellCall { id, command }| Call {
                agent: event.agent,
                id,
                thread: event.thread.clone(),
                session: event.session().clone(),
                turn: event.turn,
                command,
                began,
                ended: None,
                has_asked: false,
                has_returned: false,
                is_latest: true,
            })
        };
        match event.observation {
            Observation::ToolStarting if known.as_ref().is_some_and(Call::is_open) => Vec::new(),
            Observation::ToolStarting => open
                .filter(|call| call.is_latest)
                .map(|call| Call { is_latest: false, ..call })
                .chain(new(now))
                .collect(),
            // The event does not always say which call it is about.
            Observation::PermissionRequested => open.map(|call| Call { has_asked: true, ..call }).collect(),
            Observation::ToolFinished => {
                // With tags, a gap stands for a call whose start was missed.
                let call = known.or_else(|| new(Instant::default()).filter(|_| event.tag.is_none()));
                call.map(|call| Call { ended: call.ended.or(Some(now)), has_returned: true, ..call })
                    .into_iter()
                    .collect()
            }
            // No agent tells of the end of a call that was denied, and some not of a command that they leave running.
            Observation::Prompted | Observation::TurnFinished | Observation::Interrupted => {
                open.map(|call| Call { ended: Some(now), ..call }).collect()
            }
            Observation::SessionStarted | Observation::Unspecified => Vec::new(),
        }
    }

    pub fn put(&mut self, call: Call) {
        match self.0.iter_mut().rev().find(|old| old.agent == call.agent && old.id == call.id) {
            Some(old) => *old = call,
            None => self.0.push(call),
        }
    }
}
