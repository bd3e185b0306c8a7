//! The MCP tools as a model sees them.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

pub(super) const INSTRUCTIONS: &str = "Use these tools for commands that keep running or need input: dev servers, watchers, REPLs. \
    The user can see, attach to, pause and stop them. Run short commands with your ordinary shell tool.";

pub(super) fn tools() -> Vec<Tool> {
    let tool = |name: &'static str, read_only, description: &'static str, required: &[&str], properties: Value| {
        let schema = rmcp::model::object(json!({ "type": "object", "properties": properties, "required": required }));
        Tool::new(name, description, schema).with_annotations(ToolAnnotations::new().read_only(read_only))
    };
    let field = |kind: &str, description: &str| json!({ "type": kind, "description": description });
    let terminal = field("string", "The terminal's id or name");
    let cursor = field("integer", "The cursor from an earlier reply, to get only what came after it");
    let timeout = field("number", "Seconds to wait before giving up (default 30)");
    let env =
        json!({ "type": "object", "additionalProperties": { "type": "string" }, "description": "Variables to set" });
    vec![
        tool(
            "start_terminal",
            false,
            "Start a long-running or interactive shell command in a terminal of its own, and return its id and first output. \
             Do not put it in the background with & or nohup. For a server, give ready_text or ready_port to return once it is up. \
             It is stopped when this session ends, unless keep is true.",
            &["command"],
            json!({
                "command": field("string", "The command line, run with sh -c"),
                "name": field("string", "A short name such as web, unique in the workspace"),
                "cwd": field("string", "The folder to run in (default: the project)"),
                "ready_text": field("string", "Wait until the output matches this regular expression"),
                "ready_port": field("integer", "Wait until it listens on this TCP port"),
                "ready_command": field("string", "Wait until this command line exits 0, for a container or a health URL"),
                "auto_port": field("boolean", "Pick a free port, set PORT, replace {port} in the command, and wait for it"),
                "restart": { "type": "string", "enum": ["no", "on-failure", "always"], "description": "Run it again when it exits" },
                "max_restarts": field("integer", "Give up after this many restarts in a row (default 10)"),
                "memory_limit": field("string", "Stop it when it uses more, such as 2GiB"),
                "stop_signal": field("string", "The signal that shuts it down cleanly (default TERM)"),
                "grace_seconds": field("number", "How long it gets to shut down (default 5)"),
                "env": env,
                "keep": field("boolean", "Leave it running after this session; only if the user wants that"),
                "timeout_seconds": timeout,
            }),
        ),
        tool(
            "list_terminals",
            true,
            "List the live terminals of all workspaces and threads, with state, ports and last line. \
             Look here before starting a server that may already run.",
            &[],
            json!({ "include_ended": field("boolean", "Also list this thread's ended terminals") }),
        ),
        tool(
            "read_terminal",
            true,
            "Read a terminal's output as plain text: the last lines, or all that followed a cursor. The reply ends with the next cursor.",
            &["terminal"],
            json!({
                "terminal": terminal,
                "cursor": cursor,
                "lines": field("integer", "How many of the last lines (default 100)"),
                "screen": field("boolean", "Return the screen instead, for a full-screen program"),
            }),
        ),
        tool(
            "send_input",
            false,
            "Type into one of your terminals, and return the output that follows at once.",
            &["terminal"],
            json!({
                "terminal": terminal,
                "text": field("string", "What to type"),
                "enter": field("boolean", "Press Enter after the text (default true, unless keys are given or the text ends in a newline)"),
                "keys": { "type": "array", "items": { "type": "string" }, "description": "Keys to press, such as C-c, C-d, Up or Escape" },
            }),
        ),
        tool(
            "wait_terminal",
            true,
            "Wait until a terminal's command exits or, if given, until text appears, a port opens or it falls quiet. \
             Returns its state and latest output. Use this instead of sleeping and reading again.",
            &["terminal"],
            json!({
                "terminal": terminal,
                "text": field("string", "A regular expression, to find in output that you have not been shown yet; with cursor 0, in all of it"),
                "port": field("integer", "A TCP port"),
                "idle_seconds": field("number", "Seconds with no output"),
                "cursor": cursor,
                "timeout_seconds": timeout,
            }),
        ),
        tool(
            "restart_terminal",
            false,
            "Stop one of your terminals and start it again as it was started, then wait until it is ready. It gets a new id.",
            &["terminal"],
            json!({
                "terminal": terminal,
                "env": env,
                "cwd": field("string", "Another folder to run in"),
                "timeout_seconds": timeout,
            }),
        ),
        tool(
            "stop_terminal",
            false,
            "Stop one of your terminals with every process that it started, and confirm that they are gone.",
            &["terminal"],
            json!({ "terminal": terminal }),
        ),
        tool(
            "ask_human",
            false,
            "Ask the user a question, and wait for the answer. Your terminals and subagents are frozen meanwhile, and go on unharmed. \
             Use it when nothing should move until a human decides.",
            &["question"],
            json!({ "question": field("string", "The question, with all that is needed to answer it") }),
        ),
    ]
}
