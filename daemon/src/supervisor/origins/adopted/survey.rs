//! A survey: finding agents' new commands, and bringing the records of known ones up to date.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use termd_agents::Tag;
use termd_core::adoption::{Agent, Call, Calls, Command, CommandKey, Standing, Trace};
use termd_core::ids::TerminalId;
use termd_core::terminal::TerminalEvent;
use termd_core::{Holder, Identity, OsText, limits};
use termd_proto::Error;

use super::Adoption;
use crate::process;
use crate::process::members::Cgroup;
use crate::process::tracker::Sorted;
use crate::supervisor::Settings;
use crate::supervisor::checkouts::{SHORT_TIMEOUT, workspace};
use crate::supervisor::state::{Change, State};
use crate::supervisor::tasks::{best_effort, blocking};

/// A call waits no longer than this for a survey, which then goes on without it.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Most helpers end by themselves within this time of their agent's exit.
const HELPERS_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Found {
    pub key: CommandKey,
    pub command: Command,
    /// The folder of its oldest process that is no shell. A shell may not have come to its `cd` yet.
    pub cwd: Option<OsText>,
    /// The workspace of that folder, if it is new.
    pub workspace: Option<OsText>,
    /// The rest is read for a new command only.
    pub age: Duration,
    pub is_in_a_terminals_cgroup: bool,
}

struct Findings {
    commands: Vec<Found>,
    /// What has been found of each agent: its helpers and its spoiled tags.
    agents: Vec<(Identity, Vec<Identity>, Vec<Tag>)>,
    needless_calls: Vec<Call>,
}

impl Adoption {
    /// Adopts what agents have started since the last survey. With no agent and no entry it costs nothing.
    pub async fn find_new(&'static self) {
        if !self.state.read().agents().is_empty() || !self.entries.lock().is_empty() {
            let _ = tokio::time::timeout(TIMEOUT, tokio::spawn(self.survey())).await;
        }
    }

    /// The hook does not wait for this: whoever asks next makes a survey of their own.
    pub(super) fn survey_soon(&'static self) {
        if !self.is_survey_queued.swap(true, Ordering::Relaxed) {
            tokio::spawn(self.survey());
        }
    }

    /// Makes a survey after each agent's exit, so that its leftovers are marked. It never returns.
    pub(super) async fn watch_agents(&'static self) {
        loop {
            let has_exited = |state: &State| {
                state.agents().iter().any(|it| !it.has_gone && !state.is_alive(&Holder::Process(it.process)))
            };
            let _ = self.state.until(|state| Ok(has_exited(state).then_some(()))).await;
            tokio::time::sleep(HELPERS_GRACE).await;
            self.survey().await;
        }
    }

    async fn survey(&'static self) {
        let _turn = self.surveying.lock().await;
        self.is_survey_queued.store(false, Ordering::Relaxed);
        self.note_exits().await;
        let (agents, calls) = (self.state.read().agents().clone(), self.tracker.calls());
        let mut findings = blocking(move || self.examine(&agents, &calls)).await;
        for found in &mut findings.commands {
            found.workspace = self.workspace_of(found).await;
        }
        let (known, new): (Vec<_>, Vec<_>) = findings.commands.into_iter().partition(|it| it.command.is_recorded);
        let in_use: HashSet<_> = known.iter().chain(&new).map(|found| found.command.trace.agent).collect();
        let recorded: Vec<_> = new.into_iter().filter_map(|found| best_effort(self.record_entry(found))).collect();
        let entries = self.entries.lock().clone();
        let agents = self.state.update_always(|change| {
            for found in known {
                if let Some(entry) = entries.get(&found.key) {
                    update_entry(change, &entry.id, found);
                }
            }
            for (process, helpers, spoiled) in findings.agents {
                let Some(old) = change.agent(process) else { continue };
                if old.has_gone && !in_use.contains(&process) {
                    best_effort(change.forget_agent(process));
                } else if (&old.helpers, &old.spoiled) != (&helpers, &spoiled) {
                    let agent = Agent { helpers, spoiled, ..old.clone() };
                    best_effort(change.put_agent(agent));
                }
            }
            findings.needless_calls.iter().for_each(|call| _ = best_effort(change.forget_call(call)));
            change.agents().clone()
        });
        self.tracker.tell(agents.clone(), |calls| {
            calls.0.retain(|call| {
                agents.iter().any(|it| it.process == call.agent) && !findings.needless_calls.contains(call)
            });
        });
        if !recorded.is_empty() {
            // This comes before the next survey, and before whoever asked for this one signals anything.
            let mark = move |key| self.tracker.sorted().registry.mark_recorded(key);
            let keys: Vec<_> = recorded.iter().map(|(key, _)| *key).collect();
            blocking(move || keys.into_iter().for_each(mark)).await;
            recorded.into_iter().for_each(|(key, handle)| self.follow(handle, key));
        }
    }

    /// This comes before the census, so that the census has all that such an agent started.
    async fn note_exits(&'static self) {
        let (agents, table) = (self.state.read().agents().clone(), self.state.processes());
        let find_gone = move || {
            agents
                .iter()
                .filter(|it| !it.has_gone && table.current(it.process).is_none())
                .map(|it| it.process)
                .collect()
        };
        let gone: Vec<_> = blocking(find_gone).await;
        for process in gone {
            self.state.update_always(|change| {
                if let Some(agent) = change.agent(process).cloned() {
                    best_effort(change.put_agent(Agent { has_gone: true, ..agent }));
                }
            });
            self.tracker.tell(self.state.read().agents().clone(), |_| {});
        }
    }

    fn examine(&self, agents: &[Agent], calls: &Calls) -> Findings {
        let (settings, sorted) = (self.state.settings(), self.tracker.sorted());
        sorted.registry.commands().for_each(|(_, command)| self.tracker.check_oldest(&sorted, &command.members));
        drop(sorted);
        let sorted = self.tracker.refresh();
        let members = sorted.registry.commands().flat_map(|(_, command)| &command.members);
        self.has_isolated
            .store(members.filter_map(|id| sorted.sightings.get(id)).any(|it| it.network.is_some()), Ordering::Relaxed);
        let commands =
            sorted.registry.commands().filter_map(|(key, command)| describe(settings, &sorted, key, command)).collect();
        let is_needed = |call: &Call| {
            call.is_open() || agents.iter().any(|it| it.process == call.agent && sorted.registry.needs(call, it))
        };
        let mut helpers = helpers_by_agent(&sorted);
        Findings {
            commands,
            agents: agents
                .iter()
                .map(|it| (it.process, helpers.remove(&it.process).unwrap_or_default(), sorted.registry.spoiled_of(it)))
                .collect(),
            needless_calls: calls.0.iter().filter(|call| !is_needed(call)).cloned().collect(),
        }
    }

    /// `None` if the command's folder is the one that it had, or says nothing of its workspace.
    async fn workspace_of(&self, found: &Found) -> Option<OsText> {
        let cwd = found.cwd.clone()?;
        if let Some(entry) = self.entries.lock().get_mut(&found.key)
            && entry.cwd.replace(cwd.clone()).as_ref() == Some(&cwd)
        {
            return None;
        }
        let home = found
            .command
            .trace
            .thread
            .as_ref()
            .and_then(|id| self.state.read().store().thread(id).ok()?)
            .map(|it| it.workspace);
        if home.as_ref() == Some(&cwd) {
            return home;
        }
        let paths = vec![cwd.clone()];
        let find = move || {
            if !cwd.path().is_dir() {
                return Err(Error::not_found("the folder has been deleted"));
            }
            let found =
                home.as_ref().map_or_else(|| workspace::repository(&cwd), |home| workspace::of_command(&cwd, home));
            Ok((found.ok_or_else(|| Error::not_found("the folder is in no checkout"))?, ()))
        };
        Some(self.checkouts.find(paths, SHORT_TIMEOUT, find).await.ok()?.0)
    }
}

/// `None` for a new command that has ended already.
fn describe(settings: &Settings, sorted: &Sorted, key: CommandKey, command: &Command) -> Option<Found> {
    let (table, mut command) = (settings.processes, command.clone());
    let (mut age, mut is_in_a_terminals_cgroup) = (Duration::ZERO, false);
    if !command.is_recorded {
        command.members.retain(|&member| table.current(member).is_some());
        let root = *command.members.first()?;
        age = process::age(root);
        is_in_a_terminals_cgroup = settings
            .cgroups
            .as_ref()
            .is_some_and(|base| Cgroup::of(root.pid).is_some_and(|it| it.is_terminals_in(base)));
    }
    let is_shell =
        |id: &&Identity| sorted.sightings.get(id).is_some_and(|it| termd_agents::SHELLS.contains(&it.name.as_str()));
    let cwd =
        command.members.iter().find(|id| !is_shell(id)).or(command.members.first()).and_then(|id| table.cwd(id.pid));
    Some(Found { key, command, cwd, workspace: None, age, is_in_a_terminals_cgroup })
}

fn helpers_by_agent(sorted: &Sorted) -> HashMap<Identity, Vec<Identity>> {
    let mut helpers = HashMap::<_, Vec<_>>::new();
    for &process in sorted.sightings.keys().filter(|&&process| !sorted.registry.is_client(process)) {
        if let Some(Standing::Helper(agent)) = sorted.registry.standing(process) {
            helpers.entry(agent).or_default().push(process);
        }
    }
    for own in helpers.values_mut() {
        own.sort_by_key(|id| id.birth());
        own.truncate(limits::STORED_HELPERS);
    }
    helpers
}

/// Whether what a command's agent or chat has left is a leftover by now.
pub(super) fn is_orphaned(state: &State, trace: &Trace) -> bool {
    let session = || Some(state.session_of(trace.thread.as_ref()?));
    state
        .agent(trace.agent)
        .is_none_or(|agent| agent.has_left(if agent.ended_sessions.is_empty() { None } else { session() }.as_ref()))
}

/// The terminal that shows the chat for which a shared server ran a command.
pub(super) fn window_of(state: &State, trace: &Trace) -> Option<TerminalId> {
    let agent = state.agent(trace.agent).filter(|agent| !agent.windows.is_empty())?;
    agent.window_of(&state.session_of(trace.thread.as_ref()?))?.terminal.clone()
}

fn update_entry(change: &mut Change<'_>, id: &TerminalId, found: Found) {
    let Some(live) = change.live(id) else { return };
    let (Some(adopted), mut members) = (live.record().adopted(), found.command.members) else { return };
    members.truncate(limits::STORED_MEMBERS);
    let (is_orphaned, workspace) =
        (is_orphaned(change, &adopted.trace), found.workspace.unwrap_or(live.record().workspace.clone()));
    let window = window_of(change, &adopted.trace);
    if (&adopted.members, adopted.is_orphaned, &adopted.window, &live.record().workspace)
        == (&members, is_orphaned, &window, &workspace)
    {
        return;
    }
    if members.is_empty() {
        // Its last member may have become a shared program, whose exit is still being waited for.
        let handle = live.handle().clone();
        change.afterwards(move || drop(tokio::spawn(async move { handle.list_members().await })));
    }
    let checkout = change.checkout(&workspace).cloned().unwrap_or_default();
    change.apply(id, TerminalEvent::Traced { members, is_orphaned, window, workspace });
    if let Some(transient) = change.transient_mut(id) {
        transient.checkout = checkout;
    }
}
