//! Resource limits and niceness: the daemon's own, and what a command takes over from its caller.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use termd_keeper::protocol::Limits;

/// The daemon's present soft limit on descriptors, after raising it as far as it goes.
pub fn raise_open_files() -> u64 {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // An older macOS refuses more than OPEN_MAX. A newer one agrees, and keeps to a lower limit that only this call tells.
    let raise = |wanted: u64| setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    let _ = raise(maximum.unwrap_or(u64::MAX).min(1 << 20)) || raise(10_240);
    // SAFETY: it takes no argument.
    unsafe { libc::getdtablesize() as u64 }
}

/// The limits of a client, but for the one on descriptors, which is part of its request.
#[cfg(target_os = "linux")]
pub fn of(pid: i32) -> Option<Limits> {
    use termd_keeper::protocol::Limit;

    let process = rustix::process::Pid::from_raw(pid.max(0))?;
    let limit = |resource| {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit the call only writes the old one, to a place of the right type.
        let read = unsafe { libc::prlimit64(pid, resource, std::ptr::null(), &mut limit) } == 0;
        // What termd starts does not keep its caller's tag.
        if resource == libc::RLIMIT_LOCKS && termd_agents::Tag::of_limit(limit.rlim_cur).is_some() {
            limit.rlim_cur = limit.rlim_max;
        }
        read.then_some(Limit { resource: resource as u64, soft: limit.rlim_cur, hard: limit.rlim_max })
    };
    let resources = (0..=libc::RLIMIT_RTTIME).filter(|&resource| resource != libc::RLIMIT_NOFILE);
    let nice = rustix::process::getpriority_process(Some(process)).ok()?;
    Some(Limits { nice, resources: resources.filter_map(limit).collect() })
}

/// No other system tells one process the limits of another.
#[cfg(not(target_os = "linux"))]
pub fn of(_: i32) -> Option<Limits> {
    None
}
