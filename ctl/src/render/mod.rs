//! Showing results. Whatever came from a user or a program goes through `inert` or `fit` on its way out.

pub mod interventions;
pub mod listing;
pub mod terminals;
pub mod threads;

use std::io::IsTerminal;

use prost_types::Timestamp;
use serde::Serialize;
pub use termd_proto::text::pad;
use termd_proto::text::{aligned, fit, inert, shell_word};

use crate::client::Client;
use crate::failure::Result;
use crate::print::print;

pub fn json(value: &impl Serialize) {
    say!("{}", json_text(value));
}

pub fn json_text(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).unwrap_or_default();
    // JSON allows DEL and the C1 controls as they are, and terminals act on some of them.
    let escape =
        |letter: char| if letter.is_control() { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() };
    if text.contains(char::is_control) { text.chars().map(escape).collect() } else { text }
}

impl Client {
    /// Prints a result as JSON or for people, and succeeds.
    pub fn show(&self, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<u8> {
        if self.json {
            json(value);
        } else {
            print(for_people());
        }
        Ok(0)
    }

    /// As `show`, for an object with one key.
    pub fn show_as(&self, key: &str, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<u8> {
        self.show(&std::collections::BTreeMap::from([(key, value)]), for_people)
    }
}

/// The columns that a line may take.
pub fn columns() -> usize {
    crate::tty::size().filter(|_| std::io::stdout().is_terminal()).map_or(200, |size| size.cols.max(40) as usize)
}

/// Rows in aligned columns, each line cut to the terminal's width.
pub fn table(indent: &str, rows: &[Vec<String>]) -> Vec<String> {
    let room = columns();
    aligned(indent, rows).into_iter().map(|line| fit(&line, room) + "\n").collect()
}

/// Rows in aligned columns, of which nothing may be lost.
pub fn whole_table(indent: &str, rows: &[Vec<String>]) -> String {
    aligned(indent, rows).iter().map(|line| format!("{}\n", inert(line))).collect()
}

/// The time since then, in its largest unit.
pub fn age(since: Option<&Timestamp>) -> String {
    since.map_or(String::new(), |since| span(jiff::Timestamp::now().as_second() - since.seconds))
}

pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A path with the home folder as `~`.
pub fn path(path: &str) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| Some(std::path::Path::new(path).strip_prefix(home).ok()?.to_owned())) {
        Some(rest) => inert(format!("~/{}", rest.display()).trim_end_matches('/')).into(),
        None => inert(path).into(),
    }
}

/// A command as it could be typed.
pub fn command(words: &[String]) -> String {
    inert(&words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")).into()
}

/// Variables as a shell takes them before a command, each with a space after it.
pub fn assignments(variables: &[(&str, String)]) -> String {
    variables.iter().map(|(name, value)| format!("{name}={} ", shell_word(value))).collect()
}
