//! The last lines of a transcript, which a program can still redraw, and what a reader has been told of them.

use std::collections::VecDeque;

use termd_core::time::Moment;

/// Whole lines, each ended by a line feed.
#[derive(Default)]
pub struct Lines {
    pub text: String,
    /// When each line was last drawn.
    pub times: Vec<Option<Moment>>,
}

#[derive(Default)]
pub(super) struct Recent {
    /// Whole lines. The last may lack its start, or its end, if it is very long.
    pub text: String,
    times: VecDeque<Option<Moment>>,
    /// How much of the text has its times.
    stamped: usize,
    /// What the reader has for the first of these lines, and for those that are being redrawn below them.
    told: VecDeque<String>,
}

impl Lines {
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<Moment>)> {
        self.text.split_terminator('\n').zip(self.times.iter().copied().chain(std::iter::repeat(None)))
    }

    /// Adds a last line that has no line feed, unless it is empty.
    pub fn push_unfinished(&mut self, line: Lines) {
        if !line.text.is_empty() {
            self.text += &line.text;
            self.times.extend(line.times);
        }
    }

    fn push(&mut self, line: &str, time: Option<Moment>) {
        self.text += line;
        self.times.push(time);
    }
}

impl Recent {
    /// Gives this time to the lines that have been added since the last call.
    pub fn stamp(&mut self, time: Option<Moment>) {
        let added = memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.stamped..]).count();
        self.times.extend(std::iter::repeat_n(time, added));
        self.stamped = self.text.len();
    }

    /// Adds whole lines that have been redrawn. Those with no time of their own get this one.
    pub fn push(&mut self, text: &str, times: &[Option<Moment>], now: Option<Moment>) {
        self.stamp(now);
        self.text += text;
        self.times.extend((0..text.matches('\n').count()).map(|line| times.get(line).copied().flatten().or(now)));
        self.stamped = self.text.len();
    }

    /// How many lines the reader has not been given in any form.
    pub fn untold(&self) -> usize {
        self.times.len().saturating_sub(self.told.len())
    }

    /// Takes the last line back, to be redrawn. It has no time if it came just now.
    pub fn reopen(&mut self) -> Option<(String, Option<Moment>)> {
        let body = self.text.strip_suffix('\n')?;
        let start = body.rfind('\n').map_or(0, |at| at + 1);
        let line = body[start..].to_owned();
        let time = if start < self.stamped { self.times.pop_back().flatten() } else { None };
        self.stamped = self.stamped.min(start);
        self.text.truncate(start);
        Some((line, time))
    }

    /// Passes on all but the last `kept` lines, which must have been stamped. What the reader has already is left out.
    pub fn release(&mut self, kept: usize, out: &mut Lines) {
        let is_mid_line = !self.text.is_empty() && !self.text.ends_with('\n');
        let count = if is_mid_line { self.times.len() } else { self.times.len().saturating_sub(kept) };
        let mut starts = memchr::memrchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
        let end = if is_mid_line { self.text.len() } else { starts.nth(self.times.len() - count).unwrap_or(0) };
        let (mut rest, mut times) = (&self.text[..end], self.times.drain(..count));
        while let Some(length) = rest.find('\n').filter(|_| !self.told.is_empty()) {
            let (line, time) = (&rest[..=length], times.next().flatten());
            if is_news(line, self.told.pop_front().as_ref()) {
                out.push(line, time);
            }
            rest = &rest[line.len()..];
        }
        out.text += rest;
        out.times.extend(times);
        self.text.drain(..end);
        self.stamped = self.text.len();
    }

    /// No line so far can be redrawn any more.
    pub fn close(&mut self, out: &mut Lines) {
        self.release(0, out);
        self.told.clear();
    }

    /// Tells the reader of each of these lines, and of the ones `below` them, that is new or has changed.
    pub fn tell(&mut self, below: &str, times: &[Option<Moment>], now: Option<Moment>, out: &mut Lines) {
        let lines = self.text.split_inclusive('\n').chain(below.split_inclusive('\n'));
        for (index, line) in lines.enumerate() {
            if is_news(line, self.told.get(index)) {
                out.push(
                    line,
                    self.times.get(index).or_else(|| times.get(index - self.times.len())).copied().flatten().or(now),
                );
                match self.told.get_mut(index) {
                    Some(old) => line.clone_into(old),
                    None => self.told.push_back(line.into()),
                }
            }
        }
    }
}

/// A line that has only been erased is no news.
fn is_news(line: &str, told: Option<&String>) -> bool {
    told.is_none_or(|told| told != line && !line.trim().is_empty())
}
