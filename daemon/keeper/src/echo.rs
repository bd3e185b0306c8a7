//! Output that can go straight to a window, because the daemon would pass it on unchanged.

use crate::keeper::MAX_CLIENTS;

/// Enough to redraw a prompt or an editor's line. Longer output is no echo of a key, and goes through the daemon.
const MAX_ECHO: usize = 1024;
const ESC: u8 = 0x1b;
/// What editors and prompts switch at each key. Any other mode goes through the daemon, since a client that leaves
/// must have heard of it to undo it.
const EVERYDAY_MODES: [&[u8]; 11] =
    [b"1h", b"1l", b"7h", b"7l", b"12l", b"25h", b"25l", b"2004h", b"2004l", b"2026h", b"2026l"];

/// The log offset that each viewer's window shows. After a restart the daemon asks for it, so as not to repeat an echo.
#[derive(Default)]
pub(crate) struct WindowOffsets(Vec<(u64, u64)>);

impl WindowOffsets {
    /// Records the offset, and returns the one that it replaces.
    pub fn replace(&mut self, viewer: u64, offset: u64) -> u64 {
        let known = self.0.iter().position(|&(other, _)| other == viewer);
        let old = known.map_or(0, |at| self.0.remove(at).1);
        self.0.truncate(MAX_CLIENTS - 1);
        self.0.insert(0, (viewer, offset));
        old
    }
}

/// Whether the bytes are a little text, with at most whole sequences that draw. None of these is a query.
pub fn is_echo(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_ECHO && str::from_utf8(bytes).is_ok() && bytes.split(|&byte| byte == ESC).skip(1).all(draws)
}

/// Whether what follows an ESC begins with such a sequence.
fn draws(after_escape: &[u8]) -> bool {
    match after_escape {
        [b'(', b'B', ..] => true,
        [b'[', b'?', rest @ ..] => EVERYDAY_MODES.iter().any(|mode| rest.starts_with(mode)),
        [b'[', rest @ ..] => {
            let action = rest.iter().find(|byte| !matches!(byte, b'0'..=b';'));
            action.is_some_and(|action| b"@ABCDEFGHJKLMPSTXdfmr".contains(action))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redrawn_line_is_an_echo() {
        assert!(is_echo(b"\x1b[?2026h\x1b[?25l\x1b[3;1H\x1b[32mword\x1b(B\x1b[m\x1b[?12l\x1b[?25h\x1b[?2026l"));
    }

    #[test]
    fn a_mode_that_a_leaving_client_must_know_of_is_no_echo() {
        for output in ["\x1b[?1049h", "\x1b[?1049l", "\x1b[?12h", "\x1b[?9001h", "\x1b[?25;6h"] {
            assert!(!is_echo(output.as_bytes()), "{output:?}");
        }
    }
}
