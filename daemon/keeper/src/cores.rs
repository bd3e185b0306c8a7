//! Keeping out of a flooding program's way.
//!
//! A pty holds a few kilobytes, so its writer and its reader wake each other all the time, and the scheduler often puts
//! them on one core. There a flood takes up to twice as long.

use std::fs;

use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

/// How many bytes of output pass between two looks at the writer, and after a search that found none.
const STRIDE: u64 = 64 << 10;
const RETRY: u64 = 1 << 20;
/// The writer is nearly always near the top of the tree.
const MAX_PROCESSES: usize = 24;

pub struct Cores {
    /// The process of the terminal that was runnable at the last look.
    writer: Option<u32>,
    next_look: u64,
}

impl Cores {
    pub fn new() -> Self {
        Self { writer: None, next_look: STRIDE }
    }

    /// Now and then, moves the keeper to another core if the writer wants this one. The keeper is not tied there.
    pub fn make_way(&mut self, log_end: u64) {
        if log_end < self.next_look {
            return;
        }
        let found = self.writer.and_then(runnable).or_else(search);
        self.writer = found.map(|(pid, _)| pid);
        self.next_look = log_end + if found.is_some() { STRIDE } else { RETRY };
        if let Some((_, core)) = found.filter(|&(_, core)| core == sched_getcpu()) {
            leave(core);
        }
    }
}

fn leave(core: usize) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let mut others = allowed;
    others.unset(core);
    if sched_setaffinity(None, &others).is_ok() {
        let _ = sched_setaffinity(None, &allowed);
    }
}

fn search() -> Option<(u32, usize)> {
    let mut tree = children(std::process::id());
    for next in 0..MAX_PROCESSES {
        let pid = *tree.get(next)?;
        if let Some(found) = runnable(pid) {
            return Some(found);
        }
        tree.extend(children(pid));
    }
    None
}

fn children(pid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

/// The process with its core, if it is runnable: fields 3 and 39 of its stat file.
fn runnable(pid: u32) -> Option<(u32, usize)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some((pid, stat.rsplit_once(") ")?.1.strip_prefix("R ")?.split(' ').nth(35)?.parse().ok()?))
}
