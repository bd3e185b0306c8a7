//! Recognising termctl's own keys, in whichever encoding the program on show has asked the window for.

pub const PREFIX: &str = "\x1d";

const SHIFT: u32 = 1;
const CONTROL: u32 = 4;
/// Caps Lock and Num Lock.
const LOCKS: u32 = 64 | 128;
/// Shift, Control and the like, as keys of their own.
const MODIFIER_KEYS: std::ops::RangeInclusive<u32> = 57441..=57454;
const RELEASE: &str = "3";

pub(crate) const WHEEL_UP: u32 = 64;
pub(crate) const WHEEL_DOWN: u32 = 65;
pub(crate) const PAGE_UP: &[u8] = b"\x1b[5~";
pub(crate) const PAGE_DOWN: &[u8] = b"\x1b[6~";

/// An SGR mouse report, with its column and row from 0.
#[derive(Clone, Copy)]
pub(crate) struct Mouse {
    pub button: u32,
    pub column: u32,
    pub row: u32,
    pub pressed: bool,
}

pub(crate) fn mouse(key: &[u8]) -> Option<Mouse> {
    let (last, numbers) = key.strip_prefix(b"\x1b[<")?.split_last()?;
    let mut numbers = str::from_utf8(numbers).ok()?.split(';').map(|number| number.parse::<u32>().ok());
    let mut next = || numbers.next().flatten();
    Some(Mouse {
        button: next()?,
        column: next()?.checked_sub(1)?,
        row: next()?.checked_sub(1)?,
        pressed: *last == b'M',
    })
}

impl Mouse {
    pub fn is_click(self) -> bool {
        self.button == 0 && self.pressed
    }
}

/// The length of the first key in the input: an escape sequence, a character or a byte.
pub fn length(input: &[u8]) -> usize {
    match input {
        [0x1b, b'[', rest @ ..] => {
            rest.iter().position(|byte| (0x40..0x7f).contains(byte)).map_or(input.len(), |at| at + 3)
        }
        [0x1b, b'O', _, ..] => 3,
        [0xc0..=0xff, rest @ ..] => 1 + rest.iter().take_while(|byte| (0x80..0xc0).contains(*byte)).count(),
        _ => 1,
    }
}

/// The bytes that a key would have with no such encoding. They are none for a release, or for a modifier alone.
pub fn meaning(key: &[u8]) -> Vec<u8> {
    decode(key).map_or_else(|| key.into(), String::into_bytes)
}

/// Reads the kitty protocol's `code:shifted:base;modifiers:event;text u`, and xterm's `27;modifiers;code~`.
fn decode(key: &[u8]) -> Option<String> {
    let text = str::from_utf8(key.strip_prefix(b"\x1b[")?).ok()?;
    let (numbers, action) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let fields: Vec<Vec<&str>> = numbers.split(';').map(|field| field.split(':').collect()).collect();
    let part = |field: usize, index: usize| fields.get(field)?.get(index).copied().filter(|part| !part.is_empty());
    if part(1, 1) == Some(RELEASE) {
        return Some(String::new());
    }
    let modifiers = part(1, 0).unwrap_or("1").parse::<u32>().ok()?.checked_sub(1)? & !LOCKS;
    let code = match (action, part(0, 0)) {
        // With Control, a key means what it does on the base layout.
        ("u", code) => part(0, 2).filter(|_| modifiers == CONTROL).or(code)?,
        ("~", Some("27")) => part(2, 0)?,
        ("~", Some(number)) if modifiers == 0 => return Some(format!("\x1b[{number}~")),
        ("A" | "B" | "C" | "D", _) if modifiers == 0 => return Some(format!("\x1b[{action}")),
        _ => return None,
    };
    let letter = char::from_u32(code.parse().ok()?)?;
    match modifiers {
        _ if MODIFIER_KEYS.contains(&letter.into()) => Some(String::new()),
        0 => Some(letter.into()),
        SHIFT => Some(
            part(0, 1)
                .and_then(|it| char::from_u32(it.parse().ok()?))
                .map_or(letter.to_uppercase().collect(), Into::into),
        ),
        CONTROL if letter.is_ascii_lowercase() || letter == ']' => Some(char::from(letter as u8 & 0x1f).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_known_in_every_encoding_and_has_a_mark_in_each() {
        for key in ["\x1d", "\x1b[27;5;93~", "\x1b[93;5u", "\x1b[93;133:1u", "\x1b[93:125;5u", "\x1b[1098::93;5u"] {
            assert_eq!(meaning(key.as_bytes()), PREFIX.as_bytes(), "{key:?}");
        }
    }

    #[test]
    fn releases_and_modifiers_mean_nothing_and_other_keys_what_they_always_did() {
        let keys = [
            ("93;5:3u", ""),
            ("57442;5u", ""),
            ("100;;100u", "d"),
            ("122;2u", "Z"),
            ("27;2;90~", "Z"),
            ("27u", "\x1b"),
            ("27;5;99~", "\x03"),
            ("5;1:1~", "\x1b[5~"),
            ("13;3u", "\x1b[13;3u"),
        ];
        for (key, expected) in keys {
            assert_eq!(meaning(format!("\x1b[{key}").as_bytes()), expected.as_bytes(), "{key}");
        }
    }
}
