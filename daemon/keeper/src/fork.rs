//! The ways to make a process. The keeper has one thread, so a copy of it may do anything before it execs.

use std::io;
use std::path::Path;

use rustix::process::Pid;

/// The child's pid in the parent, and `None` in the child.
fn forked(result: i64) -> io::Result<Option<Pid>> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(Pid::from_raw(result as i32)) }
}

pub fn copy() -> io::Result<Option<Pid>> {
    // SAFETY: the keeper has one thread.
    forked(unsafe { libc::fork() }.into())
}

pub fn exit_child() -> ! {
    // SAFETY: _exit runs no destructors, which belong to the parent.
    unsafe { libc::_exit(127) }
}

/// Runs `work` in a child that has the keeper's own memory until it execs or returns, which spares copying that and
/// throwing the copy away. `work` must not allocate or free: a child that was killed then would leave the heap broken.
#[cfg(target_os = "linux")]
pub fn lend(mut work: &mut dyn FnMut()) -> io::Result<Pid> {
    const STACK: usize = 256 << 10;

    extern "C" fn run(work: *mut libc::c_void) -> libc::c_int {
        // SAFETY: this is the pointer to `work`, whose owner is suspended.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        exit_child()
    }

    let mut stack = memmap2::MmapMut::map_anon(STACK)?;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child has a stack of its own, and `clone` returns only once the child has stopped using it.
    let child = unsafe { libc::clone(run, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut work).cast()) };
    forked(child.into())?.ok_or(io::ErrorKind::InvalidData.into())
}

/// Forks straight into a cgroup. Moving there afterwards waits for an RCU grace period, many milliseconds.
#[cfg(target_os = "linux")]
pub fn copy_into(cgroup: &Path) -> Option<Option<Pid>> {
    use std::os::fd::AsRawFd;
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let folder = std::fs::File::open(cgroup).ok()?;
    // struct clone_args: flags come first, exit_signal fifth, cgroup eleventh.
    let arguments = [CLONE_INTO_CGROUP, 0, 0, 0, libc::SIGCHLD as u64, 0, 0, 0, 0, 0, folder.as_raw_fd() as u64];
    // SAFETY: with no stack and no shared memory this is a fork, and the keeper has one thread.
    forked(unsafe { libc::syscall(libc::SYS_clone3, arguments.as_ptr(), size_of_val(&arguments)) } as _).ok()
}

#[cfg(target_os = "linux")]
pub fn sibling() -> io::Result<Option<Pid>> {
    let flags = (libc::CLONE_PARENT | libc::SIGCHLD) as libc::c_ulong;
    // SAFETY: with no stack and no shared memory this is a fork, and the keeper has one thread.
    forked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) } as _)
}

#[cfg(not(target_os = "linux"))]
pub fn lend(work: &mut dyn FnMut()) -> io::Result<Pid> {
    Ok(copy()?.unwrap_or_else(|| {
        work();
        exit_child()
    }))
}

#[cfg(not(target_os = "linux"))]
pub fn copy_into(_: &Path) -> Option<Option<Pid>> {
    None
}

/// With no subreaper, a program that detaches itself escapes from an ordinary child.
#[cfg(not(target_os = "linux"))]
pub fn sibling() -> io::Result<Option<Pid>> {
    copy()
}
