//! Choosing the containment that this machine allows.

use std::path::{Path, PathBuf};
use std::{fs, io};

use termd_core::terminal::Containment;
use termd_proto::{Error, Result};

use super::members::Cgroup;

/// Reads `TERMD_CONTAINMENT` and `TERMD_CGROUP`: the containment for new terminals, and where their cgroups go.
pub fn choose() -> Result<(Containment, Option<PathBuf>)> {
    #[cfg(target_os = "linux")]
    super::system::check_pidfds()?;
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
    let trial = Cgroup(base.join(format!("termd-probe-{:x}", fastrand::u64(..))));
    trial.create()?;
    let usable = trial.set_frozen(false).and_then(|()| fs::metadata(trial.0.join("cgroup.kill")));
    trial.remove();
    usable.map(drop)
}

/// The daemon's own cgroup v2 folder.
fn own() -> Option<PathBuf> {
    Cgroup::of(super::own_pid()).map(|own| own.0)
}

/// systemd marks delegated cgroups from version 251 on; termd's own units say so for earlier ones.
fn is_delegated(folder: &Path) -> bool {
    let marked = |name: &str| rustix::fs::getxattr(folder, name, &mut [0u8; 1][..]).is_ok();
    marked("user.delegate") || marked("trusted.delegate") || is_own_unit(folder)
}

fn is_own_unit(folder: &Path) -> bool {
    let unit = folder.file_name().and_then(|name| name.to_str()?.strip_suffix(".service"));
    unit.is_some_and(|unit| unit == "termd" || unit.starts_with("termd-"))
}
