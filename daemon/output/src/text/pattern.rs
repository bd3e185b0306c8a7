//! The regular expressions that clients search output with.

use regex::{Regex, RegexBuilder};
use termd_proto::text::fit;
use termd_proto::{Error, Result, limits};

pub fn compile(pattern: &str) -> Result<Regex> {
    limits::PATTERN.check("pattern", pattern.len())?;
    RegexBuilder::new(pattern).multi_line(true).size_limit(1 << 20).build().map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("\"{}\" is no regular expression: {cause}", fit(pattern, 60)))
            .hint("put a backslash before ( [ . * + ? to mean them as text")
    })
}
