//! The shell calls that agents' hooks have told of lately, and which of them a process came from.

use std::collections::VecDeque;

use super::wrapper;
use crate::model::Identity;
use crate::model::ids::{TerminalId, ThreadId, TurnId};

/// Of all agents together. A call is needed only until the look that follows its end.
const KEPT: usize = 256;

#[derive(Clone, Debug)]
pub struct Call {
    pub agent: Identity,
    pub id: String,
    pub thread: ThreadId,
    pub turn: Option<TurnId>,
    /// As the model wrote it.
    pub command: String,
    /// The processes of the hooks before and after it. Whatever it started was born between the two.
    pub began: Option<Identity>,
    pub ended: Option<Identity>,
    /// Whether its thread has made no other call since, and so is probably waiting for this one.
    pub is_latest: bool,
    pub entry: Option<TerminalId>,
}

#[derive(Clone, Default)]
pub struct Calls(VecDeque<Call>);

impl Call {
    fn spans(&self, process: Identity) -> bool {
        self.began.is_none_or(|hook| hook.birth() < process.birth())
            && self.ended.is_none_or(|hook| process.birth() < hook.birth())
    }
}

impl Calls {
    pub fn iter(&self) -> impl Iterator<Item = &Call> {
        self.0.iter()
    }

    pub fn get_mut(&mut self, agent: Identity, id: &str) -> Option<&mut Call> {
        self.0.iter_mut().rev().find(|call| call.agent == agent && call.id == id)
    }

    /// A hook is repeated if the daemon dies, so the same call may come twice.
    pub fn add(&mut self, call: Call) {
        self.0.retain(|old| old.agent != call.agent || old.id != call.id);
        if self.0.len() >= KEPT {
            self.0.pop_front();
        }
        self.0.push_back(call);
    }

    /// The thread has gone on to something else.
    pub fn move_on(&mut self, thread: &ThreadId) {
        self.0.iter_mut().filter(|call| call.thread == *thread).for_each(|call| call.is_latest = false);
    }

    /// Codex tells of no end for a command that it leaves running, nor does any agent for one that was denied.
    pub fn end_all(&mut self, thread: &ThreadId, hook: Identity) {
        for call in self.0.iter_mut().filter(|call| call.thread == *thread) {
            call.ended.get_or_insert(hook);
        }
    }

    /// The call that a process most likely came from. `is_taken` says whether a call has a command already.
    pub(super) fn origin_of(
        &self,
        agent: Identity,
        process: Identity,
        arguments: &[String],
        is_taken: impl Fn(&Call) -> bool,
    ) -> Option<&Call> {
        let written = wrapper::without_quoting(&wrapper::unwrap(arguments));
        let likeness = |call: &Call| {
            let command = wrapper::without_quoting(&call.command);
            (command == written, command.contains(&written))
        };
        let candidates = self.0.iter().filter(|call| call.agent == agent && call.spans(process));
        // Of equally likely calls the first is taken: they run in the order of their hooks.
        candidates.rev().max_by_key(|call| (likeness(call), !is_taken(call)))
    }
}
