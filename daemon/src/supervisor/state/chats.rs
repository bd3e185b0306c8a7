//! The threads that real agents report: where they are shown, and the orders that wait to be carried out on them.

use termd_core::Holder;
use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::chat::{Chat, Interrupt};
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::pause::Scope;
use termd_core::terminal::Terminal;
use termd_core::turn::Turn;
use termd_proto::Result;
use termd_proto::text::fit;

use super::{Change, State};

/// The model is told of so much of a stopped command.
const COMMAND_WIDTH: usize = 300;

impl State {
    pub fn chat(&self, id: &ThreadId) -> Result<Option<Chat>> {
        Ok(self.store.thread(id)?.and_then(|thread| thread.chat))
    }

    /// The agent's session that a thread is, or is a subagent of. A host's own thread may be above that.
    pub fn session_of(&self, id: &ThreadId) -> ThreadId {
        let is_session = |it: &ThreadId| self.agent_of(id).is_some_and(|agent| agent.sessions.contains(it));
        self.store.lineage(id).unwrap_or_default().into_iter().find(is_session).unwrap_or(id.clone())
    }

    /// The chat that a terminal shows. An agent that another has started there does not take its place.
    pub fn chat_in(&self, terminal: &TerminalId) -> Option<&ThreadId> {
        let alive = self.agents.iter().filter(|agent| self.is_alive(&Holder::Process(agent.process)));
        alive.filter_map(|agent| agent.session_in(terminal)).next()
    }

    /// The live terminal that shows a session, or that its agent runs in.
    pub fn terminal_showing(&self, session: &ThreadId) -> Option<&TerminalId> {
        let agent = self.agent_of(session)?;
        let window = agent.window_of(session).and_then(|window| window.terminal.as_ref());
        window.or(agent.own_terminal()).filter(|id| self.live(id).is_some())
    }

    pub fn has_agent_gone(&self, chat: &Chat) -> bool {
        chat.has_ended || chat.process.is_some_and(|process| !self.is_alive(&Holder::Process(process)))
    }

    pub fn is_interrupting(&self, id: &ThreadId) -> Result<bool> {
        let open_turn = self.store.open_turn(id)?.map(|turn| turn.id);
        Ok(self.chat(id)?.is_some_and(|chat| chat.is_interrupting(open_turn)))
    }
}

impl Change<'_> {
    /// It does nothing to a thread that has no agent.
    pub fn edit_chat(&mut self, id: &ThreadId, edit: impl FnOnce(&mut Chat)) -> Result<()> {
        let Some(mut thread) = self.store.thread(id)? else { return Ok(()) };
        let Some(chat) = &mut thread.chat else { return Ok(()) };
        edit(chat);
        self.put_thread(&thread)
    }

    /// Orders the end of the open turns of an agent's thread and its subagents, and returns them.
    pub fn order_interrupt(&mut self, root: &ThreadId, actor: &Actor) -> Result<Vec<Turn>> {
        let (scope, mut turns) = (Scope::Thread { id: root.clone(), descendants: true }, Vec::new());
        let process = self.chat(root)?.and_then(|chat| chat.process);
        for thread in self.threads_in(&scope)? {
            let is_same_agent = thread.chat.as_ref().is_some_and(|chat| chat.process == process);
            let Some(turn) = self.store.open_turn(&thread.id)?.filter(|_| is_same_agent) else { continue };
            if !self.is_interrupting(&thread.id)? {
                let interrupt = Interrupt { turn: turn.id, actor: actor.clone(), has_pressed_escape: false };
                self.edit_chat(&thread.id, |chat| chat.interrupt = Some(interrupt))?;
            }
            if thread.id != *root {
                self.edit_chat(root, |chat| chat.silence(thread.id.0.clone()))?;
            }
            turns.push(turn);
        }
        if !turns.is_empty() {
            let entry = AuditRecord::new(Intervention::Interrupt, actor.clone(), Some(scope), self.clock().now());
            self.audit(&AuditRecord { result: Some("asked of the agent".into()), ..entry });
        }
        Ok(turns)
    }

    /// A chat in a shared server would work on without the terminal that shows it.
    pub fn interrupt_chat_in_server(&mut self, terminal: &TerminalId, actor: &Actor) -> Result<()> {
        let windows = self.agents.iter().flat_map(|agent| &agent.windows);
        let shown: Vec<_> =
            windows.filter(|it| it.terminal.as_ref() == Some(terminal)).map(|it| it.session.clone()).collect();
        shown.iter().try_for_each(|session| self.order_interrupt(session, actor).map(drop))
    }

    /// Has the model told that a human stopped one of its commands. A subagent that has finished leaves that to its session.
    pub fn note_human_stop(&mut self, record: &Terminal) -> Result<()> {
        let Some(thread) = record.thread.clone().filter(|_| record.is_agents()) else { return Ok(()) };
        let is_working = self.store.open_turn(&thread)?.is_some();
        let told = if is_working { thread } else { self.session_of(&thread) };
        self.edit_chat(&told, |chat| chat.note_stopped(fit(&record.command_line(), COMMAND_WIDTH)))
    }

    /// Has clients told of a thread when something that they derive has changed.
    pub fn announce_thread(&mut self, id: &ThreadId) {
        self.touched.threads.push(id.clone());
    }
}
