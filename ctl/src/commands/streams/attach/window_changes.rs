//! Putting a window back as it was before an attachment.

use std::collections::BTreeSet;

use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};

pub(super) const SAVE_TITLE: &str = "\x1b[22;0t";
pub(super) const RESTORE_TITLE: &str = "\x1b[23;0t";
/// What sets a colour of the window, and what resets it. The user's shell may have set some, so only those that the
/// program has changed are reset.
const COLOURS: [(&[u8], &str); 4] =
    [(b"]4;", "\x1b]104\x07"), (b"]10;", "\x1b]110\x07"), (b"]11;", "\x1b]111\x07"), (b"]12;", "\x1b]112\x07")];
const ALTERNATE_SCREEN: [u16; 3] = [47, 1047, 1049];
const ORIGIN: u16 = 6;
/// Private modes that are reset only where the program has left them set, since the user may prefer them or the reset
/// moves the cursor: the origin, a blinking cursor, the keypad, the backspace key, the wheel as arrow keys, grapheme
/// clusters, and the keyboard encodings of mintty and Windows Terminal.
const RESET_IF_SET: [u16; 8] = [ORIGIN, 12, 66, 67, 1007, 2027, 7727, 9001];

/// What the output has done to the window that no fixed reset would undo.
#[derive(Default)]
pub(super) struct WindowChanges {
    alternate_screen: bool,
    mid_line: bool,
    changed_colours: [bool; COLOURS.len()],
    set_modes: BTreeSet<u16>,
}

impl WindowChanges {
    /// The daemon never splits a sequence between messages.
    pub fn follow(&mut self, output: &[u8]) {
        for sequence in output.split(|&byte| byte == 0x1b).skip(1) {
            if let Some(rest) = sequence.strip_prefix(b"[?") {
                self.follow_private_modes(rest);
            } else if let Some(index) = COLOURS.iter().position(|(start, _)| sequence.starts_with(start)) {
                self.changed_colours[index] |= !sequence.ends_with(b"?\x07");
            }
        }
        // The daemon's questions to the window end in this, and leave the cursor where it was.
        if !output.is_empty() && !output.ends_with(b"\x1b[0c") {
            self.mid_line = !output.ends_with(b"\n");
        }
    }

    /// `rest` begins as in `12;25h`.
    fn follow_private_modes(&mut self, rest: &[u8]) {
        let length = rest.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        let (numbers, [action @ (b'h' | b'l'), ..]) = rest.split_at(length) else { return };
        let is_set = *action == b'h';
        for mode in String::from_utf8_lossy(numbers).split(';').filter_map(|number| number.parse().ok()) {
            if ALTERNATE_SCREEN.contains(&mode) {
                self.alternate_screen = is_set;
            } else if is_set && RESET_IF_SET.contains(&mode) {
                self.set_modes.insert(mode);
            } else {
                self.set_modes.remove(&mode);
            }
        }
    }

    pub fn undo(&self) -> String {
        let modes: String = self.set_modes.iter().map(|mode| format!("\x1b[?{mode}l")).collect();
        // Resetting the origin takes the cursor to the top, where the prompt would overwrite the output.
        let down = if self.set_modes.contains(&ORIGIN) { "\x1b[9999H" } else { "" };
        // Each screen has keyboard modes of its own.
        let leave = if self.alternate_screen { format!("{RESET_KITTY_KEYS}\x1b[?1049l") } else { String::new() };
        let colours = COLOURS.iter().zip(self.changed_colours).filter(|(_, is_changed)| *is_changed);
        let colours: String = colours.map(|((_, reset), _)| *reset).collect();
        let newline = if self.mid_line { "\r\n" } else { "" };
        format!(
            "\x18{modes}{down}{leave}\x1b7\x1b[r\x1b8{RESET_MODES}{RESET_KITTY_KEYS}{colours}{RESTORE_TITLE}{newline}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undo(output: &str) -> String {
        let mut window_changes = WindowChanges::default();
        window_changes.follow(output.as_bytes());
        window_changes.undo()
    }

    #[test]
    fn a_mode_that_users_may_prefer_is_reset_only_if_the_program_left_it_set() {
        assert!(undo("\x1b[?12;25h\x1b[?2027h").starts_with("\x18\x1b[?12l\x1b[?2027l"));
        assert_eq!(undo("\x1b[?12;25h\x1b[?12l\x1b[?2027$p\x1b[?99999999h\x1b[?"), undo("text"));
    }

    #[test]
    fn the_prompt_comes_below_the_output_of_a_program_that_moved_the_origin() {
        assert!(undo("\x1b[2;9r\x1b[?6h").starts_with("\x18\x1b[?6l\x1b[9999H"));
    }

    #[test]
    fn the_alternate_screen_is_left_even_if_it_was_entered_along_with_other_modes() {
        assert!(undo("\x1b[?1000;1049;1h").contains("\x1b[?1049l"));
        assert!(!undo("\x1b[?1049h\x1b[?1049;1000l").contains("\x1b[?1049l"));
    }
}
