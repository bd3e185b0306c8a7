//! The CPU time and memory of processes. These calls block.

use termd_core::usage::Reading;

use super::{Process, system};

pub use super::system::{cpu_clock, memory_share};

pub fn read(process: &Process) -> Option<Reading> {
    Some(Reading { parent: process.parent, ..system::reading(process.pid())? })
}

/// What these processes use together. Shared pages count once.
pub fn memory(members: &[Process]) -> u64 {
    members.iter().map(|member| memory_share(member.pid())).sum()
}

/// What these processes use together, if that is above the limit.
pub fn memory_above(limit: u64, members: &[Process]) -> Option<u64> {
    let bound: u64 = members.iter().map(|member| system::memory_bound(member.pid())).sum();
    // The exact figure makes the kernel walk every page table.
    (bound > limit).then(|| memory(members)).filter(|&used| used > limit)
}
