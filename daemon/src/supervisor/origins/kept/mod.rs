//! Terminals that termd starts. Each has a keeper, whose reports move it through its life.

mod launch;
mod originals;
mod orphans;
mod recover;
mod reports;
mod rerun;
mod unrecorded;

use parking_lot::Mutex;
use termd_core::adoption::terminal_marker;
use termd_core::ids::TerminalId;
use termd_core::terminal::{Containment, Spec};

use super::adopted::Adoption;
use crate::process;
use crate::process::keeper::Link;
use crate::process::members::{Cgroup, Members, Scan, SharedServers};
use crate::supervisor::screens::Screens;
use crate::supervisor::state::{Parts, SharedState};
use crate::supervisor::stop::Stops;

pub use launch::{Launch, NewKeeper};

pub struct Kept {
    state: &'static SharedState,
    adoption: &'static Adoption,
    stops: &'static Stops,
    screens: &'static Screens,
    originals: Mutex<originals::Originals>,
    /// Keepers are started one at a time, so a template that stalls holds up one thread only.
    starting: tokio::sync::Mutex<()>,
}

impl Kept {
    pub(in crate::supervisor) fn new(
        state: &'static SharedState,
        adoption: &'static Adoption,
        stops: &'static Stops,
        screens: &'static Screens,
    ) -> Self {
        Self { state, adoption, stops, screens, originals: Mutex::default(), starting: <_>::default() }
    }

    fn parts(&self, spec: &Spec, link: Option<Link>) -> Parts {
        let mut members = Members::new(self.state.processes()).with(self.adoption.ceding(&spec.id));
        // After a reboot the same path could be anybody's cgroup.
        members.cgroup =
            spec.cgroup.as_ref().filter(|_| spec.boot == process::boot()).map(|path| Cgroup(path.path().into()));
        members.scan =
            (spec.containment == Containment::Scan && link.is_some()).then(|| Scan::new(self.marker(&spec.id)));
        let (state, id) = (self.state, spec.id.clone());
        let command = move || Some(state.read().live(&id)?.record().started()?.pid);
        members.servers = Some(SharedServers::new(&state.settings().shared_programs, command));
        Parts { members, link, log_source: None }
    }

    /// What a terminal's processes have in their environment.
    fn marker(&self, id: &TerminalId) -> u64 {
        terminal_marker(id.0.as_bytes(), self.state.settings().paths.home.as_os_str().as_encoded_bytes())
    }
}
