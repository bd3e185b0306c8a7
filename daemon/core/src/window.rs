//! What the latest window of a terminal supports. Programs' questions are answered from this.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::terminal::Size;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WindowFacts {
    /// By how a program asks for it: `11` for the background, `4;1` for red. The value reads `rgb:…`.
    pub colours: BTreeMap<String, String>,
    pub has_kitty_keys: bool,
    /// 1 for dark and 2 for light.
    pub scheme: Option<u16>,
    /// The optional modes that the window has.
    pub modes: Vec<u16>,
    /// A cell's width and height in pixels, by its own word.
    pub cell: Option<(u16, u16)>,
}

/// How many pixels a window of some size has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pixels {
    pub width: u16,
    pub height: u16,
    pub of: Size,
}

impl Pixels {
    /// The width and height of a terminal of another size, with cells as large.
    pub fn at(self, size: Size) -> (u16, u16) {
        let scale = |pixels: u16, new: u16, old: u16| {
            u16::try_from(u32::from(pixels) * u32::from(new) / u32::from(old.max(1))).unwrap_or(u16::MAX)
        };
        (scale(self.width, size.cols, self.of.cols), scale(self.height, size.rows, self.of.rows))
    }
}
