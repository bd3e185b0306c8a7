//! Keeping the registry of agents' commands up to date with the census. Most of these calls block.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use termd_core::Identity;
use termd_core::adoption::{Agent, Calls, CommandKey, Evidence, Registry, Sighting, Standing};
use termd_core::ids::TerminalId;

use super::members::{Source, Verdict, Walk};
use super::ports::Listener;
use super::{Process, ProcessTable, system};

/// While no process is born, a census serves the listings of all entries for this long.
const CENSUS_LIFE: Duration = Duration::from_millis(50);

pub struct Tracker {
    table: &'static dyn ProcessTable,
    sorted: Mutex<Sorted>,
    /// What hooks have told. This is never locked for long.
    told: Mutex<(Arc<Vec<Agent>>, Arc<Calls>)>,
    /// The terminals below whose keepers a command has been adopted.
    hosts: Mutex<HashSet<TerminalId>>,
}

pub struct Sorted {
    pub registry: Registry,
    pub sightings: HashMap<Identity, Arc<Sighting>>,
    /// When the last census began, and the count of births before it and before the one before.
    census: Option<Instant>,
    births: [Option<u64>; 2],
}

/// The processes of one adopted command.
pub struct CommandMembers {
    tracker: Arc<Tracker>,
    key: CommandKey,
}

/// Leaves the processes of adopted commands out of the terminal that their agent runs in, so that each process is
/// counted, frozen and signalled by one terminal only.
pub struct Ceding {
    tracker: Arc<Tracker>,
    host: TerminalId,
    /// The pids that the present listing has ceded, unless the terminal has never had a command adopted.
    ceded: Option<HashSet<i32>>,
}

impl Tracker {
    pub fn new(table: &'static dyn ProcessTable, registry: Registry, agents: Arc<Vec<Agent>>, calls: Calls) -> Self {
        let sorted = Sorted { registry, sightings: HashMap::new(), census: None, births: [None; 2] };
        Self { table, sorted: Mutex::new(sorted), told: Mutex::new((agents, Arc::new(calls))), hosts: Mutex::default() }
    }

    pub fn calls(&self) -> Arc<Calls> {
        self.told.lock().1.clone()
    }

    /// Takes in what hooks have told. This does not block.
    pub fn tell(&self, agents: Arc<Vec<Agent>>, change_calls: impl FnOnce(&mut Calls)) {
        let mut told = self.told.lock();
        told.0 = agents;
        change_calls(Arc::make_mut(&mut told.1));
    }

    pub fn sorted(&self) -> MutexGuard<'_, Sorted> {
        self.sorted.lock()
    }

    /// Takes a census, and sorts it.
    pub fn refresh(&self) -> MutexGuard<'_, Sorted> {
        let mut sorted = self.sorted();
        self.sort(&mut sorted);
        sorted
    }

    /// As `refresh`, unless that could find no new process. A pid is given out a moment before its process shows, so the
    /// count must have stood still through two censuses.
    fn catch_up(&self) -> MutexGuard<'_, Sorted> {
        let (asked, mut sorted) = (Instant::now(), self.sorted());
        let is_still = |began: Instant| {
            began.elapsed() < CENSUS_LIFE && self.table.births().is_some_and(|now| sorted.births == [Some(now); 2])
        };
        if !sorted.census.is_some_and(|began| began > asked || is_still(began)) {
            self.sort(&mut sorted);
        }
        sorted
    }

    fn sort(&self, sorted: &mut Sorted) {
        (sorted.census, sorted.births) = (Some(Instant::now()), [self.table.births(), sorted.births[0]]);
        let agents = self.told.lock().0.clone();
        let sightings = sorted.registry.since(&agents).map(|since| self.table.census(since)).unwrap_or_default();
        // A call is told of before its command starts, so these cover all that the census has.
        let (agents, calls) = self.told.lock().clone();
        let (all, arguments_of) =
            (Vec::from_iter(sightings.iter().map(Arc::as_ref)), |id: Identity| self.table.arguments(id.pid));
        for process in sorted.registry.sort(&Evidence {
            sightings: &all,
            agents: &agents,
            calls: &calls,
            arguments_of: &arguments_of,
        }) {
            self.table.clear_tag(process);
        }
        sorted.sightings = sightings.into_iter().map(|sighting| (sighting.id, sighting)).collect();
    }

    /// Has the next census read a command's oldest process again if that has changed. A census takes one that has
    /// exited for alive until its parent has reaped it.
    pub fn check_oldest(&self, sorted: &Sorted, members: &[Identity]) {
        for &member in members {
            if let Some(oldest) = self.table.current(member) {
                self.note_name(sorted, &oldest);
                return;
            }
            self.table.forget(member.pid);
        }
    }

    /// Has a process read again if it has become another program, as a shell does with its last command. Returns whether it has.
    fn note_name(&self, sorted: &Sorted, process: &Process) -> bool {
        let has_changed = sorted.sightings.get(&process.id).is_some_and(|seen| seen.name != process.name);
        if has_changed {
            self.table.forget(process.pid());
        }
        has_changed
    }

    pub fn members_of(self: &Arc<Self>, key: CommandKey) -> CommandMembers {
        CommandMembers { tracker: self.clone(), key }
    }

    pub fn ceding(self: &Arc<Self>, host: TerminalId) -> Ceding {
        Ceding { tracker: self.clone(), host, ceded: None }
    }

    pub fn note_host(&self, host: &TerminalId) {
        self.hosts.lock().insert(host.clone());
    }

    /// The sockets that commands listen on in network namespaces of their own, which the daemon's list lacks.
    pub fn isolated_listeners(&self) -> Vec<Listener> {
        let (sorted, mut networks) = (self.catch_up(), HashMap::<_, Vec<_>>::new());
        for sighting in sorted.sightings.values() {
            if let (Some(network), Some(Standing::Member(_))) =
                (sighting.network, sorted.registry.standing(sighting.id))
            {
                networks.entry(network).or_default().push(sighting.clone());
            }
        }
        drop(sorted);
        let listeners = |processes: Vec<Arc<Sighting>>| {
            let mut listeners = processes.iter().find_map(|it| system::listening_beside(it.id.pid)).unwrap_or_default();
            for proxy in processes.iter().filter(|process| is_sandbox_proxy(process)) {
                let sockets = system::sockets_of(proxy.id.pid, &listeners).unwrap_or_default();
                listeners.retain(|listener| !sockets.contains(&listener.socket));
            }
            listeners
        };
        networks.into_values().flat_map(listeners).collect()
    }
}

fn is_sandbox_proxy(process: &Sighting) -> bool {
    termd_agents::all()
        .iter()
        .filter_map(|profile| profile.processes.sandbox_proxy.as_ref())
        .any(|proxy| process.program.is(proxy))
}

impl Source for CommandMembers {
    fn begin(&mut self, walk: &mut Walk) {
        let members = self.tracker.catch_up().registry.command(self.key).map(|command| command.members.clone());
        walk.roots
            .extend(members.into_iter().flatten().filter(|&id| walk.table.current(id).is_some()).map(|id| id.pid));
    }

    fn judge(&mut self, process: &Process, walk: &mut Walk) -> Verdict {
        let mut sorted = self.tracker.sorted();
        if self.tracker.note_name(&sorted, process) {
            self.tracker.sort(&mut sorted);
        }
        match sorted.registry.standing(process.id) {
            Some(Standing::Member(key)) if key == self.key && sorted.registry.is_client(process.id) => {
                Verdict::PassedOver
            }
            Some(Standing::Member(key)) if key == self.key => Verdict::Member,
            None if !sorted.registry.never_adopt().is_server(&walk.table.program(process)) => {
                sorted.registry.join(self.key, process.id);
                Verdict::Member
            }
            Some(_) | None => {
                let is_server = sorted
                    .sightings
                    .get(&process.id)
                    .is_none_or(|it| sorted.registry.never_adopt().is_server(&it.program));
                walk.listing.servers.extend(is_server.then(|| process.clone()));
                Verdict::Fence
            }
        }
    }
}

impl Source for Ceding {
    fn begin(&mut self, _: &mut Walk) {
        let has_guests = self.tracker.hosts.lock().contains(&self.host);
        self.ceded = has_guests.then(HashSet::new);
        if has_guests {
            drop(self.tracker.catch_up());
        }
    }

    fn judge(&mut self, process: &Process, _: &mut Walk) -> Verdict {
        let Some(ceded) = &mut self.ceded else { return Verdict::Member };
        let registry = &self.tracker.sorted().registry;
        let is_ceded = match registry.standing(process.id) {
            Some(Standing::Member(key)) => {
                registry.command(key).is_some_and(|it| it.is_recorded) && !registry.is_client(process.id)
            }
            Some(_) => false,
            // It was born since the census.
            None => ceded.contains(&process.parent),
        };
        ceded.extend(is_ceded.then_some(process.pid()));
        if is_ceded { Verdict::PassedOver } else { Verdict::Member }
    }
}

impl Drop for Ceding {
    fn drop(&mut self) {
        self.tracker.hosts.lock().remove(&self.host);
    }
}
