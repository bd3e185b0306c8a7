//! Composing the window, and writing only the rows that changed.

use std::fmt::Write;
use std::ops::Range;

use termd_proto::json::word;
use termd_proto::text::{fit, inert, width};
use termd_proto::v1::{Tab, TerminalState, ThreadStatus};
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};

use super::keys::HELP;
use super::{App, Mode};
use crate::render::{pad, terminals, threads};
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

/// The text in lines of at most so many columns, broken after a space where there is one.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines().map(inert) {
        let mut line = String::new();
        for letter in paragraph.chars() {
            line.push(letter);
            if width(&line) > columns {
                let last = line.len() - letter.len_utf8();
                let rest = line.split_off(line[..last].rfind(' ').map_or(last, |space| space + 1));
                lines.push(std::mem::replace(&mut line, rest));
            }
        }
        lines.push(line);
    }
    lines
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
        if let Mode::Answer { question, .. } = &self.mode {
            let lines = wrap(&question.text, columns.saturating_sub(2).max(2));
            let first = height.saturating_sub(lines.len());
            for (row, line) in body[first..].iter_mut().zip(lines) {
                *row = styled(ALERT, &format!(" {line}"), columns);
            }
        }
        let (span, menu) = self.menu();
        for (row, line) in body.iter_mut().zip(menu) {
            let _ = write!(row, "\x1b[{}G{line}", span.start + 1);
        }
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
        tty::write(out.as_bytes())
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
            (Mode::Menu { .. }, ..) => styled(BAR, " ↑↓ choose  Enter go  Esc back", columns),
            (Mode::Answer { text, .. }, ..) => {
                let typed = wrap(text, columns.saturating_sub(5).max(2)).pop().unwrap_or_default();
                styled(CHOSEN, &format!(" > {typed}_"), columns)
            }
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

    /// How many lines of a menu's title fit, and which of its items.
    fn menu_layout(&self) -> Option<(usize, Range<usize>)> {
        let Mode::Menu { title, items, selected } = &self.mode else { return None };
        let height = self.body().rows as usize;
        let title_rows = title.len().min(height.saturating_sub(items.len().clamp(1, 3)));
        let first = (selected + 1).saturating_sub(height - title_rows);
        Some((title_rows, first..items.len().min(first + height - title_rows)))
    }

    pub(super) fn menu_item_at(&self, row: usize, column: usize) -> Option<usize> {
        let (title_rows, mut shown) = self.menu_layout()?;
        shown.nth(row.checked_sub(1 + title_rows)?).filter(|_| self.menu().0.contains(&column))
    }

    /// The columns that the open menu covers, and its rows.
    fn menu(&self) -> (Range<usize>, Vec<String>) {
        let columns = self.size.cols as usize;
        let (Mode::Menu { title, items, selected }, Some((title_rows, shown))) = (&self.mode, self.menu_layout())
        else {
            return Default::default();
        };
        let mut lines: Vec<_> = title[..title_rows].iter().map(|line| (BAR, format!(" {line}"))).collect();
        if let Some(last) = lines.last_mut().filter(|_| title_rows < title.len()) {
            last.1 = format!(" and {} more lines", title.len() - title_rows + 1);
        }
        lines.extend(
            shown.map(|index| (if index == *selected { CHOSEN } else { BAR }, format!("  {}", items[index].0))),
        );
        let wide = lines.iter().map(|(_, line)| width(line) + 2).max().unwrap_or(0).min(columns);
        // The overflow drops down from its button.
        let indent =
            self.strip.overflow_column.filter(|_| title.is_empty()).map_or(0, |at| (at as usize).min(columns - wide));
        (indent..indent + wide, lines.iter().map(|(style, line)| styled(style, line, wide)).collect())
    }
}
