//! The format of a profile.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::Template;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The name of its file, which is also its word in `termctl hook` and `termctl integrate`.
    #[serde(skip)]
    pub name: String,
    /// The text of its file, if that is the user's.
    #[serde(skip)]
    pub own_text: Option<String>,
    /// The text of its plugin, if its layout names one.
    #[serde(skip)]
    pub plugin: String,
    pub title: String,
    /// The command that starts it.
    pub program: Option<String>,
    /// What the user has to know or do after `termctl integrate`.
    #[serde(default)]
    pub next_step: String,
    #[serde(default)]
    pub environment: Environment,
    #[serde(default)]
    pub processes: Processes,
    pub fields: Fields,
    #[serde(default)]
    pub tools: Tools,
    pub events: Vec<EventRule>,
    pub replies: Replies,
    #[serde(default)]
    pub control: Control,
    pub hooks: Hooks,
    pub mcp: Option<Mcp>,
    /// The other agents that run this one's hooks.
    #[serde(default)]
    pub borrowers: Vec<Borrower>,
}

/// An event is of this profile's agent if it has this field, or if the hook has this variable.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Borrower {
    pub profile: String,
    pub field: Option<String>,
    pub variable: Option<String>,
}

/// The variables that the agent sets for what it runs.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Each names a thread, the most exact first.
    pub thread: Vec<String>,
    /// This has the id of the tool call.
    pub call: Option<String>,
    /// A command of the shell tool has this. Without it, any process that has a thread's variable is a command.
    pub command: Option<Match>,
    /// Only commands of the shell tool have this variable. It is for those that name no thread.
    pub shell_mark: Option<String>,
    /// Its hooks and MCP servers have this.
    pub helper: Option<Match>,
}

/// A variable or a field, with a pattern for its value in which `*` stands for any text.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Match {
    pub name: String,
    pub value: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Processes {
    /// Patterns for the agent's own program: its name, or the end of its path or its script's.
    pub programs: Vec<String>,
    /// `false` keeps the hook from tagging the agent, as it must where that is also the user's editor.
    pub tag: Option<bool>,
    /// A pattern for the path of the file that the agent makes for a command's output.
    pub output_file: Option<String>,
    /// The arguments with which the program is a server that runs the chats of all windows.
    pub shared_servers: Vec<String>,
    /// The arguments with which it runs no chat, as when it only keeps itself up to date.
    pub chores: Vec<String>,
    /// A shell line that has one of these texts was put around the model's command by the agent or its sandbox.
    pub wrapper_marks: Vec<String>,
    /// The sandbox runs this as its way out to the network. Its ports are not the command's.
    pub sandbox_proxy: Option<String>,
}

/// Where an event has each fact: paths such as `tool_input.command`, of which the first to have a text counts.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fields {
    pub event: Vec<String>,
    pub session: Vec<String>,
    pub subagent: Vec<String>,
    pub turn: Vec<String>,
    /// Whether a subagent's events have its session's latest turn, and so none of its own.
    pub turn_is_sessions: bool,
    /// The title that the user has given the chat.
    pub given_title: Vec<String>,
    /// A list of objects, each with a `question` and perhaps `options` that have a `label`.
    pub questions: Option<String>,
    pub cwd: Vec<String>,
    /// The path of its own record of the chat.
    pub transcript: Vec<String>,
    pub tool: Vec<String>,
    pub call: Vec<String>,
    pub command: Vec<String>,
    /// What a tool acts on. Its whole input may be a file's content, or something typed at a prompt.
    pub subject: Vec<String>,
    /// The object with all of a tool's input. A prompt for one with more than its subject and `details` is not answered.
    pub input: Option<String>,
    /// The keys of an input that allow no more than its subject says.
    pub details: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    pub shell: Vec<String>,
    /// These change files.
    pub patch: Vec<String>,
    /// Patterns for the tools that are not the agent's own. Any input of theirs may matter.
    pub foreign: Vec<String>,
}

/// What an event means. The first rule that fits an event counts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventRule {
    pub name: String,
    pub means: Meaning,
    /// The rule fits only an event that has this field.
    pub when: Option<Match>,
    /// The tool that the event is about, where it names none.
    pub tool: Option<String>,
    /// The fields with the prompt, the question or the final message, and with a title for the thread.
    pub text: Option<String>,
    pub title: Option<String>,
    /// Whether the hook waits at this event while its thread is paused.
    #[serde(default)]
    pub holds: bool,
    /// Whether the replies `end_turn` and `tell_model` work at this event.
    #[serde(default)]
    pub ends_turn: bool,
    #[serde(default)]
    pub tells_model: bool,
    /// Whether an interrupt lets this call pass, because a checkpoint always follows before it runs.
    #[serde(default)]
    pub has_checkpoint: bool,
    /// The first release of the agent that may be asked for it.
    pub since: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    SessionStarted,
    /// A session takes the place of the last one in its window.
    SessionReplaced,
    Prompted,
    /// A turn begins with no human: the agent is told of something that it had started.
    Woken,
    ToolStarting,
    PermissionRequested,
    /// The agent asks its user something other than a permission.
    QuestionAsked,
    ToolFinished,
    /// The agent is about to call its model.
    ModelStarting,
    TurnFinished,
    TurnFailed,
    Interrupted,
    SessionEnded,
    /// Nothing is recorded, but the hook can end the turn.
    Checkpoint,
    /// The hook waits beside the turn, and gives the reply `end_turn` as soon as that is interrupted.
    Listening,
    /// The event is asked for, so that it can be recorded.
    Nothing,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    /// This refuses a tool call.
    pub deny: Reply,
    /// This tells the user something, and approves nothing.
    pub note: Option<Reply>,
    /// These end the turn: the first before a tool call, which it also refuses, and the second at any other event.
    pub deny_and_end_turn: Option<Reply>,
    pub end_turn: Option<Reply>,
    /// This gets the message to the model.
    pub tell_model: Option<Reply>,
    /// These answer a permission prompt. Give them only if the agent's own dialog stays usable while the hook waits.
    pub allow_prompt: Option<Reply>,
    pub deny_prompt: Option<Reply>,
}

/// The ways to act on the agent besides its hooks.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    /// The socket of a shared server that speaks the protocol of Codex's app-server.
    pub app_server: Option<File>,
    /// Whether one Escape ends a turn, is reported by a hook, and does no harm between turns.
    pub escape_interrupts: bool,
    /// Whether it may take an Enter that follows typed text for a part of a paste.
    pub needs_paste: bool,
    /// What the user does in the agent to take turns back.
    pub undo_command: Option<String>,
    pub transcript: Option<Transcript>,
}

/// The agent's own record of a chat, with a JSON object on each line. It tells of ends of turns that no hook reports.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transcript {
    /// Where it is, if no field says. `{session}` in its name stands for the session's id.
    pub file: Option<File>,
    pub lines: Vec<LineRule>,
}

/// A line that has all of these fields, and not that one, says that the turn was interrupted.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineRule {
    pub when: Vec<Match>,
    pub unless: Option<String>,
    /// With this, it says that the turn has failed, and this field has the reason.
    pub failure: Option<String>,
    /// Whether the line ends no turn, and only gives the reason for one that a hook reports as interrupted.
    #[serde(default)]
    pub only_explains: bool,
}

/// What the hook does. `{text}` stands for its message, and `{event}` for the event's name.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    pub exit: u8,
    /// JSON for standard output. Without it, the message goes to standard error.
    pub json: Option<Template>,
}

/// One of the agent's files.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// The variable that names its folder, where the user has moved that.
    pub variable: Option<String>,
    /// Its usual folder, from the home folder.
    #[serde(default)]
    pub folder: String,
    pub name: String,
}

/// How termd's hook is added to the agent's settings.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    pub file: File,
    /// How many seconds the agent lets a hook wait. The hook denies a tool call just before that.
    pub longest_wait: u64,
    pub layout: Layout,
    /// The settings that keep the agent from running termd's hook.
    #[serde(default)]
    pub switched_off_by: Vec<Switch>,
}

/// A key such as `hooks.disabled` in a JSON or TOML file, which counts when it has this value, or a list with it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub file: File,
    pub key: String,
    #[serde(default = "yes")]
    pub value: Value,
}

fn yes() -> Value {
    Value::Bool(true)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Layout {
    /// Under `hooks` in a JSON file, each event has a list of handlers.
    Handlers(Box<Handlers>),
    /// The whole file is termd's, and is made of these files, which lie beside the profile or are built in.
    Plugin(Vec<String>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handlers {
    /// Whether each handler is in a group, as in `{"hooks": [handler]}`.
    #[serde(default)]
    pub grouped: bool,
    /// What the file must have besides, such as a version.
    #[serde(default)]
    pub root: Template,
    /// The key of a handler's shell line.
    pub command_key: String,
    /// Whether the agent refuses a call when a hook fails. The line then always succeeds, and only JSON replies work.
    #[serde(default)]
    pub failure_denies: bool,
    /// The other keys of every handler, of one that holds, and of one that waits for an answer.
    #[serde(default)]
    pub always: Template,
    #[serde(default)]
    pub holding: Template,
    #[serde(default)]
    pub answering: Template,
}

/// How termd's MCP server is added to the agent's settings, and how the agent names the thread of a call to it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mcp {
    /// A file whose name ends in `.toml` is TOML, and any other is JSON.
    pub file: File,
    /// The key that has the servers.
    pub servers_key: String,
    /// termd's entry. A value with `{termctl}` is kept up to date; the others are the user's to change.
    pub server: Template,
    /// Lists in that entry which must have these items.
    #[serde(default)]
    pub lists: BTreeMap<String, Vec<String>>,
    /// The entry's key for its environment.
    pub env_key: String,
    /// The key in a call's `_meta` that names its thread.
    pub thread_meta: Option<String>,
    /// Failing that, the key with the call's id, and how the names of termd's tools begin in hook events.
    pub call_meta: Option<String>,
    pub tool_prefix: Option<String>,
}

impl File {
    pub fn is_toml(&self) -> bool {
        self.name.ends_with(".toml")
    }

    pub fn path(&self, home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> PathBuf {
        let moved = self.variable.as_deref().and_then(variable).filter(|path| !path.is_empty());
        moved.map_or(home.join(self.folder.trim_start_matches("~/")), PathBuf::from).join(&self.name)
    }
}

impl Match {
    pub fn accepts(&self, value: &str) -> bool {
        crate::matches(&self.value, value)
    }
}
