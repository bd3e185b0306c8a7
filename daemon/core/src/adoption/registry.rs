//! What is known of each process, and the commands that they make up.

use std::collections::{BTreeMap, HashMap, HashSet};

use termd_agents::{SharedPrograms, Tag};

use super::judge::Judge;
use super::{Agent, CLIENT, Call, Calls, Sighting, Trace};
use crate::Identity;
use crate::ids::TurnId;

/// A command's identity for as long as this daemon runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CommandKey(u64);

#[derive(Clone, Debug)]
pub struct Command {
    pub trace: Trace,
    /// The command as the model wrote it or, in doubt, its process's own command line.
    pub text: String,
    pub turn: Option<TurnId>,
    /// Whether it has become an entry.
    pub is_recorded: bool,
    /// The oldest comes first. termctl is left out, so that it can stop the command that it runs in.
    pub members: Vec<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Unrelated,
    Agent(Identity),
    /// A hook or an MCP server of that agent, which is alive.
    Helper(Identity),
    /// It was started below an agent, and outside any shell call.
    Users,
    /// This keeper, or a process of its terminal that no agent ran.
    Kept(Identity),
    /// The daemon or a shared program, or something below one.
    LeftOut,
    Member(CommandKey),
}

/// All that a sorting goes by.
pub struct Evidence<'a> {
    /// The processes born since [`Registry::since`].
    pub sightings: &'a [&'a Sighting],
    pub agents: &'a [Agent],
    pub calls: &'a Calls,
    pub arguments_of: &'a dyn Fn(Identity) -> Vec<String>,
}

#[derive(Default)]
pub struct Registry {
    /// Whether new commands are looked for.
    pub(super) adopts: bool,
    pub(super) never_adopt: SharedPrograms,
    pub(super) commands: BTreeMap<CommandKey, Command>,
    next_key: u64,
    /// A member stays one, as does a helper or what was left out, whatever becomes of its parent.
    pub(super) standings: HashMap<Identity, Standing>,
    pub(super) spoiled: HashSet<Tag>,
    /// The processes that led POSIX sessions at the last sorting.
    pub(super) leaders: HashSet<Identity>,
    clients: HashSet<Identity>,
    /// The tags that live processes have.
    carried: HashSet<Tag>,
}

impl Registry {
    pub fn new(adopts: bool, never_adopt: SharedPrograms) -> Self {
        Self { adopts, never_adopt, ..Self::default() }
    }

    /// The start time before which no process can be a command's. `None` if there is nothing to look for.
    pub fn since(&self, agents: &[Agent]) -> Option<u64> {
        let agents = agents.iter().map(|agent| agent.process);
        agents.chain(self.commands.values().map(|command| command.trace.agent)).map(|agent| agent.start).min()
    }

    pub fn commands(&self) -> impl Iterator<Item = (CommandKey, &Command)> {
        self.commands.iter().map(|(key, command)| (*key, command))
    }

    pub fn command(&self, key: CommandKey) -> Option<&Command> {
        self.commands.get(&key)
    }

    /// `None` for a process that was born since the last sorting.
    pub fn standing(&self, process: Identity) -> Option<Standing> {
        self.standings.get(&process).copied()
    }

    pub fn is_client(&self, process: Identity) -> bool {
        self.clients.contains(&process)
    }

    pub fn never_adopt(&self) -> &SharedPrograms {
        &self.never_adopt
    }

    pub fn insert(&mut self, command: Command) -> CommandKey {
        let key = CommandKey(self.next_key);
        self.next_key += 1;
        self.standings.extend(command.members.iter().map(|&id| (id, Standing::Member(key))));
        self.commands.insert(key, command);
        key
    }

    pub fn mark_recorded(&mut self, key: CommandKey) {
        self.commands.entry(key).and_modify(|command| command.is_recorded = true);
    }

    /// Forgets a command that has ended. Any process that turns up after all makes a new one.
    pub fn remove(&mut self, key: CommandKey) {
        self.commands.remove(&key);
    }

    /// Takes in a process that was found below a member.
    pub fn join(&mut self, key: CommandKey, process: Identity) {
        if let Some(command) = self.commands.get_mut(&key)
            && self.standings.insert(process, Standing::Member(key)).is_none()
        {
            command.members.push(process);
        }
    }

    /// The tags of this agent that no longer adopt anything, as far as a live process has them.
    pub fn spoiled_of(&self, agent: &Agent) -> Vec<Tag> {
        let mut tags: Vec<_> = self.spoiled.iter().copied().filter(|&tag| agent.owns(tag)).collect();
        tags.sort_by_key(|tag| tag.serial());
        tags
    }

    /// Whether a process may yet be found that came from this call, which had ended before the last sorting.
    pub fn needs(&self, call: &Call, agent: &Agent) -> bool {
        self.carried.iter().any(|&tag| agent.owns(tag) && call.spans_tag(tag))
            || self.commands.values().any(|it| it.trace.agent == call.agent && it.trace.call.as_ref() == Some(&call.id))
    }

    /// Gives each process its standing. Returns the shared programs that have a tag of some call, which is to be cleared.
    pub fn sort(&mut self, evidence: &Evidence<'_>) -> Vec<Identity> {
        let own: Vec<_> = evidence.sightings.iter().copied().filter(|process| process.is_own).collect();
        self.carried = own.iter().filter_map(|process| process.tag).collect();
        self.clients = own.iter().filter(|process| process.program.is(CLIENT)).map(|process| process.id).collect();
        self.spoiled.extend(evidence.agents.iter().flat_map(|agent| &agent.spoiled));
        self.spoiled
            .retain(|tag| self.carried.contains(tag) || evidence.agents.iter().any(|agent| agent.tag == Some(*tag)));
        let (standings, to_untag) = Judge::new(self, evidence, &own).judge_all();

        self.commands.values_mut().for_each(|command| command.members.clear());
        for (&process, standing) in standings.iter().filter(|(process, _)| !self.clients.contains(process)) {
            if let Standing::Member(key) = standing
                && let Some(command) = self.commands.get_mut(key)
            {
                command.members.push(process);
            }
        }
        self.commands.values_mut().for_each(|command| command.members.sort_by_key(|id| id.birth()));
        self.commands.retain(|_, command| command.is_recorded || !command.members.is_empty());
        self.standings = standings;
        to_untag
    }
}
