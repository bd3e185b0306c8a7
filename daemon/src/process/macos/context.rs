//! What a process has around it: its arguments, its environment, its files and its memory.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use super::{record, sysctl};
use crate::clock;
use crate::model::time::Moment;
use crate::model::{Identity, OsText};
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
    clock::now().since(Moment((process.start / 1000) as i64))
}

pub fn is_own(pid: i32) -> bool {
    record(pid).is_some_and(|bytes| Record(&bytes).user() == rustix::process::geteuid().as_raw())
}

fn invocation(pid: i32) -> Option<Invocation> {
    Invocation::parse(&sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid])?)
}

pub fn environment(pid: i32) -> Vec<u8> {
    invocation(pid).unwrap_or_default().environment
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

/// The paths of the regular files at its standard output and error.
pub fn output_paths(pid: i32) -> Vec<OsText> {
    let path = |fd| {
        // SAFETY: the buffer has the size that is passed with it.
        let ask = |buffer, size| unsafe { libc::proc_pidfdinfo(pid, fd, PROC_PIDFDVNODEPATHINFO, buffer, size) };
        let vnode = filled::<OpenFile>(ask)?.vnode;
        path_of(&vnode).filter(|_| vnode.vip_vi.vi_stat.vst_mode & libc::S_IFMT == libc::S_IFREG)
    };
    [1, 2].into_iter().filter_map(path).collect()
}

/// Only by its path, so not once it has been deleted.
pub fn open_output(pid: i32) -> Option<File> {
    let path = output_paths(pid).into_iter().next()?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path.path()).ok()?;
    file.metadata().is_ok_and(|file| file.is_file()).then_some(file)
}

/// Its footprint, which is the figure of Activity Monitor: it leaves out shared libraries, and counts compressed pages.
pub fn memory_share(pid: i32) -> u64 {
    let ask = |buffer: *mut libc::c_void, size| {
        // SAFETY: the buffer has the size of this version of the structure.
        if unsafe { libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, buffer.cast()) } == 0 { size } else { 0 }
    };
    filled::<libc::rusage_info_v2>(ask).map_or(0, |usage| usage.ri_phys_footprint)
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
