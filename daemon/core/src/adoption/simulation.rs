//! Ownership against an imaginary agent that knows the truth: which call, if any, each process came from.

use std::collections::{BTreeMap, HashMap};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use termd_agents::SharedPrograms;
use termd_proto::v1::Observation;

use super::*;

const AGENT: i32 = 2;
/// There are so few pids that they wrap several times in each history.
const PIDS: std::ops::Range<i32> = 3..40;
const ENVIRONMENT: &str = "HOME=/ PATH=/ LANG=C USER=a";

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The chat or one of its two subagents begins a shell call.
    Begin(usize),
    /// Each of these four is about some open call.
    AskPermission(Index),
    Run(Index),
    Reject(Index),
    Return(Index),
    EndTurn,
    Fork {
        parent: Index,
        clears_environment: bool,
        leads_session: bool,
        is_orphaned: bool,
    },
    Exit(Index),
    /// The user opens an editor from the agent, a hook of theirs leaves a worker, or they start a job beside the agent.
    Editor,
    Worker,
    UsersJob,
    MissNextEvent,
    Survey,
    Crash,
}

#[derive(Clone, Copy, Debug)]
struct Variety {
    has_tags: bool,
    marks_calls: bool,
}

struct TrueCall {
    thread: &'static str,
    has_asked: bool,
    has_run: bool,
    is_open: bool,
}

struct World {
    variety: Variety,
    ticks: u64,
    last_pid: i32,
    /// Each with the call that it came from.
    processes: BTreeMap<i32, (Sighting, Option<usize>)>,
    calls: Vec<TrueCall>,
    tag: Option<Tag>,
    misses_next: bool,
    has_missed: bool,
    /// What the daemon knows. The agent and the calls are stored at once, and the entries at each survey.
    agent: Agent,
    known_calls: Calls,
    registry: Registry,
}

fn markers(entries: &str) -> Markers {
    Markers::of(entries.split(' ').map(str::as_bytes))
}

impl World {
    fn new(variety: Variety) -> Self {
        let (process, variables) = (Identity { boot: 1, pid: AGENT, start: 0 }, markers(ENVIRONMENT).variables);
        let mut world = Self {
            variety,
            ticks: 0,
            last_pid: PIDS.start,
            processes: BTreeMap::new(),
            calls: Vec::new(),
            tag: None,
            misses_next: false,
            has_missed: false,
            agent: Agent { process, posix_session: AGENT, variables, ..Agent::default() },
            known_calls: Calls::default(),
            registry: Registry::new(true, SharedPrograms::default()),
        };
        world.hook("chat", Observation::Prompted, None);
        world
    }

    fn hook(&mut self, thread: &str, observation: Observation, call: Option<usize>) {
        let (previous_tag, begins_call) = (self.tag, observation == Observation::ToolStarting);
        self.tag = self.variety.has_tags.then(|| Tag::next(b"agent", previous_tag, 0, begins_call));
        if std::mem::take(&mut self.misses_next) {
            self.has_missed = true;
            return;
        }
        let event = HookEvent {
            agent: self.agent.process,
            thread: ThreadId(thread.into()),
            parent: (thread != "chat").then(|| ThreadId("chat".into())),
            observation,
            ends_session: false,
            call: call.map(|call| ShellCall { id: call.to_string(), command: format!("command {call}") }),
            turn: None,
            tag: self.tag,
            previous_tag,
            tick: Some(self.ticks / 3),
        };
        self.agent.note(&event, self.calls.iter().all(|call| !call.is_open));
        self.known_calls.changed_by(&event).into_iter().for_each(|call| self.known_calls.put(call));
    }

    /// A pid is free once it is no process's and no session's.
    fn spawn(&mut self, parent: i32, session: Option<i32>, markers: Markers, tag: Option<Tag>, call: Option<usize>) {
        let is_free = |pid: &i32| self.processes.values().all(|(it, _)| it.id.pid != *pid && it.session != *pid);
        let Some(pid) = (self.last_pid + 1..PIDS.end).chain(PIDS).find(is_free) else { return };
        self.last_pid = pid + 4;
        let id = Identity { boot: self.ticks, pid, start: self.ticks / 3 };
        let (name, program, session) = (String::new(), Program::default(), session.unwrap_or(pid));
        self.processes.insert(
            pid,
            (
                Sighting {
                    id,
                    parent,
                    session,
                    name,
                    program,
                    markers,
                    tag,
                    reads_terminal: false,
                    is_own: true,
                    network: None,
                },
                call,
            ),
        );
    }

    fn open_call(&self, index: Index, has_run: bool) -> Option<usize> {
        let open: Vec<_> = (0..self.calls.len())
            .filter(|&call| self.calls[call].is_open && self.calls[call].has_run == has_run)
            .collect();
        (!open.is_empty()).then(|| *index.get(&open))
    }

    fn some_process(&self, index: Index) -> Option<(Sighting, Option<usize>)> {
        self.processes.values().nth(index.index(self.processes.len().max(1))).cloned()
    }

    fn take(&mut self, step: Step) -> Option<()> {
        self.ticks += 1;
        match step {
            Step::Begin(thread) => {
                let thread = ["chat", "one", "two"][thread];
                self.calls.push(TrueCall { thread, has_asked: false, has_run: false, is_open: true });
                self.hook(thread, Observation::ToolStarting, Some(self.calls.len() - 1));
            }
            Step::AskPermission(index) => {
                let call = self.open_call(index, false)?;
                self.calls[call].has_asked = true;
                self.hook(self.calls[call].thread, Observation::PermissionRequested, None);
            }
            Step::Run(index) => {
                let call = self.open_call(index, false)?;
                self.calls[call].has_run = true;
                let marks = match self.variety.marks_calls {
                    true => format!(
                        "CODEX_THREAD_ID={} CODEX_SESSION_ID=chat CODEX_TOOL_CALL_ID={call}",
                        self.calls[call].thread
                    ),
                    false => "CLAUDE_CODE_SESSION_ID=chat AI_AGENT=claude_agent".into(),
                };
                // Some commands stay in their agent's session.
                self.spawn(
                    AGENT,
                    (call % 4 == 3).then_some(AGENT),
                    markers(&format!("{ENVIRONMENT} {marks}")),
                    self.tag,
                    Some(call),
                );
            }
            Step::Reject(index) => {
                let call = self.open_call(index, false).filter(|&call| self.calls[call].has_asked)?;
                self.calls[call].is_open = false;
            }
            Step::Return(index) => {
                let call = self.open_call(index, true)?;
                self.calls[call].is_open = false;
                self.hook(self.calls[call].thread, Observation::ToolFinished, Some(call));
                self.survey();
            }
            Step::EndTurn => {
                self.calls.iter_mut().for_each(|call| call.is_open = false);
                ["one", "two", "chat"]
                    .into_iter()
                    .for_each(|thread| self.hook(thread, Observation::TurnFinished, None));
            }
            Step::Fork { parent, clears_environment, leads_session, is_orphaned } => {
                let (parent, call) = self.some_process(parent)?;
                let markers = if clears_environment && call.is_some() { Markers::default() } else { parent.markers };
                self.spawn(
                    if is_orphaned { 1 } else { parent.id.pid },
                    Some(parent.session).filter(|_| !leads_session),
                    markers,
                    parent.tag,
                    call,
                );
            }
            Step::Exit(index) => {
                let id = self.some_process(index)?.0.id;
                self.processes.remove(&id.pid);
                self.processes.values_mut().filter(|(it, _)| it.parent == id.pid).for_each(|(it, _)| it.parent = 1);
                // The exit of an entry's oldest member is waited for.
                if self.registry.commands().any(|(_, command)| command.members.first() == Some(&id)) {
                    self.survey();
                }
            }
            Step::Editor => self.spawn(AGENT, Some(AGENT), markers(ENVIRONMENT), self.tag, None),
            Step::Worker => self.spawn(1, None, markers(ENVIRONMENT), self.tag, None),
            Step::UsersJob => {
                self.spawn(1, Some(AGENT).filter(|_| self.ticks.is_multiple_of(2)), Markers::default(), None, None)
            }
            // Without tags, nothing can tell that an event was missed.
            Step::MissNextEvent => self.misses_next = self.variety.has_tags,
            Step::Survey => self.survey(),
            Step::Crash => {
                let old = std::mem::replace(&mut self.registry, Registry::new(true, SharedPrograms::default()));
                old.commands().for_each(|(_, command)| _ = self.registry.insert(command.clone()));
            }
        }
        Some(())
    }

    fn survey(&mut self) {
        let (name, program, markers) = (String::new(), Program::default(), markers(ENVIRONMENT));
        let agent = Sighting {
            id: self.agent.process,
            parent: 1,
            session: AGENT,
            name,
            program,
            markers,
            tag: self.tag,
            reads_terminal: true,
            is_own: true,
            network: None,
        };
        let sightings: Vec<_> = self.processes.values().map(|(process, _)| process).chain([&agent]).collect();
        // Every other command has replaced its shell.
        let arguments_of = |id: Identity| match self.processes[&id.pid] {
            (Sighting { parent: AGENT, .. }, Some(call)) if call % 2 == 0 => {
                vec!["sh".into(), "-c".into(), format!("command {call}")]
            }
            _ => vec!["own".into()],
        };
        self.registry.sort(&Evidence {
            sightings: &sightings,
            agents: std::slice::from_ref(&self.agent),
            calls: &self.known_calls,
            arguments_of: &arguments_of,
        });
        self.known_calls.0.retain(|call| call.is_open() || self.registry.needs(call, &self.agent));
        for (key, is_over) in self.registry.commands().map(|(key, it)| (key, it.members.is_empty())).collect::<Vec<_>>()
        {
            if is_over { self.registry.remove(key) } else { self.registry.mark_recorded(key) }
        }
        self.check();
    }

    fn check(&self) {
        let mut owners = HashMap::new();
        for (key, command) in self.registry.commands() {
            for member in &command.members {
                let call = self.processes[&member.pid]
                    .1
                    .unwrap_or_else(|| panic!("{member:?} is the user's, and was adopted"));
                assert_eq!(*owners.entry(key).or_insert(call), call, "two calls share an entry");
                assert!(
                    command.trace.call.as_ref().is_none_or(|id| *id == call.to_string()),
                    "{member:?} was given to another call"
                );
                assert!(
                    command.text == "own" || command.text == format!("command {call}"),
                    "{member:?} shows another command"
                );
                let thread = command.trace.thread.as_ref().map_or("chat", |thread| &thread.0);
                assert!(["chat", self.calls[call].thread].contains(&thread), "{member:?} was given to another thread");
            }
        }
        for (process, _) in self.processes.values().filter(|(_, call)| call.is_some() && !self.has_missed) {
            let can_be_found = !process.markers.threads.is_empty() || self.variety.has_tags && process.session != AGENT;
            assert!(
                !can_be_found || matches!(self.registry.standing(process.id), Some(Standing::Member(_))),
                "{process:?} was lost"
            );
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let fork =
        any::<(Index, bool, bool, bool)>().prop_map(|(parent, clears_environment, leads_session, is_orphaned)| {
            Step::Fork { parent, clears_environment, leads_session, is_orphaned }
        });
    let others = prop::sample::select(vec![
        Step::EndTurn,
        Step::Editor,
        Step::Worker,
        Step::UsersJob,
        Step::MissNextEvent,
        Step::Survey,
        Step::Survey,
        Step::Crash,
    ]);
    prop_oneof![
        4 => (0..3usize).prop_map(Step::Begin),
        2 => any::<Index>().prop_map(Step::AskPermission),
        4 => any::<Index>().prop_map(Step::Run),
        1 => any::<Index>().prop_map(Step::Reject),
        3 => any::<Index>().prop_map(Step::Return),
        6 => fork,
        5 => any::<Index>().prop_map(Step::Exit),
        4 => others,
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn ownership_is_never_wrong_and_loses_nothing_that_can_be_found(has_tags: bool, marks_calls: bool, steps in prop::collection::vec(step(), 0..120)) {
        let mut world = World::new(Variety { has_tags, marks_calls });
        steps.into_iter().for_each(|step| _ = world.take(step));
        world.survey();
    }
}
