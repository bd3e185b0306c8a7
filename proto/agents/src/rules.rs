//! What follows from a profile: whether it is usable, and what termd can do with its agent.

use std::time::Duration;

use crate::{EventRule, Hooks, Layout, Meaning, Profile, Replies, Reply};

/// In a plugin, this stands for the hook's words.
pub const PLUGIN_COMMAND: &str = r#"["{command}"]"#;

impl Profile {
    /// What makes a profile that has parsed unusable, and the key to blame.
    pub(crate) fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let is_word = self.name.len() <= 32 && self.name.chars().all(is_plain) && !self.name.starts_with('-');
        let ends_turn = |rule: &EventRule| rule.ends_turn || rule.means == Meaning::Listening;
        let lacks_end = |rule: &EventRule| ends_turn(rule) && self.replies.end_of_turn(rule).is_none();
        let deny = &self.replies.deny;
        let needs_json = match &self.hooks.layout {
            Layout::Handlers(handlers) => handlers.failure_denies,
            Layout::Plugin(files) => files.iter().any(|file| file == "hook.ts"),
        };
        let flaws = [
            (deny.exit == 0 && deny.json.is_none(), "deny", "deny needs an exit code or json"),
            (
                needs_json && (deny.exit != 0 || deny.json.is_none()),
                "deny",
                "with this layout, deny takes json and no exit code",
            ),
            (
                !is_word || self.name == "vscode",
                "",
                "name the file with up to 32 letters, digits, - and _, and not vscode",
            ),
            (self.fields.event.is_empty(), "fields", "fields.event must say where an event has its name"),
            (self.fields.session.is_empty(), "fields", "fields.session must say where an event has its session"),
            (
                !self.events.iter().any(|rule| rule.means == Meaning::ToolStarting && rule.holds),
                "events",
                "a pause needs an event that means tool_starting and has holds = true",
            ),
            (self.events.iter().any(lacks_end), "ends_turn", "this needs the reply deny_and_end_turn or end_turn"),
            (
                self.events.iter().any(|rule| rule.tells_model) && self.replies.tell_model.is_none(),
                "tells_model",
                "this needs the reply tell_model",
            ),
            (
                self.replies.allow_prompt.is_some() != self.replies.deny_prompt.is_some(),
                "_prompt",
                "allow_prompt and deny_prompt go together",
            ),
            (self.hooks.longest_wait <= WAIT_MARGIN, "longest_wait", "longest_wait must be more than 10 seconds"),
            (
                matches!(self.hooks.layout, Layout::Plugin(_)) && !self.plugin.contains(PLUGIN_COMMAND),
                "plugin",
                r#"the plugin has no ["{command}"]"#,
            ),
        ];
        flaws.into_iter().find(|(applies, ..)| *applies).map(|(_, key, problem)| (key, problem))
    }

    /// Whether a hook can end the agent's turn.
    pub fn has_hook_that_ends_turns(&self) -> bool {
        self.events.iter().any(|rule| rule.ends_turn) || self.listens()
    }

    /// Whether any ordinary pause outlasts its hooks.
    pub fn waits_briefly(&self) -> bool {
        self.hooks.deny_after() < Duration::from_secs(300)
    }

    /// Whether a hook waits between a tool call and the model call that follows it.
    pub fn holds_model_calls(&self) -> bool {
        let holds =
            |rule: &EventRule| rule.holds && matches!(rule.means, Meaning::ModelStarting | Meaning::ToolFinished);
        !self.waits_briefly() && self.events.iter().any(holds)
    }

    /// Whether a hook waits beside each turn for an interrupt.
    pub fn listens(&self) -> bool {
        self.events.iter().any(|rule| rule.means == Meaning::Listening)
    }

    /// What termd can do with the agent, in the words of `termctl agents`.
    pub fn abilities(&self) -> Vec<&'static str> {
        let has_server = self.control.app_server.is_some();
        let abilities = [
            ("adopt", !self.tools.shell.is_empty() && !self.fields.command.is_empty()),
            ("pause", true),
            ("interrupt", has_server || self.control.escape_interrupts || self.has_hook_that_ends_turns()),
            ("answer", has_server || self.replies.allow_prompt.is_some()),
            ("undo", has_server),
        ];
        abilities.into_iter().filter_map(|(name, applies)| applies.then_some(name)).collect()
    }
}

impl Replies {
    pub fn end_of_turn(&self, rule: &EventRule) -> Option<&Reply> {
        if rule.means == Meaning::ToolStarting { self.deny_and_end_turn.as_ref() } else { self.end_turn.as_ref() }
    }
}

/// The hook denies a tool call this many seconds before the agent would let it through.
const WAIT_MARGIN: u64 = 10;

impl Hooks {
    pub fn deny_after(&self) -> Duration {
        Duration::from_secs(self.longest_wait - WAIT_MARGIN)
    }
}
