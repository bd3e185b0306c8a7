//! Asking a window what it supports. The daemon asks those that attach, and `termctl ui` asks its own.

/// Colours, the kitty keyboard protocol, light or dark, the size of a cell, and modes. The last question is one that
/// every terminal answers, so its answer says that no other will come.
pub fn questions() -> String {
    let colours = ["10", "11", "12"].map(String::from).into_iter().chain((0..16).map(|index| format!("4;{index}")));
    let colours: String = colours.map(|colour| format!("\x1b]{colour};?\x07")).collect();
    let modes: String = OPTIONAL_MODES.iter().map(|mode| format!("\x1b[?{mode}$p")).collect();
    // The Linux console and macOS's Terminal print a part of what they do not know, so the cursor's place is restored
    // and the rest of its line erased.
    format!("\x1b7{colours}\x1b[?u\x1b[?996n\x1b[16t{modes}\x1b8\x1b[K\x1b[0c")
}

/// Private modes that only some windows have: the mouse in pixels, and reports of the colour scheme and the size.
pub const OPTIONAL_MODES: [u16; 3] = [1016, 2031, 2048];

/// Far more than all the answers together.
pub const MAX_ANSWERS: usize = 4096;
/// Longer than any one of them.
const MAX_ANSWER: usize = 64;

/// Takes the answers to [`questions`] out of what a window sends, and leaves the keys.
#[derive(Default)]
pub struct Answers {
    /// As the window sent them.
    pub bytes: Vec<u8>,
    pub is_complete: bool,
    /// What may be the start of an answer, at the end of the last read.
    unfinished: Vec<u8>,
}

enum Start {
    Answer(usize),
    Unfinished,
    Key,
}

impl Answers {
    /// Returns the keys among this input.
    pub fn sift(&mut self, input: Vec<u8>) -> Vec<u8> {
        if self.is_complete {
            return input;
        }
        let input = [std::mem::take(&mut self.unfinished), input].concat();
        let (mut keys, mut rest) = (Vec::new(), &input[..]);
        while !rest.is_empty() && !self.is_complete {
            match start_of(rest) {
                Start::Answer(length) => {
                    let answer = rest.split_off(..length).unwrap_or_default();
                    if self.bytes.len() < MAX_ANSWERS {
                        self.bytes.extend_from_slice(answer);
                    }
                    self.is_complete = answer.starts_with(b"\x1b[") && answer.ends_with(b"c");
                }
                // A lone Escape is a key, unless answers have begun to come.
                Start::Unfinished if rest.len() > 1 || !self.bytes.is_empty() => {
                    self.unfinished = std::mem::take(&mut rest).into()
                }
                Start::Unfinished | Start::Key => keys.extend(rest.split_off_first()),
            }
        }
        keys.extend(rest);
        keys
    }
}

fn start_of(input: &[u8]) -> Start {
    let head = &input[..input.len().min(MAX_ANSWER)];
    let length = match head {
        [0x1b] | [0x1b, b']' | b'['] | [0x1b, b'[', b'6'] => None,
        [0x1b, b']', b'1' | b'4', rest @ ..] => match rest.iter().position(|byte| *byte == 0x07 || *byte == 0x1b) {
            Some(at) if rest[at] == 0x07 => Some(at + 4),
            Some(at) => rest.get(at + 1).map(|_| at + 5),
            None => None,
        },
        [0x1b, b'[', b'?', rest @ ..] => rest.iter().position(|byte| (0x40..0x7f).contains(byte)).map(|at| at + 4),
        [0x1b, b'[', b'6', b';', rest @ ..] => match rest.iter().position(|byte| (0x40..0x7f).contains(byte)) {
            Some(at) if rest[at] != b't' => return Start::Key,
            end => end.map(|at| at + 5),
        },
        _ => return Start::Key,
    };
    match length {
        Some(length) => Start::Answer(length),
        None if head.len() < MAX_ANSWER => Start::Unfinished,
        None => Start::Key,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_taken_out_however_they_are_split_and_keys_stay() {
        let input =
            b"a\x1b]11;rgb:1/2/3\x1b\\\x1b[6;5~\x1b[?0u\x1b[A\x1b[6;20;10t\x1b]4;1;rgb:f/0/0\x07\x1b[?62;22cb\x1b[?1u";
        for size in 3..input.len() {
            let mut answers = Answers::default();
            let keys: Vec<_> = input.chunks(size).flat_map(|chunk| answers.sift(chunk.into())).collect();
            assert_eq!((&keys[..], answers.is_complete), (&b"a\x1b[6;5~\x1b[Ab\x1b[?1u"[..], true), "{size}");
            assert_eq!(
                answers.bytes,
                b"\x1b]11;rgb:1/2/3\x1b\\\x1b[?0u\x1b[6;20;10t\x1b]4;1;rgb:f/0/0\x07\x1b[?62;22c"
            );
        }
        assert_eq!(Answers::default().sift(b"\x1b".into()), b"\x1b");
    }
}
