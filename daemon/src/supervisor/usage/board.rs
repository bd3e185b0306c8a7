//! The costs of everything at once, for a client that keeps looking.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use termd_core::adoption::Agent;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::views::{ThreadView, Usage as Figures};
use termd_core::{Identity, OsText};

use super::Usage;
use super::groups::{Group, Owner};
use super::meter::Meter;
use super::unmanaged::{self, Unmanaged};
use crate::process::ports::{self, Ports};
use crate::supervisor::state::State;
use crate::supervisor::tasks::blocking;

/// All of the machine's processes are searched for agents no more often than this.
const SEARCH_PERIOD: Duration = Duration::from_secs(3);

/// An agent that has a row of its own.
pub struct AgentCost {
    pub profile: String,
    pub pid: i32,
    pub cwd: Option<OsText>,
    pub usage: Option<Figures>,
    pub ports: Vec<u16>,
    pub sessions: Vec<ThreadId>,
}

#[derive(Default)]
pub struct Costs {
    pub terminals: HashMap<TerminalId, Figures>,
    pub threads: HashMap<ThreadId, Figures>,
    /// The agents that serve several chats.
    pub shared: Vec<AgentCost>,
    pub unmanaged: Vec<AgentCost>,
    pub total: Option<Figures>,
    pub has_cpu: bool,
}

/// One client's samples.
pub struct Watcher {
    usage: &'static Usage,
    meter: Meter,
    unmanaged: Vec<Unmanaged>,
    searched_at: Option<Instant>,
    /// The count of births at the last two looks for new processes.
    births: [Option<u64>; 2],
    /// The listening sockets, and the ports among them of each agent that is not managed.
    sockets: BTreeSet<u64>,
    ports: HashMap<Identity, Ports>,
}

impl Usage {
    pub fn watcher(&'static self) -> Watcher {
        let (unmanaged, searched_at, births, sockets, ports) = Default::default();
        Watcher {
            usage: self,
            meter: Meter::new(self.state.settings()),
            unmanaged,
            searched_at,
            births,
            sockets,
            ports,
        }
    }
}

impl Watcher {
    pub async fn sample(mut self) -> Self {
        let state = self.usage.state;
        self.find_new().await;
        let agents = state.read().agents().clone();
        let mut groups: Vec<_> = state.read().all_live().map(|live| Group::Terminal(live.handle().clone())).collect();
        for agent in agents.iter().filter(|agent| !agent.has_gone) {
            groups.push(Group::Program { process: agent.process, helpers: agent.helpers.clone() });
        }
        let windows: std::collections::HashSet<_> =
            agents.iter().flat_map(|agent| &agent.windows).map(|window| window.process).collect();
        let others = windows.into_iter().chain(self.unmanaged.iter().map(|agent| agent.process));
        groups.extend(others.map(|process| Group::Program { process, helpers: Vec::new() }));
        self.meter = self.meter.sample(groups).await;
        self.unmanaged.retain(|agent| !self.meter.members(&Owner::Program(agent.process)).is_empty());
        if self.unmanaged.is_empty() { self } else { blocking(move || self.with_ports()).await }
    }

    /// A process becomes what it is a moment after its birth, so each birth is followed by two looks.
    async fn find_new(&mut self) {
        let state = self.usage.state;
        let births = state.processes().births();
        if births.is_some() && self.births == [births; 2] {
            return;
        }
        self.usage.adoption.find_new().await;
        if self.searched_at.is_none_or(|at| at.elapsed() >= SEARCH_PERIOD) {
            let agents = state.read().agents().clone();
            self.unmanaged = blocking(move || unmanaged::find(state.settings(), &agents)).await;
            (self.searched_at, self.births) = (Some(Instant::now()), [births, self.births[0]]);
        }
    }

    /// This call blocks.
    fn with_ports(mut self) -> Self {
        let listeners = ports::listening();
        let sockets: BTreeSet<_> = listeners.iter().map(|listener| listener.socket).collect();
        if sockets != self.sockets {
            (self.sockets, self.ports) = (sockets, HashMap::new());
        }
        for agent in &self.unmanaged {
            self.ports.entry(agent.process).or_insert_with(|| {
                let mut found = Ports::default();
                let members = self.meter.members(&Owner::Program(agent.process));
                members.iter().flat_map(|id| ports::of(id.pid, &listeners)).for_each(|listener| found.add(listener));
                found
            });
        }
        self
    }

    /// The costs of these terminals and threads at the last sample. Every thread's ancestors must be among them.
    pub fn costs(
        &self,
        state: &State,
        terminals: &[TerminalId],
        threads: &[ThreadView],
        is_wanted: impl Fn(&OsText) -> bool,
    ) -> Costs {
        let parents: HashMap<_, _> =
            threads.iter().map(|view| (&view.thread.id, view.thread.parent.as_ref())).collect();
        let (mut owned, mut all) = (HashMap::<&ThreadId, Vec<Owner>>::new(), Vec::new());
        let mut give = |thread: Option<&ThreadId>, owner: Owner| {
            let known = thread.and_then(|id| parents.get_key_value(id)).map(|(id, _)| *id);
            for id in std::iter::successors(known, |id| parents.get(id).copied().flatten()) {
                owned.entry(id).or_default().push(owner.clone());
            }
            all.push(owner);
        };
        let mut costs = Costs { has_cpu: self.meter.has_cpu(), ..Costs::default() };
        for live in terminals.iter().filter_map(|id| state.live(id)) {
            let owner = Owner::Terminal(live.id().clone());
            costs.terminals.extend(self.meter.total([&owner]).map(|usage| (live.id().clone(), usage)));
            give(live.record().thread.as_ref(), owner);
        }
        let agents: Arc<Vec<Agent>> = state.agents().clone();
        for agent in
            agents.iter().filter(|agent| !agent.has_gone && agent.sessions.iter().any(|it| parents.contains_key(it)))
        {
            let (owner, sessions) = (Owner::Program(agent.process), agent.open_sessions());
            for window in agent.windows.iter().filter(|window| sessions.contains(&window.session)) {
                give(Some(&window.session), Owner::Program(window.process));
            }
            match &sessions[..] {
                [only] if !agent.is_shared => give(Some(only), owner),
                [] if !agent.is_shared => give(None, owner),
                _ => {
                    let (profile, usage) = (agent.profile.clone().unwrap_or_default(), self.meter.total([&owner]));
                    costs.shared.push(AgentCost {
                        profile,
                        pid: agent.process.pid,
                        cwd: None,
                        usage,
                        ports: Vec::new(),
                        sessions,
                    });
                    give(None, owner);
                }
            }
        }
        let is_reported = |it: &Unmanaged| {
            let members = self.meter.members(&Owner::Program(it.process));
            agents.iter().any(|agent| {
                members.contains(&agent.process) || agent.windows.iter().any(|it| members.contains(&it.process))
            })
        };
        for agent in
            self.unmanaged.iter().filter(|it| !is_reported(it) && is_wanted(&it.cwd.clone().unwrap_or_default()))
        {
            let (owner, ports) = (Owner::Program(agent.process), self.ports.get(&agent.process));
            costs.unmanaged.push(AgentCost {
                profile: agent.profile.into(),
                pid: agent.process.pid,
                cwd: Some(agent.cwd.clone().unwrap_or("?".into())),
                usage: self.meter.total([&owner]),
                ports: ports.iter().flat_map(|ports| ports.tcp.iter().copied()).collect(),
                sessions: Vec::new(),
            });
            give(None, owner);
        }
        costs.total = self.meter.total(&all);
        costs.threads =
            owned.into_iter().filter_map(|(id, owners)| Some((id.clone(), self.meter.total(&owners)?))).collect();
        costs
    }
}
