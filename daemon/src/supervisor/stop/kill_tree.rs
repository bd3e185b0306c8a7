//! Stopping a tree that termd did not start. With no keeper above it, what has already escaped cannot be found.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::audit::{AuditRecord, Intervention};
use termd_core::outcome::{Outcome, summary};
use termd_core::stop::{Stop, Terms};
use termd_proto::v1::{StopMethod, StopResult};
use termd_proto::{Error, Result};

use super::driver::{Driver, Target};
use super::frozen_trees::Note;
use super::ledger::Ledger;
use super::{StopOrder, Stops};
use crate::process::members::{Members, SharedServers, Tree};
use crate::process::{self, Run};
use crate::supervisor::naming::{Caller, Located};
use crate::supervisor::tasks::blocking;

impl Stops {
    pub async fn kill_tree(
        &'static self,
        caller: Caller,
        pid: i32,
        order: StopOrder,
        dry_run: bool,
    ) -> Result<Outcome> {
        let (caller, settings) = (self.naming.locate(&caller).await, self.state.settings());
        let protected: HashSet<_> = caller.ancestry.line.iter().map(|process| process.pid()).collect();
        let (root, template) = blocking(move || (settings.processes.inspect(pid), process::template::pid())).await;
        let mut fences = HashSet::from([process::own_pid()]);
        fences.extend(template);
        fences.extend(self.state.read().all_live().filter_map(|live| Some(live.handle().keeper_process()?.pid)));
        let refuse = |what: &str, hint| Err(Error::invalid(format!("{pid} is {what}; nothing was stopped")).hint(hint));
        if pid <= 1 {
            return refuse("not a process that may be stopped", "give a pid above 1");
        } else if protected.contains(&pid) {
            return refuse("the caller or one of its ancestors", "run the command from outside that tree");
        } else if fences.contains(&pid) || root.as_ref().is_some_and(|root| Some(root.parent) == template) {
            return refuse("part of termd", "use `termctl stop` or `termctl daemon stop`");
        }

        let process_group = root.as_ref().filter(|root| root.group == pid).map(|_| pid);
        let seen = root.filter(|root| root.run != Run::Dead).map(|root| root.id).into_iter().collect();
        let tree = Tree { process_group, seen, passed_over: protected, fences };
        Ok(self
            .stop_tree(&caller, tree, pid, StopOrder { why: Some(format!("kill-tree {pid}")), ..order }, dry_run)
            .await)
    }

    /// Shared servers below the tree's first process are spared.
    pub(super) async fn stop_tree(
        &'static self,
        caller: &Located,
        tree: Tree,
        first: i32,
        order: StopOrder,
        dry_run: bool,
    ) -> Outcome {
        let settings = self.state.settings();
        let audited = AuditRecord::new(Intervention::Stop, caller.actor(), None, settings.clock.now());
        let mut outcome = Outcome {
            attempted: !dry_run,
            method: StopMethod::Pid,
            result: StopResult::AlreadyEnded,
            ..Outcome::default()
        };
        if !tree.seen.is_empty() {
            let is_group = tree.process_group.is_some();
            let mut members = Members::new(settings.processes).with(tree.clone());
            members.servers = Some(SharedServers::new(&settings.shared_programs, move || Some(first)));
            let members = Arc::new(Mutex::new(members));
            let terms = Terms { spare: order.spare.clone(), ..order.terms(&settings.config, &<_>::default()) };
            if dry_run {
                outcome.processes = blocking(move || Ledger::new(settings, members).plan(terms)).await;
                outcome.result = StopResult::Planned;
            } else {
                let driver = Driver::new(
                    settings,
                    Target::Tree(Some(Stop::Ordered { terms }), Note::make(&settings.paths.home, tree).into()),
                    members,
                    outcome,
                )
                .run()
                .await;
                let has_survivors = driver.gave_up();
                outcome = driver.conclude(has_survivors);
            }
            if is_group {
                outcome.method = StopMethod::ProcessGroup;
            } else if outcome.processes.len() > 1 {
                outcome.method = StopMethod::Tree;
            }
        }
        if !dry_run {
            let result = Some(summary(std::slice::from_ref(&outcome)));
            self.state.update_always(|change| change.audit(&AuditRecord { reason: order.why, result, ..audited }));
        }
        outcome
    }
}
