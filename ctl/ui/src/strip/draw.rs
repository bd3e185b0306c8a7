//! Composing the window, and writing only the rows that changed.

use std::fmt::Write;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use termd_proto::json::word;
use termd_proto::text::{fit, width};
use termd_proto::v1::{Tab, TerminalState, ThreadStatus};
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};
use termd_render::{pad, terminals, threads};

use super::keys::HELP;
use super::{App, Mode};
use crate::dialog::Dialog;
use crate::tty;

const BAR: &str = "0;38;5;252;48;5;237";
const CHOSEN: &str = "0;1;38;5;231;48;5;25";
const ALERT: &str = "0;1;38;5;16;48;5;214";
const NOT_RUNNING: &str = "0;38;5;110;48;5;237";
const NO_TERMINAL: &str = "No terminal is active. Click +, or press Ctrl-] then c, for a shell.";

/// What the window shows now.
#[derive(Default)]
pub struct Painter {
    rows: Vec<String>,
    modes: Option<String>,
}

fn styled(style: &str, text: &str, columns: usize) -> String {
    format!("\x1b[{style}m{}\x1b[0m", pad(&fit(text, columns), columns))
}

fn tab_style(tab: &Tab) -> &'static str {
    match tab.state() {
        _ if tab.active => CHOSEN,
        _ if tab.thread_status() == ThreadStatus::Waiting => ALERT,
        TerminalState::Running => BAR,
        _ => NOT_RUNNING,
    }
}

impl App {
    pub(super) fn paint(&mut self) -> std::io::Result<()> {
        let (columns, height) = (self.size.cols as usize, self.body().rows as usize);
        let frame = self.frame.borrow().clone();
        let screen = frame.screen.unwrap_or_default();
        // Another window may have made the terminal taller than this one; the cursor stays in view.
        let hidden = (screen.cursor_row as usize + 1).saturating_sub(height);
        let mut body: Vec<_> = match (&self.watched, &self.brief) {
            (Some(_), _) => match &self.scrollback {
                Some(scrollback) => scrollback.view(height).into(),
                None => screen.lines.into_iter().skip(hidden).collect(),
            },
            (None, brief) => {
                let brief = brief.as_ref().map(threads::brief).unwrap_or_default();
                [NO_TERMINAL, ""].into_iter().chain(brief.lines()).map(|line| fit(line, columns)).collect()
            }
        };
        body.resize(height, String::new());
        let rows: Vec<_> =
            [self.strip_row(columns)].into_iter().chain(body).chain([self.status_row(columns)]).collect();

        let mut out = String::from("\x1b[?25l");
        let typing =
            matches!(self.mode, Mode::Typing | Mode::Command) && self.watched.is_some() && self.scrollback.is_none();
        // Reports of the window's size and of the mouse in pixels would be wrong for the part that the program has.
        let mut modes = frame.input_modes.replace("\x1b[?2048h", "").replace("\x1b[?1016h", "");
        modes.extend((frame.kitty_keyboard_flags > 0).then(|| format!("\x1b[>{}u", frame.kitty_keyboard_flags)));
        if self.painter.modes.replace(modes.clone()).as_ref() != Some(&modes) {
            // Clicks are always reported for the strip, in SGR form: the older form ends at column 223.
            let clicks = if frame.wants_mouse { "" } else { "\x1b[?1000h" };
            out = format!("{RESET_MODES}{RESET_KITTY_KEYS}{modes}{clicks}\x1b[?1006h\x1b[?7l\x1b[?25l");
        }
        for (index, row) in rows.iter().enumerate().filter(|(index, row)| self.painter.rows.get(*index) != Some(row)) {
            let _ = write!(out, "\x1b[{}H\x1b[0m\x1b[2K{row}", index + 1);
        }
        if typing && !frame.input_modes.contains("[?25l") {
            let _ = write!(out, "\x1b[{};{}H\x1b[?25h", screen.cursor_row as usize - hidden + 2, screen.cursor_col + 1);
        }
        self.painter.rows = rows;
        tty::write(&[out.into_bytes(), self.dialog()?].concat())
    }

    fn strip_row(&self, columns: usize) -> String {
        let (line, mut out, mut style) = (pad(&self.strip.line, columns), String::new(), "");
        let tabs: Vec<_> = self.strip.groups.iter().flat_map(|group| &group.tabs).collect();
        let hidden_question =
            self.strip.overflow.iter().flat_map(|group| &group.tabs).any(|tab| tab_style(tab) == ALERT);
        let button = self.strip.overflow_column.zip(self.strip.new_column).filter(|_| hidden_question);
        for (at, letter) in line.char_indices() {
            let column = width(&line[..at]) as u32;
            let tab =
                tabs.iter().find(|tab| tab.column.is_some_and(|start| (start..start + tab.width).contains(&column)));
            let on_button = button.is_some_and(|(start, plus)| column >= start && column + 2 < plus);
            let wanted = tab.map_or(if on_button { ALERT } else { BAR }, |tab| tab_style(tab));
            if std::mem::replace(&mut style, wanted) != wanted {
                let _ = write!(out, "\x1b[{wanted}m");
            }
            out.push(letter);
        }
        out + "\x1b[0m"
    }

    fn status_row(&self, columns: usize) -> String {
        let question = self.brief.as_ref().and_then(|brief| brief.questions.first());
        match (&self.mode, &self.notice, question) {
            (Mode::Command, ..) => styled(CHOSEN, &format!(" {HELP}"), columns),
            (Mode::Waiting(_), ..) => styled(BAR, " one moment  Esc back", columns),
            (Mode::Choosing(dialog), ..) => styled(BAR, &format!(" {}", dialog.help()), columns),
            (Mode::Confirming(dialog), ..) => styled(BAR, &format!(" {}", dialog.help()), columns),
            _ if self.scrollback.is_some() => {
                let back = self.scrollback.as_ref().map_or(0, |scrollback| scrollback.back);
                styled(CHOSEN, &format!(" {back} lines back  PageUp PageDown scroll  Esc returns"), columns)
            }
            (_, Some(notice), _) => styled(ALERT, &format!(" {notice}"), columns),
            (_, _, Some(question)) => {
                let how = if question.answer_in_agent { "answer it in the agent" } else { "Ctrl-] a answers" };
                styled(
                    ALERT,
                    &format!(" waiting: {}  ({how})", fit(&question.text, columns.saturating_sub(38).max(10))),
                    columns,
                )
            }
            (Mode::Typing, None, None) => {
                let thread = self.brief.as_ref().and_then(|brief| brief.thread.as_ref());
                let facts = [
                    self.active().map(|tab| {
                        let known =
                            self.brief.iter().flat_map(|brief| &brief.terminals).find(|it| it.id == tab.terminal_id);
                        format!(
                            "{} {}",
                            terminals::label(&tab.terminal_id, known.and_then(|it| it.name.as_deref())),
                            word(tab.state())
                        )
                    }),
                    thread.map(|it| {
                        format!(
                            "{} ({}{})",
                            threads::title(it),
                            word(it.status()),
                            if it.paused { ", paused" } else { "" }
                        )
                    }),
                    thread.and_then(|thread| thread.preview.as_ref()).map(|line| format!("↳ {line}")),
                ];
                let (facts, keys) =
                    (facts.into_iter().flatten().collect::<Vec<_>>().join("  ·  "), "  Ctrl-] for keys ");
                let room = columns.saturating_sub(keys.len());
                styled(BAR, &(pad(&fit(&format!(" {facts}"), room), room) + keys), columns)
            }
        }
    }

    /// The sequences that draw the open dialog over the terminal's screen.
    fn dialog(&mut self) -> std::io::Result<Vec<u8>> {
        let within = Rect::new(0, 1, self.body().cols as u16, self.body().rows as u16);
        let (area, buffer) = match &mut self.mode {
            Mode::Choosing(dialog) => draw(dialog, within),
            Mode::Confirming(dialog) => draw(dialog, within),
            Mode::Typing | Mode::Command | Mode::Waiting(_) => return Ok(Vec::new()),
        };
        // The rows below it are written again at the next paint.
        self.painter.rows.iter_mut().skip(area.y.into()).take(area.height.into()).for_each(|row| *row = "\0".into());
        let (mut unknown, mut out) = (Buffer::empty(within), Vec::new());
        unknown.set_style(within, Style::new().add_modifier(Modifier::HIDDEN));
        let cells = unknown.diff(&buffer).into_iter().filter(|&(x, y, _)| area.contains(Position::new(x, y)));
        CrosstermBackend::new(&mut out).draw(cells)?;
        Ok(out)
    }
}

fn draw<A: Clone>(dialog: &mut Dialog<A>, within: Rect) -> (Rect, Buffer) {
    let mut buffer = Buffer::empty(within);
    (dialog.draw(within, &mut buffer), buffer)
}
