//! What a process has around it: its environment, its output and its namespaces.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use procfs::FromRead;
use procfs::process::{Stat, StatFlags};
use termd_agents::Tag;
use termd_core::time::Uptime;
use termd_core::{Identity, OsText};

use crate::clock::{Clock, SystemClock};
use crate::process::OutputFile;

/// How long a process gets to finish its `exec`.
const EXEC_TIME: Duration = Duration::from_millis(100);

/// Each pid, with a number that changes if it comes to mean another process: the inode of its folder.
pub fn process_keys() -> Vec<(i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino()))).collect()
}

pub fn age(process: Identity) -> Duration {
    SystemClock.uptime_with_sleep().since(Uptime(process.start * 1000 / procfs::ticks_per_second()))
}

pub fn is_own(pid: i32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == rustix::process::geteuid().as_raw())
}

/// The entries, each ended by a NUL. In the middle of an `exec` or an exit a process shows none, which must not pass for
/// an environment that was cleared. So this waits a moment for an `exec` to end, and is otherwise `None`.
pub fn environment(pid: i32) -> Option<Vec<u8>> {
    let stat = || Stat::from_file(format!("/proc/{pid}/stat")).ok();
    let (mut entries, began) = (read_environment(pid), Instant::now());
    while entries.is_empty() {
        let before = stat()?;
        entries = read_environment(pid);
        let after = stat()?;
        if !entries.is_empty() {
            break;
        } else if is_exiting(&after) || began.elapsed() > EXEC_TIME && is_in_exec(&after) {
            return None;
        } else if !is_in_exec(&before) && !is_in_exec(&after) {
            break;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    Some(entries)
}

/// The kernel notes where a new program's code ends only after it has laid out its arguments and its environment.
fn is_in_exec(stat: &Stat) -> bool {
    stat.vsize > 0 && stat.endcode == 0
}

/// A process lives on after its first thread, if it has others.
fn is_exiting(stat: &Stat) -> bool {
    stat.flags & StatFlags::PF_EXITING.bits() != 0 && stat.num_threads == 1
}

fn read_environment(pid: i32) -> Vec<u8> {
    let mut entries = Vec::with_capacity(8192);
    let _ = File::open(format!("/proc/{pid}/environ")).and_then(|mut file| file.read_to_end(&mut entries));
    entries
}

pub fn whole_arguments(pid: i32) -> Vec<OsText> {
    super::split_words(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
}

pub fn cwd(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The regular files at its standard output and error, even deleted ones.
pub fn open_outputs(pid: i32) -> Vec<OutputFile> {
    let open = |fd| {
        let link = format!("/proc/{pid}/fd/{fd}");
        // The link comes first, as it asks no file system.
        let path = fs::read_link(&link)
            .ok()
            .filter(|path| path.is_absolute() && !path.starts_with("/dev/pts") && path != Path::new("/dev/null"))?;
        fs::metadata(&link).ok().filter(|file| file.is_file())?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(link).ok()?;
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}")).ok()?;
        let flags = i32::from_str_radix(info.lines().find_map(|line| line.strip_prefix("flags:"))?.trim(), 8).ok()?;
        file.metadata().is_ok_and(|file| file.is_file()).then_some(OutputFile {
            file,
            path: path.into(),
            appends: flags & libc::O_APPEND != 0,
        })
    };
    [1, 2].into_iter().filter_map(open).collect()
}

pub fn reads_terminal(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/0"))
        .is_ok_and(|path| path.to_str().is_some_and(|it| it.starts_with("/dev/pts/") || it.starts_with("/dev/tty")))
}

/// The inode of the pipe at one of its descriptors.
pub fn pipe_at(pid: i32, fd: i32) -> Option<u64> {
    let link = fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?;
    link.to_str()?.strip_prefix("pipe:[")?.strip_suffix(']')?.parse().ok()
}

/// The last pid that was given out.
pub fn births() -> Option<u64> {
    fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?.trim().parse().ok()
}

fn lock_limit(pid: i32) -> Option<libc::rlimit64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit the call only writes the old one, to a place of the right type.
    (unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) } == 0).then_some(limit)
}

pub fn tag(pid: i32) -> Option<Tag> {
    Tag::of_limit(lock_limit(pid)?.rlim_cur)
}

pub fn clear_tag(pid: i32) {
    if let Some(limit) = lock_limit(pid).filter(|limit| Tag::of_limit(limit.rlim_cur).is_some()) {
        let cleared = libc::rlimit64 { rlim_cur: limit.rlim_max, ..limit };
        // SAFETY: the call only reads the new limit.
        unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, &cleared, std::ptr::null_mut()) };
    }
}

fn namespace(pid: impl std::fmt::Display, kind: &str) -> Option<u64> {
    let link = fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok()?;
    link.to_str()?.split(['[', ']']).nth(1)?.parse().ok()
}

/// Its network namespace, if that is not the daemon's.
pub fn foreign_network(pid: i32) -> Option<u64> {
    namespace(pid, "net").filter(|&its| Some(its) != namespace("self", "net"))
}

/// Its pid namespace, if that is not the daemon's.
pub fn foreign_pids(pid: i32) -> Option<u64> {
    namespace(pid, "pid").filter(|&its| Some(its) != own_namespace())
}

/// The daemon's pid namespace.
pub fn own_namespace() -> Option<u64> {
    static OWN: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| namespace("self", "pid"));
    *OWN
}

/// Whether a pid namespace is known to exist: it is the machine's own, or one of its processes can be seen.
pub fn namespace_exists(number: u64) -> bool {
    const INITIAL: u64 = 0xEFFF_FFFC;
    number == INITIAL || super::all_pids().into_iter().any(|pid| foreign_pids(pid) == Some(number))
}

/// The pid by which a process knows itself.
pub fn inner_pid(pid: i32) -> Option<i32> {
    procfs::process::Status::from_file(format!("/proc/{pid}/status")).ok()?.nspid?.last().copied()
}
