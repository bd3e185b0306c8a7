//! What of a terminal's output a window gets.

use super::modes::Modes;
use super::queries::classify;
use super::tokens::{Csi, Token, Tokenizer};

const CLIPBOARD: &[u8] = b"\x1b]52;";

/// Passes output on without its queries.
#[derive(Default)]
pub struct Filter {
    pub tokenizer: Tokenizer,
    /// Only a client that says it is a window undoes the kitty keyboard protocol when it leaves.
    pub passes_kitty_keys: bool,
    in_clipboard_write: bool,
}

impl Filter {
    pub fn new(passes_kitty_keys: bool) -> Self {
        Self { passes_kitty_keys, ..Self::default() }
    }

    /// A write to the clipboard is passed on only if it `is_live`: an old one would replace what the user has copied since.
    pub fn feed(&mut self, bytes: &[u8], is_live: bool) -> Vec<u8> {
        self.select(bytes, |is_clipboard| is_live || !is_clipboard)
    }

    /// Returns only the writes to the clipboard.
    pub fn clipboard_writes(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.select(bytes, |is_clipboard| is_clipboard)
    }

    fn select(&mut self, bytes: &[u8], is_wanted: impl Fn(bool) -> bool) -> Vec<u8> {
        let (mut passed, modes) = (Vec::with_capacity(bytes.len()), Modes::default());
        self.tokenizer.feed(bytes, |token, _| {
            let (Token::Text(bytes) | Token::Sequence(bytes) | Token::Opaque(bytes)) = token;
            // An overlong string comes in pieces, and its terminator after them.
            let goes_on = matches!(token, Token::Opaque(_)) && !bytes.starts_with(b"\x1b") || bytes == b"\x1b\\";
            let is_clipboard = bytes.starts_with(CLIPBOARD) || self.in_clipboard_write && goes_on;
            self.in_clipboard_write = is_clipboard && matches!(token, Token::Opaque(_));
            let is_withheld = matches!(token, Token::Sequence(_))
                && (classify(bytes, &modes).is_some() || !self.passes_kitty_keys && sets_kitty_keys(bytes));
            if is_wanted(is_clipboard) && !is_withheld {
                passed.extend_from_slice(bytes);
            }
        });
        passed
    }
}

fn sets_kitty_keys(sequence: &[u8]) -> bool {
    sequence.ends_with(b"u") && Csi::parse(sequence).is_some_and(|csi| csi.private != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clipboard_write_of_any_length_is_passed_on_live_and_never_replayed() {
        for text in ["aGk=".into(), "QUFB\n".repeat(3000)] {
            let write = format!("\x1b]52;c;{text}\x1b\\");
            let output = format!("a{write}b\x1b]52;c;?\x07").into_bytes();
            assert_eq!(Filter::default().feed(&output, true), format!("a{write}b").as_bytes());
            assert_eq!(Filter::default().feed(&output, false), b"ab");
            assert_eq!(Filter::default().clipboard_writes(&output), write.as_bytes());
        }
    }
}
