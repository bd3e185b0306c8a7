//! Starting the command. The keeper has one thread, so its children may do anything before they exec.

use std::ffi::{CString, OsStr};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::Mode;
use rustix::process::{self, Pid, Resource};
use rustix::stdio;

use crate::protocol::{FAILED_CWD, FAILED_EXEC, FAILED_FORK, FAILED_PTY, Limit, Limits, Program, Spec};
use crate::signals;
use crate::stdio::Stdio;

/// The step at which a start failed, and why.
pub struct Failure {
    pub step: u64,
    pub errno: i32,
}

/// Marks an error with the step that it came from.
pub fn failed_at<E: Into<io::Error>>(step: u64) -> impl Fn(E) -> Failure {
    move |error| Failure { step, errno: error.into().raw_os_error().unwrap_or(libc::EINVAL) }
}

/// Runs the command in a process group of its own, in the foreground of any pty, and returns once it has been executed.
pub fn command(spec: &Spec, limits: Option<&Limits>, streams: &Stdio) -> Result<Pid, Failure> {
    let (mut failures, mut failure_sink) = io::pipe().map_err(failed_at(FAILED_FORK))?;
    let (child, cgroup_to_join) = fork_member(spec).map_err(failed_at(FAILED_FORK))?;
    let Some(pid) = child else {
        let Err(failure) = become_command(spec, limits, streams, cgroup_to_join);
        let _ = failure_sink.write_all(&[failure.step as u8, failure.errno as u8]);
        exit_child()
    };
    drop(failure_sink);
    let mut failure = [0; 2];
    if failures.read_exact(&mut failure).is_err() {
        return Ok(pid);
    }
    let _ = process::waitpid(Some(pid), process::WaitOptions::empty());
    Err(Failure { step: failure[0].into(), errno: failure[1].into() })
}

/// Starts `sh -c command` as a member of the terminal with no tty, and does not wait for it.
pub fn probe(spec: &Spec, command: Vec<u8>) -> io::Result<Pid> {
    let (child, cgroup_to_join) = fork_member(spec)?;
    let Some(pid) = child else {
        let _ = (process::setsid(), std::fs::File::open("/dev/null").map(stdio::dup2_stdin));
        process::umask(Mode::from_bits_truncate(spec.umask as _));
        if join(cgroup_to_join).is_ok() && process::chdir(spec.cwd.as_slice()).is_ok() {
            let arguments = vec![b"sh".into(), b"-c".into(), command];
            exec(&Program { path: b"/bin/sh".into(), arguments, environment: spec.program.environment.clone() });
        }
        exit_child()
    };
    Ok(pid)
}

/// Forks a process of the terminal. With its pid comes the cgroup that it has yet to join itself, if any.
fn fork_member(spec: &Spec) -> io::Result<(Option<Pid>, Option<&Path>)> {
    let cgroup = Some(Path::new(OsStr::from_bytes(&spec.cgroup))).filter(|_| !spec.cgroup.is_empty());
    match cgroup.and_then(fork_into) {
        Some(child) => Ok((child, None)),
        None => Ok((fork()?, cgroup)),
    }
}

fn join(cgroup: Option<&Path>) -> io::Result<()> {
    cgroup.map_or(Ok(()), |cgroup| std::fs::write(cgroup.join("cgroup.procs"), "0"))
}

fn become_command(
    spec: &Spec,
    limits: Option<&Limits>,
    streams: &Stdio,
    cgroup: Option<&Path>,
) -> Result<std::convert::Infallible, Failure> {
    join(cgroup).map_err(failed_at(FAILED_FORK))?;
    process::setpgid(None, None).map_err(failed_at(FAILED_PTY))?;
    if let Some(tty) = streams.tty() {
        rustix::termios::tcsetpgrp(&tty.slave, process::getpid()).map_err(failed_at(FAILED_PTY))?;
    }
    let [input, output, errors] = streams.commands_ends().ok_or(Failure { step: FAILED_PTY, errno: libc::EBADF })?;
    (stdio::dup2_stdin(input).and_then(|()| stdio::dup2_stdout(output)))
        .and_then(|()| stdio::dup2_stderr(errors))
        .map_err(failed_at(FAILED_PTY))?;
    process::chdir(spec.cwd.as_slice()).map_err(failed_at(FAILED_CWD))?;
    process::umask(Mode::from_bits_truncate(spec.umask as _));
    let mut limit = process::getrlimit(Resource::Nofile);
    limit.current = Some(spec.open_files.min(limit.maximum.unwrap_or(u64::MAX)));
    let _ = process::setrlimit(Resource::Nofile, limit);
    if let Some(limits) = limits {
        apply_limits(limits);
    }
    Err(failed_at(FAILED_EXEC)(exec(&spec.program)))
}

/// Only a privileged process may raise its priority or a hard limit; any other comes as near as it may.
fn apply_limits(limits: &Limits) {
    let _ = process::setpriority_process(None, limits.nice);
    for &Limit { resource, soft, hard } in &limits.resources {
        let wanted = libc::rlimit { rlim_cur: soft as _, rlim_max: hard as _ };
        let mut allowed = wanted;
        // SAFETY: each call gets a valid rlimit, and an unknown resource just fails.
        unsafe {
            if libc::setrlimit(resource as _, &wanted) != 0 && libc::getrlimit(resource as _, &mut allowed) == 0 {
                allowed.rlim_cur = wanted.rlim_cur.min(allowed.rlim_max);
                libc::setrlimit(resource as _, &allowed);
            }
        }
    }
}

/// Starts a program that is not the keeper's child, and so belongs to no terminal.
pub fn outside(program: &Program) {
    if let Ok(None) = fork_sibling() {
        let _ = process::setsid();
        let _ = stdio::dup2_stdin(stdio::stdout());
        exec(program);
        exit_child()
    }
}

fn exec(program: &Program) -> io::Error {
    let strings = |items: &[Vec<u8>]| items.iter().map(|item| CString::new(&item[..])).collect::<Result<Vec<_>, _>>();
    let (Ok(path), Ok(arguments), Ok(environment)) =
        (CString::new(&program.path[..]), strings(&program.arguments), strings(&program.environment))
    else {
        return io::Error::from_raw_os_error(libc::EINVAL);
    };
    let pointers = |items: &[CString]| items.iter().map(|s| s.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>();
    let (argv, envp) = (pointers(&arguments), pointers(&environment));
    signals::restore_defaults();
    // SAFETY: both arrays end in a null pointer, and their strings outlive the call.
    unsafe { libc::execve(path.as_ptr(), argv.as_ptr(), envp.as_ptr()) };
    io::Error::last_os_error()
}

fn exit_child() -> ! {
    // SAFETY: _exit runs no destructors, which belong to the parent.
    unsafe { libc::_exit(127) }
}

/// The child's pid in the parent, and `None` in the child.
fn forked(result: i64) -> io::Result<Option<Pid>> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(Pid::from_raw(result as i32)) }
}

pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the keeper has one thread.
    forked(unsafe { libc::fork() }.into())
}

/// Forks straight into a cgroup. Moving there afterwards waits for an RCU grace period, many milliseconds.
#[cfg(target_os = "linux")]
fn fork_into(cgroup: &Path) -> Option<Option<Pid>> {
    use std::os::fd::AsRawFd;
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let folder = std::fs::File::open(cgroup).ok()?;
    // struct clone_args: flags come first, exit_signal fifth, cgroup eleventh.
    let arguments = [CLONE_INTO_CGROUP, 0, 0, 0, libc::SIGCHLD as u64, 0, 0, 0, 0, 0, folder.as_raw_fd() as u64];
    // SAFETY: with no stack and no shared memory this is a fork, and the keeper has one thread.
    forked(unsafe { libc::syscall(libc::SYS_clone3, arguments.as_ptr(), size_of_val(&arguments)) } as _).ok()
}

#[cfg(target_os = "linux")]
fn fork_sibling() -> io::Result<Option<Pid>> {
    let flags = (libc::CLONE_PARENT | libc::SIGCHLD) as libc::c_ulong;
    // SAFETY: with no stack and no shared memory this is a fork, and the keeper has one thread.
    forked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) } as _)
}

#[cfg(not(target_os = "linux"))]
fn fork_into(_: &Path) -> Option<Option<Pid>> {
    None
}

/// With no subreaper, a program that detaches itself escapes from an ordinary child.
#[cfg(not(target_os = "linux"))]
fn fork_sibling() -> io::Result<Option<Pid>> {
    fork()
}
