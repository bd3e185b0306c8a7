//! `config.toml`. Every key is optional.

use std::path::Path;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use termd_proto::units::{parse_bytes, parse_duration};
use termd_proto::{Error, Result};

const DAY: Duration = Duration::from_secs(86_400);
/// Below this a log could not hold one screen.
const MIN_LOG: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "duration")]
    pub grace: Duration,
    pub spare: Vec<String>,
    #[serde(deserialize_with = "count")]
    pub max_terminals: u32,
    #[serde(deserialize_with = "log_size")]
    pub log_limit: u64,
    #[serde(deserialize_with = "log_size")]
    pub total_log_limit: u64,
    #[serde(deserialize_with = "retention")]
    pub keep_ended: Duration,
    #[serde(deserialize_with = "retention")]
    pub keep_threads: Duration,
    pub adopt: bool,
    pub never_adopt: Vec<String>,
    pub allow_sandboxed: bool,
    pub agents_read_editor_shells: bool,
    pub notify: Vec<String>,
    pub notify_on: Vec<Occasion>,
    #[serde(deserialize_with = "duration")]
    pub stalled_after: Duration,
}

/// What the `notify` program can be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Question,
    Failed,
    TurnDone,
    TurnFailed,
    Stalled,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            grace: Duration::from_secs(5),
            spare: Vec::new(),
            max_terminals: 1000,
            log_limit: 16 << 20,
            total_log_limit: 1 << 30,
            keep_ended: 7 * DAY,
            keep_threads: 90 * DAY,
            adopt: true,
            never_adopt: termd_agents::never_adopt_by_default(),
            allow_sandboxed: false,
            agents_read_editor_shells: false,
            notify: Vec::new(),
            notify_on: vec![Occasion::Question, Occasion::Failed],
            stalled_after: Duration::from_secs(300),
        }
    }
}

impl Config {
    pub fn notifies_of(&self, occasion: Occasion) -> bool {
        !self.notify.is_empty() && self.notify_on.contains(&occasion)
    }

    pub fn load(path: &Path) -> Result<Self> {
        match std::fs::read_to_string(path) {
            Ok(text) => toml::from_str(&text).map_err(|error| {
                let line =
                    1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count();
                let source = termd_proto::text::fit(text.lines().nth(line - 1).unwrap_or("").trim(), 100);
                Error::invalid(format!("{}, line {line}: {}\n  {source}", path.display(), error.message().trim()))
                    .hint("correct or remove that line; values read like grace = \"5s\" and log_limit = \"16MiB\"")
            }),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::invalid(format!("cannot read {}: {error}", path.display()))
                .hint("it must be a readable text file, saved as UTF-8")),
        }
    }
}

/// A quantity, whether it was written as a string or as a bare number.
fn quantity<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(number) => Ok(number.to_string()),
        toml::Value::Float(number) => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("expected a string or a number, not a {}", other.type_str()))),
    }
}

fn count<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    let count = quantity(input)?.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| D::Error::custom("expected a whole number above 0"))
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&quantity(input)?).map_err(D::Error::custom)
}

/// Whoever writes `keep_ended = 7` means days, and reading it as seconds would delete their logs.
fn retention<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = quantity(input)?;
    if text.trim().parse::<f64>().is_ok_and(|number| number > 0.0) {
        return Err(D::Error::custom(format!("{text} needs a unit, as in \"{text}d\"")));
    }
    parse_duration(&text).map_err(D::Error::custom)
}

fn log_size<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    match parse_bytes(&quantity(input)?).map_err(D::Error::custom)? {
        bytes if bytes < MIN_LOG => Err(D::Error::custom(format!("{bytes} bytes is less than the minimum, 4KiB"))),
        bytes => Ok(bytes),
    }
}
