//! What the daemon was started with. None of it changes while it runs.

use std::path::PathBuf;

use termd_agents::SharedPrograms;
use termd_core::ids::TerminalId;
use termd_core::terminal::Containment;
use termd_proto::Paths;

use crate::clock::Clock;
use crate::config::Config;
use crate::process::ProcessTable;
use crate::process::members::Cgroup;

pub struct Settings {
    pub paths: Paths,
    pub config: Config,
    /// The programs of `never_adopt`.
    pub shared_programs: SharedPrograms,
    pub containment: Containment,
    /// Where terminals' cgroups go.
    pub cgroups: Option<PathBuf>,
    /// The keeper's program.
    pub keeper: PathBuf,
    /// How many descriptors the daemon may have.
    pub open_files: u64,
    /// The folder of terminals' folders. The daemon gives it relative to its cwd, to keep the paths of sockets short.
    pub terminals: PathBuf,
    pub clock: &'static dyn Clock,
    pub processes: &'static dyn ProcessTable,
}

impl Settings {
    pub fn folder_of(&self, id: &TerminalId) -> PathBuf {
        self.terminals.join(&id.0)
    }

    pub fn cgroup_for(&self, id: &TerminalId) -> Option<Cgroup> {
        self.cgroups.as_ref().map(|base| Cgroup(base.join(format!("termd-{id}"))))
    }
}
