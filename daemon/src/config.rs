//! `config.toml`. Every key is optional.

use std::path::Path;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use termd_proto::units::{parse_bytes, parse_duration};
use termd_proto::{Error, Result};

const DAY: Duration = Duration::from_secs(86_400);
/// Below this a log could not hold one screen.
const MIN_LOG: u64 = 4096;
/// Programs that an agent may be the first to start, and in which the user then works: multiplexers, key agents, editors,
/// terminal emulators and browsers.
const NEVER_ADOPT: &str = "tmux screen SCREEN zellij
    ssh-agent gpg-agent dirmngr keyboxd scdaemon
    code code-insiders code-server codium cursor windsurf zed zed-editor sublime_text emacs gvim idea
    alacritty foot ghostty gnome-terminal-server kitty konsole wezterm-gui xterm
    brave chrome chromium firefox firefox-bin firefox-esr google-chrome msedge";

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
    pub notify: Vec<String>,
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
            never_adopt: NEVER_ADOPT.split_whitespace().map(Into::into).collect(),
            allow_sandboxed: false,
            notify: Vec::new(),
        }
    }
}

impl Config {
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
