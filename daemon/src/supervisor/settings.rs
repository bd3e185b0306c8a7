//! What the daemon was started with. None of it changes while it runs.

use std::path::PathBuf;

use termd_proto::Paths;

use crate::config::Config;
use crate::model::ids::TerminalId;
use crate::model::terminal::Containment;
use crate::process::cgroup::Cgroup;

pub struct Settings {
    pub paths: Paths,
    pub config: Config,
    pub containment: Containment,
    /// Where terminals' cgroups go.
    pub cgroups: Option<PathBuf>,
    /// The keeper's program.
    pub keeper: PathBuf,
    /// How many descriptors the daemon may have.
    pub open_files: u64,
}

impl Settings {
    pub fn cgroup_for(&self, id: &TerminalId) -> Option<Cgroup> {
        self.cgroups.as_ref().map(|base| Cgroup(base.join(format!("termd-{id}"))))
    }
}
