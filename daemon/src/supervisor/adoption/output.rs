//! An entry's output. termd reads it only where it goes to a regular file: reading a pipe would take it from the agent.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::{Error, Result};
use tokio::task::JoinSet;

use super::Adoption;
use crate::model::filter::Filter;
use crate::model::offset::Offset;
use crate::process;
use crate::supervisor::state::Handle;

/// How often the file is read while somebody follows it. Otherwise it is read only when somebody looks.
const POLL: Duration = Duration::from_millis(100);
/// How long a call waits for the file.
const PATIENCE: Duration = Duration::from_millis(500);

/// Keeps an entry's log current until it is dropped.
#[derive(Default)]
pub struct Following {
    _task: JoinSet<()>,
}

impl Adoption {
    /// Brings an entry's log up to date and keeps it so. It does nothing for a terminal that termd started.
    pub async fn follow_output(&'static self, handle: &Arc<Handle>) -> Result<Following> {
        let mut task = JoinSet::new();
        if !handle.is_adopted() {
            return Ok(Following::default());
        } else if !self.copy_output(handle).await && handle.log_end() == Offset::START {
            let message = format!("{} was run by an agent, and its output does not go to a file", handle.id());
            return Err(Error::refused(message).hint("the agent has the output; `termctl run` keeps a log"));
        }
        let handle = handle.clone();
        task.spawn(async move {
            while tokio::time::timeout(POLL, handle.ended()).await.is_err() {
                self.copy_output(&handle).await;
            }
        });
        Ok(Following { _task: task })
    }

    /// Looks for commands, and learns of them what this filter asks about.
    pub async fn look_for(&'static self, filter: &Filter) {
        self.look().await;
        if filter.idle.is_some() {
            self.copy_all_output().await;
        }
    }

    /// Brings the logs of the entries that write to files up to date.
    pub async fn copy_all_output(&'static self) {
        let entries = self.entries.lock().clone();
        let has_file = entries.iter().filter(|(_, entry)| entry.mirror.try_lock().is_ok_and(|it| it.has_source()));
        let handles: Vec<_> = has_file.filter_map(|(id, _)| self.state.read().handle(id).ok()).collect();
        let copies: JoinSet<_> = handles.into_iter().map(|it| async move { self.copy_output(&it).await }).collect();
        copies.join_all().await;
    }

    /// Brings an entry's log up to date. Returns whether it has a file, or may have.
    pub async fn copy_output(&self, handle: &Arc<Handle>) -> bool {
        let Some(mirror) = self.entries.lock().get(handle.id()).map(|entry| entry.mirror.clone()) else { return false };
        let record = self.state.read().live(handle.id()).map(|live| live.record().clone());
        let members =
            record.iter().flat_map(|record| &record.adopted).flat_map(|it| it.members.clone()).collect::<Vec<_>>();
        let copy = async {
            let (mut mirror, handle) = (mirror.lock_owned().await, handle.clone());
            let work = move || {
                let alive = members.into_iter().filter(|&member| process::current(member).is_some());
                handle.note_report(mirror.catch_up(alive.filter_map(|member| process::open_output(member.pid))));
                handle.note_last_output(mirror.last_write());
                mirror.has_source()
            };
            self.output_pool.run(work).await
        };
        tokio::time::timeout(PATIENCE, copy).await.unwrap_or(true)
    }
}
