//! Reading an agent's hook event. It is the agent's own format, so whatever is unknown or odd is passed over.

use std::io::{self, BufRead};

use serde_json::Value;
use termd_proto::limits::{self, TITLE_WIDTH};
use termd_proto::text::fit;
use termd_proto::v1::{Observation, ObserveRequest};

use crate::abridge::{self, Abridged};
use crate::{EventRule, Match, Meaning, Profile};

/// A tool's note has the start of what it acts on.
const MAX_SUBJECT: usize = 2000;
const TOOL_WIDTH: usize = 200;

pub struct Event<'a> {
    profile: &'a Profile,
    json: Value,
    is_over_budget: bool,
}

impl<'a> Event<'a> {
    pub fn parse(profile: &'a Profile, input: impl BufRead) -> io::Result<Self> {
        let Abridged { json, is_over_budget } = abridge::read(input)?;
        Ok(Self { profile, json, is_over_budget })
    }

    /// The event as that of the agent which has run this profile's hook, if that is another.
    pub fn of_borrower(self, has_variable: impl Fn(&str) -> bool) -> Self {
        let borrower = self.profile.borrowers.iter().find(|it| {
            it.field.as_ref().is_some_and(|path| self.field(path).is_some())
                || it.variable.as_deref().is_some_and(&has_variable)
        });
        Self { profile: borrower.and_then(|it| crate::profile(&it.profile)).unwrap_or(self.profile), ..self }
    }

    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    /// As much of the event as was kept.
    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn name(&self) -> Option<&str> {
        self.first(&self.profile.fields.event)
    }

    pub fn transcript(&self) -> Option<&str> {
        self.first(&self.profile.fields.transcript)
    }

    fn tool(&self) -> Option<&str> {
        self.rule().and_then(|rule| rule.tool.as_deref()).or(self.first(&self.profile.fields.tool))
    }

    fn value(&self, path: &str) -> &Value {
        at(&self.json, path)
    }

    /// Whether a permission prompt shows all of what it is about.
    pub fn shows_whole_subject(&self) -> bool {
        let fields = &self.profile.fields;
        let subject = fields.subject.iter().find_map(|path| Some((path, self.field(path)?)));
        let is_foreign =
            self.profile.tools.foreign.iter().any(|it| crate::matches(it, self.tool().unwrap_or_default()));
        let is_accounted_for = |input: &str, key: &String, value: &Value| {
            let is_detail = *value == false || subject.is_some() && fields.details.contains(key);
            value.is_null()
                || is_detail && !is_foreign
                || subject.is_some_and(|(path, _)| *path == format!("{input}.{key}"))
        };
        let hides_nothing = fields.input.iter().all(|input| {
            self.value(input).as_object().into_iter().flatten().all(|(key, value)| is_accounted_for(input, key, value))
        });
        hides_nothing && !self.is_over_budget && subject.is_none_or(|(_, text)| text.len() <= limits::PROMPTED_COMMAND)
    }

    /// The text of the agent's own questions, and their options.
    fn questions(&self) -> (Vec<&str>, Vec<String>) {
        let list = self.profile.fields.questions.as_ref().and_then(|path| self.value(path).as_array());
        let options = list.into_iter().flatten().filter_map(|it| it["options"].as_array()).flatten();
        let labels = options.filter_map(|option| Some(cut(option["label"].as_str()?, limits::LINE.0).into()));
        (
            list.into_iter().flatten().filter_map(|it| it["question"].as_str()).collect(),
            labels.take(limits::LIST.0).collect(),
        )
    }

    fn field(&self, path: &str) -> Option<&str> {
        self.value(path).as_str().filter(|text| !text.trim().is_empty())
    }

    fn first(&self, paths: &[String]) -> Option<&str> {
        paths.iter().find_map(|path| self.field(path))
    }

    fn id(&self, paths: &[String]) -> Option<String> {
        let id =
            |path: &String| self.field(path).map(String::from).or(self.value(path).as_u64().map(|id| id.to_string()));
        paths.iter().find_map(id).filter(|id| id.len() <= limits::ID.0 && !id.contains('\0'))
    }

    /// `None` for an event that the profile does not know.
    pub fn rule(&self) -> Option<&'a EventRule> {
        let name = self.name()?;
        let has = |field: &Match| self.field(&field.name).is_some_and(|value| field.accepts(value));
        self.profile.events.iter().find(|rule| rule.name == name && rule.when.as_ref().is_none_or(has))
    }

    pub fn cwd(&self) -> Option<&str> {
        self.first(&self.profile.fields.cwd).filter(|cwd| cwd.starts_with('/'))
    }

    /// The id of a call to termd's MCP server, if only the hook learns which thread makes it.
    pub fn call_to_announce(&self) -> Option<&str> {
        let (fields, prefix) = (&self.profile.fields, self.profile.mcp.as_ref()?.tool_prefix.as_ref()?);
        self.first(&fields.call).filter(|_| self.first(&fields.tool).is_some_and(|tool| tool.starts_with(prefix)))
    }

    /// What the event means for its thread.
    pub fn request(&self) -> Option<ObserveRequest> {
        let (rule, Profile { fields, tools, .. }) = (self.rule()?, self.profile);
        let (session, subagent) = (self.id(&fields.session)?, self.id(&fields.subagent));
        let (questions, options) =
            if rule.means == Meaning::QuestionAsked { self.questions() } else { Default::default() };
        let own_text = rule.text.as_ref().and_then(|path| self.field(path));
        let text = match rule.means {
            Meaning::ToolStarting => self.tool_call(MAX_SUBJECT),
            Meaning::QuestionAsked if !questions.is_empty() => cut(&questions.join("\n"), limits::NOTE.0).into(),
            Meaning::PermissionRequested | Meaning::QuestionAsked if own_text.is_none() => {
                format!("May it use {}", self.tool_call(limits::PROMPTED_COMMAND))
            }
            _ => cut(own_text.unwrap_or_default(), limits::PROMPT.0).into(),
        };
        let title = rule.title.as_ref().and_then(|path| self.field(path)?.trim().lines().next());
        let is_among = |names: &[String]| self.tool().is_some_and(|tool| names.iter().any(|name| name == tool));
        let command = self.first(&fields.command).filter(|_| is_among(&tools.shell));
        let turn_key = self.id(&fields.turn).filter(|_| subagent.is_none() || !fields.turn_is_sessions);
        let given_title = self.first(&fields.given_title).filter(|_| subagent.is_none());
        Some(ObserveRequest {
            agent: Some(self.profile.name.clone()),
            call_id: self.id(&fields.call).filter(|_| command.is_some()),
            command: command.map(|command| cut(command, limits::ADOPTED_COMMAND).into()),
            only_ask: rule.means == Meaning::Checkpoint,
            ends_session: rule.means == Meaning::SessionEnded,
            succeeds_last_session: rule.means == Meaning::SessionReplaced,
            parent_id: subagent.is_some().then(|| session.clone()),
            thread_id: subagent.unwrap_or(session),
            observation: observation(rule.means)?.into(),
            text,
            turn_key,
            options,
            is_question: rule.means == Meaning::QuestionAsked,
            is_wake_up: rule.means == Meaning::Woken,
            has_failed: rule.means == Meaning::TurnFailed,
            tool: self.tool().map(|_| fit(&self.tool_call(MAX_SUBJECT), TOOL_WIDTH)),
            given_title: given_title.map(|title| fit(cut(title, 8 * TITLE_WIDTH), TITLE_WIDTH)),
            title: title.map(|line| fit(cut(line, 8 * TITLE_WIDTH), TITLE_WIDTH)),
            patches: is_among(&tools.patch),
            ..Default::default()
        })
    }

    /// The tool and what it acts on.
    fn tool_call(&self, most: usize) -> String {
        let tool = cut(self.tool().unwrap_or("a tool"), limits::ID.0);
        self.first(&self.profile.fields.subject)
            .map_or(tool.into(), |subject| format!("{tool}: {}", cut(subject, most)))
    }
}

/// The value at a path such as `tool_input.command` or `roots.0`.
pub fn at<'a>(json: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(json, |value, key| match key.parse::<usize>() {
        Ok(index) if value.is_array() => &value[index],
        _ => &value[key],
    })
}

fn observation(meaning: Meaning) -> Option<Observation> {
    Some(match meaning {
        Meaning::Nothing => return None,
        Meaning::Checkpoint | Meaning::Listening => Observation::Unspecified,
        Meaning::SessionStarted | Meaning::SessionReplaced => Observation::SessionStarted,
        Meaning::Prompted | Meaning::Woken => Observation::Prompted,
        Meaning::ToolStarting => Observation::ToolStarting,
        Meaning::PermissionRequested | Meaning::QuestionAsked => Observation::PermissionRequested,
        Meaning::ToolFinished | Meaning::ModelStarting => Observation::ToolFinished,
        Meaning::TurnFinished => Observation::TurnFinished,
        Meaning::Interrupted | Meaning::TurnFailed | Meaning::SessionEnded => Observation::Interrupted,
    })
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Panics unless each profile ignores the input, or makes a request that the daemon would accept.
#[cfg(any(test, feature = "fuzz"))]
pub fn check_hook_input(input: &[u8]) {
    for request in crate::all().iter().filter_map(|profile| Event::parse(profile, input).ok()?.request()) {
        for id in request.parent_id.iter().chain(&request.turn_key).chain([&request.thread_id]) {
            assert!(!id.trim().is_empty() && id.len() <= limits::ID.0 && !id.contains('\0'));
        }
        assert!(request.title.unwrap_or_default().len() <= limits::LINE.0 && request.text.len() <= limits::PROMPT.0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let words =
            "SessionStart|UserPromptSubmit|SubagentStart|PreToolUse|PermissionRequest|SubagentStop|Stop|SessionEnd";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i64>().prop_map(Value::from),
            words.prop_map(Value::from),
            "(?s).{0,600}".prop_map(Value::from)
        ];
        let keys = "hook_event_name|session_id|agent_id|prompt|tool_name|tool_input|command|turn_id";
        leaf.prop_recursive(2, 24, 12, move |inner| {
            prop::collection::btree_map(keys, inner, 0..12).prop_map(|map| json!(map))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_event_is_ignored_or_fits_the_daemons_limits(event in value()) {
            check_hook_input(event.to_string().as_bytes());
        }
    }

    #[test]
    fn a_prompt_is_whole_only_if_no_input_that_matters_is_hidden() {
        let shows_whole = |tool: &str, input: &Value| {
            let event = json!({"tool_name": tool, "tool_input": input}).to_string();
            Event::parse(crate::profile("claude").unwrap(), event.as_bytes()).unwrap().shows_whole_subject()
        };
        for (input, is_whole) in [
            (
                json!({"command": "make", "description": "Build", "timeout": 9, "dangerouslyDisableSandbox": false}),
                true,
            ),
            (json!({"file_path": "x.rs", "old_string": "a", "new_string": "b"}), true),
            (json!({}), true),
            (json!({"command": "make", "dangerouslyDisableSandbox": true}), false),
            (json!({"sql": "DROP TABLE users", "description": "Look at the users"}), false),
            (json!({"content": "Hello, all"}), false),
        ] {
            assert_eq!(shows_whole("Tool", &input), is_whole, "{input}");
        }
        assert!(shows_whole("mcp__db__purge", &json!({"path": "/prod"})));
        assert!(!shows_whole("mcp__db__purge", &json!({"path": "/prod", "dry_run": false})));
    }

    #[test]
    fn a_subagents_event_belongs_to_a_child_of_the_session() {
        let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "agent_id": "a", "tool_name": "Edit", "tool_input": {"file_path": "x.rs", "new_string": "secret"}});
        let request = Event::parse(crate::all()[0], event.to_string().as_bytes()).unwrap().request().unwrap();
        assert_eq!(
            (&*request.thread_id, request.parent_id.as_deref(), &*request.text, request.patches),
            ("a", Some("s"), "Edit: x.rs", true)
        );
    }
}
