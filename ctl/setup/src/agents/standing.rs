//! What an agent's files say now, whoever wrote them.

use std::path::Path;

use serde_json::Value;
use termd_agents::{EventRule, File, Mcp, Meaning, Profile, at};

use super::{SERVER, hooks, path_of};
use crate::{files, jsonc};

pub struct Standing {
    /// The words of termd's hook, from termctl's path on.
    pub hooks: Vec<Vec<String>>,
    /// Whether one of them is for the start of a tool call, where a pause holds it.
    pub holds_calls: bool,
    /// The events for which the user runs the hook in a way of their own.
    pub wrapped: Vec<String>,
    /// The program of the MCP server that is named termd.
    pub server: Option<String>,
    /// Why the agent would not run the hook.
    pub switched_off: Option<String>,
}

impl Standing {
    pub fn of(profile: &Profile) -> Self {
        let switch = profile.hooks.switched_off_by.iter().find(|it| {
            let settings = settings(&it.file, &text(&it.file));
            let value = at(&settings, &it.key);
            *value == it.value || value.as_array().is_some_and(|list| list.contains(&it.value))
        });
        let path = |file| path_of(file).unwrap_or_default();
        let (hooks_text, is_before_call) =
            (text(&profile.hooks.file), |rule: &EventRule| rule.means == Meaning::ToolStarting);
        let wrapped = hooks::wrapped_in(profile, &hooks_text);
        Self {
            hooks: hooks::installed_in(profile, &hooks_text),
            holds_calls: !hooks::installed_for(profile, &hooks_text, is_before_call).is_empty()
                || profile.events.iter().any(|rule| is_before_call(rule) && wrapped.contains(&rule.name)),
            wrapped,
            server: profile.mcp.as_ref().and_then(|mcp| server_program(mcp, &text(&mcp.file))),
            switched_off: switch
                .map(|it| format!("{} in {} switches termd's hooks off", it.key, path(&it.file).display())),
        }
    }
}

fn text(file: &File) -> String {
    path_of(file).ok().and_then(|path| files::read(&path).ok()?).unwrap_or_default()
}

pub(super) fn has_hooks(profile: &Profile) -> bool {
    let text = text(&profile.hooks.file);
    !hooks::installed_in(profile, &text).is_empty() || !hooks::wrapped_in(profile, &text).is_empty()
}

pub fn is_termctl(program: &str) -> bool {
    Path::new(program).ends_with("termctl")
}

/// A file that cannot be read has no settings.
fn settings(file: &File, text: &str) -> Value {
    if file.is_toml() {
        toml::from_str(text).unwrap_or_default()
    } else {
        jsonc::parse(&jsonc::without_surrogates(text)).unwrap_or_default()
    }
}

pub(super) fn server_program(mcp: &Mcp, text: &str) -> Option<String> {
    let (key, _) = mcp.server.0.iter().find(|(_, value)| value.to_string().contains("{termctl}"))?;
    let settings = settings(&mcp.file, text);
    let entry = settings[&mcp.servers_key].get(SERVER)?;
    // One with no command, such as a URL's, is the user's too.
    Some(entry[key].as_str().or(entry[key][0].as_str()).or(entry["url"].as_str())?.into())
}
