//! The arguments of each tool. Their comments are the descriptions that a model reads.

use std::collections::BTreeMap;
use std::time::Duration;

use rmcp::schemars::{self, JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;
use termd_client::Result;
use termd_proto::Error;
use termd_proto::units::parse_duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Start {
    /// The command line, run with sh -c
    pub command: String,
    /// A short name such as web, unique in the workspace
    pub name: Option<String>,
    /// The folder to run in (default: the project)
    pub cwd: Option<String>,
    /// Wait until the output matches this regular expression
    pub ready_text: Option<String>,
    /// Wait until it listens on this TCP port
    pub ready_port: Option<u16>,
    /// Wait until this command line exits 0, for a container or a health URL
    pub ready_command: Option<String>,
    /// Pick a free port, set PORT, replace {port} in the command, and wait for it
    pub auto_port: Option<bool>,
    /// Run it again when it exits
    #[schemars(extend("enum" = ["no", "on-failure", "always"]))]
    pub restart: Option<String>,
    /// Give up after this many restarts in a row (default 10)
    pub max_restarts: Option<u32>,
    /// Stop it when it uses more, such as 2GiB
    pub memory_limit: Option<String>,
    /// The signal that shuts it down cleanly (default TERM)
    pub stop_signal: Option<String>,
    /// How long it gets to shut down (default 5)
    pub grace_seconds: Option<f64>,
    /// Variables to set
    pub env: Option<BTreeMap<String, String>>,
    /// Leave it running after this session; only if the user wants that
    pub keep: Option<bool>,
    /// Seconds to wait before giving up (default 30)
    pub timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct List {
    /// Also list this thread's ended terminals
    pub include_ended: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Read {
    /// The terminal's id or name
    pub terminal: String,
    /// The cursor from an earlier reply, to get only what came after it
    pub cursor: Option<u64>,
    /// How many of the last lines (default 100)
    pub lines: Option<u32>,
    /// Return the screen instead, for a full-screen program
    pub screen: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct SendInput {
    /// The terminal's id or name
    pub terminal: String,
    /// What to type
    pub text: Option<String>,
    /// Press Enter after the text (default true, unless keys are given or the text ends in a newline)
    pub enter: Option<bool>,
    /// Keys to press, such as C-c, C-d, Up or Escape
    pub keys: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Wait {
    /// The terminal's id or name
    pub terminal: String,
    /// A regular expression, to find in output that you have not been shown yet; with cursor 0, in all of it
    pub text: Option<String>,
    /// A TCP port
    pub port: Option<u32>,
    /// Seconds with no output
    pub idle_seconds: Option<f64>,
    /// The cursor from an earlier reply, to get only what came after it
    pub cursor: Option<u64>,
    /// Seconds to wait before giving up (default 30)
    pub timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Restart {
    /// The terminal's id or name
    pub terminal: String,
    /// Variables to set
    pub env: Option<BTreeMap<String, String>>,
    /// Another folder to run in
    pub cwd: Option<String>,
    /// Seconds to wait before giving up (default 30)
    pub timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Stop {
    /// The terminal's id or name
    pub terminal: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = with_plain_types)]
pub struct Ask {
    /// The question, with all that is needed to answer it
    #[serde(alias = "text")]
    pub question: String,
}

/// Gives each argument one type and no format. Some models' APIs refuse a list of types, or a format such as `uint32`.
fn with_plain_types(schema: &mut Schema) {
    let Some(Value::Object(arguments)) = schema.get_mut("properties") else { return };
    for argument in arguments.values_mut().filter_map(Value::as_object_mut) {
        argument.retain(|key, _| !["format", "minimum", "maximum"].contains(&key.as_str()));
        if let Some(kind) = argument.get_mut("type").filter(|kind| kind.is_array()) {
            *kind = kind[0].take();
        }
    }
}

pub fn required(name: &str, value: String) -> Result<String> {
    if value.trim().is_empty() {
        return Err(Error::invalid(format!("the argument \"{name}\" is blank")).into());
    }
    Ok(value)
}

/// Models give an empty string for an argument that they mean to leave out.
pub fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub fn seconds(seconds: Option<f64>) -> Result<Option<Duration>> {
    Ok(seconds.map(|seconds| parse_duration(&seconds.to_string()).map_err(Error::invalid)).transpose()?)
}

pub fn timeout(timeout_seconds: Option<f64>) -> Result<Duration> {
    Ok(seconds(timeout_seconds)?.unwrap_or(DEFAULT_TIMEOUT))
}
