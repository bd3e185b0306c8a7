//! The modes that a program has set. Following them is cheap enough to do for every terminal, screen or not.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::tokens::Csi;

const ALTERNATE_SCREEN: u16 = 1049;
/// Each is a way of reporting the mouse, and setting one unsets the others.
const MOUSE: [u16; 3] = [1000, 1002, 1003];
const MOUSE_ENCODINGS: [u16; 2] = [1005, 1006];
/// Cursor keys, cursor visibility, focus reports, bracketed paste.
const OTHER_INPUT: [u16; 4] = [1, 25, 1004, 2004];
const LINE_WRAP: u16 = 7;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Modes {
    /// The private modes that differ from their defaults.
    private: BTreeMap<u16, bool>,
    keypad: bool,
    cursor_shape: u16,
    other_keys: u16,
    /// The scrolling region's first and last row, from 1; a last row of 0 is the screen's.
    pub region: Option<(u16, u16)>,
}

impl Modes {
    pub fn follow(&mut self, sequence: &[u8]) {
        match sequence {
            b"\x1bc" => *self = Self::default(),
            b"\x1b=" | b"\x1b>" => self.keypad = sequence[1] == b'=',
            [.., b'h' | b'l' | b'r' | b'q'] | [_, _, b'>', .., b'm'] => {
                if let Some(csi) = Csi::parse(sequence) {
                    self.control(&csi);
                }
            }
            _ => {}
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
            _ => {}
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
        self.private_sequences(|mode| mode == ALTERNATE_SCREEN || mode == LINE_WRAP)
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
