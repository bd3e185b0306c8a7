//! Sampling groups of processes again and again.
//!
//! A process that has not run has forked nothing and allocated nothing. So a group whose CPU clocks stand still is not read again.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use termd_core::Identity;
use termd_core::usage::{self, Reading, Readings};
use termd_core::views::Usage;

use super::groups::{Group, Owner};
use crate::process::{self, Process, bounded};
use crate::supervisor::Settings;
use crate::supervisor::tasks::blocking;

/// Others can change a process's share of its pages, so everything is read again after about this long.
const STALE: Duration = Duration::from_secs(15);
/// Its share is read again sooner if its resident size has changed by one part in this many.
const NOTABLE: u64 = 64;

pub(super) struct Meter {
    settings: &'static Settings,
    groups: HashMap<Owner, Listed>,
    readings: Readings,
    /// Each process's share of memory, and its resident size when that was read.
    shares: HashMap<Identity, (u64, u64)>,
    /// The cores that each process kept busy, from the second sample on.
    loads: Option<HashMap<Identity, f64>>,
    sampled_at: Option<Instant>,
}

struct Listed {
    members: Vec<Identity>,
    reaper: Option<Identity>,
    stale_at: Instant,
}

impl Meter {
    pub fn new(settings: &'static Settings) -> Self {
        Self {
            settings,
            groups: HashMap::new(),
            readings: Readings::new(),
            shares: HashMap::new(),
            loads: None,
            sampled_at: None,
        }
    }

    pub async fn sample(mut self, groups: Vec<Group>) -> Self {
        blocking(move || {
            self.read(&groups);
            self
        })
        .await
    }

    /// Terminals come before programs, which leave out what entries have.
    fn read(&mut self, groups: &[Group]) {
        let (now, before, mut old) =
            (Instant::now(), std::mem::take(&mut self.readings), std::mem::take(&mut self.groups));
        let programs = groups
            .iter()
            .filter_map(|it| if let Group::Program { process, .. } = it { Some(process.pid) } else { None });
        let mut others: HashSet<_> = programs.chain([process::own_pid()]).collect();
        let has_new_entry = groups.iter().any(|group| group.is_entry() && !old.contains_key(&group.owner()));
        let mut unweighed = Vec::new();
        for group in groups {
            let last = old.remove(&group.owner()).filter(|last| now < last.stale_at && !has_new_entry);
            let listed = match last {
                Some(last) if last.is_still(&before) => {
                    self.readings.extend(last.processes().map(|id| (id, before[&id])));
                    last
                }
                last => self.list(group, &others, last, &mut unweighed),
            };
            others.extend(listed.members.iter().map(|id| id.pid).filter(|_| group.is_entry()));
            self.groups.insert(group.owner(), listed);
        }
        self.weigh(unweighed);
        if let Some(period) = self.sampled_at.replace(now).map(|last| now - last) {
            let spent = usage::spent(&before, &self.readings, |id| process::age(id) < period + now.elapsed());
            self.loads = Some(spent.into_iter().map(|(id, time)| (id, time.div_duration_f64(period))).collect());
        }
    }

    /// Reads a group's processes, and adds to `unweighed` those whose memory is to be read too.
    fn list(
        &mut self,
        group: &Group,
        others: &HashSet<i32>,
        last: Option<Listed>,
        unweighed: &mut Vec<Identity>,
    ) -> Listed {
        let read = |process: &Process| Some((process.id, process::usage::read(process)?));
        let members: Vec<_> = group.list(self.settings, others).iter().filter_map(read).collect();
        let reaper = group.reaper().and_then(|id| read(&self.settings.processes.current(id)?));
        // A fork or an exit changes how pages are shared. A build does both all the time, and mostly keeps its number.
        let last = last.filter(|last| last.members.len() == members.len());
        let is_weighed = |(id, reading): &&(Identity, Reading)| {
            last.is_some()
                && self.shares.get(id).is_some_and(|(_, then)| then.abs_diff(reading.resident_bytes) <= then / NOTABLE)
        };
        unweighed.extend(members.iter().filter(|member| !is_weighed(member)).map(|(id, _)| *id));
        // Groups that were first read together must not all go stale together.
        let stale_at = last.map_or(Instant::now() + STALE.mul_f64(0.5 + fastrand::f64()), |last| last.stale_at);
        let listed =
            Listed { members: members.iter().map(|(id, _)| *id).collect(), reaper: reaper.map(|(id, _)| id), stale_at };
        self.readings.extend(members.into_iter().chain(reaper));
        listed
    }

    fn weigh(&mut self, processes: Vec<Identity>) {
        self.shares.retain(|id, _| self.readings.contains_key(id));
        if processes.is_empty() {
            return;
        }
        let shares = bounded::map(processes.clone(), |id| process::usage::memory_share(id.pid));
        for (id, share) in processes.into_iter().zip(shares) {
            let resident = self.readings[&id].resident_bytes;
            self.shares.insert(id, (share.unwrap_or(resident), resident));
        }
    }

    pub fn has_cpu(&self) -> bool {
        self.loads.is_some()
    }

    pub fn members(&self, owner: &Owner) -> &[Identity] {
        self.groups.get(owner).map_or(&[], |listed| &listed.members)
    }

    /// What these use together, each process once. `None` if none of them has been sampled.
    pub fn total<'a>(&self, owners: impl IntoIterator<Item = &'a Owner>) -> Option<Usage> {
        let groups: Vec<_> = owners.into_iter().filter_map(|owner| self.groups.get(owner)).collect();
        let members: HashSet<_> = groups.iter().flat_map(|listed| &listed.members).collect();
        let cores = |loads: &HashMap<Identity, f64>| {
            let reapers = groups.iter().filter_map(|listed| listed.reaper.as_ref());
            members.iter().copied().chain(reapers).filter_map(|id| loads.get(id)).fold(0.0, |sum, load| sum + load)
        };
        (!groups.is_empty()).then(|| Usage {
            cpu_percent: self.loads.as_ref().map(|loads| (cores(loads) * 1000.0).round() / 10.0),
            memory_bytes: members.iter().filter_map(|id| self.shares.get(id)).map(|(share, _)| share).sum(),
        })
    }
}

impl Listed {
    fn processes(&self) -> impl Iterator<Item = Identity> {
        self.members.iter().copied().chain(self.reaper)
    }

    fn is_still(&self, readings: &Readings) -> bool {
        let has_not_run =
            |id: Identity| readings.get(&id).is_some_and(|it| process::usage::cpu_clock(id.pid) == Some(it.own));
        !self.members.is_empty() && self.processes().all(has_not_run)
    }
}
