//! Showing results. Whatever came from a user or a program goes through `inert` or `fit` on its way out.

pub mod interventions;
pub mod listing;
mod print;
pub mod terminals;
pub mod threads;

use prost_types::Timestamp;
use termd_proto::text::{aligned, fit, inert, shell_word};

pub use termd_proto::text::pad;

pub use print::{json, json_text, print, set_wants_json, show, show_as, wants_json, write, write_to};

/// The columns that a line may take.
pub fn columns() -> usize {
    let window =
        rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    window.map_or(200, |size| size.ws_col.max(40).into())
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

/// An amount of memory, in about three digits.
pub fn bytes(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mebibytes if mebibytes >= 1000.0 => format!("{:.1} GiB", mebibytes / 1024.0),
        mebibytes => format!("{mebibytes:.0} MiB"),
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

/// The name that a workspace goes by.
pub fn project(workspace: &str) -> &str {
    workspace.rsplit('/').find(|part| !part.is_empty()).unwrap_or("/")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A command as it could be typed.
pub fn command(words: &[String]) -> String {
    inert(&words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")).into()
}

/// Variables as a shell takes them before a command, each with a space after it.
pub fn assignments(variables: &[(&str, String)]) -> String {
    variables.iter().map(|(name, value)| format!("{name}={} ", shell_word(value))).collect()
}
