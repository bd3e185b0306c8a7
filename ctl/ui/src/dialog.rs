//! A box that takes the keys: a menu, or a line to type.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, Clear, Padding, Paragraph, Widget};
use termd_proto::text::{fit, inert, pad, width};

use crate::keys::{Mouse, WHEEL_DOWN, WHEEL_UP};

/// The columns and rows that the border and its padding take.
const FRAME: (u16, u16) = (4, 2);
const TOO_LONG: &str = "not all of it fits this window";

pub struct Item<A> {
    pub key: Option<char>,
    pub label: String,
    /// The error says why it does not apply.
    pub action: Result<A, String>,
    /// It can be chosen only while all of the text above it shows.
    pub needs_whole_text: bool,
}

impl<A> Item<A> {
    pub fn new(key: Option<char>, label: impl Into<String>, action: A) -> Self {
        Self { key, label: label.into(), action: Ok(action), needs_whole_text: false }
    }
}

enum Body<A> {
    Menu { items: Vec<Item<A>>, selected: usize },
    Line { typed: String, submit: Box<dyn Fn(String) -> A + Send> },
}

pub struct Dialog<A> {
    text: Vec<String>,
    body: Body<A>,
    /// Where it was last drawn.
    shown: Layout,
}

#[derive(Default)]
struct Layout {
    area: Rect,
    text: Vec<String>,
    is_text_whole: bool,
    items: std::ops::Range<usize>,
}

pub enum Reply<A> {
    StillOpen,
    Closed,
    Chosen(A),
}

impl<A: Clone> Dialog<A> {
    pub fn menu(text: Vec<String>, items: Vec<Item<A>>, selected: usize) -> Self {
        Self { text, body: Body::Menu { items, selected }, shown: Layout::default() }
    }

    pub fn line(text: Vec<String>, submit: impl Fn(String) -> A + Send + 'static) -> Self {
        Self { text, body: Body::Line { typed: String::new(), submit: Box::new(submit) }, shown: Layout::default() }
    }

    /// Its keys, for the bottom line.
    pub fn help(&self) -> &'static str {
        match self.body {
            Body::Menu { .. } => "↑↓ choose  Enter go  Esc back",
            Body::Line { .. } => "Enter sends  Esc back",
        }
    }

    /// Takes a key, or the mouse if that is what the key tells of.
    pub fn take(&mut self, key: &[u8], mouse: Option<Mouse>) -> Reply<A> {
        match mouse {
            Some(mouse) => self.click(mouse),
            None => self.press(key),
        }
    }

    pub fn press(&mut self, key: &[u8]) -> Reply<A> {
        match (&mut self.body, key) {
            (_, b"\x1b" | b"\x03") => return Reply::Closed,
            (Body::Line { typed, submit }, b"\r") if !typed.trim().is_empty() => {
                return Reply::Chosen(submit(typed.clone()));
            }
            (Body::Line { typed, .. }, b"\x7f" | b"\x08") => drop(typed.pop()),
            (Body::Line { typed, .. }, [0x20..=0xff, ..]) => *typed += &String::from_utf8_lossy(key),
            (Body::Line { .. }, _) => {}
            (&mut Body::Menu { selected, .. }, b"\r") => return self.choose(selected),
            (Body::Menu { items, selected }, _) => {
                let has_key = |item: &Item<A>| item.key.is_some_and(|own| own.to_string().as_bytes() == key);
                match (items.iter().position(has_key), key) {
                    (Some(index), _) => return self.choose(index),
                    (None, b"q" | b"n") => return Reply::Closed,
                    (None, b"\x1b[A" | b"\x1bOA" | b"k") => *selected = selected.saturating_sub(1),
                    (None, b"\x1b[B" | b"\x1bOB" | b"j" | b"\t") => {
                        *selected = (*selected + 1).min(items.len().saturating_sub(1))
                    }
                    (None, _) => {}
                }
            }
        }
        Reply::StillOpen
    }

    pub fn click(&mut self, mouse: Mouse) -> Reply<A> {
        let Layout { area, text, items, .. } = &self.shown;
        match mouse.button {
            WHEEL_UP => self.press(b"\x1b[A"),
            WHEEL_DOWN => self.press(b"\x1b[B"),
            _ if !mouse.is_click() => Reply::StillOpen,
            _ if !area.contains(Position::new(mouse.column as u16, mouse.row as u16)) => Reply::Closed,
            _ => {
                let row = (mouse.row as usize).checked_sub(usize::from(area.y) + 1 + text.len());
                row.and_then(|row| items.clone().nth(row)).map_or(Reply::StillOpen, |index| self.choose(index))
            }
        }
    }

    fn choose(&self, index: usize) -> Reply<A> {
        let Body::Menu { items, .. } = &self.body else { return Reply::StillOpen };
        items
            .get(index)
            .and_then(|item| self.action_of(item).ok())
            .map_or(Reply::StillOpen, |action| Reply::Chosen(action.clone()))
    }

    fn action_of<'a>(&self, item: &'a Item<A>) -> Result<&'a A, &'a str> {
        if item.needs_whole_text && !self.shown.is_text_whole {
            Err(TOO_LONG)
        } else {
            item.action.as_ref().map_err(String::as_str)
        }
    }

    fn item_text(&self, item: &Item<A>) -> String {
        let reason = self.action_of(item).err().map_or(String::new(), |why| format!(": {why}"));
        format!("{}  {}{reason}", item.key.unwrap_or(' '), item.label)
    }

    /// Draws it in the middle of this part of the screen, and returns where that is.
    pub fn draw(&mut self, within: Rect, buffer: &mut Buffer) -> Rect {
        let (columns, rows) = (
            usize::from(within.width.saturating_sub(FRAME.0)).max(2),
            usize::from(within.height.saturating_sub(FRAME.1)),
        );
        let (count, selected) = match &self.body {
            Body::Menu { items, selected } => (items.len(), *selected),
            Body::Line { .. } => (1, 0),
        };
        let mut text: Vec<_> = self.text.iter().flat_map(|paragraph| wrap(paragraph, columns)).collect();
        let room = rows.saturating_sub(count.min(3));
        let is_text_whole = text.len() <= room;
        if !is_text_whole {
            let hidden = text.drain(room.saturating_sub(1)..).count();
            text.extend((room > 0).then(|| format!("and {hidden} more lines")));
        }
        let first = (selected + 1).saturating_sub(rows - text.len());
        self.shown =
            Layout { area: Rect::ZERO, items: first..count.min(first + rows - text.len()), text, is_text_whole };

        let mut lines: Vec<_> = self.shown.text.iter().map(|line| (line.clone(), Style::new())).collect();
        match &self.body {
            Body::Menu { items, .. } => lines.extend(self.shown.items.clone().map(|index| {
                let style = if self.action_of(&items[index]).is_ok() { Style::new() } else { Style::new().dim() };
                (self.item_text(&items[index]), if index == selected { style.reversed() } else { style })
            })),
            Body::Line { typed, .. } => {
                let end = wrap(typed, columns.saturating_sub(3).max(2)).pop().unwrap_or_default();
                lines.push((pad(&format!("> {end}_"), columns), Style::new().bold()));
            }
        }
        let wide = lines.iter().map(|(line, _)| width(&inert(line))).max().unwrap_or(0).min(columns);
        let size = Rect::new(0, 0, wide as u16 + FRAME.0, lines.len() as u16 + FRAME.1);
        let corner = (
            within.x + within.width.saturating_sub(size.width) / 2,
            within.y + within.height.saturating_sub(size.height) / 3,
        );
        self.shown.area = Rect { x: corner.0, y: corner.1, ..size }.intersection(within);
        let lines: Vec<_> =
            lines.into_iter().map(|(line, style)| Line::styled(pad(&fit(&line, wide), wide), style)).collect();
        Clear.render(self.shown.area, buffer);
        Paragraph::new(lines).block(Block::bordered().padding(Padding::horizontal(1))).render(self.shown.area, buffer);
        self.shown.area
    }
}

/// The text in lines of at most so many columns, broken after a space where there is one.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_needs_the_whole_text_cannot_be_chosen_until_all_of_it_has_been_drawn() {
        let allow = Item { needs_whole_text: true, ..Item::new(Some('y'), "allow", ()) };
        let mut dialog = Dialog::menu(vec!["rm -rf 日本語 ".repeat(20)], vec![allow], 0);
        assert!(matches!(dialog.press(b"y"), Reply::StillOpen));
        for (rows, is_chosen) in [(6, false), (24, true)] {
            let area = Rect::new(0, 0, 40, rows);
            dialog.draw(area, &mut Buffer::empty(area));
            assert_eq!(matches!(dialog.press(b"y"), Reply::Chosen(())), is_chosen);
        }
    }
}
