//! The bytes that named keys send.

use termd_proto::text::fit;
use termd_proto::{Error, Result};

/// Reads `Enter`, `C-c`, `M-x`, `Up`, `F5` or a single character. Arrows depend on a mode that the program sets.
pub fn encode(key: &str, application_cursor: bool) -> Result<Vec<u8>> {
    bytes(key, application_cursor).map(String::into_bytes).ok_or_else(|| {
        let hint = "use C-c, M-x, Enter, Tab, BTab, Escape, Space, Backspace, Delete, Insert, Up, Down, Left, Right, \
                    Home, End, PageUp, PageDown or F1 to F12";
        Error::invalid(format!("\"{}\" is not a key; nothing was sent", fit(key, 40))).hint(hint)
    })
}

/// The text as a bracketed paste. An end-of-paste sequence in it loses its escape, so that it cannot end the paste.
pub fn bracket(mut text: &[u8]) -> Vec<u8> {
    const END: &[u8] = b"\x1b[201~";
    let mut paste = b"\x1b[200~".to_vec();
    while let Some(at) = memchr::memmem::find(text, END) {
        paste.extend(&text[..at]);
        while paste.pop_if(|byte| *byte == 0x1b).is_some() {}
        paste.extend(&END[1..]);
        text = &text[at + END.len()..];
    }
    [&paste, text, END].concat()
}

fn bytes(key: &str, application_cursor: bool) -> Option<String> {
    if key.chars().count() == 1 {
        return Some(key.into());
    }
    let lower = key.to_ascii_lowercase();
    let after = |prefixes: &[&str]| prefixes.iter().find(|it| lower.starts_with(**it)).map(|it| &key[it.len()..]);
    if let Some(rest) = after(&["m-", "alt-", "alt+"]).filter(|rest| rest.len() < 16) {
        return Some(format!("\x1b{}", bytes(rest, application_cursor)?));
    }
    if let Some(rest) = after(&["c-", "ctrl-", "ctrl+", "^"]) {
        return match rest.to_ascii_uppercase().as_bytes() {
            b"SPACE" => Some("\0".into()),
            [letter @ b'@'..=b'_'] => Some(char::from(letter - b'@').into()),
            _ => None,
        };
    }
    let cursor = |letter| format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' });
    let tilde = |number: u8| format!("\x1b[{number}~");
    Some(match lower.as_str() {
        "enter" | "return" => "\r".into(),
        "tab" => "\t".into(),
        "btab" => "\x1b[Z".into(),
        "escape" | "esc" => "\x1b".into(),
        "space" => " ".into(),
        "backspace" | "bspace" => "\x7f".into(),
        "up" => cursor('A'),
        "down" => cursor('B'),
        "right" => cursor('C'),
        "left" => cursor('D'),
        "end" => cursor('F'),
        "home" => cursor('H'),
        "insert" => tilde(2),
        "delete" => tilde(3),
        "pageup" => tilde(5),
        "pagedown" => tilde(6),
        other => match other.strip_prefix('f')?.parse::<u8>().ok()? {
            number @ 1..=4 => format!("\x1bO{}", char::from(b'O' + number)),
            number @ 5..=12 => tilde([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number) - 5]),
            _ => return None,
        },
    })
}
