//! Keeping the registry of agents' commands up to date with the census. These calls block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::ports::Listener;
use super::{Process, Search, census, patient, system};
use crate::model::Identity;
use crate::model::adoption::{Calls, CommandKey, Registry, Reports, Sighting};

/// Claude Code's sandbox runs this as its way out to the network. Its ports are not the command's.
const SANDBOX_PROXY: &str = "socat";

pub struct Tracker {
    registry: Mutex<Registry>,
}

/// The processes that the terminal in which an agent runs leaves to that agent's entries.
#[derive(Default)]
pub struct Ceded {
    members: HashSet<i32>,
    fences: HashSet<i32>,
}

impl Tracker {
    pub fn new(never_adopt: Vec<String>) -> Self {
        Self { registry: Mutex::new(Registry::new(never_adopt)) }
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock()
    }

    /// Finds the new members of known commands and, given the calls, new commands. Returns what it has seen too.
    pub fn refresh(&self, calls: Option<&Calls>) -> (MutexGuard<'_, Registry>, Vec<Arc<Sighting>>) {
        let mut registry = self.registry();
        let sightings = registry.since().map(census::take).unwrap_or_default();
        let arguments_of = |process: Identity| {
            let words = patient::map(vec![process.pid], system::whole_arguments).pop().flatten().unwrap_or_default();
            words.iter().map(|word| word.lossy()).collect()
        };
        let reports = calls.map(|calls| Reports { calls, arguments_of: &arguments_of });
        registry.sort(&sightings.iter().map(Arc::as_ref).collect::<Vec<_>>(), reports.as_ref());
        (registry, sightings)
    }

    /// Where a listing of one command begins and ends.
    pub(super) fn search(&self, key: CommandKey) -> Search {
        let (registry, _) = self.refresh(None);
        let mut members = registry.members();
        let seen = members.remove(&key).unwrap_or_default().into_iter().collect();
        let fences =
            registry.fences().iter().copied().chain(members.values().flatten().map(|other| other.pid)).collect();
        Search { seen, fences, protected: registry.clients().clone(), ..Search::default() }
    }

    pub(super) fn confirm(&self, key: CommandKey, process: &Process) -> bool {
        self.registry().confirm(key, process.id, &process.name, process.session)
    }

    pub(super) fn ceded(&self) -> Ceded {
        let (registry, _) = self.refresh(None);
        let mut members = registry.members();
        let recorded = registry.commands().filter(|(_, command)| command.is_recorded);
        let members = recorded.filter_map(|(key, _)| members.remove(&key)).flatten().map(|id| id.pid).collect();
        Ceded { members, fences: registry.fences() | registry.clients() }
    }

    /// The sockets that commands listen on in network namespaces of their own, which the daemon's list lacks.
    pub fn isolated_listeners(&self) -> Vec<Listener> {
        let (registry, sightings) = self.refresh(None);
        let members: HashSet<_> = registry.members().into_values().flatten().collect();
        drop(registry);
        let mut networks = HashMap::<_, Vec<&Sighting>>::new();
        for sighting in sightings.iter().filter(|sighting| members.contains(&sighting.id)) {
            sighting.network.into_iter().for_each(|network| networks.entry(network).or_default().push(sighting));
        }
        let listeners = |processes: Vec<&Sighting>| {
            let mut listeners = processes.iter().find_map(|it| system::listening_beside(it.id.pid)).unwrap_or_default();
            for proxy in processes.iter().filter(|process| process.runs(SANDBOX_PROXY)) {
                let sockets = system::sockets_of(proxy.id.pid, &listeners).unwrap_or_default();
                listeners.retain(|listener| !sockets.contains(&listener.socket));
            }
            listeners
        };
        networks.into_values().flat_map(listeners).collect()
    }
}

impl Ceded {
    /// Parents must be asked about before their children, which may have been born since the census.
    pub(super) fn takes(&mut self, process: &Process) -> bool {
        let is_newborn = self.members.contains(&process.parent) && !self.fences.contains(&process.pid());
        self.members.extend(is_newborn.then_some(process.pid()));
        self.members.contains(&process.pid())
    }
}
