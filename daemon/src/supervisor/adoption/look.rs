//! One look: finding agents' new commands, and bringing the records of known ones up to date.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Adoption;
use crate::model::adoption::{Agent, Calls, Command, CommandKey};
use crate::model::{Identity, OsText, limits};
use crate::process::{self, tracker::Tracker};
use crate::supervisor::tasks::{best_effort, blocking};

/// A call waits no longer than this for a look, which then goes on without it.
const PATIENCE: Duration = Duration::from_secs(2);

/// A command with the processes that it has now, the oldest first.
pub(super) struct Found {
    pub key: CommandKey,
    pub command: Command,
    pub members: Vec<Identity>,
    /// Of a new one.
    pub cwd: Option<OsText>,
}

#[derive(Default)]
struct Findings {
    commands: Vec<Found>,
    departed_agents: Vec<Identity>,
    has_isolated: bool,
}

impl Adoption {
    /// Adopts what agents have started since the last look. With no agent and no entry it costs nothing.
    pub async fn look(&'static self) {
        if !self.state.read().agents().is_empty() || !self.entries.lock().is_empty() {
            let _ = tokio::time::timeout(PATIENCE, tokio::spawn(self.look_in_turn())).await;
        }
    }

    pub(super) async fn look_in_turn(&'static self) {
        let _turn = self.looking.lock().await;
        let agents = self.state.read().agents().clone();
        let calls = self.state.settings().config.adopt.then(|| self.calls.lock().clone());
        let findings = blocking(move || survey(&self.tracker, &agents, calls.as_ref())).await;
        self.has_isolated.store(findings.has_isolated, Ordering::Relaxed);

        let (known, new): (Vec<_>, Vec<_>) = findings.commands.into_iter().partition(|it| it.command.is_recorded);
        let recorded: Vec<_> = new.into_iter().filter_map(|found| best_effort(self.record_entry(found))).collect();
        let entries = self.entries.lock().clone();
        self.state.record(|change| {
            for (id, entry) in &entries {
                let Some(found) = known.iter().find(|found| found.key == entry.key) else { continue };
                let members = &found.members[..found.members.len().min(limits::STORED_MEMBERS)];
                let stored = change.live(id).and_then(|live| live.record().adopted.as_ref());
                if stored.is_some_and(|it| it.members != members || it.trace != found.command.trace)
                    && let Some(adopted) = change.record_mut(id).and_then(|record| record.adopted.as_mut())
                {
                    (adopted.members, adopted.trace) = (members.into(), found.command.trace.clone());
                }
            }
            // What they left has been adopted just now.
            for &agent in &findings.departed_agents {
                best_effort(change.forget_agent(agent));
            }
        });
        if !recorded.is_empty() {
            // Before the next look, and before whoever asked for this one signals anything.
            blocking(move || recorded.into_iter().for_each(|key| self.tracker.registry().mark_recorded(key))).await;
        }
    }
}

fn survey(tracker: &Tracker, agents: &[Agent], calls: Option<&Calls>) -> Findings {
    // Asked first, so that the census has all that they started.
    let departed_agents = agents.iter().map(|it| it.process).filter(|&it| process::current(it).is_none()).collect();
    tracker.registry().agents = agents.into();
    let (mut registry, sightings) = tracker.refresh(calls);
    let mut members = registry.members();
    let all: HashSet<_> = members.values().flatten().collect();
    let has_isolated = sightings.iter().any(|sighting| sighting.network.is_some() && all.contains(&sighting.id));

    let mut findings = Findings { departed_agents, has_isolated, ..Findings::default() };
    for (key, command) in registry.commands().map(|(key, command)| (key, command.clone())).collect::<Vec<_>>() {
        let mut found = Found { key, members: members.remove(&key).unwrap_or_default(), cwd: None, command };
        if !found.command.is_recorded {
            found.members.retain(|&member| process::current(member).is_some());
            let Some(root) = found.members.first() else {
                registry.remove(key);
                continue;
            };
            found.cwd = process::cwd(root.pid).map(Into::into);
        }
        findings.commands.push(found);
    }
    findings
}
