//! A tree of processes that termd did not start.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use termd_core::Identity;

use super::{Source, Verdict, Walk};
use crate::process::{Process, system};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    /// Every member found so far, wherever it has gone since.
    pub seen: HashSet<Identity>,
    /// All processes of this group are members.
    pub process_group: Option<i32>,
    pub passed_over: HashSet<i32>,
    pub fences: HashSet<i32>,
}

impl Source for Tree {
    fn begin(&mut self, walk: &mut Walk) {
        let table = walk.table;
        self.seen.retain(|&id| table.current(id).is_some());
        walk.roots.extend(self.seen.iter().map(|id| id.pid));
        if let Some(group) = self.process_group {
            let pids = system::all_pids().into_iter();
            walk.roots.extend(pids.filter(|&pid| table.inspect(pid).is_some_and(|process| process.group == group)));
        }
    }

    fn judge(&mut self, process: &Process, _: &mut Walk) -> Verdict {
        if self.fences.contains(&process.pid()) {
            Verdict::Fence
        } else if self.passed_over.contains(&process.pid()) {
            Verdict::PassedOver
        } else {
            Verdict::Member
        }
    }

    fn end(&mut self, walk: &mut Walk) {
        self.seen.extend(walk.listing.members.iter().map(|member| member.id));
    }
}
