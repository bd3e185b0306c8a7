//! Threads, turns and questions. They live in the store alone; each change to one is announced with its thread.

use termd_core::ids::{TerminalId, ThreadId};
use termd_core::pause::Scope;
use termd_core::thread::{Question, Thread};
use termd_core::turn::{Note, Prompt, Turn};
use termd_core::views::Event;
use termd_core::{Holder, OsText, limits};
use termd_proto::text::fit;
use termd_proto::v1::{ErrorReason, TurnState};
use termd_proto::{Error, Result};

use super::{Change, State};
use crate::config::Occasion;

impl State {
    pub fn thread(&self, id: &ThreadId) -> Result<Thread> {
        let unknown = || {
            let hint = match self.similar_thread(id) {
                Some(similar) => format!("a thread is named by its whole id; did you mean {}?", fit(&similar.0, 80)),
                None => "`termctl thread ls` lists them; `termctl thread new` registers one".into(),
            };
            Error::not_found(format!("there is no thread \"{}\"", fit(&id.0, 80))).hint(hint)
        };
        self.store.thread(id)?.ok_or_else(unknown)
    }

    /// One of the newest threads that the id was probably meant to be.
    pub fn similar_thread(&self, id: &ThreadId) -> Option<ThreadId> {
        Thread::most_like(id, self.store.newest_threads(limits::THREADS_COMPARED).ok()?)
    }

    /// The threads of a scope that have an open turn.
    pub fn threads_in_a_turn(&self, scope: &Scope) -> Result<Vec<Thread>> {
        let mut threads = Vec::new();
        for turn in self.store.open_turns()? {
            let thread = self.thread(&turn.thread)?;
            if scope.covers(&self.thread_place(&thread)?) {
                threads.push(thread);
            }
        }
        Ok(threads)
    }

    /// A thread that is not stored yet.
    pub fn new_thread(&self, id: &ThreadId, workspace: OsText) -> Result<Thread> {
        let hint = "lower keep_threads in config.toml";
        limits::check_count("threads", self.store.thread_count()?, limits::THREADS, hint)?;
        Ok(Thread::new(id.clone(), workspace))
    }

    /// Gives a thread its parent, unless that would bend the tree. It is for the caller to store the thread.
    pub fn link_to_parent(&self, thread: &mut Thread, parent: ThreadId) -> Result<()> {
        if thread.parent.as_ref() == Some(&parent) {
            return Ok(());
        }
        let above = self.store.lineage(&parent)?;
        if above.contains(&thread.id) {
            return Err(thread.refusal("would become its own ancestor"));
        }
        self.thread(&parent)?;
        if let Some(old) = &thread.parent {
            return Err(thread.refusal(&format!("already has a parent, \"{}\"", fit(&old.0, 80))));
        }
        let depth = above.len() + self.store.generations(thread.clone())?.len() - 1;
        limits::check_count("levels of threads", depth, limits::THREAD_DEPTH, "attach it higher up")?;
        thread.parent = Some(parent);
        Ok(())
    }

    /// Whether a turn can take a note of this length.
    pub fn has_room_for_note(&self, turn: &Turn, bytes: usize) -> Result<bool> {
        Ok(self.store.turn_bytes(turn.id)? + bytes as u64 <= limits::TURN_BYTES)
    }
}

impl Change<'_> {
    /// Inserts or updates a thread, and counts that as a use of it.
    pub fn put_thread(&mut self, thread: &Thread) -> Result<()> {
        if let Some(old) = self.store.thread(&thread.id)? {
            let has_failed = |thread: &Thread| thread.chat.as_ref().is_some_and(|chat| chat.failure.is_some());
            if has_failed(thread) && !has_failed(&old) {
                self.touched.turn_ends.push((thread.id.clone(), Occasion::TurnFailed));
            }
            self.touched.thread_moved |= old.parent != thread.parent;
            if old.workspace != thread.workspace || thread.closed {
                self.state.store.deactivate(&thread.id)?;
            }
        }
        self.touched.threads.push(thread.id.clone());
        self.state.store.put_thread(thread)
    }

    /// The thread, created if it is unknown, as a child of `parent`, which may be unknown too.
    pub fn ensure_thread(&mut self, id: &ThreadId, workspace: &OsText, parent: Option<&ThreadId>) -> Result<Thread> {
        if let Some(thread) = self.store.thread(id)? {
            return self.note_use(id).map(|()| thread);
        }
        let mut thread = self.new_thread(id, workspace.clone())?;
        if let Some(parent) = parent {
            let parent = self.ensure_thread(parent, workspace, None)?;
            self.link_to_parent(&mut thread, parent.id)?;
        }
        self.put_thread(&thread).map(|()| thread)
    }

    /// Keeps a thread from being forgotten for a while.
    pub fn note_use(&mut self, id: &ThreadId) -> Result<()> {
        self.touched.threads.push(id.clone());
        self.state.store.touch_thread(id)
    }

    pub fn activate(&mut self, thread: &Thread) -> Result<()> {
        let previous = self.store.active_thread(&thread.workspace)?;
        self.touched.threads.extend(previous);
        self.state.store.activate(thread)?;
        self.note_use(&thread.id)
    }

    pub fn forget_thread(&mut self, thread: Thread) -> Result<()> {
        let id = thread.id.clone();
        if self.events.is_kept() {
            let removal = (self.thread_place(&thread)?, Event::ThreadRemoved(self.thread_viewer()(thread)?));
            self.touched.removals.push(removal);
        }
        self.state.store.delete_thread(&id)
    }

    pub fn begin_turn(
        &mut self,
        thread: &ThreadId,
        prompt: Prompt,
        holder: Option<Holder>,
        key: Option<String>,
    ) -> Result<Turn> {
        self.note_use(thread)?;
        let turn = self.state.store.begin_turn(thread, prompt, holder, key)?;
        self.trim_transcripts(thread).map(|()| turn)
    }

    pub fn end_turn(&mut self, turn: &mut Turn, state: TurnState) -> Result<()> {
        self.touched.threads.push(turn.thread.clone());
        self.touched
            .turn_ends
            .extend((state == TurnState::Completed).then(|| (turn.thread.clone(), Occasion::TurnDone)));
        self.state.store.end_turn(turn, state)
    }

    pub fn hide_turn(&mut self, turn: &Turn) -> Result<()> {
        self.touched.threads.push(turn.thread.clone());
        self.state.store.hide_turn(turn.id)
    }

    pub fn delete_turn(&mut self, turn: &Turn) -> Result<()> {
        self.touched.threads.push(turn.thread.clone());
        self.state.store.delete_turn(turn.id)
    }

    /// Makes an open turn findable as it stands.
    pub fn index_turn(&mut self, turn: &Turn) -> Result<()> {
        self.state.store.index_turn(turn.id)
    }

    pub fn add_note(&mut self, turn: &Turn, note: &Note) -> Result<()> {
        self.touched.threads.push(turn.thread.clone());
        self.state.store.add_note(turn.id, note)?;
        self.trim_transcripts(&turn.thread)
    }

    /// Takes back the note of a start that failed.
    pub fn delete_start_note(&mut self, turn: &Turn, terminal: &TerminalId) -> Result<()> {
        self.state.store.delete_start_note(turn.id, terminal)
    }

    pub fn put_question(&mut self, question: &Question) -> Result<()> {
        self.touched.threads.push(question.thread.clone());
        self.touched.questions.push(question.clone());
        self.state.store.put_question(question)?;
        self.state.store.trim_questions()
    }

    /// Forgets the oldest ended turns until this thread's transcript, and all together, are within their limits.
    fn trim_transcripts(&mut self, thread: &ThreadId) -> Result<()> {
        for (thread, limit) in [(Some(thread), limits::THREAD_BYTES), (None, limits::TRANSCRIPT_BYTES)] {
            while self.store.transcript_bytes(thread)? > limit {
                let Some((oldest, its_thread)) = self.store.oldest_ended_turn(thread)? else {
                    let message =
                        format!("open turns have reached the limit of {} MiB; nothing was changed", limit >> 20);
                    return Err(Error::new(ErrorReason::LimitReached, message)
                        .hint("end some; `termctl thread ls` shows the threads that are working"));
                };
                self.touched.threads.push(its_thread);
                self.state.store.delete_turn(oldest)?;
            }
        }
        Ok(())
    }
}
