//! Queries that programs send to their terminal. The daemon replies to them, so clients must never see them.

use termd_core::terminal::Size;
use termd_core::window::{Pixels, WindowFacts};
use termd_proto::window::OPTIONAL_MODES;

use super::modes::Modes;
use super::tokens::{Csi, Token, Tokenizer};

pub enum Query {
    /// The reply is always the same.
    Fixed(&'static str),
    /// The reply depends on the screen.
    Screen,
    /// The reply depends on the terminal's latest window. With no window ever, there is none.
    Window(WindowQuery),
    /// termd cannot know, and stays silent as a plain terminal does.
    Unanswered,
}

pub enum WindowQuery {
    /// Each by its key in [`WindowFacts::colours`], and whether BEL ended the query.
    Colours(Vec<String>, bool),
    /// The query has the flags that were in force.
    KittyKeys(u16),
    Scheme,
    /// The query has whether the mode was set.
    Mode(u16, bool),
    CellPixels,
    TextPixels,
}

/// `modes` are those in force where the sequence stands.
pub fn classify(sequence: &[u8], modes: &Modes) -> Option<Query> {
    const ATTRIBUTES: Query = Query::Fixed("\x1b[?62;22c");
    let Some(csi) = Csi::parse(sequence) else {
        let body = sequence.strip_suffix(b"\x1b\\").or(sequence.strip_suffix(b"\x07")).unwrap_or(sequence);
        let is_text = [b"\x1b]0;", b"\x1b]1;", b"\x1b]2;", b"\x1b]8;"].iter().any(|start| body.starts_with(*start));
        return match body {
            b"\x1bZ" => Some(ATTRIBUTES),
            [_, b'P', b'$' | b'+', b'q', ..] => Some(Query::Unanswered),
            [_, b'_', b'G', ..] if memchr::memmem::find(body, b"a=q").is_some() => Some(Query::Unanswered),
            [_, b']', rest @ ..] if rest.ends_with(b";?") && !is_text => {
                Some(Query::Window(WindowQuery::Colours(colour_keys(rest), sequence.ends_with(b"\x07"))))
            }
            _ => None,
        };
    };
    let window = |query| Some(Query::Window(query));
    match (csi.private, csi.action, csi.number(0)) {
        (0, b"c", 0) => Some(ATTRIBUTES),
        (b'>', b"c", 0) => Some(Query::Fixed("\x1b[>1;10;0c")),
        (b'>', b"q", 0) => Some(Query::Fixed(concat!("\x1bP>|termd ", env!("CARGO_PKG_VERSION"), "\x1b\\"))),
        (0, b"n", 5) => Some(Query::Fixed("\x1b[0n")),
        (b'?', b"u", _) => window(WindowQuery::KittyKeys(modes.kitty_flags())),
        (b'?', b"n", 996) => window(WindowQuery::Scheme),
        (b'?', b"$p", mode) if OPTIONAL_MODES.contains(&mode) => window(WindowQuery::Mode(mode, modes.is_set(mode))),
        (0, b"t", 14) => window(WindowQuery::TextPixels),
        (0, b"t", 16) => window(WindowQuery::CellPixels),
        (0 | b'?', b"n", 6) | (0 | b'?', b"$p", _) | (0, b"t", 18) => Some(Query::Screen),
        (b'=', b"c", _) | (b'?', b"n" | b"m" | b"S", _) | (0, b"x", _) => Some(Query::Unanswered),
        (0, b"t", 11 | 13 | 15 | 19..=21) => Some(Query::Unanswered),
        _ => None,
    }
}

/// `4;1;?;2;?` asks for two of the palette, and `10;?;?` for 10 and 11.
fn colour_keys(query: &[u8]) -> Vec<String> {
    let query = String::from_utf8_lossy(query);
    match query.split(';').collect::<Vec<_>>().split_first() {
        Some((&"4", pairs)) => {
            pairs.chunks(2).filter(|pair| pair.ends_with(&["?"])).map(|it| format!("4;{}", it[0])).collect()
        }
        Some((first, marks)) => {
            let numbers = first.parse::<u8>().into_iter().flat_map(|first| first..=12);
            numbers.zip(marks).filter(|(_, mark)| **mark == "?").map(|(number, _)| number.to_string()).collect()
        }
        None => Vec::new(),
    }
}

impl WindowQuery {
    pub fn reply(&self, facts: &WindowFacts, pixels: Option<Pixels>, size: Size) -> Option<String> {
        let one_cell = Size { cols: 1, rows: 1 };
        let pixels = pixels.or(facts.cell.map(|(width, height)| Pixels { width, height, of: one_cell }));
        let report = |kind, (width, height)| format!("\x1b[{kind};{height};{width}t");
        match self {
            Self::Colours(keys, has_bell) => {
                let end = if *has_bell { "\x07" } else { "\x1b\\" };
                let reply = |key: &String| Some(format!("\x1b]{key};{}{end}", facts.colours.get(key)?));
                Some(keys.iter().filter_map(reply).collect::<String>()).filter(|replies| !replies.is_empty())
            }
            Self::KittyKeys(flags) => facts.has_kitty_keys.then(|| format!("\x1b[?{flags}u")),
            Self::Scheme => facts.scheme.map(|scheme| format!("\x1b[?997;{scheme}n")),
            Self::Mode(mode, is_set) => {
                let state = if facts.modes.contains(mode) { 2 - u8::from(*is_set) } else { 0 };
                Some(format!("\x1b[?{mode};{state}$y"))
            }
            Self::CellPixels => facts.cell.or(pixels.map(|it| it.at(one_cell))).map(|cell| report(6, cell)),
            Self::TextPixels => pixels.map(|pixels| report(4, pixels.at(size))),
        }
    }
}

/// Reads a window's answers to [`termd_proto::window::questions`].
pub fn facts_of(answers: &[u8]) -> WindowFacts {
    let mut facts = WindowFacts::default();
    Tokenizer::default().feed(answers, |token, _| {
        let Token::Sequence(sequence) = token else { return };
        let Some(csi) = Csi::parse(sequence) else {
            let body = String::from_utf8_lossy(&sequence[2..]);
            let colour = body.trim_end_matches(['\x07', '\x1b', '\\']).rsplit_once(';');
            // It will be typed into programs.
            let is_colour =
                |(_, value): &(&str, &str)| value.chars().all(|it| it.is_ascii_hexdigit() || "rgb:/#".contains(it));
            return facts.colours.extend(colour.filter(is_colour).map(|(key, value)| (key.into(), value.into())));
        };
        match (csi.private, csi.action, csi.number(0), csi.number(1)) {
            (b'?', b"u", ..) => facts.has_kitty_keys = true,
            (b'?', b"n", 997, scheme) => facts.scheme = Some(scheme),
            (b'?', b"$y", mode, 1..=3) => facts.modes.push(mode),
            (0, b"t", 6, height) => facts.cell = Some((csi.number(2), height)),
            _ => {}
        }
    });
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_told_what_the_window_said_and_the_modes_that_it_has_set_itself() {
        let facts = facts_of(b"\x1b]11;rgb:1/2/3\x1b\\\x1b]4;2;rgb:0/f/0\x07\x1b]10;x\ry\x07\x1b[?0u\x1b[?2031;2$y\x1b[?2048;0$y\x1b[6;20;10t");
        let mut modes = Modes::default();
        [&b"\x1b[>5u"[..], b"\x1b[?2031h"].iter().for_each(|sequence| modes.follow(sequence));
        let reply = |query: &str, facts: &WindowFacts| match classify(query.as_bytes(), &modes) {
            Some(Query::Window(query)) => query.reply(facts, None, Size { cols: 80, rows: 24 }).unwrap_or_default(),
            _ => panic!("{query:?} is not about the window"),
        };
        for (query, expected) in [
            ("\x1b]10;?;?\x07", "\x1b]11;rgb:1/2/3\x07"),
            ("\x1b]4;1;?;2;?\x1b\\", "\x1b]4;2;rgb:0/f/0\x1b\\"),
            ("\x1b]52;c;?\x07", ""),
            ("\x1b[?u", "\x1b[?5u"),
            ("\x1b[?2031$p", "\x1b[?2031;1$y"),
            ("\x1b[?2048$p", "\x1b[?2048;0$y"),
            ("\x1b[14t", "\x1b[4;480;800t"),
        ] {
            assert_eq!(reply(query, &facts), expected);
        }
        assert_eq!(reply("\x1b[?u", &WindowFacts::default()), "");
    }
}
