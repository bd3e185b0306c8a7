use super::*;

const AGENT: i32 = 10;
const CODEX: &str = "HOME=/ CODEX_THREAD_ID=chat CODEX_TOOL_CALL_ID=c1";
const CLAUDE: &str = "HOME=/ CLAUDE_CODE_SESSION_ID=chat AI_AGENT=claude_agent";

fn id(pid: i32) -> Identity {
    Identity { boot: 1, pid, start: pid as u64 }
}

fn process(pid: i32, parent: i32, session: i32, program: &str, environment: &str) -> Sighting {
    let markers = Markers::of(environment.split(' ').map(str::as_bytes));
    let (programs, outputs) = (vec![program.into()], Vec::new());
    Sighting { id: id(pid), parent, session, programs, markers, outputs, is_own: true, network: None }
}

fn agent(pid: i32, thread: &str) -> Agent {
    let (threads, cleared, surroundings) = (vec![ThreadId(thread.into())], Vec::new(), Vec::new());
    Agent { process: id(pid), threads, cleared, surroundings, keeper: None, host: None, is_shared: false }
}

/// A call between hooks with these pids.
fn call(name: &str, thread: &str, command: &str, began: i32, ended: Option<i32>) -> Call {
    let (thread, command, began, ended) = (ThreadId(thread.into()), command.into(), Some(id(began)), ended.map(id));
    Call { agent: id(AGENT), id: name.into(), thread, turn: None, command, began, ended, is_latest: true, entry: None }
}

struct Machine {
    registry: Registry,
    calls: Calls,
}

impl Machine {
    fn new(calls: impl IntoIterator<Item = Call>) -> Self {
        let mut machine = Self { registry: Registry::new(vec!["tmux".into()]), calls: Calls::default() };
        machine.registry.agents.push(agent(AGENT, "chat"));
        calls.into_iter().for_each(|call| machine.calls.add(call));
        machine
    }

    /// Each command as `thread: text: pids`.
    fn look(&mut self, others: &[Sighting]) -> Vec<String> {
        let agent = process(AGENT, 1, 1, "agent", "HOME=/");
        let all: Vec<_> = [&agent].into_iter().chain(others).collect();
        let arguments_of = |id| all.iter().find(|it| it.id == id).unwrap().programs.clone();
        self.registry.sort(&all, Some(&Reports { calls: &self.calls, arguments_of: &arguments_of }));
        let members = self.registry.members();
        let describe = |(key, command): (CommandKey, &Command)| {
            let pids: Vec<_> = members.get(&key)?.iter().map(|id| id.pid).collect();
            Some(format!("{}: {}: {pids:?}", command.trace.thread.0, command.text))
        };
        self.registry.commands().filter_map(describe).collect()
    }
}

#[test]
fn a_command_is_its_descendants_its_sessions_and_what_has_its_marker() {
    let mut machine = Machine::new([call("c1", "chat", "npm run dev", 11, None)]);
    let mut processes = vec![
        process(20, AGENT, 20, "bash", CODEX),
        process(21, 20, 21, "nginx", ""),
        process(22, 1, 21, "orphan", ""),
        process(23, 1, 23, "daemon", CODEX),
        process(24, 1, 24, "stranger", "HOME=/"),
    ];
    assert_eq!(machine.look(&processes), ["chat: npm run dev: [20, 21, 22, 23]"]);
    processes.drain(..2);
    machine.registry.agents.clear();
    assert_eq!(machine.look(&processes), ["chat: npm run dev: [22, 23]"]);
}

#[test]
fn hooks_servers_termd_itself_and_other_agents_commands_are_not_adopted() {
    let mut machine = Machine::new([call("c1", "chat", "true", 11, None)]);
    let processes = [
        process(20, AGENT, 20, "hook", "HOME=/ CLAUDE_CODE_SESSION_ID=chat AI_AGENT=claude_harness"),
        process(21, AGENT, 21, "mcp", "HOME=/"),
        process(22, AGENT, 22, "termctl", CODEX),
        process(23, 1, 23, "termd", CODEX),
        process(24, 23, 24, "termd-keeper", ""),
        process(25, 24, 24, "kept", CODEX),
        process(26, 1, 26, "escaped", &format!("{CODEX} TERMD_TERMINAL=1abcde")),
        process(27, 1, 27, "unreported", "CODEX_THREAD_ID=other"),
        Sighting { is_own: false, ..process(28, AGENT, 28, "foreign", CODEX) },
    ];
    assert_eq!(machine.look(&processes), [""; 0]);
}

#[test]
fn the_users_work_in_a_multiplexer_that_the_agent_started_is_left_out_even_when_orphaned() {
    let mut machine = Machine::new([]);
    let processes = [
        process(20, AGENT, 20, "bash", CODEX),
        process(21, 20, 21, "tmux", CODEX),
        process(22, 21, 22, "zsh", CODEX),
        process(23, 1, 23, "nohup", &format!("{CODEX} TMUX=/tmp/socket")),
        process(24, 1, 22, "disowned", CODEX),
    ];
    assert_eq!(machine.look(&processes), ["chat: bash: [20]"]);
}

#[test]
fn parallel_calls_of_claude_are_told_apart_by_their_text_and_orphans_by_their_birth() {
    let calls = [call("a", "chat", "web", 11, None), call("b", "sub", "docs", 12, Some(30))];
    let mut machine = Machine::new(calls.into_iter().chain([call("c", "other", "setsid $X &", 40, Some(50))]));
    machine.calls.end_all(&ThreadId("chat".into()), id(31));
    let processes = [
        process(20, AGENT, 20, "docs", CLAUDE),
        process(21, AGENT, 21, "web", CLAUDE),
        process(42, 1, 42, "one", CLAUDE),
        process(43, 1, 43, "two", CLAUDE),
        process(60, 1, 60, "late", CLAUDE),
    ];
    let expected = ["sub: docs: [20]", "chat: web: [21]", "other: setsid $X &: [42, 43]", "chat: late: [60]"];
    assert_eq!(machine.look(&processes), expected);
}

#[test]
fn a_root_that_has_overwritten_its_environment_is_known_by_its_call_alone() {
    let mut machine = Machine::new([call("a", "chat", "redis-server", 11, Some(30))]);
    let processes = [process(20, AGENT, 20, "redis", ""), process(40, AGENT, 40, "between-calls", "")];
    assert_eq!(machine.look(&processes), ["chat: redis-server: [20]"]);
}

#[test]
fn an_agent_that_another_started_leaves_that_command_once_it_reports() {
    let mut machine = Machine::new([]);
    let processes = [
        process(20, AGENT, 20, "bash", CLAUDE),
        process(21, 20, 20, "codex", CLAUDE),
        process(22, 21, 20, "mcp", CLAUDE),
        process(23, 21, 23, "server", &format!("{CLAUDE} CODEX_THREAD_ID=inner CODEX_TOOL_CALL_ID=c")),
    ];
    assert_eq!(machine.look(&processes), ["chat: bash: [20, 21, 22, 23]"]);
    machine.registry.agents.push(agent(21, "inner"));
    assert_eq!(machine.look(&processes), ["chat: bash: [20]", "inner: server: [23]"]);
}
