//! How much of each terminal's output a model has seen, so that a wait for text does not find it in that.

use std::collections::HashMap;
use std::sync::Mutex;

/// Past this many, all are forgotten, and a wait then searches from the start.
const KEPT: usize = 4096;

#[derive(Default)]
pub(super) struct Cursors(Mutex<HashMap<(String, String), Seen>>);

#[derive(Default)]
struct Seen {
    /// The cursor of the last reply.
    read: u64,
    /// The end of the echo of the last input.
    echo: u64,
    /// The last input, if its echo may be yet to come, as over a slow connection.
    unechoed: Option<Input>,
}

pub(super) struct Input {
    pub text: String,
    /// How much output there was before it.
    pub offset: u64,
}

impl Input {
    /// Whether the output that has followed it has too few lines to hold all its echo.
    fn outruns(&self, output: &[u8]) -> bool {
        output.iter().filter(|&&byte| byte == b'\n').count() < self.text.lines().count()
    }

    /// The length of the output's first lines that repeat it to the letter. The last of them may be unfinished.
    fn repeated_length(&self, output: &[u8]) -> usize {
        let shown = output.split_inclusive(|&byte| byte == b'\n');
        let repeats = |(typed, shown): &(&str, &[u8])| format!("{typed}\r\n").as_bytes().starts_with(shown);
        self.text.lines().zip(shown).take_while(repeats).map(|(_, shown)| shown.len()).sum()
    }
}

impl Cursors {
    fn with<T>(&self, thread: &str, terminal: &str, work: impl FnOnce(&mut Seen) -> T) -> T {
        let mut all = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if all.len() > KEPT {
            all.clear();
        }
        work(all.entry((thread.into(), terminal.into())).or_default())
    }

    pub fn note_read(&self, thread: &str, terminal: &str, cursor: u64) {
        self.with(thread, terminal, |seen| seen.read = cursor.max(seen.read));
    }

    /// Takes an input, and the output that has followed it so far.
    pub fn note_input(&self, thread: &str, terminal: &str, input: Input, output: &[u8]) {
        self.with(thread, terminal, |seen| {
            seen.echo = input.offset + echo_length(&input.text, output) as u64;
            seen.unechoed = input.outruns(output).then_some(input);
        });
    }

    /// As `note_input`, for output that no reply has shown. A doubtful line is then not passed over.
    pub fn note_late_echo(&self, thread: &str, terminal: &str, input: Input, output: &[u8]) {
        self.with(thread, terminal, |seen| {
            seen.echo = seen.echo.max(input.offset + input.repeated_length(output) as u64);
            seen.unechoed = input.outruns(output).then_some(input);
        });
    }

    pub fn take_unechoed(&self, thread: &str, terminal: &str) -> Option<Input> {
        self.with(thread, terminal, |seen| seen.unechoed.take())
    }

    /// Where a search begins. A cursor of 0 asks for all the output.
    pub fn search_from(&self, thread: &str, terminal: &str, cursor: Option<u64>) -> u64 {
        self.with(thread, terminal, |seen| match cursor {
            None => seen.read.max(seen.echo),
            Some(0) => 0,
            Some(cursor) => cursor.max(seen.echo),
        })
    }
}

/// How many bytes of the output that followed some input are its echo: as many lines, if the first shows it.
fn echo_length(input: &str, output: &[u8]) -> usize {
    let lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').take(input.lines().count()).collect();
    let first_word = input.split_whitespace().next().unwrap_or_default();
    let is_echoed = lines.first().is_some_and(|line| String::from_utf8_lossy(line).contains(first_word));
    if is_echoed { lines.iter().map(|line| line.len()).sum() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_repeats_the_input_is_a_late_echo() {
        for (text, echo, rest) in [
            ("make", "make\r\n", "make\r\n"),
            ("make all", "make", ""),
            ("y", "", "yarn is installed\r\n"),
            ("work()\nrest()", "work()\r\n", "done\r\n"),
        ] {
            let cursors = Cursors::default();
            cursors.note_input("chat", "repl", Input { text: text.into(), offset: 10 }, b"");
            let input = cursors.take_unechoed("chat", "repl").unwrap();
            cursors.note_late_echo("chat", "repl", input, format!("{echo}{rest}").as_bytes());
            assert_eq!(cursors.search_from("chat", "repl", None), 10 + echo.len() as u64, "{text}");
        }
    }
}
