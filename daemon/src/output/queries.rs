//! Queries that programs send to their terminal. The daemon replies to them, so clients must never see them.

use super::tokens::{Csi, Token, Tokenizer};

pub enum Query {
    /// The reply is always the same.
    Fixed(&'static str),
    /// The reply depends on the screen.
    Screen,
    /// termd cannot know (colours, pixels, the clipboard), and stays silent as a plain terminal does.
    Unanswered,
}

pub fn classify(sequence: &[u8]) -> Option<Query> {
    const ATTRIBUTES: Query = Query::Fixed("\x1b[?62;22c");
    let Some(csi) = Csi::parse(sequence) else {
        let body = sequence.strip_suffix(b"\x1b\\").or(sequence.strip_suffix(b"\x07")).unwrap_or(sequence);
        let is_title = [b"\x1b]0;", b"\x1b]1;", b"\x1b]2;", b"\x1b]8;"].iter().any(|start| body.starts_with(*start));
        return match body {
            b"\x1bZ" => Some(ATTRIBUTES),
            [_, b'P', b'$' | b'+', b'q', ..] | [_, b'_', b'G', ..]
                if body[1] == b'P' || memchr::memmem::find(body, b"a=q").is_some() =>
            {
                Some(Query::Unanswered)
            }
            [_, b']', .., b';', b'?'] if !is_title => Some(Query::Unanswered),
            _ => None,
        };
    };
    match (csi.private, csi.action, csi.number(0)) {
        (0, b"c", 0) => Some(ATTRIBUTES),
        (b'>', b"c", 0) => Some(Query::Fixed("\x1b[>1;10;0c")),
        (b'>', b"q", 0) => Some(Query::Fixed(concat!("\x1bP>|termd ", env!("CARGO_PKG_VERSION"), "\x1b\\"))),
        (0, b"n", 5) => Some(Query::Fixed("\x1b[0n")),
        (0 | b'?', b"n", 6) | (0 | b'?', b"$p", _) | (0, b"t", 18) => Some(Query::Screen),
        (b'=', b"c", _) | (b'?', b"n" | b"u" | b"m" | b"S", _) | (0, b"x", _) => Some(Query::Unanswered),
        (0, b"t", 11 | 13..=16 | 19..=21) => Some(Query::Unanswered),
        _ => None,
    }
}

/// Passes output on without its queries.
#[derive(Default)]
pub struct Filter(pub Tokenizer);

impl Filter {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut passed = Vec::with_capacity(bytes.len());
        self.0.feed(bytes, |token, _| match token {
            // The kitty keyboard protocol is not offered, and one client switching to it would surprise the others.
            Token::Sequence(sequence) if classify(sequence).is_some() || sets_kitty_keys(sequence) => {}
            Token::Text(bytes) | Token::Sequence(bytes) | Token::Opaque(bytes) => passed.extend_from_slice(bytes),
        });
        passed
    }
}

fn sets_kitty_keys(sequence: &[u8]) -> bool {
    Csi::parse(sequence).is_some_and(|csi| csi.private != 0 && csi.action == b"u")
}
