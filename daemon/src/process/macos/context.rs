//! What a process has around it: its arguments, its environment, its files and its memory.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use termd_agents::Tag;
use termd_core::time::Moment;
use termd_core::usage::Reading;
use termd_core::{Identity, OsText};

use super::{record, sysctl};
use crate::clock::{Clock, SystemClock};
use crate::process::OutputFile;
use crate::process::darwin::{Invocation, Record};
use crate::process::ports::Listener;

const PROC_PIDFDVNODEPATHINFO: i32 = 2;

/// `struct vnode_fdinfowithpath`.
#[repr(C)]
struct OpenFile {
    file: [u64; 3],
    vnode: libc::vnode_info_path,
}

const _: () = assert!(size_of::<OpenFile>() == 1200);

pub fn age(process: Identity) -> Duration {
    SystemClock.now().since(Moment((process.start / 1000) as i64))
}

pub fn is_own(pid: i32) -> bool {
    record(pid).is_some_and(|bytes| Record(&bytes).user() == rustix::process::geteuid().as_raw())
}

fn invocation(pid: i32) -> Option<Invocation> {
    Invocation::parse(&sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid])?)
}

pub fn environment(pid: i32) -> Option<Vec<u8>> {
    Some(invocation(pid).unwrap_or_default().environment)
}

pub fn arguments(pid: i32) -> Vec<OsText> {
    invocation(pid).unwrap_or_default().arguments
}

pub use arguments as whole_arguments;

pub fn executable(pid: i32) -> Option<PathBuf> {
    Some(invocation(pid)?.executable.path().into())
}

/// Has a call of libproc fill a structure of plain numbers. The call gets its address and size, and returns the size.
fn filled<T>(call: impl FnOnce(*mut libc::c_void, i32) -> i32) -> Option<T> {
    let (mut value, size) = (std::mem::MaybeUninit::<T>::zeroed(), size_of::<T>() as i32);
    // SAFETY: each T that is used here is valid with any bytes.
    (call(value.as_mut_ptr().cast(), size) == size).then(|| unsafe { value.assume_init() })
}

fn path_of(vnode: &libc::vnode_info_path) -> Option<OsText> {
    let path: Vec<_> = vnode.vip_path.iter().flatten().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect();
    (!path.is_empty()).then_some(OsText(path))
}

pub fn cwd(pid: i32) -> Option<PathBuf> {
    // SAFETY: the buffer has the size that is passed with it.
    let ask = |buffer, size| unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDVNODEPATHINFO, 0, buffer, size) };
    Some(path_of(&filled::<libc::proc_vnodepathinfo>(ask)?.pvi_cdir)?.path().into())
}

fn open_file(pid: i32, fd: i32) -> Option<OpenFile> {
    // SAFETY: the buffer has the size that is passed with it.
    filled(|buffer, size| unsafe { libc::proc_pidfdinfo(pid, fd, PROC_PIDFDVNODEPATHINFO, buffer, size) })
}

/// The regular files at its standard output and error. They are opened by their paths, which fails for deleted ones.
pub fn open_outputs(pid: i32) -> Vec<OutputFile> {
    let open = |fd| {
        let OpenFile { file: [flags, ..], vnode } = open_file(pid, fd)?;
        let path = path_of(&vnode).filter(|_| vnode.vip_vi.vi_stat.vst_mode & libc::S_IFMT == libc::S_IFREG)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path.path()).ok()?;
        file.metadata().is_ok_and(|file| file.is_file()).then_some(OutputFile {
            file,
            path,
            appends: flags as i32 & libc::O_APPEND != 0,
        })
    };
    [1, 2].into_iter().filter_map(open).collect()
}

pub fn reads_terminal(pid: i32) -> bool {
    open_file(pid, 0).and_then(|input| path_of(&input.vnode)).is_some_and(|path| path.0.starts_with(b"/dev/tty"))
}

/// The two ends of a pipe have no number in common here.
pub fn pipe_at(_: i32, _: i32) -> Option<u64> {
    None
}

// macOS has no limit that could serve as a tag, and does not tell the last pid.

pub fn tag(_: i32) -> Option<Tag> {
    None
}

pub fn clear_tag(_: i32) {}

pub fn births() -> Option<u64> {
    None
}

/// Its footprint, which is the figure of Activity Monitor: it leaves out shared libraries, and counts compressed pages.
pub fn memory_share(pid: i32) -> u64 {
    resources(pid).map_or(0, |usage| usage.ri_phys_footprint)
}

fn resources(pid: i32) -> Option<libc::rusage_info_v2> {
    let ask = |buffer: *mut libc::c_void, size| {
        // SAFETY: the buffer has the size of this version of the structure.
        if unsafe { libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, buffer.cast()) } == 0 { size } else { 0 }
    };
    filled(ask)
}

pub fn reading(pid: i32) -> Option<Reading> {
    let (usage, mut base) = (resources(pid)?, mach2::mach_time::mach_timebase_info { numer: 1, denom: 1 });
    // SAFETY: the call writes just this structure.
    unsafe { mach2::mach_time::mach_timebase_info(&mut base) };
    let time = |ticks: u64| Duration::from_nanos(ticks) * base.numer / base.denom.max(1);
    Some(Reading {
        parent: 0,
        own: time(usage.ri_user_time + usage.ri_system_time),
        reaped: time(usage.ri_child_user_time + usage.ri_child_system_time),
        resident_bytes: usage.ri_phys_footprint,
    })
}

pub fn cpu_clock(pid: i32) -> Option<Duration> {
    reading(pid).map(|reading| reading.own)
}

pub use memory_share as memory_bound;

// macOS has no namespaces.

pub fn foreign_network(_: i32) -> Option<u64> {
    None
}

pub use foreign_network as foreign_pids;

pub fn inner_pid(pid: i32) -> Option<i32> {
    Some(pid)
}

pub fn listening_beside(_: i32) -> Option<Vec<Listener>> {
    Some(super::listening())
}

pub fn own_namespace() -> Option<u64> {
    None
}

pub fn namespace_exists(_: u64) -> bool {
    false
}
