//! Sorting processes into commands.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Agent, CLIENT, Call, Calls, DAEMON, KEEPER, Sighting, Trace, wrapper};
use crate::model::Identity;
use crate::model::ids::{ThreadId, TurnId};

/// A command's identity for as long as this daemon runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CommandKey(u64);

#[derive(Clone, Debug)]
pub struct Command {
    pub trace: Trace,
    /// As the model wrote it, or as near to that as is known.
    pub text: String,
    pub turn: Option<TurnId>,
    /// Whether it has become an entry.
    pub is_recorded: bool,
}

/// What is needed to find new commands, as opposed to new members of known ones.
pub struct Reports<'a> {
    pub calls: &'a Calls,
    pub arguments_of: &'a dyn Fn(Identity) -> Vec<String>,
}

#[derive(Default)]
pub struct Registry {
    pub agents: Vec<Agent>,
    /// Programs that the user shares. They are left out, with all their descendants.
    never_adopt: Vec<String>,
    commands: BTreeMap<CommandKey, Command>,
    next_key: u64,
    /// A process that was once a member stays one, and one that was left out stays out, whatever becomes of its parent.
    members: HashMap<Identity, CommandKey>,
    left_out: HashSet<Identity>,
    /// As of the last sorting: pids at which every command ends, and termctl's.
    fences: HashSet<i32>,
    clients: HashSet<i32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unrelated,
    /// The agent with this index, or one of its hooks and MCP servers.
    Agents(usize),
    /// A keeper, or a process of its terminal that no agent ran.
    Kept(Identity),
    LeftOut,
    Member(CommandKey),
}

impl Registry {
    pub fn new(never_adopt: Vec<String>) -> Self {
        Self { never_adopt, ..Self::default() }
    }

    /// The start time before which no process can be a command's. `None` if there is nothing to look for.
    pub fn since(&self) -> Option<u64> {
        let agents = self.agents.iter().map(|agent| agent.process);
        agents.chain(self.commands.values().map(|command| command.trace.agent)).map(|agent| agent.start).min()
    }

    pub fn commands(&self) -> impl Iterator<Item = (CommandKey, &Command)> {
        self.commands.iter().map(|(key, command)| (*key, command))
    }

    /// The members of each command, the oldest first.
    pub fn members(&self) -> BTreeMap<CommandKey, Vec<Identity>> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (id, key) in self.members.iter().filter(|(id, _)| !self.clients.contains(&id.pid)) {
            members.entry(*key).or_default().push(*id);
        }
        members.values_mut().for_each(|members| members.sort_by_key(|id| id.birth()));
        members
    }

    pub fn fences(&self) -> &HashSet<i32> {
        &self.fences
    }

    pub fn clients(&self) -> &HashSet<i32> {
        &self.clients
    }

    pub fn insert(&mut self, command: Command, members: &[Identity]) -> CommandKey {
        let key = CommandKey(self.next_key);
        self.next_key += 1;
        self.commands.insert(key, command);
        self.members.extend(members.iter().map(|&id| (id, key)));
        key
    }

    pub fn mark_recorded(&mut self, key: CommandKey) {
        self.commands.entry(key).and_modify(|command| command.is_recorded = true);
    }

    /// Forgets a command that has ended. What is still listed of it are zombies.
    pub fn remove(&mut self, key: CommandKey) {
        self.commands.remove(&key);
        let zombies = self.members.extract_if(|_, own| *own == key).filter(|(id, _)| !self.clients.contains(&id.pid));
        self.left_out.extend(zombies.map(|(id, _)| id));
    }

    /// Takes note of a member as it is now. A shell that was one may since have become a program that is left out.
    pub fn confirm(&mut self, key: CommandKey, process: Identity, name: &str, session: i32) -> bool {
        if self.is_never_adopted(|program| program == name) {
            self.members.remove(&process);
            self.left_out.insert(process);
            self.fences.insert(process.pid);
            return false;
        }
        self.join(key, process, session);
        true
    }

    fn is_never_adopted(&self, runs: impl Fn(&str) -> bool) -> bool {
        runs(DAEMON) || self.never_adopt.iter().any(|program| runs(program))
    }

    fn join(&mut self, key: CommandKey, process: Identity, session: i32) {
        let Some(command) = self.commands.get_mut(&key) else { return };
        self.members.insert(process, key);
        if session == process.pid && !command.trace.leaders.contains(&process) {
            command.trace.leaders.push(process);
        }
    }

    /// The leader of a marked member's session was a member too, even if it had gone before any look.
    fn claim_session(&mut self, key: CommandKey, member: &Sighting) {
        let Some(Command { trace, .. }) = self.commands.get_mut(&key) else { return };
        let is_younger_than_agent = (trace.agent.pid + 1..member.id.pid).contains(&member.session);
        let is_known = trace.leaders.iter().any(|leader| leader.pid == member.session);
        if is_younger_than_agent && !is_known && !member.markers.threads.is_empty() {
            trace.leaders.push(Identity { pid: member.session, ..trace.agent });
        }
    }

    /// Sorts all the processes born since [`Self::since`], which come in the order of their birth.
    pub fn sort(&mut self, sightings: &[&Sighting], reports: Option<&Reports<'_>>) {
        let present: HashMap<_, _> = sightings.iter().map(|it| (it.id.pid, it.id)).collect();
        self.members.retain(|id, _| present.get(&id.pid) == Some(id));
        self.left_out.retain(|id| present.get(&id.pid) == Some(id));
        // The id of a session is free for another once it has no member.
        let sessions: HashSet<_> = sightings.iter().map(|it| it.session).collect();
        let is_current = |id: &Identity| sessions.contains(&id.pid) && present.get(&id.pid).is_none_or(|it| it == id);
        self.commands.values_mut().for_each(|command| command.trace.leaders.retain(is_current));
        (self.fences, self.clients) = <_>::default();

        let mut standings = HashMap::new();
        for &process in sightings.iter().filter(|process| process.is_own) {
            let standing_of = |pid| standings.get(&pid).copied().unwrap_or(Standing::Unrelated);
            let standing = self.judge(process, standing_of(process.parent), standing_of(process.session), reports);
            match standing {
                Standing::Member(key) => {
                    self.join(key, process.id, process.session);
                    if !present.contains_key(&process.session) {
                        self.claim_session(key, process);
                    }
                }
                Standing::Unrelated => continue,
                Standing::Agents(_) | Standing::Kept(_) | Standing::LeftOut => {
                    self.members.remove(&process.id);
                    self.left_out.extend((standing == Standing::LeftOut).then_some(process.id));
                    self.fences.insert(process.id.pid);
                }
            }
            self.clients.extend(process.runs(CLIENT).then_some(process.id.pid));
            standings.insert(process.id.pid, standing);
        }
    }

    fn judge(
        &mut self,
        process: &Sighting,
        parent: Standing,
        session_leader: Standing,
        reports: Option<&Reports<'_>>,
    ) -> Standing {
        if let Some(index) = self.agents.iter().position(|agent| agent.process == process.id) {
            return Standing::Agents(index);
        } else if process.runs(KEEPER) {
            return Standing::Kept(process.id);
        } else if parent == Standing::LeftOut
            || self.left_out.contains(&process.id)
            || self.is_never_adopted(|program| process.runs(program))
        {
            return Standing::LeftOut;
        }
        let known = self.members.get(&process.id).copied();
        let found = match parent {
            Standing::Member(key) => known.or(Some(key)),
            // An agent that was a part of a command has reported, and what is below it is now its own.
            Standing::Agents(index) => known
                .filter(|key| self.commands[key].trace.agent == self.agents[index].process)
                .or_else(|| self.begin_command(index, process, true, reports?)),
            _ if known.is_some() => known,
            _ if session_leader == Standing::LeftOut => return Standing::LeftOut,
            Standing::Kept(keeper) => self.place_orphan(process, Some(keeper), reports),
            Standing::Unrelated | Standing::LeftOut => self.place_orphan(process, None, reports),
        };
        found.map_or(parent, Standing::Member)
    }

    /// The command of a process that has neither a member nor an agent for a parent.
    fn place_orphan(
        &mut self,
        process: &Sighting,
        keeper: Option<Identity>,
        reports: Option<&Reports<'_>>,
    ) -> Option<CommandKey> {
        let markers = &process.markers;
        let is_its = |trace: &Trace| {
            let is_in_its_session =
                |leader: &Identity| leader.pid == process.session && leader.start <= process.id.start;
            let has_its_markers = || match &markers.call {
                Some(call) if trace.call.as_ref() == Some(call) => markers.threads.contains(&trace.thread),
                _ => {
                    !markers.threads.is_empty() && trace.output.as_ref().is_some_and(|it| process.outputs.contains(it))
                }
            };
            trace.leaders.iter().any(is_in_its_session) || has_its_markers() && markers.is_within(&trace.surroundings)
        };
        if let Some((key, _)) = self.commands().find(|(_, command)| is_its(&command.trace)) {
            return Some(key);
        }
        let ran_it = |(_, agent): &(usize, &Agent)| {
            agent.process.start <= process.id.start
                && markers.threads.iter().any(|thread| agent.threads.contains(thread))
                && markers.is_within(&agent.surroundings)
                && keeper.is_none_or(|keeper| agent.keeper == Some(keeper))
        };
        let (index, _) =
            self.agents.iter().enumerate().filter(ran_it).max_by_key(|(_, agent)| agent.process.birth())?;
        self.begin_command(index, process, false, reports?)
    }

    /// A command with this process for its root, if the agent ran it. An orphan joins its call's command instead.
    fn begin_command(
        &mut self,
        agent: usize,
        process: &Sighting,
        is_below_agent: bool,
        reports: &Reports<'_>,
    ) -> Option<CommandKey> {
        let agent = &self.agents[agent];
        let marked = process.markers.threads.iter().find(|thread| agent.threads.contains(thread));
        // `env -i`, nginx and redis leave no marker. No hook or MCP server is bare, and the root of a call leads a session.
        let may_have_lost_its_marker = process.markers.is_bare && process.session == process.id.pid;
        if marked.is_none() && !may_have_lost_its_marker || process.runs(CLIENT) {
            return None;
        }
        let command_of = |id: &str| {
            let is_its = |trace: &Trace| trace.agent == agent.process && trace.call.as_deref() == Some(id);
            self.commands().find(|(_, command)| is_its(&command.trace)).map(|(key, _)| key)
        };
        let arguments = (reports.arguments_of)(process.id);
        let named = |call: &&Call| call.agent == agent.process && Some(&call.id) == process.markers.call.as_ref();
        let call = reports.calls.iter().find(named).or_else(|| {
            reports.calls.origin_of(agent.process, process.id, &arguments, |call| command_of(&call.id).is_some())
        });
        let same_call = call.and_then(|call| command_of(&call.id));
        if same_call.is_some() && !is_below_agent {
            return same_call;
        }
        let call = call.filter(|_| same_call.is_none());
        let thread: &ThreadId = call.map(|call| &call.thread).or(marked)?;
        let trace = Trace {
            agent: agent.process,
            thread: thread.clone(),
            call: call.map(|call| call.id.clone()).or(process.markers.call.clone()),
            leaders: Vec::new(),
            output: process.outputs.first().filter(|_| process.markers.call.is_none()).cloned(),
            surroundings: agent.surroundings.clone(),
        };
        let text = call.map_or_else(|| wrapper::unwrap(&arguments), |call| call.command.clone());
        let command = Command { trace, text, turn: call.and_then(|call| call.turn), is_recorded: false };
        Some(self.insert(command, &[]))
    }
}
