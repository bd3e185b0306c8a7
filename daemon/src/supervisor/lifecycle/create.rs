//! Creating an admitted terminal: its port, its thread and the place of its predecessor.

use std::sync::Arc;

use termd_core::ids::TerminalId;
use termd_core::pause::{Pause, Scope};
use termd_core::terminal::{Spec, TerminalEvent};
use termd_core::turn::{Note, Turn};
use termd_proto::Result;
use termd_proto::v1::NoteKind;

use super::start::Plan;
use super::{Lifecycle, port};
use crate::supervisor::origins::kept::NewKeeper;
use crate::supervisor::state::{Change, Handle, State};

/// A full turn still notes each start, or an interrupt would not know of it, but with this much of the command.
const SHORT_NOTE: usize = 200;

impl Lifecycle {
    pub(super) fn create(&'static self, plan: &Plan, keeper: NewKeeper, held: bool) -> Result<Arc<Handle>> {
        let mut spec = plan.spec.clone();
        if spec.options.auto_port {
            spec.assigned_port = Some(port::choose(self.state, &spec, plan.replaces())?);
        }
        self.kept.launch(keeper, spec, &plan.launch, held, |change, spec| {
            join_thread(change, spec, plan)?;
            let Some(old) = plan.replaces() else { return Ok(()) };
            spec.predecessor = change.live(old).map(|_| old.clone());
            succeed(change, old, &spec.id)
        })
    }
}

/// Creates the terminal's thread if it is new, and notes the start in the turns of which it is an effect.
fn join_thread(change: &mut Change<'_>, record: &mut Spec, plan: &Plan) -> Result<()> {
    if let Some(thread) = &record.thread {
        change.ensure_thread(thread, &record.workspace, plan.parent.as_ref())?;
        record.turn = change.store().open_turn(thread)?.map(|turn| turn.id);
    }
    for turn in turns_affected(change, plan)? {
        let mut text = record.command_line();
        if !change.has_room_for_note(&turn, text.len())? {
            text.truncate(text.floor_char_boundary(SHORT_NOTE));
        }
        change.add_note(
            &turn,
            &Note { terminal: Some(record.id.clone()), ..Note::new(NoteKind::Terminal, text, change.clock().now()) },
        )?;
    }
    Ok(())
}

/// Passes a terminal's name and pauses on to its successor.
fn succeed(change: &mut Change<'_>, old: &TerminalId, new: &TerminalId) -> Result<()> {
    // If it is still live, only spared processes are left of it.
    change.apply(old, TerminalEvent::Succeeded);
    for pause in change.pauses().to_vec() {
        if pause.kept.contains(old) {
            let kept = pause.kept.iter().chain([new]).cloned().collect();
            change.put_pause(Pause { kept, ..Pause::clone(&pause) })?;
        } else if let Scope::Terminals(ids) = &pause.scope
            && ids.contains(old)
        {
            let scope = Scope::Terminals(ids.iter().chain([new]).cloned().collect());
            change.put_pause(Pause { scope, ..Pause::clone(&pause) })?;
        }
    }
    Ok(())
}

/// The open turns of which a start is an effect: that of the terminal's thread, and that of the caller's.
pub(super) fn turns_affected(state: &State, plan: &Plan) -> Result<Vec<Turn>> {
    let threads = plan.spec.thread.iter().chain(&plan.parent);
    threads.filter_map(|thread| state.store().open_turn(thread).transpose()).collect()
}
