//! Each terminal's last line, which is read only when somebody looks.

use termd_proto::{Result, v1};

use super::State;
use crate::model::ids::TerminalId;
use crate::output::plain;

impl State {
    /// One terminal, with its last line up to date.
    pub(super) fn describe(&mut self, id: &TerminalId) -> Result<v1::Terminal> {
        self.refresh_preview(id);
        Ok(self.terminal_view(&self.record(id)?))
    }

    /// Reads the last line of each terminal that has printed since it was last read.
    pub(super) fn refresh_previews(&mut self) {
        let behind = self.live.values().filter(|live| live.previewed != live.handle.pulse.borrow().log_end);
        for id in behind.map(|live| live.record.id.clone()).collect::<Vec<_>>() {
            self.refresh_preview(&id);
        }
    }

    fn refresh_preview(&mut self, id: &TerminalId) {
        let Some(live) = self.live.get_mut(id) else { return };
        let end = live.handle.pulse.borrow().log_end;
        if std::mem::replace(&mut live.previewed, end) != end {
            let preview = plain::last_line(&live.handle.folder, end);
            if preview.is_some() && preview != live.record.preview {
                live.record.preview = preview;
                self.publish_terminal(id);
            }
        }
    }
}
