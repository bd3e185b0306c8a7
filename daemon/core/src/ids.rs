//! Identifiers, and how a user's word is read as one.

use std::fmt;

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;
use termd_proto::{Error, Result};

use super::limits;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    /// One digit and five lower-case letters, so that no name, pid or port is taken for a prefix of one.
    TerminalId,
    /// The host's own string.
    ThreadId,
    Token,
    QuestionId,
    LeaseId,
}

/// A turn's place among all turns; never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(pub i64);

impl fmt::Display for TurnId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "turn-{}", self.0)
    }
}

/// A prefix and this many random letters.
pub fn random(prefix: &str, letters: usize) -> String {
    prefix.chars().chain(std::iter::repeat_with(fastrand::lowercase).take(letters)).collect()
}

impl TerminalId {
    pub fn random() -> Self {
        Self(random(&fastrand::digit(10).to_string(), 5))
    }
}

impl ThreadId {
    /// As a word of a command in a hint.
    pub fn quoted(&self) -> String {
        termd_proto::text::shell_word(&self.0)
    }

    pub fn parse(text: String) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::invalid("the thread is blank").hint("check that the variable that holds it is set"));
        }
        limits::ID.check("thread id", text.len())?;
        if text.contains('\0') {
            return Err(Error::invalid("the thread id holds a NUL byte").hint("choose another id"));
        }
        Ok(Self(text))
    }
}

/// What a user typed to mean one terminal.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Prefix(String),
    Name(String),
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        limits::ID.check("terminal id or name", text.len())?;
        match text.chars().next() {
            None => Err(Error::invalid("the terminal is blank").hint("check that the variable that holds it is set")),
            Some('0'..='9') => Ok(Self::Prefix(text.to_ascii_lowercase())),
            Some(_) => Ok(Self::Name(text.into())),
        }
    }
}

/// Checks a terminal's name, and trims it as selectors are.
pub fn parse_name(name: &str) -> Result<String> {
    let name = name.trim();
    limits::ID.check("name", name.len())?;
    if !name.starts_with(char::is_alphabetic) || name.starts_with("p-") {
        let hint = "a name starts with a letter, as ids start with a digit, and not with \"p-\", as pause tokens do";
        return Err(Error::invalid(format!("\"{}\" cannot be a name", fit(name, 60))).hint(hint));
    }
    Ok(name.into())
}

/// Whether the word is within a slip or two of the other.
pub fn is_typo_of(word: &str, meant: &str) -> bool {
    word.len().abs_diff(meant.len()) <= 2
        && strsim::osa_distance(&word.to_lowercase(), &meant.to_lowercase()) <= word.len() / 6 + 1
}
