//! Stopping a tree that termd did not start. With no keeper above it, what has already escaped cannot be found.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::audit::{AuditRecord, Intervention};
use termd_core::outcome::{Outcome, summary};
use termd_core::stop::{Stop, Terms};
use termd_proto::v1::{StopMethod, StopResult};
use termd_proto::{Error, Result};
use tokio::sync::watch;

use super::driver::{Driver, Target};
use super::ledger::Ledger;
use super::tree_notes::{self, Note};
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
        let terms = order.terms(&settings.config, &<_>::default());
        let terms = Terms { spare: order.spare, ..terms };
        let entry = AuditRecord::new(Intervention::Stop, caller.actor(), None, settings.clock.now());
        let entry = AuditRecord { reason: order.why, request_id: order.request_id, ..entry };
        if tree.seen.is_empty() {
            let (method, result) = (StopMethod::Pid, StopResult::AlreadyEnded);
            let outcome = Outcome { attempted: !dry_run, method, result, ..Outcome::default() };
            if !dry_run {
                self.audit_tree(entry, &outcome);
            }
            outcome
        } else if dry_run {
            let (is_group, members) = (tree.process_group.is_some(), self.members_of_tree(tree, first));
            let processes = blocking(move || Ledger::new(settings, members).plan(terms)).await;
            let method = method(is_group, processes.len());
            Outcome { method, result: StopResult::Planned, processes, ..Outcome::default() }
        } else {
            self.drive_tree(Note::make(&settings.paths.home, tree, first, Stop::Ordered { terms }, entry)).await
        }
    }

    /// Goes on with the stops of trees that the last daemon began.
    pub(super) async fn recover_trees(&'static self) {
        let settings = self.state.settings();
        for note in blocking(|| tree_notes::read_all(&settings.paths.home, settings.processes)).await {
            let (done, outcome) = watch::channel(None);
            self.recovered_trees.lock().extend(note.entry.request_id.clone().map(|request| (request, outcome)));
            tokio::spawn(async move { done.send_replace(Some(self.drive_tree(note).await)) });
        }
    }

    /// The outcome of a tree's stop that this same request asked of the last daemon.
    pub(super) async fn recovered_tree(&self, order: &StopOrder) -> Option<Outcome> {
        let mut outcome = self.recovered_trees.lock().get(order.request_id.as_ref()?)?.clone();
        outcome.wait_for(Option::is_some).await.ok()?.clone()
    }

    async fn drive_tree(&'static self, note: Note) -> Outcome {
        let (path, entry, is_group) = (note.path.clone(), note.entry.clone(), note.tree.process_group.is_some());
        let members = self.members_of_tree(note.tree.clone(), note.first);
        let driver = Driver::new(self.state.settings(), Target::Tree(note.into()), members, Outcome::default());
        let driver = driver.run().await;
        let has_survivors = driver.gave_up();
        let mut outcome = driver.conclude(has_survivors);
        outcome.method = method(is_group, outcome.processes.len());
        self.audit_tree(entry, &outcome);
        let _ = std::fs::remove_file(path);
        outcome
    }

    fn members_of_tree(&self, tree: Tree, first: i32) -> Arc<Mutex<Members>> {
        let settings = self.state.settings();
        let mut members = Members::new(settings.processes).with(tree);
        members.servers = Some(SharedServers::new(&settings.shared_programs, move || Some(first)));
        Arc::new(Mutex::new(members))
    }

    fn audit_tree(&self, entry: AuditRecord, outcome: &Outcome) {
        let result = Some(summary(std::slice::from_ref(outcome)));
        self.state.update_always(|change| change.audit(&AuditRecord { result, ..entry }));
    }
}

fn method(is_group: bool, processes: usize) -> StopMethod {
    match processes {
        _ if is_group => StopMethod::ProcessGroup,
        0 | 1 => StopMethod::Pid,
        _ => StopMethod::Tree,
    }
}
