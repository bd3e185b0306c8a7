//! Searching all processes for a terminal's, where no keeper adopts its orphans. It can miss one.

use std::collections::HashSet;

use termd_core::Identity;

use super::{Source, Walk};
use crate::process::Process;

pub struct Scan {
    /// The POSIX session that the keeper leads, or led.
    pub(super) session: Option<i32>,
    /// The [terminal's marker](termd_core::adoption::terminal_marker), which its members carry.
    marker: u64,
    /// No member started before this.
    pub(super) since: u64,
    /// Every member found so far, wherever it has gone since.
    pub(super) seen: HashSet<Identity>,
}

impl Scan {
    pub fn new(marker: u64) -> Self {
        Self { session: None, marker, since: 0, seen: HashSet::new() }
    }

    /// Whether a process with these ancestors and this marker is a member.
    pub fn covers(&self, ancestry: &[Process], marker: Option<u64>) -> bool {
        marker == Some(self.marker) || ancestry.iter().any(|process| self.seen.contains(&process.id))
    }
}

impl Source for Scan {
    fn begin(&mut self, walk: &mut Walk) {
        self.seen.retain(|&id| walk.table.current(id).is_some());
        walk.roots.extend(self.seen.iter().map(|id| id.pid));
        for sighting in walk.table.census(self.since) {
            let is_in_session = Some(sighting.session) == self.session
                && walk.table.current(sighting.id).is_some_and(|now| now.session == sighting.session);
            if is_in_session || sighting.markers.terminal == Some(self.marker) {
                walk.roots.push(sighting.id.pid);
            }
        }
    }

    fn end(&mut self, walk: &mut Walk) {
        let members = &walk.listing.members;
        self.seen.extend(members.iter().map(|member| member.id));
        self.session.take_if(|&mut id| walk.keeper.is_none() && !members.iter().any(|member| member.session == id));
    }
}
