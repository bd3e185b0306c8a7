//! Output that can go straight to a window, because the daemon would pass it on unchanged.

use crate::keeper::MAX_CLIENTS;

/// Enough to redraw a prompt or an editor's line. Longer output is no echo of a key, and goes through the daemon.
const MAX_ECHO: usize = 1024;
const ESC: u8 = 0x1b;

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

/// Whether the bytes are a little text, with at most whole sequences that draw or set a mode. None of these is a query.
pub fn is_echo(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_ECHO && str::from_utf8(bytes).is_ok() && bytes.split(|&byte| byte == ESC).skip(1).all(draws)
}

/// Whether what follows an ESC begins with such a sequence.
fn draws(after_escape: &[u8]) -> bool {
    let (parameters, actions): (_, &[u8]) = match after_escape {
        [b'(', b'B', ..] => return true,
        [b'[', b'?', rest @ ..] => (rest, b"hl"),
        [b'[', rest @ ..] => (rest, b"@ABCDEFGHJKLMPSTXdfmr"),
        _ => return false,
    };
    parameters.iter().find(|byte| !matches!(byte, b'0'..=b';')).is_some_and(|action| actions.contains(action))
}
