//! Which terminal a process belongs to.

use super::{Live, State};
use crate::model::adoption::KEEPER;
use crate::model::ids::TerminalId;
use crate::model::terminal::Containment;
use crate::process::{self, Process};

impl State {
    /// The adopted command that the process is in, or else the terminal.
    pub fn owner_of(&self, pid: i32) -> Option<TerminalId> {
        let line = self.ancestry(pid);
        let entries: Vec<_> = self.all_live().filter_map(|live| Some((live, live.record.adopted.as_ref()?))).collect();
        let entry_of = |process: &Process| entries.iter().find(|(_, adopted)| adopted.members.contains(&process.id));
        let mut below = line.iter().take_while(|it| it.name != KEEPER && self.agent(it.id).is_none());
        below.find_map(entry_of).map(|(live, _)| live.id().clone()).or_else(|| self.terminal_around(pid, &line))
    }

    /// The terminal that termd started and that the process is in, even if it is in an adopted command too.
    pub fn hosting_terminal(&self, pid: i32) -> Option<TerminalId> {
        self.terminal_around(pid, &self.ancestry(pid))
    }

    fn ancestry(&self, pid: i32) -> Vec<Process> {
        if self.terminals.is_empty() {
            return Vec::new();
        }
        process::ancestry(pid).take_while(|process| process.pid() != process::own_pid()).collect()
    }

    fn terminal_around(&self, pid: i32, line: &[Process]) -> Option<TerminalId> {
        let keepers: Vec<_> = self.all_live().filter_map(|live| Some((live.handle.keeper()?.pid, live))).collect();
        let kept_by = |pid| keepers.iter().find(|(keeper, _)| *keeper == pid).map(|(_, live)| *live);
        let owner = line.iter().find_map(|process| kept_by(process.parent).or_else(|| kept_by(process.session)));
        owner.or_else(|| self.search_for_owner(pid, line)).map(|live| live.id().clone())
    }

    /// Looks among the terminals whose processes need not be below a keeper. `line` is the process and its ancestors.
    fn search_for_owner(&self, pid: i32, line: &[Process]) -> Option<&Live> {
        let is_searched = |live: &&Live| live.record.containment == Containment::Scan || live.transient.orphans_watched;
        let mut searched = self.all_live().filter(|live| live.record.adopted.is_none()).filter(is_searched).peekable();
        let markers = searched.peek().map(|_| process::census::markers(pid))?;
        searched.find(|live| {
            let has_seen = |search: &process::Search| line.iter().any(|process| search.seen.contains(&process.id));
            markers.terminal == Some(live.handle.marker())
                || live.handle.group().lock().search.as_ref().is_some_and(has_seen)
        })
    }
}
