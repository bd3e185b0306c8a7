//! Keepers that the database does not know, because it was deleted, moved aside or restored from a backup.
//!
//! Their records are made again from what the kernel shows. Names, labels, timeouts and holders are lost.

use std::sync::Arc;

use termd_core::ids::{TerminalId, ThreadId};
use termd_core::pause::{Pause, Scope};
use termd_core::terminal::{Containment, Spec, Terminal, TerminalEvent};
use termd_keeper::protocol::{Order, Report};
use termd_proto::Result;

use super::{Kept, recover, reports};
use crate::process::keeper::{self, Link};
use crate::process::members::{Cgroup, Members};
use crate::process::{self, Origin, Process, Run};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::best_effort;

impl Kept {
    pub(super) fn find_unrecorded(&self) -> Result<Vec<Arc<Handle>>> {
        let (ids, mut handles) = (self.state.read().unknown_folders(), Vec::new());
        for id in ids {
            let folder = self.state.settings().folder_of(&id);
            if let Some(report) = keeper::last_report(&folder)
                && let Some(link) = recover::connect(&id, &folder)?
            {
                tracing::warn!(terminal = %id, "found a keeper that the database does not know");
                handles.extend(best_effort(self.record_again(id, &report, link)));
            }
        }
        Ok(handles)
    }

    fn record_again(&self, id: TerminalId, report: &Report, link: Link) -> Result<Arc<Handle>> {
        let table = self.state.processes();
        let (keeper, mut members) =
            (table.inspect(report.keeper_pid as i32).map(|keeper| keeper.id), Members::new(table));
        members.set_keeper(keeper);
        let (members, command) = (members.list().members, reports::command_of(table, report));
        let first = command.as_ref().or(members.first());
        let cgroup = match first {
            Some(first) => Cgroup::of(first.pid()).filter(|cgroup| cgroup.0.ends_with(format!("termd-{id}"))),
            None => self.state.settings().cgroup_for(&id).filter(|cgroup| cgroup.0.exists()),
        };
        let is_frozen =
            cgroup.as_ref().map_or(first.is_some_and(|it| it.run == Run::Stopped), Cgroup::is_told_to_freeze);
        let containment = if cgroup.is_some() { Containment::Cgroup } else { Containment::Scan };
        let spec = Spec { containment, cgroup: cgroup.map(|cgroup| cgroup.0.into()), ..describe(id, first) };
        let parts = self.parts(&spec, Some(link));
        let handle = self.state.update_or_defer(|change| {
            if let Some(thread) = &spec.thread {
                change.ensure_thread(thread, &spec.workspace, None)?;
            }
            let handle =
                change.add_terminal(Terminal::held(Spec { sequence: change.next_sequence()?, ..spec }), parts)?;
            if is_frozen {
                change.apply(handle.id(), TerminalEvent::FoundFrozen);
            }
            reports::apply(change, handle.id(), report, command.as_ref());
            // It was frozen or held when the database was lost, so it gets a new pause token, which `resume` can end.
            if is_frozen || report.started_at == 0 {
                let pause = Pause::new(
                    Scope::Terminals([handle.id().clone()].into()),
                    process::own_actor(),
                    change.clock().now(),
                );
                change.put_pause(Pause { reason: Some("it was paused when its record was lost".into()), ..pause })?;
            }
            Ok(handle)
        })?;
        handle.set_keeper_process(keeper);
        // Its restart policy is lost too, so its keeper must not wait for another run.
        handle.tell(&[Order::LastRun]);
        handle.continue_keeper();
        Ok(handle)
    }
}

fn describe(id: TerminalId, command: Option<&Process>) -> Spec {
    let origin = command.and_then(|command| Origin::of(command.pid())).unwrap_or_default();
    let cwd = origin.cwd.clone().unwrap_or("/".into());
    let workspace = origin.variable("TERMD_WORKSPACE").unwrap_or(cwd.clone());
    let thread = origin.variable("TERMD_THREAD").and_then(|thread| ThreadId::parse(thread.lossy()).ok());
    let words = if origin.command.is_empty() { vec!["(unknown)".into()] } else { origin.command };
    Spec { thread, ..Spec::new(id, words, cwd, workspace, process::boot()) }
}
