//! The output and the exit status that an agent's server tells of its commands, until an entry takes them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::adoption::Trace;
use termd_core::ids::ThreadId;
use termd_core::told_output::ToldOutput;
use termd_core::{Identity, limits};

use super::Adoption;
use crate::supervisor::tasks::wait_briefly;

/// Output goes to the log at this pace, or at once when there is this much. The first waits for the command's start.
const FLUSH_DELAY: Duration = Duration::from_secs(1);
const FIRST_FLUSH_DELAY: Duration = Duration::from_secs(12);
const FLUSH_BYTES: usize = 64 << 10;
/// How long an entry whose processes have gone waits to be told its status.
const STATUS_TIMEOUT: Duration = Duration::from_millis(500);

/// An agent, and its id of a call.
pub type CallKey = (Identity, String);
/// Looks for an account of the output so far. It blocks.
pub type FirstOutput = Box<dyn Fn() -> Option<String> + Send + Sync>;

pub(super) struct Told {
    thread: ThreadId,
    first_output: Option<FirstOutput>,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    output: ToldOutput,
    status: Option<u8>,
    is_over: bool,
    is_flush_due: bool,
}

impl Told {
    /// Returns how many bytes were dropped, and those that follow them. It blocks.
    pub fn take_output(&self) -> (u64, Vec<u8>) {
        let lacks_start = self.heard.lock().output.lacks_start();
        if let Some(account) = self.first_output.as_ref().filter(|_| lacks_start).and_then(|find| find()) {
            self.heard.lock().output.complete(account.as_bytes());
        }
        self.heard.lock().output.take()
    }

    pub async fn status(&self) -> Option<u8> {
        wait_briefly(STATUS_TIMEOUT, || self.heard.lock().is_over).await;
        self.heard.lock().status
    }
}

impl Adoption {
    pub(super) fn told(&self, trace: &Trace) -> Option<Arc<Told>> {
        self.told.lock().get(&(trace.agent, trace.call.clone()?)).cloned()
    }

    fn told_or(
        &self,
        call: CallKey,
        thread: &ThreadId,
        first_output: Option<FirstOutput>,
        output: ToldOutput,
    ) -> Arc<Told> {
        let new = Arc::new(Told {
            thread: thread.clone(),
            first_output,
            heard: Mutex::new(Heard { output, ..Heard::default() }),
        });
        let mut all = self.told.lock();
        if all.len() < limits::ADOPTED || all.contains_key(&call) {
            all.entry(call).or_insert(new).clone()
        } else {
            new
        }
    }

    pub fn hear_start(&self, call: CallKey, thread: &ThreadId, first_output: Option<FirstOutput>) {
        self.told_or(call, thread, first_output, ToldOutput::default());
    }

    pub fn hear_output(&'static self, call: CallKey, thread: &ThreadId, text: &str) {
        let told = self.told_or(call.clone(), thread, None, ToldOutput::joined_late());
        let mut heard = told.heard.lock();
        let was_small = heard.output.pending_bytes() < FLUSH_BYTES;
        heard.output.push(text.as_bytes());
        let delay = match heard.output.lacks_start() {
            _ if was_small && heard.output.pending_bytes() >= FLUSH_BYTES => Duration::ZERO,
            _ if std::mem::replace(&mut heard.is_flush_due, true) => return,
            true => FIRST_FLUSH_DELAY,
            false => FLUSH_DELAY,
        };
        let told = told.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            told.heard.lock().is_flush_due = false;
            self.flush(&call).await;
        });
    }

    pub fn hear_end(&'static self, call: CallKey, thread: &ThreadId, whole_output: Option<&str>, status: Option<u8>) {
        let told = self.told_or(call.clone(), thread, None, ToldOutput::joined_late());
        let mut heard = told.heard.lock();
        heard.output.complete(whole_output.unwrap_or_default().as_bytes());
        (heard.status, heard.is_over) = (status, true);
        tokio::spawn(self.forget_unless_adopted(call));
    }

    /// The server will tell nothing more of this agent's commands, or of one thread's.
    pub fn hear_no_more(&'static self, agent: Identity, thread: Option<&ThreadId>) {
        let is_meant =
            |((own, _), told): &(&CallKey, &Arc<Told>)| *own == agent && thread.is_none_or(|id| *id == told.thread);
        for (call, told) in self.told.lock().iter().filter(is_meant) {
            let mut heard = told.heard.lock();
            if !std::mem::replace(&mut heard.is_over, true) {
                heard.output.push(b"[termd: the agent no longer tells this command's output]\n");
                let call = call.clone();
                tokio::spawn(async move {
                    self.flush(&call).await;
                    self.told.lock().remove(&call);
                });
            }
        }
    }

    /// The agent's threads whose commands it may yet tell more of.
    pub fn threads_with_commands(&self, agent: Identity) -> HashSet<ThreadId> {
        let state = self.state.read();
        let traces = state.all_live().filter_map(|live| Some(&live.record().adopted()?.trace));
        let mut threads: HashSet<_> =
            traces.filter(|trace| trace.agent == agent).filter_map(|trace| trace.thread.clone()).collect();
        let told = self.told.lock();
        threads.extend(
            told.iter()
                .filter(|(call, told)| call.0 == agent && !told.heard.lock().is_over)
                .map(|(_, told)| told.thread.clone()),
        );
        threads
    }

    /// Brings the log of the call's entry up to date. Returns whether there is one.
    async fn flush(&'static self, (agent, call): &CallKey) -> bool {
        if self.entry_of(*agent, call).is_none() {
            self.find_new().await;
        }
        let Some(handle) = self.entry_of(*agent, call).and_then(|id| self.state.read().handle(&id).ok()) else {
            return false;
        };
        handle.refresh_log().await;
        true
    }

    async fn forget_unless_adopted(&'static self, call: CallKey) {
        if !self.flush(&call).await {
            self.told.lock().remove(&call);
        }
    }
}
