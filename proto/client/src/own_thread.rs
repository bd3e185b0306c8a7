//! The thread that this process was run for.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// No agent is further above its command than this.
const MAX_DEPTH: usize = 64;

pub fn find() -> Option<String> {
    let value = |name| Some((name, std::env::var(name).ok().filter(|id| !id.trim().is_empty())?));
    let mut set: Vec<_> = termd_agents::thread_variables().filter_map(value).collect();
    // Any agent's variable is newer than termd's own, since a terminal drops those that name another thread.
    let agents = set.iter().filter(|(name, _)| *name != "TERMD_THREAD").count();
    let index = if agents > 1 { set_last(&set[..agents]).unwrap_or(0) } else { 0 };
    (index < set.len()).then(|| set.swap_remove(index).1)
}

/// Whether an agent's shell tool has run this process, or something above it.
pub fn is_agents() -> bool {
    termd_agents::agents_variables().any(|name| std::env::var_os(name).is_some_and(|id| !id.is_empty()))
}

/// Whether an agent's command has made the pid namespace that this process is in. Its first process then has the
/// agent's variable too, or `/proc` is not its own.
pub fn is_in_sandbox() -> bool {
    if !is_agents() {
        return false;
    }
    let own = std::fs::read_link("/proc/self");
    let first = std::fs::read("/proc/1/environ").unwrap_or_default();
    let has_ours = |name: &str| {
        let its = termd_agents::value_of(name, first.split(|&byte| byte == 0));
        its.is_some_and(|its| std::env::var_os(name).is_some_and(|ours| ours.as_encoded_bytes() == its))
    };
    own.is_ok_and(|own| own.as_os_str() != std::process::id().to_string().as_str())
        || termd_agents::agents_variables().any(has_ours)
}

/// An agent that another started passes on that one's variable. Its own is the first that some ancestor lacks.
fn set_last(variables: &[(&str, String)]) -> Option<usize> {
    let (mut system, mut pid) = (System::new().ok()?, Pid::from_u32(std::os::unix::process::parent_id()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    for _ in 0..MAX_DEPTH {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        let ancestor = system.process(pid)?;
        let lacks =
            |(name, id): &(&str, String)| !ancestor.environ().iter().any(|entry| *entry == *format!("{name}={id}"));
        // One that lacks them all may only hide its environment.
        if let Some(index) = variables.iter().position(lacks).filter(|_| !variables.iter().all(lacks)) {
            return Some(index);
        }
        pid = ancestor.parent()?;
    }
    None
}
