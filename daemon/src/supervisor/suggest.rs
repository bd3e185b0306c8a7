//! What a word that matches nothing was probably meant to be. These are only hints: nothing is done on a guess.

use termd_proto::text::fit;

use super::{Caller, State};
use crate::model::OsText;
use crate::model::ids::ThreadId;
use crate::model::thread::Thread;

/// How many of the newest threads are compared with the word.
const THREADS: usize = 200;
/// A shorter start of an id could be anything.
const MIN_PREFIX: usize = 4;

fn is_typo_of(word: &str, meant: &str) -> bool {
    word.len().abs_diff(meant.len()) <= 2
        && strsim::osa_distance(&word.to_lowercase(), &meant.to_lowercase()) <= word.len() / 6 + 1
}

impl State {
    pub(super) fn suggest_terminal(&self, caller: &Caller, word: &str) -> Option<String> {
        if let Ok(number @ 10..) = word.trim_start_matches(':').parse::<u32>() {
            return Some(format!("for a port or a pid, try `termctl who --port {number}` or `--pid {number}`"));
        }
        let newest = self.store.newest_named(word, None).ok().flatten().and_then(|id| self.record(&id).ok());
        let live = || self.in_order().into_iter().rev().map(|live| &live.record);
        if let Some(other) = live().find(|it| it.name.as_deref() == Some(word)).or(newest.as_ref()) {
            return Some(format!("that name is {} in another workspace, {}; use its id", other.id, other.workspace));
        }
        if let Ok(Some(thread)) = self.store.thread(&ThreadId(word.into())) {
            return Some(format!("that is a thread; its terminals are `--thread {}`", fit(&thread.id.0, 80)));
        }
        let workspace = caller.workspace();
        let mut near = live().filter(|it| Some(&it.workspace) == workspace.as_ref());
        let similar =
            near.find(|it| it.program() == word || it.name.as_ref().is_some_and(|name| is_typo_of(word, name)))?;
        let name = similar.name.as_ref().unwrap_or(&similar.id.0);
        Some(format!("did you mean {}, which runs {}?", fit(name, 60), fit(&similar.command_line(), 50)))
    }

    /// A thread that has the word as its title or the start of its id, or whose id it nearly is.
    pub(super) fn similar_thread(&self, ThreadId(word): &ThreadId) -> Option<Thread> {
        let threads = self.store.newest_threads(THREADS).ok()?;
        let names = |thread: &&Thread| {
            thread.title.as_ref().is_some_and(|title| title.eq_ignore_ascii_case(word))
                || word.len() >= MIN_PREFIX && thread.id.0.starts_with(word)
        };
        let misspelt = |thread: &&Thread| word.len() >= MIN_PREFIX && is_typo_of(word, &thread.id.0);
        threads.iter().find(names).or_else(|| threads.iter().find(misspelt)).cloned()
    }

    /// The thread that may have been meant, if this one is about to be created. Numbered siblings are no mistake.
    pub(super) fn mistaken_for(&self, id: &ThreadId) -> Option<ThreadId> {
        let unnumbered = |id: &ThreadId| id.0.replace(|letter: char| letter.is_ascii_digit(), "");
        let is_new = self.store.thread(id).ok()?.is_none();
        is_new.then(|| self.similar_thread(id))?.map(|similar| similar.id).filter(|it| unnumbered(it) != unnumbered(id))
    }

    /// A workspace in use whose path ends in these components, as its label in a listing does.
    pub(super) fn similar_workspace(&self, label: &OsText) -> Option<&OsText> {
        self.live.values().map(|live| &live.record.workspace).find(|path| path.path().ends_with(label.path()))
    }
}
