//! The modes that a program has set. Following them is cheap enough to do for every terminal, screen or not.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::tokens::Csi;

const ALTERNATE_SCREEN: u16 = 1049;
/// Each is a way of reporting the mouse, and setting one unsets the others.
const MOUSE: [u16; 4] = [9, 1000, 1002, 1003];
const MOUSE_ENCODINGS: [u16; 4] = [1005, 1006, 1015, 1016];
/// Cursor keys, cursor visibility, focus reports, bracketed paste, and reports of the colour scheme and the size.
const OTHER_INPUT: [u16; 6] = [1, 25, 1004, BRACKETED_PASTE, 2031, 2048];
const BRACKETED_PASTE: u16 = 2004;
/// A deeper stack of titles or of keyboard modes loses its oldest.
const MAX_STACK: usize = 8;
/// A longer title is cut, and a longer cwd forgotten.
const MAX_TEXT: usize = 1024;
const LINE_WRAP: u16 = 7;
/// What a soft reset (DECSTR) comes to, without moving the cursor.
pub const SOFT_RESET: [&[u8]; 9] =
    [b"\x1b[?6l", b"\x1b[r", b"\x1b[4l", b"\x1b[?25h", b"\x1b[?1l", b"\x1b>", b"\x1b(B", b"\x1b[0m", b"\x1b7"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Modes {
    /// The private modes that differ from their defaults.
    private: BTreeMap<u16, bool>,
    keypad: bool,
    cursor_shape: u16,
    other_keys: u16,
    /// The stacks of kitty keyboard flags of the main and the alternate screen.
    kitty: [Vec<u16>; 2],
    title: Option<String>,
    saved_titles: Vec<Option<String>>,
    /// The URL of the cwd, as a shell has reported it.
    cwd: Option<String>,
    /// The scrolling region's first and last row, from 1; a last row of 0 is the screen's.
    pub region: Option<(u16, u16)>,
}

impl Modes {
    pub fn follow(&mut self, sequence: &[u8]) {
        match sequence {
            b"\x1bc" => *self = Self::default(),
            b"\x1b[!p" => SOFT_RESET.iter().for_each(|sequence| self.follow(sequence)),
            b"\x1b#8" => self.region = None,
            b"\x1b=" | b"\x1b>" => self.keypad = sequence[1] == b'=',
            [_, b']', b'0' | b'2', b';', text @ ..] => self.title = Some(string_text(text)).filter(|it| !it.is_empty()),
            [_, b']', b'7', b';', text @ ..] => self.report_cwd(text),
            [.., b'h' | b'l' | b'r' | b'q' | b'u' | b't'] | [_, _, b'>', .., b'm'] => {
                if let Some(csi) = Csi::parse(sequence) {
                    self.control(&csi);
                }
            }
            _ => {}
        }
    }

    fn report_cwd(&mut self, text: &[u8]) {
        let url = string_text(text);
        // A repaint repeats the report, and must not put a query to the window.
        let is_query = url == "?" || url.ends_with(";?");
        if !is_query {
            self.cwd = (text.len() < MAX_TEXT).then_some(url);
        }
    }

    fn control(&mut self, csi: &Csi<'_>) {
        match (csi.private, csi.action) {
            (b'?', b"h" | b"l") => csi.numbers().for_each(|mode| self.set(mode, csi.action == b"h")),
            (0, b"r") => {
                let (top, bottom) = (csi.number(0).max(1), csi.number(1));
                if bottom == 0 || top < bottom {
                    self.region = Some((top, bottom)).filter(|&region| region != (1, 0));
                }
            }
            (0, b" q") => self.cursor_shape = csi.number(0),
            (b'>', b"m") if csi.number(0) == 4 => self.other_keys = csi.number(1),
            (b'>' | b'<' | b'=', b"u") => self.change_kitty_keys(csi),
            (0, b"t") if csi.number(0) == 22 && csi.number(1) != 1 => push(&mut self.saved_titles, self.title.clone()),
            (0, b"t") if csi.number(0) == 23 && csi.number(1) != 1 => {
                self.title = self.saved_titles.pop().unwrap_or(self.title.take());
            }
            _ => {}
        }
    }

    fn change_kitty_keys(&mut self, csi: &Csi<'_>) {
        let (old, number) = (self.kitty_flags(), csi.number(0));
        let stack = &mut self.kitty[usize::from(self.is_on_alternate_screen())];
        match csi.private {
            b'>' => push(stack, number),
            b'<' => stack.truncate(stack.len().saturating_sub(number.max(1).into())),
            _ => {
                stack.pop();
                stack.push(match csi.number(1) {
                    2 => old | number,
                    3 => old & !number,
                    _ => number,
                });
            }
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        let mode = if matches!(mode, 47 | 1047) { ALTERNATE_SCREEN } else { mode };
        let family = [&MOUSE[..], &MOUSE_ENCODINGS].into_iter().find(|family| family.contains(&mode));
        if family.is_none() && !OTHER_INPUT.contains(&mode) && mode != LINE_WRAP && mode != ALTERNATE_SCREEN {
            return;
        }
        self.private.retain(|other, _| *other != mode && !(on && family.is_some_and(|family| family.contains(other))));
        if on != matches!(mode, LINE_WRAP | 25) {
            self.private.insert(mode, on);
        }
    }

    pub fn application_cursor(&self) -> bool {
        self.private.contains_key(&1)
    }

    /// The mode must be one that is off by default.
    pub fn is_set(&self, mode: u16) -> bool {
        self.private.contains_key(&mode)
    }

    pub fn is_on_alternate_screen(&self) -> bool {
        self.is_set(ALTERNATE_SCREEN)
    }

    pub fn wants_bracketed_paste(&self) -> bool {
        self.is_set(BRACKETED_PASTE)
    }

    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn kitty_flags(&self) -> u16 {
        self.kitty[usize::from(self.is_on_alternate_screen())].last().copied().unwrap_or(0)
    }

    /// Sequences that build the stack of kitty keyboard flags of one screen.
    pub fn kitty_sequences(&self, alternate: bool) -> String {
        self.kitty[usize::from(alternate)].iter().map(|flags| format!("\x1b[>{flags}u")).collect()
    }

    /// Sequences that give a window the title and the cwd.
    pub fn name_sequences(&self) -> String {
        let title = self.title.iter().map(|title| format!("\x1b]2;{title}\x07"));
        title.chain(self.cwd.iter().map(|cwd| format!("\x1b]7;{cwd}\x07"))).collect()
    }

    pub fn wants_mouse(&self) -> bool {
        MOUSE.iter().any(|mode| self.private.contains_key(mode))
    }

    /// Sequences that bring a terminal with default modes to these keyboard, mouse and cursor modes.
    pub fn input_sequences(&self) -> String {
        let mut out = self.private_sequences(|mode| mode != ALTERNATE_SCREEN && mode != LINE_WRAP);
        out.extend(self.keypad.then_some("\x1b="));
        out.extend((self.cursor_shape != 0).then(|| format!("\x1b[{} q", self.cursor_shape)));
        out.extend((self.other_keys != 0).then(|| format!("\x1b[>4;{}m", self.other_keys)));
        out
    }

    pub fn region_sequence(&self) -> String {
        match self.region {
            None => String::new(),
            Some((top, 0)) => format!("\x1b[{top}r"),
            Some((top, bottom)) => format!("\x1b[{top};{bottom}r"),
        }
    }

    /// Sequences that bring a fresh terminal, or a fresh `Modes`, to all of these.
    pub fn sequences(&self) -> String {
        self.kitty_sequences(false)
            + &self.private_sequences(|mode| mode == ALTERNATE_SCREEN || mode == LINE_WRAP)
            + &if self.is_on_alternate_screen() { self.kitty_sequences(true) } else { String::new() }
            + &self.name_sequences()
            + &self.region_sequence()
            + &self.input_sequences()
    }

    fn private_sequences(&self, wanted: impl Fn(u16) -> bool) -> String {
        self.private.iter().filter(|(mode, _)| wanted(**mode)).fold(String::new(), |mut out, (mode, on)| {
            let _ = write!(out, "\x1b[?{mode}{}", if *on { 'h' } else { 'l' });
            out
        })
    }
}

fn push<T>(stack: &mut Vec<T>, item: T) {
    stack.drain(..stack.len().saturating_sub(MAX_STACK - 1));
    stack.push(item);
}

/// The text of a string sequence, without its terminator and with nothing that could end it or act on a window.
fn string_text(rest: &[u8]) -> String {
    let text = rest.strip_suffix(b"\x1b\\").unwrap_or(rest);
    String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT)]).chars().filter(|letter| !letter.is_control()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_not_taken_for_the_cwd() {
        let report = "\x1b]7;file:///why?\x07";
        for query in ["\x1b]7;?\x1b\\", "\x1b]7;file:///a;?\x07", "\x1b]7;?\x01\x07"] {
            let mut modes = Modes::default();
            modes.follow(report.as_bytes());
            modes.follow(query.as_bytes());
            assert_eq!(modes.name_sequences(), report);
        }
    }
}
