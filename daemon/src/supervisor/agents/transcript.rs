//! Some agents tell no hook of an Escape or a failure, but write it in their own record of the chat.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use termd_agents::{Ending, Transcript};
use termd_core::chat::TranscriptMark;
use termd_core::ids::ThreadId;
use termd_core::limits;
use termd_proto::Result;
use termd_proto::v1::TurnState;

use super::Agents;
use crate::supervisor::state::State;
use crate::supervisor::tasks::{best_effort, blocking};

const INTERVAL: Duration = Duration::from_millis(500);

impl Agents {
    /// Reads along for as long as the thread's turn is open, if its agent needs that.
    pub(super) fn follow_transcript(&'static self, thread: &ThreadId) -> Result<()> {
        let Some(chat) = self.state.read().chat(thread)? else { return Ok(()) };
        let format = termd_agents::profile(&chat.agent).and_then(|profile| profile.control.transcript.as_ref());
        if let Some((format, mark)) = format.zip(chat.transcript) {
            let thread = thread.clone();
            tokio::spawn(async move { best_effort(self.read_until_end(&thread, format, mark).await) });
        }
        Ok(())
    }

    async fn read_until_end(
        &self,
        thread: &ThreadId,
        format: &'static Transcript,
        start: TranscriptMark,
    ) -> Result<()> {
        let open_turn = |state: &State| state.store().open_turn(thread).map(|turn| turn.map(|turn| turn.id));
        let Some(turn) = open_turn(&self.state.read())? else { return Ok(()) };
        let (mut mark, mut trouble) = (start.clone(), None);
        loop {
            // The reason for a failure may be written just after a hook has ended the turn.
            let was_open = open_turn(&self.state.read())? == Some(turn);
            tokio::time::sleep(INTERVAL).await;
            let ending;
            (ending, mark) = blocking(move || (read_on(format, &mut mark), mark)).await;
            if let Some(Ending::Trouble(why)) = &ending {
                trouble = Some(why.clone());
            }
            let was_cut_short =
                self.state.read().store().turn(turn)?.is_some_and(|it| it.state == TurnState::Interrupted);
            let failure = match &ending {
                Some(Ending::Failed(why)) => Some(why.as_str()),
                Some(Ending::Interrupted) => None,
                _ if was_open => continue,
                _ if was_cut_short && trouble.is_some() => trouble.as_deref(),
                _ => return Ok(()),
            };
            return self.state.update_or_defer(|change| {
                let is_latest = change.chat(thread)?.is_some_and(|chat| chat.transcript.as_ref() == Some(&start));
                if !is_latest || open_turn(change)?.is_some_and(|open| open != turn) {
                    return Ok(());
                }
                for child in change.store().children(thread)? {
                    self.threads.end_agents_turn(change, &child.id, TurnState::Interrupted, None)?;
                }
                failure.map_or(Ok(()), |why| self.threads.fail(change, thread, why))?;
                self.threads.end_agents_turn(change, thread, TurnState::Interrupted, None)
            });
        }
    }
}

/// Reads the whole lines that follow the mark, and moves it past them.
fn read_on(format: &Transcript, mark: &mut TranscriptMark) -> Option<Ending> {
    let end = std::fs::metadata(&mark.path).ok().filter(|file| file.is_file())?.len();
    // In a file that has been written anew, the ends of earlier turns would pass for this one's.
    mark.length = mark.length.min(end);
    let mut found = None;
    while mark.length < end && matches!(found, None | Some(Ending::Trouble(_))) {
        let (mut file, mut piece) = (File::open(&mark.path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(mark.length)).ok()?;
        let is_full =
            file.take(limits::TRANSCRIPT_PIECE).read_to_end(&mut piece).ok()? as u64 == limits::TRANSCRIPT_PIECE;
        let whole = piece.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        let Some(whole) = whole.or(is_full.then_some(piece.len())) else { break };
        mark.length += whole as u64;
        found = format.ending_in(&piece[..whole]).or(found);
    }
    found
}
