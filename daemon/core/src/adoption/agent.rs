//! A process whose hooks have reported to this instance.

use serde::{Deserialize, Serialize};
use termd_agents::Tag;
use termd_proto::v1::Observation;

use super::{HookEvent, Markers};
use crate::ids::{TerminalId, ThreadId};
use crate::{Identity, limits};

/// Past this many, the oldest two gaps become one.
const MAX_GAPS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub process: Identity,
    /// The name of its profile, if its hook has told that.
    pub profile: Option<String>,
    /// Its sessions and their subagents, the latest to have been active last.
    pub threads: Vec<ThreadId>,
    /// Those of them that are no subagents.
    pub sessions: Vec<ThreadId>,
    pub ended_sessions: Vec<ThreadId>,
    /// Each session that `/clear` began, with the one before it.
    pub cleared: Vec<(ThreadId, ThreadId)>,
    /// The POSIX session that it is in.
    pub posix_session: i32,
    /// See [`Markers`].
    pub surroundings: Vec<u64>,
    pub variables: Vec<u32>,
    /// The nearest keeper above it, and that keeper's terminal if it is of this instance.
    pub keeper: Option<Identity>,
    pub host: Option<TerminalId>,
    /// Whether it serves other windows than the one that started it.
    pub is_shared: bool,
    /// Whether a shared server lies between it and its host.
    pub is_below_server: bool,
    /// Whether it is also a program that the user works in, whose other children are therefore the user's.
    pub is_users_program: bool,
    /// The latest tag that a hook has reported.
    pub tag: Option<Tag>,
    pub gaps: Vec<Gap>,
    /// The tags of calls that started a program for the user to work in. Such a tag alone adopts nothing.
    pub spoiled: Vec<Tag>,
    /// The first processes of its hooks and MCP servers, at the last survey.
    pub helpers: Vec<Identity>,
    /// It is remembered after its exit for as long as something that it started is left.
    pub has_gone: bool,
    /// If it is a shared server: the socket on which it takes orders, and the windows of its chats.
    pub control_socket: Option<String>,
    pub windows: Vec<Window>,
}

/// The process that shows a chat of a shared server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub session: ThreadId,
    pub process: Identity,
    /// The port by which it was found.
    pub port: u16,
    pub terminal: Option<TerminalId>,
}

/// Events that set a tag and were never reported. Any of them may have begun a call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    first: u32,
    last: u32,
    /// By the event with this serial number, every such call had ended.
    harmless_from: Option<u32>,
}

impl Agent {
    /// Takes in an event. `is_idle` is whether none of its threads is in a turn after it.
    pub fn note(&mut self, event: &HookEvent, is_idle: bool) {
        let session = event.session();
        if self.threads.last() != Some(&event.thread) {
            self.threads.retain(|thread| thread != session && *thread != event.thread);
            self.threads.extend(event.parent.iter().chain([&event.thread]).cloned());
        }
        if !self.sessions.contains(session) {
            self.sessions.push(session.clone());
        }
        if event.ends_session || matches!(event.observation, Observation::SessionStarted | Observation::Prompted) {
            self.ended_sessions.retain(|ended| ended != session);
            self.ended_sessions.extend(event.ends_session.then(|| session.clone()));
        }
        for list in [&mut self.threads, &mut self.sessions, &mut self.ended_sessions] {
            list.drain(..list.len().saturating_sub(limits::AGENT_THREADS));
        }
        if let Some(tag) = event.tag {
            self.note_tag(tag, event.previous_tag);
            if is_idle && event.observation == Observation::TurnFinished {
                for gap in self.gaps.iter_mut().filter(|gap| gap.last < tag.serial()) {
                    gap.harmless_from.get_or_insert(tag.serial());
                }
            }
        }
    }

    fn note_tag(&mut self, tag: Tag, previous: Option<Tag>) {
        let (serial, latest) = (tag.serial(), self.tag.filter(|latest| latest.key() == tag.key()).map(Tag::serial));
        if latest.is_some_and(|latest| serial <= latest) {
            // Hooks that run at once report in any order.
            self.gaps.retain(|gap| (gap.first, gap.last) != (serial, serial));
            for gap in &mut self.gaps {
                gap.first += u32::from(gap.first == serial);
                gap.last -= u32::from(gap.last == serial);
            }
            return;
        }
        if let Some(last) = previous.map(Tag::serial).filter(|&previous| Some(previous) > latest) {
            self.gaps.push(Gap { first: latest.map_or(0, |latest| latest + 1), last, harmless_from: None });
        }
        if self.gaps.len() > MAX_GAPS {
            self.gaps[0].first = self.gaps.remove(0).first;
        }
        self.tag = Some(tag);
    }

    pub(super) fn owns(&self, tag: Tag) -> bool {
        self.tag.is_some_and(|own| own.key() == tag.key())
    }

    /// Whether the event that set this tag of its own has not been reported.
    pub(super) fn missed(&self, tag: Tag) -> bool {
        let serial = tag.serial();
        Some(serial) > self.tag.map(Tag::serial) || self.gaps.iter().any(|gap| (gap.first..=gap.last).contains(&serial))
    }

    /// Whether a call that was never reported may have been open while it had this tag.
    pub(super) fn may_have_unreported_call(&self, tag: Tag) -> bool {
        let reaches = |gap: &Gap| gap.first <= tag.serial() && gap.harmless_from.is_none_or(|end| tag.serial() < end);
        self.missed(tag) || self.gaps.iter().any(reaches)
    }

    /// The one of its threads that a process's variables name, the most exact first.
    pub(super) fn thread_among<'a>(&self, threads: &'a [ThreadId]) -> Option<&'a ThreadId> {
        threads.iter().find(|thread| self.threads.contains(thread))
    }

    /// Whether a process has the variable that this agent's shell tool sets, and has not merely inherited it.
    pub(super) fn has_set_shell_mark(&self, markers: &Markers) -> bool {
        markers.shell_marks.iter().any(|&mark| {
            let profile = self.profile.as_deref().and_then(termd_agents::profile);
            profile.is_some_and(|it| it.environment.shell_mark.as_deref() == Some(mark))
                && !self.variables.contains(&(crate::digest(mark.as_bytes()) as u32))
        })
    }

    /// Whether a process with no marker has its environment, which a command of its shell tool would have marked.
    pub(super) fn has_passed_environment_to(&self, markers: &Markers) -> bool {
        markers.inherits(&self.variables)
    }

    /// The thread that covers all that it does, if one does.
    pub(super) fn only_session(&self) -> Option<&ThreadId> {
        self.sessions.first().filter(|_| self.sessions.len() == 1 && !self.is_shared)
    }

    /// The terminal whose stops and pauses reach its commands.
    pub fn own_terminal(&self) -> Option<&TerminalId> {
        self.host.as_ref().filter(|_| !self.is_shared && !self.is_below_server)
    }

    pub fn window_of(&self, session: &ThreadId) -> Option<&Window> {
        self.windows.iter().find(|window| window.session == *session)
    }

    /// The session that this terminal shows.
    pub fn session_in(&self, terminal: &TerminalId) -> Option<&ThreadId> {
        if self.own_terminal() == Some(terminal) {
            return self.threads.iter().rfind(|thread| self.sessions.contains(thread));
        }
        self.windows.iter().rfind(|window| window.terminal.as_ref() == Some(terminal)).map(|window| &window.session)
    }

    /// The sessions that have neither ended nor been cleared away.
    pub fn open_sessions(&self) -> Vec<ThreadId> {
        let is_over = |session: &ThreadId| {
            self.ended_sessions.contains(session) || self.cleared.iter().any(|(_, old)| old == session)
        };
        self.sessions.iter().filter(|session| !is_over(session)).cloned().collect()
    }

    /// Whether what this session started is a leftover.
    pub fn has_left(&self, session: Option<&ThreadId>) -> bool {
        self.has_gone || self.is_shared && session.is_some_and(|session| self.ended_sessions.contains(session))
    }

    /// The sessions that came before this one in the same window.
    pub fn earlier_sessions<'a>(&'a self, session: &'a ThreadId) -> impl Iterator<Item = &'a ThreadId> {
        let before = |session: &ThreadId| self.cleared.iter().find(|(new, _)| new == session).map(|(_, old)| old);
        std::iter::successors(before(session), move |session| before(session)).take(self.cleared.len())
    }
}
