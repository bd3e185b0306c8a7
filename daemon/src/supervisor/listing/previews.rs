//! Each terminal's last line and title, which are read only when somebody looks.

use std::sync::Arc;

use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_core::views::TerminalView;
use termd_output::text::plain;
use termd_proto::Result;

use super::Listing;
use crate::supervisor::state::{Handle, Live};
use crate::supervisor::tasks::blocking;

impl Listing {
    /// One terminal, with its last line up to date.
    pub async fn describe(&self, id: &TerminalId) -> Result<TerminalView> {
        let behind = self.state.read().live(id).filter(|live| is_behind(live)).map(|live| live.handle().clone());
        self.read_previews(behind.into_iter().collect()).await;
        let state = self.state.read();
        Ok(state.terminal_view(&state.record(id)?))
    }

    /// Reads the last line of each terminal that has printed since it was last read.
    pub async fn refresh_previews(&self) {
        let behind =
            self.state.read().all_live().filter(|live| is_behind(live)).map(|live| live.handle().clone()).collect();
        self.read_previews(behind).await;
    }

    async fn read_previews(&self, handles: Vec<Arc<Handle>>) {
        if handles.is_empty() {
            return;
        }
        let read = |handle: Arc<Handle>| {
            let end = handle.now().log_end;
            (plain::last_line(handle.folder(), end), end, handle)
        };
        let previews: Vec<_> = blocking(move || handles.into_iter().map(read).collect()).await;
        self.state.update_always(|change| {
            for (line, end, handle) in previews {
                let Some(shown) = change.transient_mut(handle.id()).filter(|shown| shown.previewed <= end) else {
                    continue;
                };
                (shown.previewed, shown.title, shown.preview) =
                    (end, handle.scanned().title, line.or(shown.preview.take()));
            }
        });
    }
}

fn is_behind(live: &Live) -> bool {
    let (shown, log_end) = (live.transient(), live.handle().now().log_end);
    shown.previewed != log_end || log_end > Offset::START && shown.title != live.handle().scanned().title
}
