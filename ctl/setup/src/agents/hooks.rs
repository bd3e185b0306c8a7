//! termd's hook in an agent's settings.

use std::collections::HashSet;

use jsonc_parser::cst::CstObject;
use serde_json::json;
use termd_agents::{EventRule, Handlers, Layout, Meaning, PLUGIN_COMMAND, Profile};
use termd_proto::text::shell_word;
use termd_render::assignments;

use super::{Setup, installed, is_termctl};
use crate::jsonc;

/// It ends the shell line of a hook whose failure would deny a call.
const NEVER_FAILS: &str = " || true";

impl Setup {
    pub(super) fn edit_hooks(&self, text: &str, empty: &[String]) -> Result<String, String> {
        let handlers = match &self.profile.hooks.layout {
            Layout::Plugin(_) => return self.edit_plugin(text),
            Layout::Handlers(handlers) => handlers,
        };
        let mut events: Vec<_> = self.profile.events.iter().collect();
        // Of an event's rules, the last is the general one.
        events.reverse();
        let mut seen = HashSet::new();
        events.retain(|rule| seen.insert(&rule.name));
        events.reverse();
        let installed = if self.remove || events.iter().all(|rule| rule.since.is_none()) {
            None
        } else {
            installed::version(self.profile)
        };
        let is_too_new = |rule: &EventRule| {
            rule.since
                .as_ref()
                .and_then(|since| since.parse().ok())
                .zip(installed.as_ref())
                .is_some_and(|(since, installed)| *installed < since)
        };
        jsonc::edit(text, |root| {
            for (key, value) in handlers.root.0.iter().filter(|_| !self.remove) {
                jsonc::property_or(root, key, value.clone());
            }
            // The profile may have had other events when it was set up.
            for name in event_names(root).iter().filter(|name| events.iter().all(|event| event.name != **name)) {
                for handler in our_handlers(self.profile, root, handlers, name) {
                    remove_handler(handlers, handler, empty);
                }
            }
            for event in events {
                let mut ours = our_handlers(self.profile, root, handlers, &event.name).into_iter();
                let is_wrapped = ours.len() == 0 && has_wrapped_call(self.profile, root, handlers, &event.name);
                if !self.remove && !is_too_new(event) && !is_wrapped {
                    // The first stays where it is: an agent may tie its trust in a hook to the hook's position.
                    self.write_handler(root, handlers, event, ours.next())?;
                }
                ours.for_each(|handler| remove_handler(handlers, handler, empty));
            }
            Ok(())
        })
    }

    fn edit_plugin(&self, text: &str) -> Result<String, String> {
        // Its first line tells, even after a formatter has been at the rest.
        let has_header = text.lines().next() == self.profile.plugin.lines().next();
        let is_ours = text.is_empty() || has_header || !installed_in(self.profile, text).is_empty();
        match (self.remove, is_ours) {
            (true, true) => Ok(String::new()),
            (true, false) => Ok(text.into()),
            (false, true) => Ok(self
                .profile
                .plugin
                .replace(PLUGIN_COMMAND, &json!(shlex::split(&self.hook_command(true))).to_string())),
            (false, false) => Err("termd's plugin would take its place, so give it another name".into()),
        }
    }

    fn hook_command(&self, waits: bool) -> String {
        let variables = assignments(&self.instance);
        let env = if variables.is_empty() { "" } else { "env " };
        let command = format!("{env}{variables}{} hook {}", shell_word(&self.termctl), self.profile.name);
        let wait = self.profile.hooks.deny_after().as_secs();
        if waits { format!("{command} --deny-after {wait}s --intervene") } else { command }
    }

    /// Brings termd's handler of an event up to date, or adds one.
    fn write_handler(
        &self,
        root: &CstObject,
        handlers: &Handlers,
        event: &EventRule,
        existing: Option<CstObject>,
    ) -> Result<(), String> {
        let mut wanted = handlers.always.0.clone();
        let answers = event.means == Meaning::PermissionRequested && self.profile.replies.allow_prompt.is_some();
        let holds = self.profile.events.iter().any(|rule| rule.name == event.name && rule.holds);
        let end = if handlers.failure_denies { NEVER_FAILS } else { "" };
        wanted.insert(handlers.command_key.clone(), (self.hook_command(holds || answers) + end).into());
        if answers {
            wanted.extend(handlers.answering.0.clone());
        }
        if holds {
            wanted.extend(handlers.holding.0.clone());
        }
        match existing {
            Some(handler) => wanted.into_iter().for_each(|(key, value)| jsonc::set(&handler, &key, value)),
            None => {
                let list = jsonc::array(&jsonc::object(root, "hooks")?, &event.name)?;
                jsonc::push(&list, if handlers.grouped { json!({ "hooks": [wanted] }) } else { json!(wanted) });
            }
        }
        Ok(())
    }
}

fn event_names(root: &CstObject) -> Vec<String> {
    let hooks = jsonc::property(root, "hooks").and_then(|hooks| hooks.object_value());
    hooks.iter().flat_map(CstObject::properties).filter_map(|event| event.decoded_name()).collect()
}

fn our_handlers(profile: &Profile, root: &CstObject, handlers: &Handlers, event: &str) -> Vec<CstObject> {
    let is_ours = |handler: &CstObject| our_words(handlers, handler).is_some_and(|words| words[2] == profile.name);
    handlers_of(root, handlers, event).into_iter().filter(is_ours).collect()
}

/// Whether a handler of the user's own runs termd's hook for every tool, as `nice termctl hook AGENT` does.
fn has_wrapped_call(profile: &Profile, root: &CstObject, handlers: &Handlers, event: &str) -> bool {
    let runs_hook = |handler: &CstObject| {
        let group = handler.ancestors().find_map(|node| node.as_object());
        let mut matchers = group.iter().chain([handler]).filter_map(|object| jsonc::value(object, "matcher"));
        if matchers.any(|matcher| matcher != "" && matcher != "*") {
            return None;
        }
        let words = shlex::split(jsonc::value(handler, &handlers.command_key)?.as_str()?)?;
        Some(words.windows(3).any(|call| is_termctl(&call[0]) && call[1] == "hook" && call[2] == profile.name))
    };
    handlers_of(root, handlers, event).iter().any(|it| our_words(handlers, it).is_none() && runs_hook(it) == Some(true))
}

/// The events for which the user's own handlers in this text run termd's hook.
pub(super) fn wrapped_in(profile: &Profile, text: &str) -> Vec<String> {
    let mut events = Vec::new();
    if let Layout::Handlers(handlers) = &profile.hooks.layout {
        let _ = jsonc::edit(text, |root| {
            events
                .extend(event_names(root).into_iter().filter(|event| has_wrapped_call(profile, root, handlers, event)));
            Ok(())
        });
    }
    events
}

fn handlers_of(root: &CstObject, handlers: &Handlers, event: &str) -> Vec<CstObject> {
    let objects_in = |parent: &CstObject, key: &str| -> Vec<CstObject> {
        let list = jsonc::property(parent, key).and_then(|list| list.array_value());
        list.iter().flat_map(|list| list.elements()).filter_map(|element| element.as_object()).collect()
    };
    let hooks = jsonc::property(root, "hooks").and_then(|hooks| hooks.object_value());
    let mut all: Vec<_> = hooks.iter().flat_map(|hooks| objects_in(hooks, event)).collect();
    if handlers.grouped {
        all = all.iter().flat_map(|group| objects_in(group, "hooks")).collect();
    }
    all
}

/// Removes a handler, and its group if that has no other.
fn remove_handler(handlers: &Handlers, handler: CstObject, empty: &[String]) {
    let is_alone = handler.parent().is_some_and(|list| list.children_exclude_trivia_and_tokens().len() == 1);
    let group = handler.ancestors().find_map(|node| node.as_object());
    jsonc::remove_keeping(group.filter(|_| handlers.grouped && is_alone).unwrap_or(handler).into(), empty);
}

/// A hook's words, if it is a plain call of `termctl hook`, wherever termctl was at the time.
fn our_words(handlers: &Handlers, handler: &CstObject) -> Option<Vec<String>> {
    let line = jsonc::value(handler, &handlers.command_key)?.as_str()?.to_owned();
    plain_call(shlex::split(line.strip_suffix(NEVER_FAILS).filter(|_| handlers.failure_denies).unwrap_or(&line))?)
}

fn plain_call(words: Vec<String>) -> Option<Vec<String>> {
    let words: Vec<_> = words.into_iter().skip_while(|word| word == "env" || word.starts_with("TERMD_")).collect();
    let is_ours = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [program, "hook", _, flags @ ..] => {
            is_termctl(program) && matches!(flags, [] | ["--deny-after", _] | ["--deny-after", _, "--intervene"])
        }
        _ => false,
    };
    is_ours.then_some(words)
}

/// The words of each of termd's hooks in this text.
pub(super) fn installed_in(profile: &Profile, text: &str) -> Vec<Vec<String>> {
    installed_for(profile, text, |_| true)
}

/// As `installed_in`, for some events only.
pub(super) fn installed_for(profile: &Profile, text: &str, is_wanted: fn(&EventRule) -> bool) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    match &profile.hooks.layout {
        Layout::Plugin(_) => {
            let rest = profile
                .plugin
                .split_once(PLUGIN_COMMAND)
                .and_then(|(before, _)| text.split_once(before.lines().last()?));
            let words = rest.and_then(|(_, rest)| serde_json::Deserializer::from_str(rest).into_iter().next()?.ok());
            found.extend(words.and_then(plain_call));
        }
        Layout::Handlers(handlers) => drop(jsonc::edit(text, |root| {
            let ours = profile
                .events
                .iter()
                .filter(|event| is_wanted(event))
                .flat_map(|event| our_handlers(profile, root, handlers, &event.name));
            found.extend(ours.filter_map(|handler| our_words(handlers, &handler)));
            Ok(())
        })),
    }
    found
}
