//! A command's output as its agent tells it: a stream that lacks the start, and now and then all that came so far.

use crate::limits;

/// So much of the stream's start is kept, to find where an account of the whole overlaps it.
const COMPARED: usize = 16 << 10;

#[derive(Default)]
pub struct ToldOutput {
    /// What is not in the log yet.
    pending: Vec<u8>,
    dropped: u64,
    stream_start: Vec<u8>,
    has_start: bool,
    has_been_taken: bool,
}

impl ToldOutput {
    /// One whose earlier output is in the log already, or is lost.
    pub fn joined_late() -> Self {
        Self { has_start: true, pending: "[termd: it was not told all output before this]\n".into(), ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.stream_start.extend(bytes.iter().take(COMPARED - self.stream_start.len()));
        self.pending.extend(bytes);
        if self.pending.len() > limits::TOLD_OUTPUT {
            self.dropped += self.pending.drain(..self.pending.len() - limits::TOLD_OUTPUT / 2).len() as u64;
        }
    }

    pub fn lacks_start(&self) -> bool {
        !self.has_start
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Takes the start from an account of all output up to some moment.
    pub fn complete(&mut self, account: &[u8]) {
        if std::mem::replace(&mut self.has_start, true) {
            return;
        }
        let overlaps = |at: &usize| account[*at..].iter().zip(&self.stream_start).all(|(a, b)| a == b);
        let is_streamed =
            |at: &usize| account.len() - at <= self.stream_start.len() || self.stream_start.len() == COMPARED;
        let start = &account[..(0..account.len()).filter(is_streamed).find(overlaps).unwrap_or(account.len())];
        if !self.has_been_taken && self.dropped == 0 {
            self.pending.splice(..0, start.iter().copied());
        } else if !start.is_empty() {
            self.pending.extend(
                [b"[termd: before all the above, it printed this]\n", start, b"[termd: the rest is in order]\n"]
                    .concat(),
            );
        }
    }

    /// Returns how many bytes were dropped, and those that follow them.
    pub fn take(&mut self) -> (u64, Vec<u8>) {
        self.has_been_taken |= !self.pending.is_empty();
        (std::mem::take(&mut self.dropped), std::mem::take(&mut self.pending))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_goes_first_and_nothing_is_doubled() {
        for account in ["early\n", "early\nla", "early\nlate\n"] {
            let mut output = ToldOutput::default();
            output.push(b"late\n");
            output.complete(account.as_bytes());
            output.complete(b"early\nlate\n");
            assert_eq!(output.take().1, b"early\nlate\n");
        }
    }

    #[test]
    fn a_start_that_is_learnt_after_a_read_says_that_it_is_out_of_order() {
        let mut output = ToldOutput::default();
        output.push(b"late\n");
        output.take();
        output.complete(b"early\nlate\n");
        assert!(output.take().1.starts_with(b"[termd: before all the above, it printed this]\nearly\n["));
    }
}
