//! Which terminal a process belongs to.

use super::{Live, State};
use crate::model::ids::TerminalId;
use crate::model::terminal::Containment;
use crate::process::{self, Process};

impl State {
    pub fn owner_of(&self, pid: i32) -> Option<TerminalId> {
        if self.terminals.is_empty() {
            return None;
        }
        let line: Vec<_> = process::ancestry(pid).take_while(|process| process.pid() != process::own_pid()).collect();
        let keepers: Vec<_> = self.all_live().filter_map(|live| Some((live.handle.keeper()?.pid, live))).collect();
        let kept_by = |pid| keepers.iter().find(|(keeper, _)| *keeper == pid).map(|(_, live)| *live);
        let owner = line.iter().find_map(|process| kept_by(process.parent).or_else(|| kept_by(process.session)));
        owner.or_else(|| self.search_for_owner(pid, &line)).map(|live| live.id().clone())
    }

    /// Looks among the terminals whose processes need not be below a keeper. `line` is the process and its ancestors.
    fn search_for_owner(&self, pid: i32, line: &[Process]) -> Option<&Live> {
        let is_searched = |live: &&Live| live.record.containment == Containment::Scan || live.transient.orphans_watched;
        let mut searched = self.all_live().filter(is_searched).peekable();
        let carries = searched.peek().map(|_| process::carries(pid))?;
        searched.find(|live| {
            let has_seen = |search: &process::Search| line.iter().any(|process| search.seen.contains(&process.id));
            carries(live.handle.marker()) || live.handle.group().lock().search.as_ref().is_some_and(has_seen)
        })
    }
}
