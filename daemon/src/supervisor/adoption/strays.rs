//! This user's process trees outside every terminal that listen on a port or carry an agent's marker.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Adoption;
use crate::clock;
use crate::model::adoption::{CLIENT, DAEMON, KEEPER, Sighting};
use crate::model::ids::ThreadId;
use crate::model::time::Moment;
use crate::model::{OsText, limits};
use crate::process::{self, Process, census, patient, ports};
use crate::supervisor::tasks::blocking;

pub struct Stray {
    pub pid: i32,
    pub command: String,
    pub cwd: Option<OsText>,
    pub ports: BTreeSet<u16>,
    pub thread: Option<ThreadId>,
    pub started_at: Moment,
}

impl Adoption {
    /// The oldest first, and how many more there are. The caller and what it runs under are left out, since `kill-tree` would refuse them.
    pub async fn strays(&'static self, caller: i32) -> (Vec<Stray>, usize) {
        self.look().await;
        let groups: Vec<_> = self.state.read().all_live().map(|live| live.handle().group().clone()).collect();
        blocking(move || {
            let members = groups.iter().flat_map(|group| group.lock().list().members);
            find(&members.chain(process::ancestry(caller)).map(|process| process.pid()).collect())
        })
        .await
    }
}

fn find(owned: &HashSet<i32>) -> (Vec<Stray>, usize) {
    let listeners = ports::listening();
    let is_outside = |it: &Sighting| {
        it.is_own && !owned.contains(&it.id.pid) && ![DAEMON, KEEPER, CLIENT].iter().any(|own| it.runs(own))
    };
    // Each process of a stray tree, with the birth of the tree's root. Parents come first.
    let (mut roots, mut trees) = (HashMap::new(), BTreeMap::new());
    for sighting in census::take(0).iter().filter(|sighting| is_outside(sighting)) {
        let Some(process) = process::current(sighting.id) else { continue };
        let (ports, thread) = (ports::of(process.pid(), &listeners), sighting.markers.threads.first().cloned());
        let root = match roots.get(&process.parent) {
            Some(&root) => root,
            None if ports.is_empty() && thread.is_none() => continue,
            None => process.id.birth(),
        };
        roots.insert(process.pid(), root);
        let (_, _, all_ports) = trees.entry(root).or_insert((process, thread, BTreeSet::new()));
        all_ports.extend(ports);
    }
    let describe = |(root, thread, ports): (Process, Option<ThreadId>, BTreeSet<u16>)| Stray {
        pid: root.pid(),
        command: root.command_line(),
        cwd: process::cwd(root.pid()).map(Into::into),
        ports,
        thread,
        started_at: clock::now().minus(process::age(root.id)),
    };
    let more = trees.len().saturating_sub(limits::STRAYS);
    (patient::map(trees.into_values().take(limits::STRAYS).collect(), describe).into_iter().flatten().collect(), more)
}
