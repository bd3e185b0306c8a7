//! Stopping a tree that termd did not start. With no keeper above it, what has already escaped cannot be found.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_proto::v1::{Outcome, StopMethod, StopResult};
use termd_proto::{Error, Result};

use super::stop::summary;
use super::strike::{KILL_PATIENCE, conclude, step};
use super::{Caller, Supervisor, best_effort};
use crate::model::audit::{Action, Entry};
use crate::process::takedown::Takedown;
use crate::process::{self, Group, Run, Search};

/// Looking this often finds what a cleanup handler forks, while it can still be told whose it is.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

impl Supervisor {
    pub async fn kill_tree(&'static self, caller: Caller, pid: i32, grace: Option<Duration>) -> Result<Outcome> {
        let protected: HashSet<_> = process::ancestry(caller.pid).map(|process| process.pid()).collect();
        let fences: HashSet<_> =
            self.lock().live.values().filter_map(|live| live.keeper_pid).chain([process::own_pid()]).collect();
        let refuse = |what: &str, hint| Err(Error::invalid(format!("{pid} is {what}; nothing was stopped")).hint(hint));
        if pid <= 1 {
            return refuse("not a process that may be stopped", "give a pid above 1");
        } else if protected.contains(&pid) {
            return refuse("the caller or one of its ancestors", "run the command from outside that tree");
        } else if fences.contains(&pid) {
            return refuse("part of termd", "use `termctl stop` or `termctl daemon stop`");
        }

        let entry =
            Entry { reason: Some(format!("kill-tree {pid}")), ..Entry::new(Action::Stop, caller.actor(), None) };
        let mut outcome = Outcome {
            attempted: true,
            method: StopMethod::Pid.into(),
            result: StopResult::AlreadyEnded.into(),
            ..Outcome::default()
        };
        if let Some(root) = process::inspect(pid).filter(|root| root.run != Run::Dead) {
            let process_group = (root.group == pid).then_some(pid);
            let search = Search { process_group, seen: [root.id].into(), protected, fences, ..Search::default() };
            let group = Arc::new(Mutex::new(Group { search: Some(search), ..Group::default() }));
            outcome = self
                .take_down(Takedown::new(group, Vec::new()), grace.unwrap_or(self.settings.config.grace), outcome)
                .await;
            outcome.set_method(match process_group {
                Some(_) => StopMethod::ProcessGroup,
                None if outcome.processes.len() > 1 => StopMethod::Tree,
                None => StopMethod::Pid,
            });
        }
        best_effort(self.lock().audit(&Entry { result: Some(summary(std::slice::from_ref(&outcome))), ..entry }));
        Ok(outcome)
    }

    async fn take_down(&self, mut takedown: Takedown, grace: Duration, outcome: Outcome) -> Outcome {
        let began = Instant::now();
        let freezer = self.freezer.lock().await;
        takedown = step(takedown, |takedown| {
            Takedown::freeze_all(std::slice::from_mut(takedown));
            takedown.signal(libc::SIGTERM);
            takedown.thaw();
        })
        .await;
        drop(freezer);
        while let Some(next) = takedown.hang_up_idle_shells().or(takedown.next_target()) {
            let killing = began.elapsed() >= grace;
            if killing {
                takedown = step(takedown, Takedown::kill).await;
            }
            let patience = if killing { Duration::MAX } else { grace.saturating_sub(began.elapsed()) };
            let _ = tokio::time::timeout(patience.min(LOOK_AGAIN), process::exited(next)).await;
            takedown = step(takedown, Takedown::look).await;
            if killing && (takedown.is_stuck() || began.elapsed() > grace + KILL_PATIENCE) {
                break;
            }
        }
        let survivors = takedown.next_target().is_some();
        conclude(takedown, survivors, began, outcome)
    }
}
