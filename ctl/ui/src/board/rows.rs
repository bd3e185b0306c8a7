//! From what the daemon knows to the rows of the board, in their order.

use std::collections::{BTreeMap, HashMap, HashSet};

use prost_types::Timestamp;
use termd_proto::text::count;
use termd_proto::v1::{AgentProcess, Terminal, TerminalState, Thread, ThreadStatus, WatchBoardResponse as Board};
use termd_render::{self as render, one_line, project, terminals};

/// A chat whose agent has gone is shown among those that need the user for this many seconds after a failure.
const RECENT_FAILURE: i64 = 600;

/// What a row stands for. It stays the same wherever the row moves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    NeedsYou,
    Leftovers,
    Project(String),
    SharedAgents,
    NotManaged,
    Ended,
    Chat(String),
    Terminal(String),
    Agent(u32),
}

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mood {
    NeedsYou,
    Failed,
    LeftOver,
    /// It has finished since the user last looked.
    Finished,
    Working,
    Paused,
    Running,
    #[default]
    Idle,
    Ended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Urgency,
    Cpu,
    Memory,
    Name,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub key: Key,
    pub mood: Mood,
    pub title: String,
    pub agent: String,
    pub state: String,
    pub detail: String,
    pub cpu: Option<f64>,
    pub memory: Option<u64>,
    pub ports: Vec<u32>,
    pub children: Vec<Row>,
}

impl Row {
    fn new(key: Key, title: impl Into<String>) -> Self {
        let (mood, agent, state, detail, cpu, memory, ports, children) = Default::default();
        Self { key, title: title.into(), mood, agent, state, detail, cpu, memory, ports, children }
    }

    pub fn is_heading(&self) -> bool {
        !matches!(self.key, Key::Chat(_) | Key::Terminal(_) | Key::Agent(_))
    }

    /// The search is in lower case.
    pub fn matches(&self, search: &str) -> bool {
        let has_port = matches!(self.key, Key::Terminal(_) | Key::Agent(_))
            && self.ports.iter().any(|port| format!(":{port}").contains(search));
        has_port
            || [&self.title, &self.agent, &self.state, &self.detail]
                .iter()
                .any(|text| text.to_lowercase().contains(search))
    }

    /// The most urgent mood in its tree.
    fn urgency(&self) -> Mood {
        self.children.iter().map(Row::urgency).fold(self.mood, Mood::min)
    }

    fn sort(&mut self, order: Order) {
        self.children.iter_mut().for_each(|child| child.sort(order));
        sort(&mut self.children, order);
    }
}

fn sort(rows: &mut [Row], order: Order) {
    match order {
        Order::Urgency => rows.sort_by_key(Row::urgency),
        Order::Cpu => rows.sort_by(|a, b| b.cpu.unwrap_or(0.0).total_cmp(&a.cpu.unwrap_or(0.0))),
        Order::Memory => rows.sort_by_key(|row| std::cmp::Reverse(row.memory)),
        Order::Name => rows.sort_by_cached_key(|row| row.title.to_lowercase()),
    }
}

/// All that the rows are made from.
pub struct Source<'a> {
    pub board: &'a Board,
    /// In seconds since the epoch.
    pub now: i64,
    pub order: Order,
    /// The chats that have finished since the user last looked.
    pub unseen: &'a HashSet<String>,
    /// The agents that `integrate` has set up.
    pub integrated: &'a [String],
}

/// The threads and terminals below each thread.
struct Family<'a> {
    threads: HashMap<&'a str, Vec<&'a Thread>>,
    terminals: HashMap<&'a str, Vec<&'a Terminal>>,
}

fn heading(key: Key, title: &str, children: Vec<Row>) -> Row {
    let cpu = children.iter().filter_map(|row| row.cpu).reduce(|a, b| a + b);
    let memory = children.iter().filter_map(|row| row.memory).reduce(|a, b| a + b);
    Row { cpu, memory, children, ..Row::new(key, title) }
}

impl Source<'_> {
    /// The sections that have anything in them.
    pub fn sections(&self) -> Vec<Row> {
        let Board { threads, terminals, failed, agents, unmanaged, .. } = self.board;
        let known: HashSet<_> = threads.iter().map(|thread| thread.id.as_str()).collect();
        let mut family = Family { threads: HashMap::new(), terminals: HashMap::new() };
        let (mut roots, mut leftovers) = (Vec::new(), Vec::new());
        for terminal in terminals {
            match terminal.chat_thread_id.as_deref().or(terminal.thread_id.as_deref()).filter(|id| known.contains(id)) {
                _ if terminal.orphaned != 0 => leftovers.push(in_project(self.terminal(terminal), &terminal.workspace)),
                // The chat's own row stands for its agent's terminal.
                Some(_)
                    if terminal.chat_thread_id.is_some() && terminal.ports.is_empty() && terminal.name.is_none() => {}
                Some(thread) => family.terminals.entry(thread).or_default().push(terminal),
                None => roots.push((&terminal.workspace, self.terminal(terminal))),
            }
        }
        for thread in threads {
            family
                .threads
                .entry(thread.parent_id.as_deref().filter(|id| known.contains(id)).unwrap_or_default())
                .or_default()
                .push(thread);
        }
        roots.splice(
            ..0,
            family.threads.get("").into_iter().flatten().map(|thread| (&thread.workspace, self.chat(thread, &family))),
        );
        roots.extend(failed.iter().map(|terminal| (&terminal.workspace, self.terminal(terminal))));

        let (mut urgent, mut ended, mut projects) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (workspace, row) in roots {
            match row.urgency() {
                Mood::NeedsYou | Mood::Failed => urgent.push(in_project(row, workspace)),
                Mood::Ended => ended.push(in_project(row, workspace)),
                _ => projects.entry(workspace).or_default().push(row),
            }
        }
        let mut projects: Vec<_> =
            projects.into_iter().map(|(workspace, rows)| self.project(workspace, rows)).collect();
        if self.order != Order::Urgency {
            sort(&mut projects, self.order);
        }
        let mut leftovers = Row { mood: Mood::LeftOver, ..heading(Key::Leftovers, "Left over", leftovers) };
        leftovers.detail = format!("c stops them, and frees {}", render::bytes(leftovers.memory.unwrap_or(0)));
        let first = [Row { mood: Mood::NeedsYou, ..heading(Key::NeedsYou, "Needs you", urgent) }, leftovers];
        let last = [
            heading(Key::SharedAgents, "Shared agents", agents.iter().map(|agent| self.agent(agent)).collect()),
            heading(Key::NotManaged, "Not managed", unmanaged.iter().map(|agent| self.agent(agent)).collect()),
            Row {
                mood: Mood::Ended,
                detail: count(ended.len(), "chat"),
                children: ended,
                ..Row::new(Key::Ended, "Ended")
            },
        ];
        let mut sections: Vec<_> =
            first.into_iter().chain(projects).chain(last).filter(|it| !it.children.is_empty()).collect();
        sections.iter_mut().for_each(|section| section.sort(self.order));
        sections
    }

    fn project(&self, workspace: &String, rows: Vec<Row>) -> Row {
        let of_threads = self.board.threads.iter().map(|it| (&it.workspace, &it.branch));
        let mut branches = of_threads.chain(self.board.terminals.iter().map(|it| (&it.workspace, &it.branch)));
        let branch = branches.find_map(|(its, branch)| branch.as_ref().filter(|_| its == workspace));
        let title = branch.map_or(project(workspace).into(), |branch| format!("{} on {branch}", project(workspace)));
        Row { detail: render::path(workspace), ..heading(Key::Project(workspace.clone()), &title, rows) }
    }

    fn age(&self, since: Option<Timestamp>) -> String {
        since.map_or(String::new(), |since| render::span(self.now - since.seconds))
    }

    fn chat(&self, thread: &Thread, family: &Family<'_>) -> Row {
        let terminals =
            family.terminals.get(thread.id.as_str()).into_iter().flatten().map(|terminal| self.terminal(terminal));
        let subagents =
            family.threads.get(thread.id.as_str()).into_iter().flatten().map(|child| self.chat(child, family));
        // An agent's subagent that has finished and left nothing is of no more interest.
        let is_present = |row: &Row| {
            row.agent.is_empty() || !matches!(row.mood, Mood::Idle | Mood::Ended) || !row.children.is_empty()
        };
        let children: Vec<_> = subagents.filter(is_present).chain(terminals).collect();
        let is_recent = thread.status_since.is_some_and(|since| self.now - since.seconds < RECENT_FAILURE);
        let (mood, state) = match thread.status() {
            ThreadStatus::Waiting => (Mood::NeedsYou, "needs you"),
            _ if thread.failure.is_some() && (is_recent || !thread.agent_gone && thread.parent_id.is_none()) => {
                (Mood::Failed, "failed")
            }
            ThreadStatus::Closed => (Mood::Ended, "closed"),
            _ if thread.agent_gone => (Mood::Ended, "ended"),
            _ if thread.interrupting => (Mood::Working, "ending"),
            _ if thread.paused => (Mood::Paused, "paused"),
            ThreadStatus::Working => (Mood::Working, "working"),
            // Its turn may have been interrupted, so it is not called done.
            _ if self.unseen.contains(&thread.id) => (Mood::Finished, "idle"),
            _ => (Mood::Idle, "idle"),
        };
        let question = thread.question.as_ref().map(|question| &question.text);
        let last_words = thread.preview.as_ref().filter(|_| mood != Mood::Working);
        // The time is that of its status, which says nothing of a pause or of its agent's exit.
        let age =
            if matches!(mood, Mood::Paused | Mood::Ended) { String::new() } else { self.age(thread.status_since) };
        Row {
            mood,
            agent: thread.agent.clone().unwrap_or_default(),
            state: format!("{state} {age}"),
            detail: question
                .or(thread.failure.as_ref())
                .or(thread.tool.as_ref())
                .or(last_words)
                .map_or(String::new(), |it| one_line(it)),
            cpu: thread.cpu_percent,
            memory: thread.memory_bytes,
            ports: children.iter().flat_map(|child| child.ports.clone()).collect(),
            children,
            ..Row::new(Key::Chat(thread.id.clone()), one_line(thread.title.as_ref().unwrap_or(&thread.id)))
        }
    }

    fn terminal(&self, terminal: &Terminal) -> Row {
        let is_looping =
            terminal.state() == TerminalState::Restarting && terminal.exit_status.is_some_and(|status| status != 0);
        let mood = match terminal.state() {
            _ if terminal.orphaned != 0 => Mood::LeftOver,
            _ if terminal.failed || is_looping => Mood::Failed,
            TerminalState::Paused | TerminalState::Held | TerminalState::Suspended => Mood::Paused,
            _ => Mood::Running,
        };
        let age =
            if terminal.state() == TerminalState::Running { self.age(terminal.started_at) } else { String::new() };
        let restarts = (terminal.restarts > 0).then(|| count(terminal.restarts as usize, "restart"));
        let facts = terminals::why_orphaned(terminal)
            .map(String::from)
            .into_iter()
            .chain(restarts)
            .chain(terminal.preview.clone());
        let title = terminal.name.clone().unwrap_or_else(|| terminals::command(terminal));
        Row {
            mood,
            state: format!("{} {age}", terminals::state(terminal)),
            detail: one_line(&facts.collect::<Vec<_>>().join("; ")),
            cpu: terminal.cpu_percent,
            memory: terminal.memory_bytes,
            ports: terminal.ports.clone(),
            ..Row::new(Key::Terminal(terminal.id.clone()), title)
        }
    }

    fn agent(&self, agent: &AgentProcess) -> Row {
        let (title, detail) = match &agent.cwd {
            None => (format!("{}'s server", agent.agent), format!("serves {}", count(agent.thread_ids.len(), "chat"))),
            Some(cwd) if self.integrated.contains(&agent.agent) => {
                (format!("{} in {}", agent.agent, project(cwd)), "no hook has reported it yet".into())
            }
            Some(cwd) => {
                (format!("{} in {}", agent.agent, project(cwd)), format!("run: termctl integrate {}", agent.agent))
            }
        };
        Row {
            state: format!("pid {} ", agent.pid),
            agent: agent.agent.clone(),
            detail,
            cpu: agent.cpu_percent,
            memory: agent.memory_bytes,
            ports: agent.ports.clone(),
            ..Row::new(Key::Agent(agent.pid), title)
        }
    }
}

/// For a row that is not below its project's heading.
fn in_project(row: Row, workspace: &str) -> Row {
    Row { title: format!("{} · {}", project(workspace), row.title), ..row }
}
