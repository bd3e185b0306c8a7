//! One sorting of the processes, parents first: whose each is, and of which call.

use std::collections::HashMap;

use termd_agents::{Tag, wrapper};

use super::{Agent, CLIENT, Call, Command, CommandKey, DAEMON, Evidence, KEEPER, Registry, Sighting, Standing, Trace};
use crate::Identity;
use crate::ids::ThreadId;

pub(super) struct Judge<'a> {
    registry: &'a mut Registry,
    evidence: &'a Evidence<'a>,
    by_pid: HashMap<i32, &'a Sighting>,
    standings: HashMap<Identity, Standing>,
    /// The standing of some process in each POSIX session that is not an agent's own.
    sessions: HashMap<i32, Standing>,
}

/// The calls that a process may have come from.
struct Candidates<'a> {
    calls: Vec<&'a Call>,
    /// Whether it may also have come from a call that was never reported.
    has_unknown: bool,
}

impl<'a> Judge<'a> {
    pub fn new(registry: &'a mut Registry, evidence: &'a Evidence<'a>, processes: &[&'a Sighting]) -> Self {
        let by_pid = processes.iter().map(|process| (process.id.pid, *process)).collect();
        Self { registry, evidence, by_pid, standings: HashMap::new(), sessions: HashMap::new() }
    }

    /// Returns the standings, and the processes whose tag is to be cleared.
    pub fn judge_all(mut self) -> (HashMap<Identity, Standing>, Vec<Identity>) {
        let mut processes: Vec<_> = self.by_pid.values().copied().collect();
        processes.sort_by_cached_key(|process| (process.id.start, self.depth(process), process.id.pid));
        let to_untag = self.spoil_tags(&processes);
        self.recall_sessions(&processes);
        for process in processes {
            let standing = self.judge(process);
            self.standings.insert(process.id, standing);
            self.note_session(process.session, standing);
        }
        (self.standings, to_untag)
    }

    /// A pid that has come to mean a younger process is no parent.
    fn parent_of(&self, process: &Sighting) -> Option<&'a Sighting> {
        self.by_pid.get(&process.parent).copied().filter(|parent| parent.id.start <= process.id.start)
    }

    /// How many of its ancestors were born in the same tick.
    fn depth(&self, process: &Sighting) -> usize {
        let ancestors = std::iter::successors(self.parent_of(process), |child| self.parent_of(child));
        ancestors.take(self.by_pid.len()).take_while(|ancestor| ancestor.id.start == process.id.start).count()
    }

    fn agent(&self, process: Identity) -> Option<&'a Agent> {
        self.evidence.agents.iter().find(|agent| agent.process == process)
    }

    fn is_shared(&self, process: &Sighting) -> bool {
        self.registry.never_adopt.has(&process.program)
            || process.program.is_agents_server && process.session == process.id.pid && !self.is_agents_copy(process)
    }

    /// A server's child has a session of its own a moment before its `exec`, and until then looks like another server.
    fn is_agents_copy(&self, process: &Sighting) -> bool {
        let parent = self.parent_of(process).filter(|parent| parent.program.is_agents_server);
        let agent = parent.and_then(|parent| self.agent(parent.id));
        agent.is_some_and(|agent| agent.thread_among(&process.markers.threads).is_none())
    }

    /// All that the user does in a shared program has the tag of the call that started it.
    fn spoil_tags(&mut self, processes: &[&Sighting]) -> Vec<Identity> {
        let mut to_untag = Vec::new();
        for process in processes {
            let Some(tag) = process.tag.filter(|&tag| self.evidence.agents.iter().any(|agent| agent.owns(tag))) else {
                continue;
            };
            if self.agent(process.id).is_none() && self.is_shared(process) {
                self.registry.spoiled.extend((!process.program.is_key_agent()).then_some(tag));
                to_untag.extend((self.registry.standing(process.id) != Some(Standing::LeftOut)).then_some(process.id));
            }
        }
        to_untag
    }

    /// A session's number can pass to a stranger once it is empty, so only a live process vouches for one. The exception
    /// is the oldest member of an entry: its exit is waited for, and this sorting follows at once.
    fn recall_sessions(&mut self, processes: &[&Sighting]) {
        for process in processes {
            if let Some(standing) = self.earlier_standing(process)
                && !self.is_shared(process)
            {
                self.note_session(process.session, standing);
            }
        }
        let entries = self.registry.commands().filter(|(_, command)| command.is_recorded);
        let oldest: Vec<_> = entries.filter_map(|(key, command)| Some((key, *command.members.first()?))).collect();
        for (key, leader) in oldest {
            if !self.by_pid.contains_key(&leader.pid) && self.registry.leaders.contains(&leader) {
                self.note_session(leader.pid, Standing::Member(key));
            }
        }
        self.registry.leaders = processes.iter().filter(|it| it.session == it.id.pid).map(|it| it.id).collect();
    }

    fn note_session(&mut self, session: i32, standing: Standing) {
        let tells = matches!(standing, Standing::Member(_) | Standing::Helper(_) | Standing::LeftOut);
        if tells && !self.evidence.agents.iter().any(|agent| agent.posix_session == session) {
            self.sessions.entry(session).or_insert(standing);
        }
    }

    /// The standing that a process keeps from an earlier sorting, or an earlier daemon.
    fn earlier_standing(&self, process: &Sighting) -> Option<Standing> {
        match self.registry.standing(process.id) {
            Some(Standing::Member(key)) => self.registry.command(key).map(|_| Standing::Member(key)),
            Some(kept @ (Standing::Helper(_) | Standing::LeftOut)) => Some(kept),
            Some(_) => None,
            None => self
                .evidence
                .agents
                .iter()
                .find(|agent| agent.helpers.contains(&process.id))
                .map(|it| Standing::Helper(it.process)),
        }
    }

    fn judge(&mut self, process: &'a Sighting) -> Standing {
        // What is below an agent is that agent's, even if it is part of another's command itself.
        let parent = self.parent_of(process).and_then(|parent| match self.agent(parent.id) {
            Some(_) => Some(Standing::Agent(parent.id)),
            None => self.standings.get(&parent.id).copied(),
        });
        let earlier = self.earlier_standing(process);
        let is_spoiled = process.tag.is_some_and(|tag| self.registry.spoiled.contains(&tag));
        if self.agent(process.id).is_some() {
            return self.judge_agent(process, parent, earlier);
        } else if process.program.is(KEEPER) {
            return Standing::Kept(process.id);
        } else if process.program.is(DAEMON)
            || self.is_shared(process)
            || is_spoiled && process.program.is_crash_handler()
        {
            return Standing::LeftOut;
        }
        match (parent, earlier) {
            (Some(Standing::Agent(agent) | Standing::Helper(agent)), _) => {
                self.judge_descendant(process, agent, earlier)
            }
            (Some(Standing::LeftOut), _) => Standing::LeftOut,
            (_, Some(Standing::Member(key))) | (Some(Standing::Member(key)), None | Some(Standing::Helper(_))) => {
                Standing::Member(key)
            }
            (_, Some(Standing::Helper(agent))) => {
                self.agent(agent).map_or(Standing::Unrelated, |agent| self.as_helper(process, agent))
            }
            (_, Some(earlier)) => earlier,
            (Some(Standing::Users), None) => Standing::Users,
            (Some(Standing::Kept(keeper)), None) => {
                self.judge_orphan(process, Some(keeper)).unwrap_or(Standing::Kept(keeper))
            }
            (_, None) => self.judge_orphan(process, None).unwrap_or(Standing::Unrelated),
        }
    }

    /// An agent that another's shell call has started is part of that call's command, unless it serves everybody.
    fn judge_agent(&mut self, process: &'a Sighting, parent: Option<Standing>, earlier: Option<Standing>) -> Standing {
        let member = match (parent, earlier) {
            _ if process.program.is_agents_server || self.is_shared(process) => None,
            (Some(Standing::LeftOut), _) => None,
            (_, Some(member @ Standing::Member(_))) | (Some(member @ Standing::Member(_)), _) => Some(member),
            // Its own tag has replaced the one that would tell a call's command from the user's.
            (Some(Standing::Agent(outer)), _) => Some(self.judge_descendant(process, outer, None))
                .filter(|it| matches!(it, Standing::Member(key) if self.registry.commands[key].trace.call.is_some())),
            _ => None,
        };
        member.unwrap_or(Standing::Agent(process.id))
    }

    /// Judges a child of an agent, or of one of its helpers.
    fn judge_descendant(&mut self, process: &'a Sighting, agent: Identity, earlier: Option<Standing>) -> Standing {
        let Some(agent) = self.agent(agent) else { return Standing::Unrelated };
        // Until it reported, an agent that another started was a part of that one's command, with all below it.
        if let Some(Standing::Member(key)) = earlier
            && self.registry.commands[&key].trace.agent == agent.process
        {
            return Standing::Member(key);
        }
        let (is_child, markers) = (process.parent == agent.process.pid, &process.markers);
        let is_marked = agent.thread_among(&markers.threads).is_some() || agent.has_set_shell_mark(markers);
        let has_helpers_mark = agent.thread_among(&markers.helper_of).is_some();
        if (is_marked || is_child && !has_helpers_mark)
            && let Some(key) = self.command_of(process, agent, is_child)
        {
            return Standing::Member(key);
        }
        // Some helpers start before any hook, and some get an environment of their own. The user's editor does neither.
        let is_tagged = process.tag.is_some_and(|tag| agent.owns(tag));
        let looks_like_helper = !agent.is_users_program && (!is_tagged || !agent.has_passed_environment_to(markers));
        let is_helper = !is_marked && !process.reads_terminal && (has_helpers_mark || looks_like_helper);
        if is_helper || !is_child { Standing::Helper(agent.process) } else { Standing::Users }
    }

    /// Judges a process that has neither a member nor an agent for a parent. `None` if it is no agent's.
    fn judge_orphan(&mut self, process: &'a Sighting, keeper: Option<Identity>) -> Option<Standing> {
        match self.sessions.get(&process.session).copied() {
            Some(Standing::Helper(agent)) => return Some(self.as_helper(process, self.agent(agent)?)),
            Some(standing) => return Some(standing),
            None => {}
        }
        let agent = self.agent_of_orphan(process, keeper)?;
        if agent.thread_among(&process.markers.helper_of).is_some() && !process.reads_terminal {
            return Some(self.as_helper(process, agent));
        }
        Some(self.command_of(process, agent, false).map_or(Standing::Users, Standing::Member))
    }

    /// Markers outrank the tag, since an agent that another started may have no tag of its own.
    fn agent_of_orphan(&self, process: &Sighting, keeper: Option<Identity>) -> Option<&'a Agent> {
        let markers = &process.markers;
        let named = |agent: &Agent| agent.thread_among(&markers.threads).or(agent.thread_among(&markers.helper_of));
        let could_be = |agent: &&Agent| {
            agent.process.start <= process.id.start
                && markers.is_within(&agent.surroundings)
                && keeper.is_none_or(|keeper| agent.keeper == Some(keeper))
        };
        let tagged = self.evidence.agents.iter().find(|agent| process.tag.is_some_and(|tag| agent.owns(tag)));
        // An agent that has resumed the tagged one's chat has the same thread, and did not start this process.
        let is_another = |agent: &&Agent| {
            named(agent).is_some_and(|thread| {
                tagged.is_none_or(|it| it.process.start <= agent.process.start && !it.threads.contains(thread))
            })
        };
        let marked =
            self.evidence.agents.iter().filter(could_be).filter(is_another).max_by_key(|agent| agent.process.start);
        marked.or(tagged.filter(could_be))
    }

    /// A helper counts as its agent while that lives, and is a command afterwards.
    fn as_helper(&mut self, process: &Sighting, agent: &Agent) -> Standing {
        if !agent.has_gone {
            return Standing::Helper(agent.process);
        }
        let thread = agent.thread_among(&process.markers.helper_of).or(agent.only_session()).cloned();
        let trace = Trace { agent: agent.process, thread, call: None, tag: process.tag, is_helper: true };
        self.begin_command(process, trace, None).map_or(Standing::Unrelated, Standing::Member)
    }

    /// The command of a process that descends from this agent, if it came from a shell call.
    fn command_of(&mut self, process: &'a Sighting, agent: &'a Agent, is_child: bool) -> Option<CommandKey> {
        let (markers, tag) = (&process.markers, process.tag.filter(|&tag| agent.owns(tag)));
        let marked = agent.thread_among(&markers.threads);
        let trace = |thread: Option<&ThreadId>, call: Option<&String>| Trace {
            agent: agent.process,
            thread: thread.cloned(),
            call: call.cloned(),
            tag,
            is_helper: false,
        };
        if let Some(id) = markers.call.as_ref().filter(|_| marked.is_some()) {
            return self.begin_command(process, trace(marked, Some(id)), self.evidence.calls.get(agent.process, id));
        }
        let Candidates { mut calls, mut has_unknown } = self.candidates(process, agent, tag, is_child);
        calls.retain(|call| marked.is_none_or(|thread| call.thread == *thread || call.session == *thread));
        let script = (is_child && !calls.is_empty())
            .then(|| wrapper::script(&(self.evidence.arguments_of)(process.id)))
            .flatten();
        let is_its_script =
            |call: &&Call| script.as_ref().is_some_and(|script| wrapper::is_same(script, &call.command));
        let has_known_script = calls.iter().any(is_its_script);
        if has_known_script {
            calls.retain(is_its_script);
        } else {
            // A call that was rejected stays open, and must not lend its name to another command.
            has_unknown |=
                calls.iter().any(|call| call.has_asked && !call.has_returned && (script.is_some() || !is_child));
            self.rule_out_by_tag(&mut calls, tag);
        }
        let is_from_a_call = match (marked.is_some() || agent.has_set_shell_mark(markers), tag) {
            (true, None) => true,
            (true, Some(_)) => has_unknown || !calls.is_empty(),
            (false, None) => has_known_script && markers.variables.is_empty(),
            (false, Some(tag)) => {
                self.tag_alone_adopts(process, agent, tag)
                    && (!calls.is_empty() || agent.missed(tag) && tag.begins_shell_call())
            }
        };
        match calls[..] {
            _ if !is_from_a_call => None,
            [call] if !has_unknown => {
                self.begin_command(process, trace(Some(&call.thread), Some(&call.id)), Some(call))
            }
            _ => {
                let shared_by = |part: fn(&Call) -> &ThreadId| {
                    calls
                        .first()
                        .map(|call| part(call))
                        .filter(|&first| !has_unknown && calls.iter().all(|call| part(call) == first))
                };
                let thread = shared_by(|call| &call.thread)
                    .or(shared_by(|call| &call.session))
                    .or(marked)
                    .or(agent.only_session());
                let key = self.begin_command(process, trace(thread, None), None)?;
                // It is that turn's own, or a subagent's that worked beside it.
                let mut turns = calls.iter().filter(|call| Some(&call.thread) == thread).map(|call| call.turn);
                let turn = turns.next().filter(|first| !has_unknown && turns.all(|turn| turn == *first)).flatten();
                self.registry.commands.entry(key).and_modify(|command| command.turn = turn);
                Some(key)
            }
        }
    }

    fn tag_alone_adopts(&self, process: &Sighting, agent: &Agent, tag: Tag) -> bool {
        !self.registry.spoiled.contains(&tag)
            && process.session != agent.posix_session
            // A nested agent that has not reported has put its own markers in place of this one's.
            && (!agent.has_passed_environment_to(&process.markers) || !process.markers.threads.is_empty() && process.parent != agent.process.pid)
    }

    fn candidates(&self, process: &Sighting, agent: &Agent, tag: Option<Tag>, is_child: bool) -> Candidates<'a> {
        let calls = self.evidence.calls.0.iter().filter(|call| call.agent == agent.process);
        if let Some(tag) = tag {
            return Candidates {
                calls: calls.filter(|call| call.spans_tag(tag)).collect(),
                has_unknown: agent.may_have_unreported_call(tag),
            };
        }
        // An orphan may be a late descendant of any command that is still there.
        let is_in_doubt = |command: &Command| command.trace.agent == agent.process && command.trace.call.is_none();
        Candidates {
            calls: calls
                .filter(|call| call.began_before(process) && !(is_child && call.ended_before(process)))
                .collect(),
            has_unknown: !agent.gaps.is_empty() || !is_child && self.registry.commands.values().any(is_in_doubt),
        }
    }

    /// All of one call's processes have one tag, unless it asked for permission to run again.
    fn rule_out_by_tag(&self, calls: &mut Vec<&Call>, tag: Option<Tag>) {
        let has_other_tag = |call: &Call| {
            let known =
                self.existing_command(call.agent, &call.id).and_then(|key| self.registry.commands[&key].trace.tag);
            !call.has_asked && known.zip(tag).is_some_and(|(known, tag)| known != tag)
        };
        if !calls.iter().all(|call| has_other_tag(call)) {
            calls.retain(|call| !has_other_tag(call));
        }
    }

    fn existing_command(&self, agent: Identity, call: &str) -> Option<CommandKey> {
        let mut commands = self.registry.commands();
        commands.find(|(_, it)| it.trace.agent == agent && it.trace.call.as_deref() == Some(call)).map(|(key, _)| key)
    }

    /// The command that the trace's call has already, or a new one.
    fn begin_command(&mut self, process: &Sighting, trace: Trace, call: Option<&Call>) -> Option<CommandKey> {
        if let Some(key) = trace.call.as_ref().and_then(|id| self.existing_command(trace.agent, id)) {
            return Some(key);
        } else if !self.registry.adopts || process.program.is(CLIENT) {
            return None;
        }
        let text = call
            .map_or_else(|| wrapper::unwrap(&(self.evidence.arguments_of)(process.id)), |call| call.command.clone());
        Some(self.registry.insert(Command {
            trace,
            text,
            turn: call.and_then(|call| call.turn),
            is_recorded: false,
            members: Vec::new(),
        }))
    }
}
