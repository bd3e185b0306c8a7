//! From a handle or the start of an id to a thread.

use termd_core::ids::ThreadId;
use termd_core::limits::LISTED;
use termd_core::thread::Thread;
use termd_proto::text::fit;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Naming;

const SHORTEST_START: usize = 8;

impl Naming {
    /// The id that a word stands for. A word that is neither a handle nor the start of an agent's id stands for itself.
    pub fn thread(&self, word: ThreadId) -> Result<ThreadId> {
        let state = self.state.read();
        if state.store().thread(&word)?.is_some() {
            return Ok(word);
        } else if let Some(sequence) = Thread::sequence_of_handle(&word.0) {
            let unknown =
                || Error::not_found(format!("no thread has the handle {word}")).hint("`termctl thread ls` lists them");
            return Ok(state.store().thread_numbered(sequence)?.ok_or_else(unknown)?.id);
        }
        // A listing that is short of room ends any id with this mark.
        let (start, is_cut) = word.0.strip_suffix('…').map_or((word.0.as_str(), false), |start| (start, true));
        if start.len() < SHORTEST_START {
            return Ok(word);
        }
        match &state.store().threads_starting_with(start, !is_cut, LISTED)?[..] {
            [] => Ok(word),
            [only] => Ok(only.id.clone()),
            several => {
                let line =
                    |it: &Thread| format!("\n  {}  {}", it.handle(), fit(it.title.as_ref().unwrap_or(&it.id.0), 60));
                let message = format!(
                    "several threads start with \"{}\"{}",
                    fit(start, 60),
                    several.iter().map(line).collect::<String>()
                );
                Err(Error::new(ErrorReason::Ambiguous, message).hint("give the handle of one"))
            }
        }
    }
}
