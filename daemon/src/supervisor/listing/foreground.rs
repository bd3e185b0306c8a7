//! What is going on in a terminal just now. It is read from the kernel when somebody asks.

use std::sync::Arc;

use termd_core::views::Foreground;

use crate::process::{self, Process, bounded};
use crate::supervisor::state::Handle;

/// It blocks.
pub(super) fn of(handles: Vec<Arc<Handle>>) -> Vec<Option<Foreground>> {
    let describe = |handle: Arc<Handle>| {
        let process = leader(&handle)?;
        let cwd = process::cwd(process.pid()).map(Into::into);
        Some(Foreground { command: process.command_line(), is_shell: process.is_shell(), cwd })
    };
    bounded::map(handles, describe).into_iter().map(Option::flatten).collect()
}

/// The first process of the foreground job. Its leader may have gone, as the start of a pipeline does.
fn leader(handle: &Handle) -> Option<Process> {
    let group = handle
        .master()
        .ok()?
        .foreground()
        .filter(|&group| handle.keeper_process().is_none_or(|keeper| keeper.pid != group))?;
    let leader = handle.members().lock().table().inspect(group).filter(|leader| leader.run != process::Run::Dead);
    leader.or_else(|| handle.list_members_blocking().into_iter().find(|member| member.group == group))
}
