//! Adding termd to the text of an agent's configuration, and taking it out again. All else in it stays as it is.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use termd_proto::Error;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::Agent;
use crate::failure::Result;

const SERVER: &str = "termd";
/// How long a tool call may be held, in seconds. The hook denies it just before the agent would let it through.
const HOLD: i64 = 86_400;
/// Codex shows these to hooks but hides them from an MCP server, which would then use another instance of termd.
const FOLDER_VARIABLES: [&str; 3] = ["XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"];
const EVENTS: [&str; 9] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "SessionEnd",
];

/// From a file's text to its new text, or to what is wrong with it.
type Edit = fn(&Setup, &str) -> Result<String, String>;

pub struct Setup {
    pub agent: Agent,
    pub remove: bool,
    pub termctl: String,
    /// The variables that select an instance other than the default.
    pub instance: Vec<(&'static str, String)>,
}

impl Setup {
    /// The files that have to change, each with its new text. All are read and parsed before any is written.
    pub fn changes(&self) -> Result<Vec<(PathBuf, String)>> {
        self.files()?.into_iter().filter_map(|(path, edit)| self.change(path, edit).transpose()).collect()
    }

    fn files(&self) -> Result<[(PathBuf, Edit); 2]> {
        let home =
            std::env::home_dir().ok_or_else(|| Error::invalid("this user has no home folder").hint("set HOME"))?;
        let folder = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(match self.agent {
            Agent::Claude => [
                (folder("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("settings.json"), Self::hooks),
                (folder("CLAUDE_CONFIG_DIR").unwrap_or(home).join(".claude.json"), Self::claude_server),
            ],
            Agent::Codex => {
                let folder = folder("CODEX_HOME").unwrap_or(home.join(".codex"));
                [(folder.join("hooks.json"), Self::hooks), (folder.join("config.toml"), Self::codex_server)]
            }
        })
    }

    /// The file's new text, if it has to change. A byte order mark and Windows line ends are kept.
    fn change(&self, path: PathBuf, edit: Edit) -> Result<Option<(PathBuf, String)>> {
        let old = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| unusable(&path, &error.to_string()))?,
        };
        let (mark, body) = old.split_at(if old.starts_with('\u{feff}') { 3 } else { 0 });
        let plain = body.replace("\r\n", "\n");
        let new = edit(self, &plain).map_err(|problem| unusable(&path, &problem))?;
        Ok((new != plain)
            .then(|| (path, format!("{mark}{}", if body.contains("\r\n") { new.replace('\n', "\r\n") } else { new }))))
    }

    fn hook_command(&self) -> String {
        let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let variables: String = self.instance.iter().map(|(name, path)| format!("{name}={} ", quoted(path))).collect();
        let env = if variables.is_empty() { "" } else { "env " };
        format!(
            "{env}{variables}{} hook {}",
            quoted(&self.termctl),
            if self.agent == Agent::Claude { "claude" } else { "codex" }
        )
    }

    fn hooks(&self, text: &str) -> Result<String, String> {
        let own_events: &[_] =
            if self.agent == Agent::Claude { &["PostToolUseFailure", "StopFailure"] } else { &["Interrupt"] };
        edit_json(text, "hooks", |hooks| {
            for &event in EVENTS.iter().chain(own_events) {
                let wanted = match event {
                    "PreToolUse" => {
                        json!({ "type": "command", "command": format!("{} --deny-after {}s", self.hook_command(), HOLD - 10), "timeout": HOLD })
                    }
                    _ => json!({ "type": "command", "command": self.hook_command() }),
                };
                let existed = hooks.contains_key(event);
                let groups = hooks
                    .entry(event)
                    .or_insert(json!([]))
                    .as_array_mut()
                    .ok_or(format!("hooks.{event} is not a list"))?;
                let before = groups.len();
                let mut missing = !self.remove;
                groups.retain_mut(|group| {
                    let Some(handlers) =
                        group.get_mut("hooks").and_then(Value::as_array_mut).filter(|it| it.iter().any(is_ours))
                    else {
                        return true;
                    };
                    // The first of termd's stays where it is: Codex ties its trust in a hook to the hook's position.
                    handlers.retain_mut(|handler| {
                        if !is_ours(handler) {
                            return true;
                        }
                        *handler = wanted.clone();
                        std::mem::take(&mut missing)
                    });
                    !handlers.is_empty()
                });
                groups.extend(missing.then(|| json!({ "hooks": [wanted] })));
                if groups.is_empty() && (before > 0 || !existed) {
                    hooks.shift_remove(event);
                }
            }
            Ok(())
        })
    }

    fn claude_server(&self, text: &str) -> Result<String, String> {
        edit_json(text, "mcpServers", |servers| {
            if self.remove {
                servers.shift_remove(SERVER);
                return Ok(());
            }
            let server = servers.entry(SERVER).or_insert(json!({ "type": "stdio", "command": "", "args": ["mcp"] }));
            let server = server.as_object_mut().ok_or("mcpServers.termd is not an object")?;
            server.insert("command".into(), json!(self.termctl));
            // Claude Code gives up on a call that stays silent, as ask_human does until the human answers.
            server.entry("timeout").or_insert(json!(HOLD * 1000));
            for (name, path) in &self.instance {
                server
                    .entry("env")
                    .or_insert(json!({}))
                    .as_object_mut()
                    .ok_or("mcpServers.termd.env is not an object")?
                    .insert((*name).into(), json!(path));
            }
            Ok(())
        })
    }

    fn codex_server(&self, text: &str) -> Result<String, String> {
        let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| error.to_string())?;
        if self.remove {
            let removed = document
                .get_mut("mcp_servers")
                .and_then(Item::as_table_like_mut)
                .and_then(|servers| servers.remove(SERVER));
            return Ok(if removed.is_some() { document.to_string() } else { text.into() });
        }
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = document.entry("mcp_servers").or_insert(implicit.into());
        let blank = if servers.is_inline_table() { value(toml_edit::InlineTable::new()) } else { Table::new().into() };
        let server = servers.as_table_like_mut().ok_or("mcp_servers is not a table")?.entry(SERVER).or_insert(blank);
        let server = server.as_table_like_mut().ok_or("mcp_servers.termd is not a table")?;
        if server.get("command").and_then(Item::as_str) != Some(&self.termctl) {
            server.insert("command", value(&self.termctl));
        }
        server.entry("args").or_insert(value(Array::from_iter(["mcp"])));
        // A human may take longer over ask_human than the minute that a tool gets by default.
        server.entry("tool_timeout_sec").or_insert(value(HOLD));
        let passed = server.entry("env_vars").or_insert(value(Array::new()));
        let passed = passed.as_array_mut().ok_or("mcp_servers.termd.env_vars is not a list")?;
        for name in FOLDER_VARIABLES {
            if !passed.iter().any(|entry| entry.as_str() == Some(name)) {
                passed.push(name);
            }
        }
        for (name, path) in &self.instance {
            let env = server.entry("env").or_insert(value(toml_edit::InlineTable::new()));
            let env = env.as_table_like_mut().ok_or("mcp_servers.termd.env is not a table")?;
            if env.get(name).and_then(Item::as_str) != Some(path) {
                env.insert(name, value(path));
            }
        }
        Ok(document.to_string())
    }
}

fn unusable(path: &Path, problem: &str) -> Error {
    Error::failed(format!("cannot use {}: {}; nothing was changed", path.display(), problem.trim()))
        .hint("correct the file, and run this again")
}

/// Whether a hook is a plain call of `termctl hook`, wherever termctl was at the time.
fn is_ours(handler: &Value) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let words: Vec<_> =
        words.iter().map(String::as_str).skip_while(|word| *word == "env" || word.starts_with("TERMD_")).collect();
    matches!(words[..], [program, "hook", _] | [program, "hook", _, "--deny-after", _] if Path::new(program).ends_with("termctl"))
}

/// Changes the object under one key of a JSON file, in the file's own indentation.
fn edit_json(
    text: &str,
    key: &str,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>,
) -> Result<String, String> {
    let old: Value = if text.trim().is_empty() {
        json!({})
    } else {
        serde_json::from_str(text).map_err(|error| error.to_string())?
    };
    let mut new = old.clone();
    let root = new.as_object_mut().ok_or("it is not a JSON object")?;
    let section = root.entry(key).or_insert(json!({})).as_object_mut().ok_or(format!("{key} is not an object"))?;
    change(section)?;
    if section.is_empty() && old[key] != json!({}) {
        root.shift_remove(key);
    }
    if new == old {
        return Ok(text.into());
    }
    let indent = text
        .lines()
        .nth(1)
        .map(|line| &line[..line.len() - line.trim_start().len()])
        .filter(|indent| !indent.is_empty());
    let mut out = Vec::new();
    let format = serde_json::ser::PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
    serde::Serialize::serialize(&new, &mut serde_json::Serializer::with_formatter(&mut out, format))
        .map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&out).into_owned() + "\n")
}
