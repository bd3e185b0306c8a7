//! Starting the command, and the other programs that the daemon asks for.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::Mode;
use rustix::process::{self, Pid, Resource};
use rustix::stdio;

use crate::executable::Executable;
use crate::fork;
use crate::protocol::{FAILED_CWD, FAILED_EXEC, FAILED_FORK, FAILED_PTY, Limit, Limits, Program, Spec};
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
    let executable = Executable::of(&spec.program).map_err(failed_at(FAILED_EXEC))?;
    let cwd = CString::new(&spec.cwd[..]).map_err(failed_at(FAILED_CWD))?;
    let (mut failures, mut failure_sink) = io::pipe().map_err(failed_at(FAILED_FORK))?;
    let mut become_command = |joined: io::Result<()>| {
        let ready = joined.map_err(failed_at(FAILED_FORK)).and_then(|()| set_up(spec, &cwd, limits, streams));
        let failure = ready.err().unwrap_or_else(|| failed_at(FAILED_EXEC)(executable.execute()));
        let _ = failure_sink.write_all(&[failure.step as u8, failure.errno as u8]);
    };
    let child = match spec.cgroup.is_empty() {
        true => fork::lend(&mut || become_command(Ok(()))),
        false => fork_member(spec, become_command),
    };
    let pid = child.map_err(failed_at(FAILED_FORK))?;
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
    fork_member(spec, |joined| {
        let _ = (process::setsid(), std::fs::File::open("/dev/null").map(stdio::dup2_stdin));
        process::umask(Mode::from_bits_truncate(spec.umask as _));
        if joined.is_ok() && process::chdir(spec.cwd.as_slice()).is_ok() {
            let arguments = vec![b"sh".into(), b"-c".into(), command];
            exec(&Program { path: b"/bin/sh".into(), arguments, environment: spec.program.environment.clone() });
        }
    })
}

/// Runs `work` in a copy of the keeper, and tells it whether that has got into the terminal's cgroup, if there is one.
fn fork_member(spec: &Spec, work: impl FnOnce(io::Result<()>)) -> io::Result<Pid> {
    let cgroup = Some(Path::new(OsStr::from_bytes(&spec.cgroup))).filter(|_| !spec.cgroup.is_empty());
    let (child, cgroup_to_join) = match cgroup.and_then(fork::copy_into) {
        Some(child) => (child, None),
        None => (fork::copy()?, cgroup),
    };
    let Some(pid) = child else {
        work(cgroup_to_join.map_or(Ok(()), |cgroup| std::fs::write(cgroup.join("cgroup.procs"), "0")));
        fork::exit_child()
    };
    Ok(pid)
}

/// Gives the command's process all that it starts with. It must not allocate: see [`fork::lend`].
fn set_up(spec: &Spec, cwd: &CStr, limits: Option<&Limits>, streams: &Stdio) -> Result<(), Failure> {
    process::setpgid(None, None).map_err(failed_at(FAILED_PTY))?;
    if let Some(tty) = streams.tty() {
        rustix::termios::tcsetpgrp(&tty.slave, process::getpid()).map_err(failed_at(FAILED_PTY))?;
    }
    let [input, output, errors] = streams.commands_ends().ok_or(Failure { step: FAILED_PTY, errno: libc::EBADF })?;
    (stdio::dup2_stdin(input).and_then(|()| stdio::dup2_stdout(output)))
        .and_then(|()| stdio::dup2_stderr(errors))
        .map_err(failed_at(FAILED_PTY))?;
    process::chdir(cwd).map_err(failed_at(FAILED_CWD))?;
    process::umask(Mode::from_bits_truncate(spec.umask as _));
    let mut limit = process::getrlimit(Resource::Nofile);
    limit.current = Some(spec.open_files.min(limit.maximum.unwrap_or(u64::MAX)));
    let _ = process::setrlimit(Resource::Nofile, limit);
    if let Some(limits) = limits {
        apply_limits(limits);
    }
    Ok(())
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
    if let Ok(None) = fork::sibling() {
        let _ = process::setsid();
        let _ = stdio::dup2_stdin(stdio::stdout());
        exec(program);
        fork::exit_child()
    }
}

fn exec(program: &Program) {
    let _ = Executable::of(program).map(|executable| executable.execute());
}
