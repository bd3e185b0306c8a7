//! Keepers that the database does not know, because it was deleted, moved aside or restored from a backup.
//!
//! Their records are made again from what the kernel shows. Names, labels, timeouts and holders are lost.

use std::collections::HashSet;
use std::sync::Arc;

use termd_keeper::protocol::{Order, Report};
use termd_proto::Result;

use super::{Terminals, recover, reports};
use crate::clock;
use crate::model::freeze::Freeze;
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::pause::{Pause, Scope};
use crate::model::terminal::{Containment, Terminal};
use crate::process::cgroup::Cgroup;
use crate::process::keeper::{self, Link};
use crate::process::{self, Group, Origin, Process, Run};
use crate::supervisor::state::{Change, Handle, TERMINALS, folder_of};
use crate::supervisor::tasks::best_effort;

impl Terminals {
    pub(super) fn find_unrecorded(&self) -> Result<Vec<Arc<Handle>>> {
        let recorded: HashSet<_> = self.state.read().store().terminal_ids()?.into_iter().collect();
        let mut handles = Vec::new();
        for folder in std::fs::read_dir(TERMINALS).into_iter().flatten().flatten() {
            let id = TerminalId(folder.file_name().to_string_lossy().into());
            if !recorded.contains(&id)
                && let Some(report) = keeper::last_report(&folder_of(&id))
                && let Some(link) = recover::connect(&id)?
            {
                tracing::warn!(terminal = %id, "found a keeper that the database does not know");
                handles
                    .extend(best_effort(self.state.update_or_defer(|change| record_again(change, id, &report, link))));
            }
        }
        Ok(handles)
    }
}

fn record_again(change: &mut Change<'_>, id: TerminalId, report: &Report, link: Link) -> Result<Arc<Handle>> {
    let keeper = process::inspect(report.keeper_pid as i32).map(|keeper| keeper.id);
    let members = Group { keeper, ..Group::default() }.list().members;
    let command = members.iter().find(|member| member.pid() as u64 == report.command_pid).or(members.first());
    let cgroup = match command {
        Some(command) => Cgroup::of(command.pid()).filter(|cgroup| cgroup.0.ends_with(format!("termd-{id}"))),
        None => change.settings().cgroup_for(&id).filter(|cgroup| cgroup.0.exists()),
    };
    let is_frozen = cgroup.as_ref().map_or(command.is_some_and(|it| it.run == Run::Stopped), Cgroup::is_told_to_freeze);

    let mut record = describe(id, command);
    record.containment = if cgroup.is_some() { Containment::Cgroup } else { Containment::Scan };
    record.cgroup = cgroup.map(|cgroup| cgroup.0.into());
    if is_frozen {
        record.freeze = Freeze::Disturbed { suspended: Vec::new() };
    }
    if let Some(thread) = &record.thread {
        change.ensure_thread(thread, &record.workspace, None)?;
    }
    let handle = change.add_terminal(record, Some(link))?;
    handle.set_keeper(report.keeper_pid as i32);
    // Its restart policy is lost too, so its keeper must not wait for another run.
    handle.tell(&[Order::LastRun]);
    handle.continue_keeper();
    reports::apply(change, handle.id(), report);
    // Somebody wanted it still, and may yet. With a token, `ls` shows that and `resume` ends it.
    if is_frozen || report.started_at == 0 {
        let pause = Pause::new(Scope::Terminals([handle.id().clone()].into()), process::own_actor(), clock::now());
        change.put_pause(Pause { reason: Some("it was paused when its record was lost".into()), ..pause })?;
    }
    Ok(handle)
}

fn describe(id: TerminalId, command: Option<&Process>) -> Terminal {
    let origin = command.and_then(|command| Origin::of(command.pid())).unwrap_or_default();
    let cwd = origin.cwd.clone().unwrap_or("/".into());
    let workspace = origin.variable("TERMD_WORKSPACE").unwrap_or(cwd.clone());
    let thread = origin.variable("TERMD_THREAD").and_then(|thread| ThreadId::parse(thread.lossy()).ok());
    let words = if origin.command.is_empty() { vec!["(unknown)".into()] } else { origin.command };
    Terminal { thread, ..Terminal::new(id, words, cwd, workspace, process::boot()) }
}
