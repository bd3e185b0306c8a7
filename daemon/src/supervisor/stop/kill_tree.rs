//! Stopping a tree that termd did not start. With no keeper above it, what has already escaped cannot be found.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_proto::v1::{StopMethod, StopResult};
use termd_proto::{Error, Result};

use super::driver::{Driver, Target};
use super::ledger::Ledger;
use super::{StopOrder, Stops};
use crate::clock;
use crate::model::audit::{Action, Entry};
use crate::model::outcome::{Outcome, summary};
use crate::model::stop::Stop;
use crate::process::{self, Group, Run, Search};
use crate::supervisor::naming::Caller;
use crate::supervisor::tasks::blocking;

impl Stops {
    pub async fn kill_tree(
        &'static self,
        caller: Caller,
        pid: i32,
        order: StopOrder,
        dry_run: bool,
    ) -> Result<Outcome> {
        let protected: HashSet<_> = process::ancestry(caller.pid).map(|process| process.pid()).collect();
        let mut fences = HashSet::from([process::own_pid()]);
        fences.extend(process::template::pid());
        fences.extend(self.state.read().all_live().filter_map(|live| Some(live.handle().keeper()?.pid)));
        let refuse = |what: &str, hint| Err(Error::invalid(format!("{pid} is {what}; nothing was stopped")).hint(hint));
        if pid <= 1 {
            return refuse("not a process that may be stopped", "give a pid above 1");
        } else if protected.contains(&pid) {
            return refuse("the caller or one of its ancestors", "run the command from outside that tree");
        } else if fences.contains(&pid) || process::template::is_parent_of(pid) {
            return refuse("part of termd", "use `termctl stop` or `termctl daemon stop`");
        }

        let entry = Entry::new(Action::Stop, caller.actor(), None, clock::now());
        let mut outcome = Outcome {
            attempted: !dry_run,
            method: StopMethod::Pid,
            result: StopResult::AlreadyEnded,
            ..Outcome::default()
        };
        if let Some(root) = process::inspect(pid).filter(|root| root.run != Run::Dead) {
            let process_group = (root.group == pid).then_some(pid);
            let search = Search { process_group, seen: [root.id].into(), protected, fences, ..Search::default() };
            let group = Arc::new(Mutex::new(Group { search: Some(search), ..Group::default() }));
            let order = StopOrder { no_default_spare: true, ..order };
            let terms = order.terms(&self.state.settings().config, &<_>::default());
            if dry_run {
                outcome.processes = blocking(move || Ledger::new(group).plan(terms)).await;
                outcome.result = StopResult::Planned;
            } else {
                let driver = Driver::new(Target::Tree(Some(Stop::Ordered { terms })), group, outcome).run().await;
                let has_survivors = driver.gave_up();
                outcome = driver.conclude(has_survivors);
            }
            outcome.method = match process_group {
                Some(_) => StopMethod::ProcessGroup,
                None if outcome.processes.len() > 1 => StopMethod::Tree,
                None => StopMethod::Pid,
            };
        }
        if dry_run {
            return Ok(outcome);
        }
        let (reason, result) = (Some(format!("kill-tree {pid}")), Some(summary(std::slice::from_ref(&outcome))));
        self.state.record(|change| change.audit(&Entry { reason, result, ..entry }));
        Ok(outcome)
    }
}
