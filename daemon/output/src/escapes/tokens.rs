//! Splits output into text and whole escape sequences, in bounded memory. Unlike an emulator's parser it keeps
//! each sequence's bytes and offset, which is what filtering and resuming need.

const ESC: u8 = 0x1b;
const CANCEL: u8 = 0x18;
/// A longer sequence is passed along in pieces, and never interpreted.
const MAX_SEQUENCE: usize = 4096;
/// Room for an inline image. A string that is still open after this much is taken to be broken.
const MAX_STRING: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Never ends inside a UTF-8 character.
    Text(&'a [u8]),
    Sequence(&'a [u8]),
    /// Part of an overlong sequence.
    Opaque(&'a [u8]),
}

#[derive(Default)]
pub struct Tokenizer {
    /// The beginning of a character or sequence.
    unfinished: Vec<u8>,
    /// Inside an overlong string: how much more of it is tolerated.
    string_bytes_left: usize,
    string_has_lines: bool,
}

impl Tokenizer {
    /// How many of the bytes fed so far are not in a token yet.
    pub fn pending(&self) -> u64 {
        self.unfinished.len() as u64
    }

    /// Whether the next byte begins a token of its own.
    pub fn is_at_rest(&self) -> bool {
        self.unfinished.is_empty() && self.string_bytes_left == 0
    }

    /// Takes the unfinished character or sequence, at the end of the output.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(self).unfinished
    }

    /// Calls `each` with every token, and how many of these bytes follow it.
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(Token<'_>, usize)) {
        let mut joined = std::mem::take(&mut self.unfinished);
        let mut rest = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        while let Some((token, length)) = self.next(rest) {
            rest = &rest[length..];
            each(token, rest.len());
        }
        self.unfinished = rest.to_vec();
    }

    fn next<'a>(&mut self, bytes: &'a [u8]) -> Option<(Token<'a>, usize)> {
        let first = *bytes.first()?;
        if self.string_bytes_left > 0 {
            let window = &bytes[..bytes.len().min(self.string_bytes_left - 1)];
            if window.is_empty() {
                self.string_bytes_left = 0;
                return Some((Token::Opaque(&[CANCEL]), 0));
            }
            let end = string_end(window, self.string_has_lines);
            if end == Some(0) && window[0] == b'\n' {
                self.string_bytes_left = 0;
                return Some((Token::Opaque(&[CANCEL]), 0));
            }
            let is_broken = end.is_some_and(|at| window[at] == b'\n');
            // The ESC of a terminator is left to be read as the sequence that it begins.
            let length = end.map_or(window.len(), |at| at + usize::from(window[at] != ESC && !is_broken));
            self.string_bytes_left = if end.is_some() && !is_broken { 0 } else { self.string_bytes_left - length };
            return Some((Token::Opaque(&bytes[..length]), length));
        }
        if first != ESC {
            let length = memchr::memchr(ESC, bytes).unwrap_or_else(|| whole_characters(bytes));
            return (length > 0).then(|| (Token::Text(&bytes[..length]), length));
        }
        let window = &bytes[..bytes.len().min(MAX_SEQUENCE)];
        match sequence_end(window) {
            Some(End::Complete(length)) => Some((Token::Sequence(&bytes[..length]), length)),
            Some(End::Broken(length)) => Some((Token::Opaque(&[]), length)),
            None if window.len() < MAX_SEQUENCE => None,
            None if is_string(window[1]) => {
                (self.string_bytes_left, self.string_has_lines) = (MAX_STRING, may_have_lines(window));
                Some((Token::Opaque(&window[..MAX_SEQUENCE - 1]), MAX_SEQUENCE - 1))
            }
            None => Some((Token::Opaque(&[]), MAX_SEQUENCE)),
        }
    }
}

enum End {
    Complete(usize),
    /// Cut short by something that cannot be part of it.
    Broken(usize),
}

fn is_string(introducer: u8) -> bool {
    b"]PX^_".contains(&introducer)
}

/// Clipboard writes, inline images and what tmux is to pass on. Any other string with a line feed in it is a stray
/// `ESC P` or the like, which must not hide the lines that follow.
fn may_have_lines(string: &[u8]) -> bool {
    let parameters = string[2..].iter().take_while(|byte| matches!(byte, b'0'..=b';')).count();
    // An image begins with its size or its first colour.
    let is_sixel = string[1] == b'P' && matches!(string[2 + parameters..], [b'q', b'"' | b'#', ..]);
    is_sixel || [&b"]52;"[..], b"]1337;", b"Ptmux;"].iter().any(|start| string[1..].starts_with(start))
}

fn string_end(bytes: &[u8], has_lines: bool) -> Option<usize> {
    let end = memchr::memchr3(ESC, 0x07, CANCEL, bytes);
    memchr::memchr(b'\n', &bytes[..end.unwrap_or(bytes.len())]).filter(|_| !has_lines).or(end)
}

fn sequence_end(bytes: &[u8]) -> Option<End> {
    let introducer = *bytes.get(1)?;
    if is_string(introducer) {
        let at = 2 + string_end(&bytes[2..], may_have_lines(bytes))?;
        return Some(match bytes[at] {
            0x07 if introducer == b']' => End::Complete(at + 1),
            ESC if *bytes.get(at + 1)? == b'\\' => End::Complete(at + 2),
            _ => End::Broken(at),
        });
    }
    let (skip, inner, last) =
        if introducer == b'[' { (2, 0x20..0x40, 0x40..0x7f) } else { (1, 0x20..0x30, 0x30..0x7f) };
    let at = skip + bytes[skip..].iter().position(|byte| !inner.contains(byte))?;
    Some(if last.contains(&bytes[at]) { End::Complete(at + 1) } else { End::Broken(at) })
}

/// The length of `bytes` without an unfinished character at its end.
fn whole_characters(bytes: &[u8]) -> usize {
    let unfinished = |&start: &usize| {
        str::from_utf8(&bytes[start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(unfinished).unwrap_or(bytes.len())
}

/// A control sequence, taken apart.
pub struct Csi<'a> {
    /// One of `<=>?`, or 0.
    pub private: u8,
    parameters: &'a [u8],
    /// The intermediate bytes and the final one.
    pub action: &'a [u8],
}

impl<'a> Csi<'a> {
    pub fn parse(sequence: &'a [u8]) -> Option<Self> {
        let body = sequence.strip_prefix(b"\x1b[")?;
        let private = body.first().copied().filter(|byte| b"<=>?".contains(byte)).unwrap_or(0);
        let body = &body[usize::from(private != 0)..];
        let (parameters, action) = body.split_at(body.iter().position(|byte| !(0x30..0x40).contains(byte))?);
        Some(Self { private, parameters, action })
    }

    /// A missing parameter is 0.
    pub fn numbers(&self) -> impl Iterator<Item = u16> {
        let digit = |number: u16, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
        (self.parameters.split(|&byte| byte == b';'))
            .map(move |digits| digits.iter().take_while(|byte| byte.is_ascii_digit()).fold(0, digit))
    }

    pub fn number(&self, index: usize) -> u16 {
        self.numbers().nth(index).unwrap_or(0)
    }
}
