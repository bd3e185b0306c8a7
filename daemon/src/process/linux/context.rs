//! What a process has around it: its environment, its output and its namespaces.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use procfs::FromRead;

use crate::clock;
use crate::model::time::Uptime;
use crate::model::{Identity, OsText};

/// Each pid, with a number that changes if it comes to mean another process: the inode of its folder.
pub fn process_keys() -> Vec<(i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino()))).collect()
}

pub fn age(process: Identity) -> Duration {
    clock::uptime_with_sleep().since(Uptime(process.start * 1000 / procfs::ticks_per_second()))
}

pub fn is_own(pid: i32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == rustix::process::geteuid().as_raw())
}

/// The entries, each ended by a NUL.
pub fn environment(pid: i32) -> Vec<u8> {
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

/// The paths of the files at its standard output and error. No file system is asked.
pub fn output_paths(pid: i32) -> Vec<OsText> {
    let paths = [1, 2].into_iter().filter_map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok());
    paths.filter(|path| path.is_absolute() && !path.starts_with("/dev")).map(OsText::from).collect()
}

/// Its standard output or else its standard error, if that is a regular file, even a deleted one.
pub fn open_output(pid: i32) -> Option<File> {
    let is_regular = |path: &String| fs::metadata(path).is_ok_and(|file| file.is_file());
    let path = [1, 2].into_iter().map(|fd| format!("/proc/{pid}/fd/{fd}")).find(is_regular)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()?;
    file.metadata().is_ok_and(|file| file.is_file()).then_some(file)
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
    static OWN: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| namespace("self", "pid"));
    namespace(pid, "pid").filter(|&its| Some(its) != *OWN)
}

/// The pid by which a process knows itself.
pub fn inner_pid(pid: i32) -> Option<i32> {
    procfs::process::Status::from_file(format!("/proc/{pid}/status")).ok()?.nspid?.last().copied()
}
