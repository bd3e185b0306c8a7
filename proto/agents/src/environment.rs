//! What a process's environment says of the agent that ran it.

use crate::{Match, Profile};

#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    /// The threads that it was run for. An agent that another started passes on that one's variables too.
    pub threads: Vec<String>,
    pub call: Option<String>,
    /// The threads whose agents started it as a hook or an MCP server.
    pub helper_of: Vec<String>,
    /// The variables that it has of those which only a shell tool sets.
    pub shell_marks: Vec<&'static str>,
}

/// The value of a variable, among entries that read `NAME=VALUE`.
pub fn value_of<'a>(name: &str, mut environment: impl Iterator<Item = &'a [u8]>) -> Option<&'a [u8]> {
    environment.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

impl Marks {
    pub fn of<'a>(profiles: &[&'static Profile], environment: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let value = |name: &String| Some(str::from_utf8(value_of(name, environment.clone())?).ok()?.to_owned());
        let mut marks = Self::default();
        for variables in profiles.iter().rev().map(|profile| &profile.environment) {
            let has = |mark: &Match| value(&mark.name).is_some_and(|it| mark.accepts(&it));
            marks
                .shell_marks
                .extend(variables.shell_mark.iter().filter(|name| value(name).is_some()).map(String::as_str));
            if variables.helper.as_ref().is_some_and(has) {
                marks.helper_of.extend(variables.thread.iter().filter_map(value));
            } else if variables.command.as_ref().is_none_or(has) {
                marks.threads.extend(variables.thread.iter().filter_map(value));
                marks.call = marks.call.or(variables.call.as_ref().and_then(value));
            }
        }
        marks
    }
}
