use termd_agents::SharedPrograms;
use termd_proto::v1::Observation;
use termd_proto::v1::Observation::*;

use super::*;

const AGENT: i32 = 10;
const CODEX: &str = "HOME=/ CODEX_THREAD_ID=chat CODEX_TOOL_CALL_ID=a";
const CLAUDE: &str = "HOME=/ CLAUDE_CODE_SESSION_ID=chat AI_AGENT=claude_agent";
const HELPER: &str = "HOME=/ CLAUDE_CODE_SESSION_ID=chat AI_AGENT=claude_harness";

fn id(pid: i32) -> Identity {
    Identity { boot: 1, pid, start: pid as u64 }
}

struct Machine {
    registry: Registry,
    agents: Vec<Agent>,
    calls: Calls,
    processes: Vec<Sighting>,
    /// The processes whose tags the last sorting wanted cleared.
    untagged: Vec<Identity>,
}

impl Machine {
    fn new() -> Self {
        let registry = Registry::new(true, SharedPrograms::new(&["tmux".into(), "chrome".into()]));
        let mut machine =
            Self { registry, agents: Vec::new(), calls: Calls::default(), processes: Vec::new(), untagged: Vec::new() };
        machine.spawn(AGENT, 1, 1, "agent", "HOME=/");
        machine.add_agent(AGENT);
        machine.hook("chat", Prompted, None);
        machine
    }

    fn add_agent(&mut self, pid: i32) {
        let own = self.processes.iter().find(|process| process.id.pid == pid).unwrap();
        self.agents.push(Agent {
            process: id(pid),
            posix_session: own.session,
            variables: own.markers.variables.clone(),
            ..Agent::default()
        });
    }

    /// An event of the newest agent. A call's id is its command. A thread named `sub` is a subagent.
    fn hook(&mut self, thread: &str, observation: Observation, command: Option<&str>) {
        let agent = self.agents.last_mut().unwrap();
        let tag = Tag::next(&agent.process.pid.to_le_bytes(), agent.tag, 0, observation == ToolStarting);
        let event = HookEvent {
            agent: agent.process,
            thread: ThreadId(thread.into()),
            parent: (thread == "sub").then(|| ThreadId("chat".into())),
            observation,
            ends_session: false,
            call: command.map(|it| ShellCall { id: it.into(), command: it.into() }),
            turn: None,
            tag: Some(tag),
            previous_tag: agent.tag,
            tick: None,
        };
        agent.note(&event, false);
        self.calls.changed_by(&event).into_iter().for_each(|call| self.calls.put(call));
    }

    /// It gets the newest agent's present tag. The words of its line are separated by commas.
    fn spawn(&mut self, pid: i32, parent: i32, session: i32, line: &str, environment: &str) {
        let words: Vec<_> = line.split(',').map(String::from).collect();
        self.processes.push(Sighting {
            id: id(pid),
            parent,
            session,
            name: line.into(),
            program: Program::of(&words[0], None, &words),
            markers: Markers::of(environment.split(' ').map(str::as_bytes)),
            tag: self.agents.last().and_then(|agent| agent.tag),
            reads_terminal: line == "vim",
            is_own: true,
            network: None,
        });
    }

    /// Each command as `thread: text: pids`.
    fn sort(&mut self) -> Vec<String> {
        let sightings: Vec<_> = self.processes.iter().collect();
        let arguments_of =
            |id| sightings.iter().find(|it| it.id == id).unwrap().name.split(',').map(String::from).collect();
        self.untagged = self.registry.sort(&Evidence {
            sightings: &sightings,
            agents: &self.agents,
            calls: &self.calls,
            arguments_of: &arguments_of,
        });
        let describe = |(_, command): (_, &Command)| {
            let pids: Vec<_> = command.members.iter().map(|id| id.pid).collect();
            format!(
                "{}: {}: {pids:?}",
                command.trace.thread.as_ref().map_or("nobody", |thread| &thread.0),
                command.text
            )
        };
        self.registry.commands().map(describe).collect()
    }
}

#[test]
fn all_that_a_call_starts_is_one_command_however_it_detaches() {
    let mut machine = Machine::new();
    machine.hook("chat", ToolStarting, Some("a"));
    machine.spawn(20, AGENT, 20, "bash", CODEX);
    machine.spawn(21, 1, 21, "redis", "");
    machine.spawn(22, 1, 22, "chrome,--headless", "");
    machine.spawn(23, 1, 23, "chrome_crashpad_handler", CODEX);
    machine.hook("sub", ToolStarting, Some("b"));
    machine.spawn(24, 1, 24, "postgres", "");
    assert_eq!(machine.sort(), ["chat: a: [20, 21, 22, 23]", "sub: b: [24]"]);
}

#[test]
fn overlapping_calls_are_told_apart_by_their_shell_lines_or_not_at_all() {
    let mut machine = Machine::new();
    machine.hook("chat", ToolStarting, Some("web"));
    machine.hook("sub", ToolStarting, Some("docs"));
    machine.spawn(20, AGENT, 20, "bash,-c,docs", CLAUDE);
    machine.spawn(21, 1, 21, "daemon", CLAUDE);
    assert_eq!(machine.sort(), ["sub: docs: [20]", "chat: daemon: [21]"]);
}

#[test]
fn a_rejected_call_lends_its_name_to_nothing() {
    let mut machine = Machine::new();
    machine.hook("sub", ToolStarting, Some("git push"));
    machine.hook("sub", PermissionRequested, None);
    machine.spawn(20, 1, 20, "server", CLAUDE);
    assert_eq!(machine.sort(), ["chat: server: [20]"]);
}

#[test]
fn what_is_born_outside_any_call_and_what_termd_starts_is_not_adopted() {
    let mut machine = Machine::new();
    machine.spawn(20, AGENT, 20, "bang", CLAUDE);
    machine.spawn(21, 1, 21, "bare", "");
    machine.hook("chat", ToolStarting, Some("a"));
    machine.spawn(22, AGENT, 22, "termctl", CODEX);
    machine.spawn(23, 1, 23, "termd", CODEX);
    machine.spawn(24, 23, 24, "termd-keeper", "");
    machine.spawn(25, 24, 24, "kept", CODEX);
    machine.spawn(26, 1, 26, "escaped", &format!("{CODEX} TERMD_TERMINAL=1abcde"));
    machine.spawn(27, AGENT, 27, "hook", HELPER);
    assert_eq!(machine.sort(), [""; 0]);
}

#[test]
fn the_tag_of_a_call_that_started_a_multiplexer_adopts_nothing_alone() {
    let mut machine = Machine::new();
    machine.hook("chat", ToolStarting, Some("a"));
    machine.spawn(20, AGENT, 20, "bash", CODEX);
    machine.spawn(21, 1, 21, "tmux", CODEX);
    machine.spawn(22, 21, 22, "zsh", CODEX);
    machine.spawn(23, 1, 23, "nohup", &format!("{CODEX} TMUX=/tmp/socket"));
    machine.spawn(24, 1, 22, "disowned", CODEX);
    machine.spawn(25, 1, 25, "redis", "");
    assert_eq!((machine.sort(), &machine.untagged[..]), (vec!["chat: a: [20]".into()], &[id(21)][..]));
}

#[test]
fn a_shared_servers_child_is_no_server_before_its_exec() {
    let mut machine = Machine::new();
    machine.spawn(20, 1, 20, "codex,app-server", "HOME=/");
    machine.add_agent(20);
    machine.hook("chat", ToolStarting, Some("a"));
    machine.spawn(21, 20, 21, "codex,app-server", "HOME=/");
    assert_eq!((machine.sort(), &machine.untagged[..]), (vec![], &[][..]));

    machine.processes.pop();
    machine.spawn(21, 20, 21, "bash", CODEX);
    machine.spawn(22, 1, 22, "redis", "");
    assert_eq!(machine.sort(), ["chat: a: [21, 22]"]);
}

#[test]
fn helpers_become_commands_when_their_agent_has_gone_and_the_users_editor_does_not() {
    let mut machine = Machine::new();
    machine.spawn(20, AGENT, 1, "mcp", "PATH=/");
    machine.spawn(21, 1, 21, "worker", HELPER);
    machine.spawn(22, AGENT, 1, "vim", HELPER);
    machine.spawn(23, AGENT, 1, "gui-editor", "HOME=/");
    assert_eq!(machine.sort(), [""; 0]);
    machine.processes.remove(0);
    machine.agents[0].has_gone = true;
    assert_eq!(machine.sort(), ["chat: mcp: [20]", "chat: worker: [21]"]);
}

#[test]
fn an_agent_that_the_user_starts_from_another_is_no_command() {
    let mut machine = Machine::new();
    machine.spawn(20, AGENT, 20, "codex", CLAUDE);
    machine.add_agent(20);
    machine.hook("inner", Prompted, None);
    machine.processes[1].tag = machine.agents[1].tag;
    assert_eq!(machine.sort(), [""; 0]);
}

#[test]
fn an_agent_that_another_started_stays_in_that_command_and_has_commands_of_its_own() {
    let mut machine = Machine::new();
    machine.hook("chat", ToolStarting, Some("outer"));
    machine.spawn(20, AGENT, 20, "bash", CLAUDE);
    machine.spawn(21, 20, 20, "codex", CLAUDE);
    machine.spawn(22, 21, 20, "mcp", "PATH=/");
    assert_eq!(machine.sort(), ["chat: outer: [20, 21, 22]"]);
    machine.add_agent(21);
    machine.hook("inner", ToolStarting, Some("c"));
    machine.spawn(23, 1, 23, "server", &format!("{CLAUDE} CODEX_THREAD_ID=inner CODEX_TOOL_CALL_ID=c"));
    assert_eq!(machine.sort(), ["chat: outer: [20, 21]", "inner: c: [23]"]);
}
