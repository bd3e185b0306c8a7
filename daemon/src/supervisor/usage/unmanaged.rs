//! The running agents that no hook has reported. termd only looks at these.

use std::collections::HashSet;

use termd_core::adoption::{Agent, Sighting};
use termd_core::{Identity, OsText};

use super::groups::launchers;
use crate::supervisor::Settings;

#[derive(Clone)]
pub(super) struct Unmanaged {
    pub process: Identity,
    pub profile: &'static str,
    pub cwd: Option<OsText>,
}

/// This call blocks.
pub(super) fn find(settings: &Settings, reported: &[Agent]) -> Vec<Unmanaged> {
    let (table, census) = (settings.processes, settings.processes.census(0));
    let windows = reported.iter().flat_map(|agent| &agent.windows).map(|window| window.process);
    let known: Vec<_> = reported.iter().map(|agent| agent.process).chain(windows).collect();
    let known: HashSet<_> =
        known.iter().flat_map(|&id| launchers(settings, id).into_iter().map(|it| it.id).chain([id])).collect();
    let describe = |sighting: &Sighting| {
        let profile = sighting.program.agent.filter(|_| sighting.is_own && !known.contains(&sighting.id))?;
        // What an agent starts of its own program, such as its sandbox, is a part of it.
        let is_part = !launchers(settings, sighting.id).is_empty()
            || !sighting.markers.threads.is_empty() && is_below(settings, sighting, &known);
        let process = table.current(sighting.id).filter(|_| !is_part)?;
        Some(Unmanaged { process: process.id, profile, cwd: table.cwd(process.pid()) })
    };
    census.iter().filter_map(|sighting| describe(sighting)).collect()
}

fn is_below(settings: &Settings, process: &Sighting, agents: &HashSet<Identity>) -> bool {
    settings.processes.ancestry(process.id.pid).iter().any(|above| agents.contains(&above.id))
}
