//! The jobs outside every terminal that listen on a port or that an agent started, and the shared servers.

use std::collections::{BTreeMap, HashSet};

use termd_core::adoption::{Sighting, Standing};
use termd_core::ids::ThreadId;
use termd_core::jobs::Role;
use termd_core::time::Moment;
use termd_core::{Identity, OsText, limits};

use super::Adoption;
use super::everything::Everything;
use crate::process;
use crate::process::ports::{self, Listener, Ports};
use crate::supervisor::tasks::blocking;

/// From here on the kernel gives UDP ports to any program that sends something.
const EPHEMERAL: u16 = 32768;

pub struct Stray {
    pub pid: i32,
    pub command: String,
    pub cwd: Option<OsText>,
    pub ports: Ports,
    pub thread: Option<ThreadId>,
    pub started_at: Moment,
}

/// The oldest come first.
pub struct Strays {
    pub jobs: Vec<Stray>,
    /// How many more jobs there are.
    pub more: usize,
    pub shared: Vec<Stray>,
}

impl Adoption {
    /// The caller and what it runs under are left out, since `kill-tree` would refuse them.
    pub async fn strays(&'static self, caller: i32) -> Strays {
        self.find_new().await;
        let handles: Vec<_> = self.state.read().all_live().map(|live| live.handle().clone()).collect();
        blocking(move || {
            let callers = self.state.processes().ancestry(caller).iter().map(|process| process.pid()).collect();
            let mut everything = self.everything(&callers);
            let owned: HashSet<_> = handles.iter().flat_map(|it| it.list_members_blocking()).map(|it| it.id).collect();
            everything.sightings.retain(|sighting| !owned.contains(&sighting.id));
            self.find_strays(&everything)
        })
        .await
    }

    fn find_strays(&self, Everything { forest, sightings }: &Everything) -> Strays {
        let mut listeners = ports::listening();
        listeners.retain(|listener| !listener.is_udp || listener.port < EPHEMERAL);
        let (mut jobs, mut shared) = (BTreeMap::new(), BTreeMap::new());
        for process in sightings {
            let Some(node) = forest.get(process.id.pid) else { continue };
            let (sockets, above) = (ports::of(node.id.pid, &listeners), || forest.ancestors(node.id.pid));
            let is_below = |role| above().any(|ancestor| ancestor.role == role);
            let add_to = |list: &mut BTreeMap<_, (Identity, Ports, _)>, root: Identity| {
                let (_, ports, _) = list.entry(root.birth()).or_insert((
                    root,
                    Ports::default(),
                    process.markers.threads.first().cloned(),
                ));
                sockets.iter().for_each(|&socket: &Listener| ports.add(socket));
            };
            if node.role == Role::SharedServer {
                // A client of a multiplexer is the same program, as a job of some shell.
                let top = above().take_while(|it| it.role == Role::SharedServer).last().unwrap_or(node);
                if !process.reads_terminal || top.id != node.id {
                    add_to(&mut shared, top.id);
                }
            } else if let Some(job) = above()
                .take_while(|it| it.role == Role::Ordinary)
                .find(|ancestor| jobs.contains_key(&ancestor.id.birth()))
            {
                add_to(&mut jobs, job.id);
            } else if forest.obstacle(node.id.pid).is_some() || self.is_helper(process, is_below(Role::Agent)) {
                continue;
            } else if !sockets.is_empty() {
                add_to(&mut jobs, forest.root_of_job(node, &HashSet::new()).id);
            } else if self.is_from_an_agent(process) && !is_below(Role::SharedServer) {
                add_to(&mut jobs, node.id);
            }
        }
        let describe = |(root, ports, thread): (Identity, Ports, _)| Stray {
            pid: root.pid,
            command: self.typed_command(root.pid),
            cwd: self.state.processes().cwd(root.pid),
            ports,
            thread,
            started_at: self.state.clock().now().minus(process::age(root)),
        };
        Strays {
            more: jobs.len().saturating_sub(limits::STRAYS),
            jobs: jobs.into_values().take(limits::STRAYS).map(describe).collect(),
            shared: shared.into_values().take(limits::STRAYS).map(describe).collect(),
        }
    }

    /// A helper counts as its agent, whether or not that has reported.
    fn is_helper(&self, process: &Sighting, is_below_an_agent: bool) -> bool {
        matches!(self.tracker.sorted().registry.standing(process.id), Some(Standing::Helper(_)))
            || is_below_an_agent && !process.markers.helper_of.is_empty()
    }

    fn is_from_an_agent(&self, process: &Sighting) -> bool {
        let is_left_behind =
            || !process.reads_terminal && self.tracker.sorted().registry.standing(process.id) == Some(Standing::Users);
        !process.markers.threads.is_empty() || !process.markers.helper_of.is_empty() || is_left_behind()
    }
}
