//! Adding termd to the text of an agent's configuration, and taking it out again. All else in it stays as it is.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstObject;
use serde_json::{Value, json};
use termd_proto::Error;
use termd_proto::text::shell_word;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::Agent;
use crate::failure::Result;
use crate::files::{self, Change};
use crate::jsonc;
use crate::render::assignments;

const SERVER: &str = "termd";
/// How long a tool call may wait. The hook denies it just before the agent would let it through.
const MAX_WAIT_SECONDS: i64 = 86_400;
/// The agent shows this for as long as the hook runs, which is long enough to read only during a pause.
const WHILE_HELD: &str = "termd holds tool calls while this chat is paused; `termctl pauses` says why";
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
    pub fn changes(&self) -> Result<Vec<Change>> {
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

    /// A byte order mark is kept, and a file that is left with nothing in it is removed.
    fn change(&self, path: PathBuf, edit: Edit) -> Result<Option<Change>> {
        let old = files::read(&path)?.unwrap_or_default();
        let (mark, body) = files::split_mark(&old);
        let new = edit(self, body).map_err(|problem| files::unusable(&path, &problem))?;
        let is_kept = !["", "{}"].contains(&new.trim()) || path.is_symlink() || !mark.is_empty();
        Ok((new != body).then(|| Change::new(path, is_kept.then(|| format!("{mark}{new}")))))
    }

    /// An earlier set-up may have given the server these, which would put it on another instance than the hooks.
    fn unset_variables(&self) -> impl Iterator<Item = &'static str> {
        ["TERMD_HOME", "TERMD_SOCKET"].into_iter().filter(|name| self.instance.iter().all(|(set, _)| set != name))
    }

    fn hook_command(&self) -> String {
        let variables = assignments(&self.instance);
        let env = if variables.is_empty() { "" } else { "env " };
        format!(
            "{env}{variables}{} hook {}",
            shell_word(&self.termctl),
            if self.agent == Agent::Claude { "claude" } else { "codex" }
        )
    }

    fn hooks(&self, text: &str) -> Result<String, String> {
        let own_events: &[_] =
            if self.agent == Agent::Claude { &["PostToolUseFailure", "StopFailure"] } else { &["Interrupt"] };
        jsonc::edit(text, |root| {
            for &event in EVENTS.iter().chain(own_events) {
                let mut ours = our_handlers(root, event).into_iter();
                if !self.remove {
                    // The first stays where it is: Codex ties its trust in a hook to the hook's position.
                    self.write_handler(root, event, ours.next())?;
                }
                ours.for_each(remove_handler);
            }
            Ok(())
        })
    }

    /// Brings termd's handler of an event up to date, or adds one.
    fn write_handler(&self, root: &CstObject, event: &str, existing: Option<CstObject>) -> Result<(), String> {
        let mut wanted = vec![("type", json!("command"))];
        if event == "PreToolUse" {
            let command = format!("{} --deny-after {}s", self.hook_command(), MAX_WAIT_SECONDS - 10);
            wanted.extend([("command", json!(command)), ("timeout", json!(MAX_WAIT_SECONDS))]);
            wanted.push(("statusMessage", json!(WHILE_HELD)));
        } else {
            wanted.push(("command", json!(self.hook_command())));
        }
        match existing {
            Some(handler) => wanted.into_iter().for_each(|(key, value)| jsonc::set(&handler, key, value)),
            None => {
                let groups = jsonc::array(&jsonc::object(root, "hooks")?, event)?;
                jsonc::push(&groups, json!({ "hooks": [Value::from_iter(wanted)] }));
            }
        }
        Ok(())
    }

    /// Where Claude Code has cut a text in this file, half of a surrogate pair may be left, which the parser would refuse.
    /// So while the file is edited, each such escape is one of a noncharacter instead.
    fn claude_server(&self, text: &str) -> Result<String, String> {
        let (surrogate, stand_in) = (r"\ud", r"\uFDD0d");
        Ok(self.edit_claude_server(&text.replace(surrogate, stand_in))?.replace(stand_in, surrogate))
    }

    fn edit_claude_server(&self, text: &str) -> Result<String, String> {
        jsonc::edit(text, |root| {
            if self.remove {
                let servers = jsonc::property(root, "mcpServers").and_then(|servers| servers.object_value());
                if let Some(server) = servers.and_then(|servers| jsonc::property(&servers, SERVER)) {
                    jsonc::remove(server.into());
                }
                return Ok(());
            }
            let servers = jsonc::object(root, "mcpServers")?;
            jsonc::property_or(&servers, SERVER, json!({ "type": "stdio", "command": "", "args": ["mcp"] }));
            let server = jsonc::object(&servers, SERVER)?;
            jsonc::set(&server, "command", json!(self.termctl));
            // Claude Code gives up on a call that stays silent, as ask_human does until the human answers.
            jsonc::property_or(&server, "timeout", json!(MAX_WAIT_SECONDS * 1000));
            let env = jsonc::property(&server, "env").and_then(|env| env.object_value());
            for stale in self.unset_variables().filter_map(|name| jsonc::property(env.as_ref()?, name)) {
                jsonc::remove(stale.into());
            }
            for (name, path) in &self.instance {
                jsonc::set(&jsonc::object(&server, "env")?, name, json!(path));
            }
            Ok(())
        })
    }

    /// toml_edit writes LF only, so Windows line ends are put back afterwards.
    fn codex_server(&self, text: &str) -> Result<String, String> {
        let old = text.replace("\r\n", "\n");
        let new = self.edit_codex_server(&old)?;
        Ok(match (new == old, text.contains("\r\n")) {
            (true, _) => text.into(),
            (false, true) => new.replace('\n', "\r\n"),
            (false, false) => new,
        })
    }

    fn edit_codex_server(&self, text: &str) -> Result<String, String> {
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
        server.entry("tool_timeout_sec").or_insert(value(MAX_WAIT_SECONDS));
        let passed = server.entry("env_vars").or_insert(value(Array::new()));
        let passed = passed.as_array_mut().ok_or("mcp_servers.termd.env_vars is not a list")?;
        for name in FOLDER_VARIABLES {
            if !passed.iter().any(|entry| entry.as_str() == Some(name)) {
                passed.push(name);
            }
        }
        if let Some(env) = server.get_mut("env").and_then(Item::as_table_like_mut) {
            for name in self.unset_variables() {
                env.remove(name);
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

/// termd's handlers of an event. Each event has a list of groups, and each group a list of handlers.
fn our_handlers(root: &CstObject, event: &str) -> Vec<CstObject> {
    let objects_in = |parent: &CstObject, key: &str| -> Vec<CstObject> {
        let list = jsonc::property(parent, key).and_then(|list| list.array_value());
        list.iter().flat_map(|list| list.elements()).filter_map(|element| element.as_object()).collect()
    };
    let hooks = jsonc::property(root, "hooks").and_then(|hooks| hooks.object_value());
    let groups = hooks.iter().flat_map(|hooks| objects_in(hooks, event));
    groups.flat_map(|group| objects_in(&group, "hooks")).filter(is_ours).collect()
}

/// Removes a handler, and its group if that has no other.
fn remove_handler(handler: CstObject) {
    let is_alone = handler.parent().is_some_and(|list| list.children_exclude_trivia_and_tokens().len() == 1);
    let group = handler.ancestors().find_map(|node| node.as_object());
    jsonc::remove(group.filter(|_| is_alone).unwrap_or(handler).into());
}

/// Whether a hook is a plain call of `termctl hook`, wherever termctl was at the time.
fn is_ours(handler: &CstObject) -> bool {
    let command = jsonc::value(handler, "command").unwrap_or_default();
    let words = command.as_str().and_then(shlex::split).unwrap_or_default();
    let words: Vec<_> =
        words.iter().map(String::as_str).skip_while(|word| *word == "env" || word.starts_with("TERMD_")).collect();
    matches!(words[..], [program, "hook", _] | [program, "hook", _, "--deny-after", _] if Path::new(program).ends_with("termctl"))
}
