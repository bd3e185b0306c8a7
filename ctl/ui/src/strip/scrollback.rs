//! Looking at the lines above the screen. The view holds still meanwhile, and any key for the program ends it.

use termd_client::{Result, call};
use termd_proto::v1::GetScreenRequest;

use super::App;

/// As many as the daemon gives.
const LINES: u32 = 10_000;

pub(super) struct Scrollback {
    /// The history, and then the screen.
    lines: Vec<String>,
    /// How many lines are below the view.
    pub back: usize,
}

impl Scrollback {
    pub fn view(&self, height: usize) -> &[String] {
        let end = self.lines.len() - self.back;
        &self.lines[end.saturating_sub(height)..end]
    }
}

impl App {
    /// Moves the view up by so many lines, or down if that is negative.
    pub(super) async fn scroll(&mut self, lines: isize) -> Result<()> {
        let Some(terminal) = self.active().map(|tab| tab.terminal_id.clone()) else { return Ok(()) };
        let mut scrollback = match self.scrollback.take() {
            Some(scrollback) => scrollback,
            None if lines < 0 => return Ok(()),
            None => {
                let request = GetScreenRequest { caller: None, terminal, history_lines: LINES };
                Scrollback {
                    lines: call!(self.client, Repeat, terminals.get_screen(request.clone()))?.styled_lines,
                    back: 0,
                }
            }
        };
        let most = scrollback.lines.len().saturating_sub(self.body().rows as usize);
        scrollback.back = scrollback.back.saturating_add_signed(lines).min(most);
        self.scrollback = Some(scrollback).filter(|scrollback| scrollback.back > 0);
        Ok(())
    }
}
