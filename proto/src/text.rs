//! Showing other people's text safely.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

fn is_active(letter: char) -> bool {
    // Line separators and direction overrides can make one row of a listing pose as another.
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such text is inert, and takes one column for each byte. It is quick to tell, and most text is.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The text with everything that a terminal would act on spelled out.
pub fn inert(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text) || !text.chars().any(is_active) {
        return text.into();
    }
    let mut shown = String::new();
    for letter in text.chars() {
        match letter {
            '\x1b' => shown.push_str("\\e"),
            _ if is_active(letter) => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown.into()
}

/// How many columns the text takes.
pub fn width(text: &str) -> usize {
    if is_printable_ascii(text) { text.len() } else { text.width() }
}

/// The text made inert and cut to at most `columns`, with an ellipsis where it was cut.
pub fn fit(text: &str, columns: usize) -> String {
    let text = inert(text);
    if width(&text) <= columns {
        return text.into_owned();
    }
    let mut used = 0;
    let mut kept: String = (text.chars())
        .take_while(|letter| {
            used += letter.width().unwrap_or(0);
            used < columns
        })
        .collect();
    // An emoji sequence can be wider than the sum of its parts.
    while kept.width() >= columns && kept.pop().is_some() {}
    if columns > 0 {
        kept.push('…');
    }
    kept
}

/// The text as one word of a shell's command, quoted only if it must be.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./:=,+@%".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', "'\\''")) }
}

/// A count and its noun: `1 terminal`, `2 terminals`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.ends_with('s')) {
        (1, _) => format!("1 {noun}"),
        (_, true) => format!("{number} {noun}es"),
        (_, false) => format!("{number} {noun}s"),
    }
}

pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(text))))
}

/// Rows in aligned columns. A column that is empty throughout takes no room.
pub fn aligned(indent: &str, rows: &[Vec<String>]) -> Vec<String> {
    let count = rows.first().map_or(0, Vec::len);
    let widths: Vec<_> =
        (0..count).map(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let mut line = String::with_capacity(indent.len() + row.iter().map(|cell| cell.len() + 8).sum::<usize>());
        line += indent;
        for (column, cell) in row.iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
            line += cell;
            if column + 1 < count {
                line.extend(std::iter::repeat_n(' ', widths[column] + 2 - width(cell)));
            }
        }
        line.truncate(line.trim_end().len());
        line
    };
    rows.iter().map(line).collect()
}

/// The end of a list that shows only some of its items: nothing, or the separator and "and 3 more".
pub fn and_more(separator: &str, all: usize, shown: usize) -> String {
    if all > shown { format!("{separator}and {} more", all - shown) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_newlines_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\nb\u{9b}\u{202e}é"), "a\\e[2J\\nb\\u{9b}\\u{202e}é");
    }

    #[test]
    fn wide_characters_are_cut_by_columns() {
        assert_eq!(fit("日本語の題", 6), "日本…");
        assert_eq!(fit("short", 5), "short");
        assert_eq!(fit("short", 0), "");
    }
}
