//! Passing over lines that cannot match a pattern, which is much quicker than reading them.

use std::ops::Range;

use regex::Regex;

/// A pattern that finds in many lines together whatever it finds in one of them.
#[derive(Clone)]
pub struct Sieve(Regex);

impl Sieve {
    /// The pattern must have been built with `multi_line`. `None` if it is anchored to the whole text even so.
    pub fn new(pattern: &Regex) -> Option<Self> {
        let parsed = regex_syntax::ParserBuilder::new().multi_line(true).build().parse(pattern.as_str()).ok()?;
        (!parsed.properties().look_set().contains_anchor_haystack()).then(|| Self(pattern.clone()))
    }

    /// Whole lines in this output that have no match and do nothing but print. They are followed by `kept` more of that
    /// kind, which are as far up as later output can redraw.
    pub fn chaff(&self, output: &[u8], kept: usize) -> Option<Range<usize>> {
        let start = memchr::memchr(b'\n', output)? + 1;
        let end_before = |lines| Some(memchr::memrchr_iter(b'\n', output).nth(lines)? + 1);
        let (chaff_end, kept_end) = (end_before(kept)?, end_before(0)?);
        let text = String::from_utf8(without_styles(&output[start..kept_end])?).ok()?;
        (!self.0.is_match(&text)).then_some(start..chaff_end)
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
    // 0xc2 begins the C1 controls. It also begins a few signs such as `°`, whose lines are then read the slow way.
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f) | (byte == 0xc2);
    // Without an early exit, the compiler checks many bytes at a time.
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
        assert_eq!(sieve.chaff(b"needle\nhay\n\x1b[A\x1b[Kstep\n", 1), None);
    }
}
