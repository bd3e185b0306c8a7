//! Putting a window back as it was before an attachment.

use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};

pub(super) const SAVE_TITLE: &str = "\x1b[22;0t";
pub(super) const RESTORE_TITLE: &str = "\x1b[23;0t";
/// What sets a colour of the window, and what resets it. The user's shell may have set some, so only those that the
/// program has changed are reset.
const COLOURS: [(&[u8], &str); 4] =
    [(b"]4;", "\x1b]104\x07"), (b"]10;", "\x1b]110\x07"), (b"]11;", "\x1b]111\x07"), (b"]12;", "\x1b]112\x07")];

/// What the output has done to the window that no fixed reset would undo.
#[derive(Default)]
pub(super) struct Aftermath {
    alternate_screen: bool,
    mid_line: bool,
    changed_colours: [bool; COLOURS.len()],
}

impl Aftermath {
    /// The daemon never splits a sequence between messages.
    pub fn follow(&mut self, output: &[u8]) {
        for sequence in output.split(|&byte| byte == 0x1b).skip(1) {
            if let Some(rest) =
                [&b"[?1049"[..], b"[?1047", b"[?47"].iter().find_map(|mode| sequence.strip_prefix(*mode))
            {
                self.alternate_screen = rest.starts_with(b"h");
            } else if let Some(index) = COLOURS.iter().position(|(start, _)| sequence.starts_with(start)) {
                self.changed_colours[index] |= !sequence.ends_with(b"?\x07");
            }
        }
        // The daemon's questions to the window end in this, and leave the cursor where it was.
        if !output.is_empty() && !output.ends_with(b"\x1b[0c") {
            self.mid_line = !output.ends_with(b"\n");
        }
    }

    pub fn undo(&self) -> String {
        // Each screen has keyboard modes of its own.
        let leave = if self.alternate_screen { format!("{RESET_KITTY_KEYS}\x1b[?1049l") } else { String::new() };
        let colours = COLOURS.iter().zip(self.changed_colours).filter(|(_, is_changed)| *is_changed);
        let colours: String = colours.map(|((_, reset), _)| *reset).collect();
        let newline = if self.mid_line { "\r\n" } else { "" };
        format!("\x18{leave}\x1b7\x1b[r\x1b8{RESET_MODES}{RESET_KITTY_KEYS}{colours}{RESTORE_TITLE}{newline}")
    }
}
