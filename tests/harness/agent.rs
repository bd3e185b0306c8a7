//! A stand-in for a coding agent: it calls termd's hooks, and runs commands with the real one's markers.

use std::io::Write;

use serde_json::{Value, json};

use super::{Background, World, until};

/// Takes orders from a FIFO, each a line of tab-separated fields, and appends a line to a file when it has done one.
const PROGRAM: &str = r#"use POSIX;
open ORDERS, "+<$ARGV[0].orders";
while (<ORDERS>) {
    chomp;
    my ($kind, $text, $variables, $output, $wait) = split /\t/;
    my $status = 0;
    if ($kind eq "hook") {
        open HOOK, "|termctl hook $variables >/dev/null; true"; print HOOK $text; close HOOK;
    } elsif ($kind eq "exit") {
        close ORDERS;
    } elsif (my $pid = fork) {
        waitpid($pid, 0), $status = $? >> 8 if $wait;
    } else {
        setsid;
        %ENV = (%ENV, map { split /=/ } split / /, $variables);
        open STDIN, "</dev/null"; open STDOUT, ">$output"; open STDERR, ">&STDOUT";
        exec "/bin/sh", "-c", $text;
    }
    open DONE, ">>$ARGV[0].done"; print DONE "$status\n"; close DONE;
}
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Codex,
    Claude,
}

pub struct Agent<'a> {
    world: &'a World,
    kind: Kind,
    /// The name of its files.
    name: String,
    pub session: String,
    /// Whose calls the next ones are, if not the session's.
    pub subagent: Option<String>,
    orders: usize,
    /// `None` if it runs in a terminal.
    pub process: Option<Background>,
}

impl<'a> Agent<'a> {
    pub fn start(world: &'a World, kind: Kind, session: &str) -> Self {
        let mut agent = Self::prepare(world, kind, session);
        let files = [world.dir.join("agent.pl"), world.dir.join(session)];
        agent.process = Some(Background(world.program("perl").args(files).spawn().unwrap()));
        agent.begin_session("startup");
        agent
    }

    /// One that runs in a terminal with this name.
    pub fn hosted(world: &'a World, kind: Kind, session: &str, name: &str) -> Self {
        Self::hosted_by(world, kind, session, name, "")
    }

    /// As `hosted`, with a command that starts it.
    pub fn hosted_by(world: &'a World, kind: Kind, session: &str, name: &str, launcher: &str) -> Self {
        let mut agent = Self::prepare(world, kind, session);
        world.ok(&format!("run --name {name} -- {launcher} perl $D/agent.pl $D/{session}"));
        agent.begin_session("startup");
        agent
    }

    fn prepare(world: &'a World, kind: Kind, session: &str) -> Self {
        world.write("agent.pl", PROGRAM);
        world.shell(&format!("mkfifo $D/{session}.orders"));
        Self { world, kind, name: session.into(), session: session.into(), subagent: None, orders: 0, process: None }
    }

    pub fn begin_session(&mut self, source: &str) {
        self.hook("SessionStart", json!({ "source": source }));
        self.hook("UserPromptSubmit", json!({ "prompt": "serve" }));
    }

    /// Returns the exit status, if the order waits for one.
    fn order(&mut self, fields: &[&str]) -> i32 {
        let orders = self.world.dir.join(format!("{}.orders", self.name));
        writeln!(std::fs::File::options().write(true).open(orders).unwrap(), "{}", fields.join("\t")).unwrap();
        self.orders += 1;
        let done = || self.world.read(&format!("{}.done", self.name));
        until("the agent", || done().matches('\n').count() == self.orders);
        done().lines().last().unwrap().parse().unwrap()
    }

    pub fn hook(&mut self, name: &str, mut event: Value) {
        (event["session_id"], event["agent_id"]) = (json!(self.session), json!(self.subagent));
        event["hook_event_name"] = name.into();
        self.order(&["hook", &event.to_string(), if self.kind == Kind::Codex { "codex" } else { "claude" }]);
    }

    /// Starts a hook that gets to its event only once the file `$D/late` is there.
    pub fn start_late_hook(&mut self, name: &str) {
        let event = json!({ "session_id": self.session, "hook_event_name": name, "prompt": "late" });
        self.world.write("late.json", event.to_string());
        let hook = "exec termctl hook claude < $D/late.json";
        self.start_helper(&format!("until [ -e $D/late ]; do sleep 0.05; done; {hook}"));
    }

    /// Calls the hook before a shell call, and returns that call for the two functions below.
    pub fn announce(&mut self, command: &str) -> Value {
        let id = format!("call{}", self.orders);
        let call = json!({ "tool_name": "Bash", "tool_use_id": id, "tool_input": { "command": command } });
        self.hook("PreToolUse", call.clone());
        call
    }

    pub fn spawn(&mut self, call: &Value, wait: bool) -> i32 {
        let (id, session) = (call["tool_use_id"].as_str().unwrap(), &self.session);
        let (marks, output) = match self.kind {
            Kind::Codex => {
                let thread = self.subagent.as_ref().unwrap_or(session);
                let marks = format!("CODEX_THREAD_ID={thread} CODEX_SESSION_ID={session} CODEX_TOOL_CALL_ID={id}");
                (marks, "/dev/null".into())
            }
            Kind::Claude => {
                let folder = self.world.dir.join(format!("claude-0/project/{session}/tasks"));
                std::fs::create_dir_all(&folder).unwrap();
                let output = format!("{}/{id}.output", folder.display());
                (format!("CLAUDE_CODE_SESSION_ID={session} AI_AGENT=claude-code_agent"), output)
            }
        };
        self.order(&[
            "run",
            call["tool_input"]["command"].as_str().unwrap(),
            &marks,
            &output,
            if wait { "1" } else { "0" },
        ])
    }

    /// Starts an MCP server, with the variables that Claude Code gives one.
    pub fn start_helper(&mut self, command: &str) {
        let marks = format!("CLAUDE_CODE_SESSION_ID={} AI_AGENT=claude-code_harness", self.session);
        self.order(&["run", command, &marks, "/dev/null", "0"]);
    }

    /// Has it exit with no word to termd, as in a crash.
    pub fn exit(mut self) {
        self.order(&["exit"]);
    }

    pub fn finish(&mut self, call: Value) {
        self.hook("PostToolUse", call);
    }

    /// A whole call that leaves its command running.
    pub fn background(&mut self, command: &str) {
        let call = self.announce(command);
        self.spawn(&call, false);
        self.finish(call);
    }

    /// A whole call that waits for its shell, and returns that shell's exit status.
    pub fn foreground(&mut self, command: &str) -> i32 {
        let call = self.announce(command);
        let status = self.spawn(&call, true);
        self.finish(call);
        status
    }
}
