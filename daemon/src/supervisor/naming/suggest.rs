//! What a word that matches nothing was probably meant to be. These are only hints: nothing is done on a guess.

use termd_core::OsText;
use termd_core::ids::{ThreadId, is_typo_of};
use termd_proto::text::{fit, shell_word};

use super::Naming;
use crate::supervisor::state::State;

/// A hint has room for this many terminals with their workspaces.
const NAMESAKES: usize = 4;

pub(super) fn terminal(state: &State, workspace: Option<&OsText>, word: &str) -> Option<String> {
    if let Ok(number @ 10..) = word.trim_start_matches(':').parse::<u32>() {
        return Some(format!("for a port or a pid, try `termctl who --port {number}` or `--pid {number}`"));
    }
    if let Some(hint) = namesakes(state, word) {
        return Some(hint);
    }
    if let Ok(Some(thread)) = state.store().thread(&ThreadId(word.into())) {
        return Some(format!("that is a thread; its terminals are `--thread {}`", thread.id.quoted()));
    }
    let records = state.in_order().into_iter().rev().map(|live| live.record());
    let similar = records
        .filter(|record| Some(&record.workspace) == workspace)
        .find(|record| record.program() == word || record.name.as_ref().is_some_and(|name| is_typo_of(word, name)))?;
    let name = similar.name.as_ref().unwrap_or(&similar.id.0);
    Some(format!("did you mean {}, which runs {}?", shell_word(name), fit(&similar.command_line(), 50)))
}

/// Names the terminals that have this name in other workspaces: the live ones, if there are any.
fn namesakes(state: &State, name: &str) -> Option<String> {
    let mut others = state.store().newest_named_by_workspace(name, usize::MAX >> 1).ok()?;
    if others.iter().any(|other| state.live(&other.id).is_some()) {
        others.retain(|other| state.live(&other.id).is_some());
    }
    match &others[..] {
        [] => None,
        [only] => Some(format!("that name is {} in another workspace, {}; use its id", only.id, only.workspace)),
        several => {
            let list: Vec<_> =
                several.iter().take(NAMESAKES).map(|it| format!("{} in {}", it.id, it.workspace)).collect();
            let more = termd_proto::text::and_more(", ", several.len(), NAMESAKES);
            Some(format!("other workspaces have that name; use an id: {}{more}", list.join(", ")))
        }
    }
}

/// A workspace in use whose path ends in these components, as its label in a listing does.
pub(super) fn workspace<'a>(state: &'a State, label: &OsText) -> Option<&'a OsText> {
    state.all_live().map(|live| &live.record().workspace).find(|path| path.path().ends_with(label.path()))
}

impl Naming {
    /// The thread that may have been meant, if this one is about to be created. Numbered siblings are no mistake.
    pub fn thread_mistaken_for(&self, id: &ThreadId) -> Option<ThreadId> {
        let state = self.state.read();
        let unnumbered = |id: &ThreadId| id.0.replace(|letter: char| letter.is_ascii_digit(), "");
        let is_new = state.store().thread(id).ok()?.is_none();
        is_new.then(|| state.similar_thread(id))?.filter(|similar| unnumbered(similar) != unnumbered(id))
    }
}
