//! Passing over lines that cannot match a pattern, which is much quicker than reading them.

use std::ops::Range;

use regex::Regex;

/// A pattern that finds in many lines together whatever it finds in one of them.
#[derive(Clone)]
pub struct Sieve(Regex);

impl Sieve {
    /// `None` if the pattern may be anchored to the whole text.
    pub fn new(pattern: &Regex) -> Option<Self> {
        let text = pattern.as_str().replace("(?i)", "").replace("(?:", "");
        (!["\\A", "\\z", "(?"].iter().any(|anchor| text.contains(anchor))).then(|| Self(pattern.clone()))
    }

    /// Whole lines in this output that have no match and do nothing but print. The last `kept` are never among them,
    /// since later output may redraw those.
    pub fn chaff(&self, output: &[u8], kept: usize) -> Option<Range<usize>> {
        let lines = memchr::memchr(b'\n', output)? + 1..memchr::memrchr_iter(b'\n', output).nth(kept)? + 1;
        let text = String::from_utf8(without_styles(&output[lines.clone()])?).ok()?;
        (!self.0.is_match(&text)).then_some(lines)
    }
}

/// The plain text of lines, if they have no control but styles, tabs and their line ends.
fn without_styles(lines: &[u8]) -> Option<Vec<u8>> {
    let (mut text, mut start) = (Vec::with_capacity(lines.len()), 0);
    for at in memchr::memchr2_iter(0x1b, b'\r', lines) {
        text.extend_from_slice(&lines[start..at]);
        start = match &lines[at..] {
            [b'\r', b'\n', ..] => at + 1,
            [0x1b, b'[', rest @ ..] => {
                at + 3 + rest.iter().position(|byte| !matches!(byte, b'0'..=b';')).filter(|&end| rest[end] == b'm')?
            }
            _ => return None,
        };
    }
    text.extend_from_slice(&lines[start..]);
    // 0xc2 begins the C1 controls, among others. Without an early exit, the compiler checks many bytes at a time.
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f) | (byte == 0xc2);
    (!text.iter().fold(false, |found, &byte| found | is_control(byte))).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_are_certain_not_to_match_are_chaff() {
        let sieve = Sieve::new(&Regex::new("(?i)needle").unwrap()).unwrap();
        let chaff = |line: &str| sieve.chaff(format!("first\r\n{line}\r\nlast\r\n").as_bytes(), 1);
        assert_eq!(chaff("\x1b[1;32mhay\x1b[m\t漢"), Some(7..26));
        for line in ["nee\x1b[1mdle", "neex\x08dle", "neex\x1b[Ddle", "nee\0dle", "nee\u{85}dle", "\x1b[2A", "a\rb"] {
            assert_eq!(chaff(line), None, "{line:?}");
        }
        assert!(Sieve::new(&Regex::new(r"\Aneedle").unwrap()).is_none());
    }
}
