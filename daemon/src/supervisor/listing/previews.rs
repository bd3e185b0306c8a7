//! Each terminal's last line and title, which are read only when somebody looks.

use termd_proto::Result;

use super::Listing;
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::views::TerminalView;
use crate::output::text::plain;
use crate::supervisor::state::Live;

impl Listing {
    /// One terminal, with its last line up to date.
    pub fn describe(&self, id: &TerminalId) -> Result<TerminalView> {
        self.refresh_previews_of(|live| live.id() == id);
        let state = self.state.read();
        Ok(state.terminal_view(&state.record(id)?))
    }

    /// Reads the last line of each terminal that has printed since it was last read.
    pub fn refresh_previews(&self) {
        self.refresh_previews_of(|_| true);
    }

    fn refresh_previews_of(&self, is_wanted: impl Fn(&Live) -> bool) {
        self.state.record(|change| {
            let is_behind = |live: &Live| {
                let (shown, handle) = (live.transient(), live.handle());
                let log_end = handle.now().log_end;
                shown.previewed != log_end || log_end > Offset::START && shown.title != handle.scanned().title
            };
            let behind = change.all_live().filter(|live| is_wanted(live) && is_behind(live));
            for handle in behind.map(|live| live.handle().clone()).collect::<Vec<_>>() {
                let Some(transient) = change.transient_mut(handle.id()) else { continue };
                (transient.previewed, transient.title) = (handle.now().log_end, handle.scanned().title);
                transient.preview = plain::last_line(handle.folder(), transient.previewed).or(transient.preview.take());
            }
        });
    }
}
