//! cgroup v2 folders. Freezing and killing need no controller, so `cgroup.subtree_control` is never written:
//! with one enabled, a service could not restart over surviving terminals.

use std::path::{Path, PathBuf};
use std::{fs, io};

use termd_proto::{Error, Result};

use crate::model::terminal::Containment;

#[derive(Clone, Debug)]
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    /// The cgroup v2 folder that a process is in.
    pub fn of(pid: i32) -> Option<Self> {
        let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let path = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
        Some(Self(mounts.iter().find(|mount| mount.join("cgroup.controllers").exists())?.join(path)))
    }

    pub fn create(&self) -> io::Result<()> {
        fs::create_dir(&self.0)
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.0.clone()];
        let mut next = 0;
        while let Some(folder) = folders.get(next) {
            // A folder with no subfolders has two links, which saves reading its forty files' names.
            if rustix::fs::stat(folder).is_ok_and(|stat| stat.st_nlink > 2) {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                folders
                    .extend(entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
            }
            next += 1;
        }
        folders
    }

    /// Its processes, and those of any cgroup that they made inside it.
    pub fn pids(&self) -> Vec<i32> {
        let lists: Vec<_> =
            self.folders().iter().filter_map(|it| fs::read_to_string(it.join("cgroup.procs")).ok()).collect();
        lists.iter().flat_map(|list| list.lines()).filter_map(|pid| pid.parse().ok()).collect()
    }

    pub fn set_frozen(&self, frozen: bool) -> io::Result<()> {
        fs::write(self.0.join("cgroup.freeze"), if frozen { "1" } else { "0" })
    }

    fn says(&self, event: &str) -> bool {
        fs::read_to_string(self.0.join("cgroup.events")).is_ok_and(|events| events.lines().any(|line| line == event))
    }

    pub fn is_freezing(&self) -> bool {
        self.says("frozen 0")
    }

    /// Whether it has been told to freeze.
    pub fn is_frozen(&self) -> bool {
        fs::read_to_string(self.0.join("cgroup.freeze")).is_ok_and(|flag| flag.trim() == "1")
    }

    pub fn is_populated(&self) -> bool {
        self.says("populated 1")
    }

    pub fn kill(&self) -> io::Result<()> {
        fs::write(self.0.join("cgroup.kill"), "1")
    }

    pub fn remove(&self) {
        for folder in self.folders().iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Reads `TERMD_CONTAINMENT` and `TERMD_CGROUP`: the containment for new terminals, and where their cgroups go.
pub fn choose() -> Result<(Containment, Option<PathBuf>)> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = variable("TERMD_CGROUP").map(|path| std::path::absolute(&path).unwrap_or(path.into()));
    let with = |base: PathBuf| match probe(&base) {
        Ok(()) => Ok((Containment::Cgroup, Some(base))),
        Err(error) => Err(Error::invalid(format!("cannot use the cgroup {}: {error}", base.display()))
            .hint("set TERMD_CGROUP to a cgroup v2 folder that is delegated to you (Linux 5.14 or later)")),
    };
    let wanted = variable("TERMD_CONTAINMENT").map_or("auto".into(), |value| value.to_string_lossy().into_owned());
    match (wanted.as_str(), named) {
        ("scan", _) => Ok((Containment::Scan, None)),
        ("auto", _) if !cfg!(target_os = "linux") => Ok((Containment::Scan, None)),
        ("cgroup" | "subreaper", _) if !cfg!(target_os = "linux") => {
            Err(Error::invalid(format!("{wanted} containment needs Linux")).hint("unset TERMD_CONTAINMENT"))
        }
        ("subreaper", _) => Ok((Containment::Subreaper, None)),
        ("auto" | "cgroup", Some(base)) => with(base),
        ("cgroup", None) => with(own().filter(|own| is_delegated(own)).ok_or_else(|| {
            Error::invalid("TERMD_CONTAINMENT is cgroup, but no cgroup is delegated to termd")
                .hint("run it as a service (`termctl service install`), or name a cgroup v2 folder in TERMD_CGROUP")
        })?),
        ("auto", None) => {
            let delegated = own().filter(|own| is_delegated(own)).and_then(|own| with(own).ok());
            Ok(delegated.unwrap_or((Containment::Subreaper, None)))
        }
        _ => {
            Err(Error::invalid(format!("TERMD_CONTAINMENT is {wanted:?}")).hint("use auto, cgroup, subreaper or scan"))
        }
    }
}

fn probe(base: &Path) -> io::Result<()> {
    if !base.join("cgroup.controllers").exists() {
        return Err(io::Error::other("it is no cgroup v2 folder"));
    }
    let trial = Cgroup(base.join(format!("termd-probe-{}", std::process::id())));
    trial.create()?;
    let usable = trial.set_frozen(false).and_then(|()| fs::metadata(trial.0.join("cgroup.kill")));
    trial.remove();
    usable.map(drop)
}

/// The daemon's own cgroup v2 folder.
fn own() -> Option<PathBuf> {
    Cgroup::of(super::own_pid()).map(|own| own.0)
}

/// systemd marks delegated cgroups from version 251 on; termd's own unit says so for earlier ones.
fn is_delegated(folder: &Path) -> bool {
    let marked = |name: &str| rustix::fs::getxattr(folder, name, &mut [0u8; 1][..]).is_ok();
    marked("user.delegate") || marked("trusted.delegate") || folder.ends_with("termd.service")
}
