//! Finding a tree and ending it.
//!
//! Windows reuses pids quickly, and a process keeps the pid of a parent that has gone. So each member is held by a
//! handle, which keeps its pid from being reused, and a child counts only if it is younger than its parent.

use std::collections::HashSet;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use termd_proto::v1::{Fate, Outcome, ProcessOutcome, StopMethod, StopResult};
use termd_proto::{Error, Result};
use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use crate::system::{self, Process, ProcessRow};

/// The subcommand that presses Ctrl-C. It runs apart, since joining a console costs a process its own.
pub const INTERRUPT: &str = "interrupt-console";
const POLL: Duration = Duration::from_millis(10);
/// How long terminating gets to work.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// In Windows' own folder, these are parts of the system. A console's host ends by itself with its last client.
const SYSTEM_PROGRAMS: [&str; 11] = [
    "conhost",
    "csrss",
    "dwm",
    "explorer",
    "lsass",
    "services",
    "smss",
    "svchost",
    "wininit",
    "winlogon",
    "fontdrvhost",
];

#[derive(Default)]
pub struct Tree {
    /// Parents first.
    members: Vec<Member>,
    /// The caller and its ancestors.
    protected: HashSet<u32>,
}

struct Member {
    pid: u32,
    name: String,
    /// An error if it may not even be looked at.
    process: io::Result<Process>,
    /// Set once it has been terminated, or has refused to be.
    termination: Option<io::Result<()>>,
}

impl Member {
    fn is_alive(&self) -> bool {
        self.process.as_ref().is_ok_and(Process::is_alive)
    }

    fn outcome(&self) -> ProcessOutcome {
        let (fate, reason) = match (&self.process, &self.termination) {
            (Err(error), _) => (Fate::Survived, Some(system::refusal(error))),
            (_, Some(Err(error))) if self.is_alive() => (Fate::Survived, Some(system::refusal(error))),
            _ if self.is_alive() => (Fate::Survived, Some("it did not end when it was terminated".into())),
            (_, Some(Ok(()))) => (Fate::Killed, None),
            _ => (Fate::Exited, None),
        };
        ProcessOutcome { pid: self.pid, command: self.name.clone(), fate: fate.into(), reason }
    }
}

fn is_system(entry: &ProcessRow, process: &io::Result<Process>) -> bool {
    let has_such_name = SYSTEM_PROGRAMS.iter().any(|name| entry.name.eq_ignore_ascii_case(&format!("{name}.exe")));
    match process {
        Ok(process) => process.is_critical() || has_such_name && process.is_in_windows_folder(),
        Err(_) => has_such_name || entry.parent == system::KERNEL,
    }
}

fn snapshot() -> Result<Vec<ProcessRow>> {
    system::snapshot().map_err(|error| Error::failed(format!("cannot list the processes: {error}")).hint("try again"))
}

impl Tree {
    pub fn find(pid: u32) -> Result<Self> {
        let entries = snapshot()?;
        let refuse = |what: &str, hint| Err(Error::invalid(format!("{pid} is {what}; nothing was stopped")).hint(hint));
        let mut tree = Self { protected: ancestry(&entries), ..Self::default() };
        let root = entries.iter().find(|entry| entry.pid == pid).map(|entry| (entry, Process::open(pid)));
        if pid <= system::KERNEL || root.as_ref().is_some_and(|(entry, process)| is_system(entry, process)) {
            return refuse("a part of Windows", "give the pid of a program");
        } else if tree.protected.contains(&pid) {
            return refuse("the caller or one of its ancestors", "run the command from outside that tree");
        }
        if let Some((entry, process)) = root {
            tree.add(entry, process);
            tree.look()?;
        }
        Ok(tree)
    }

    fn add(&mut self, entry: &ProcessRow, process: io::Result<Process>) {
        if !process.as_ref().is_err_and(system::is_gone) {
            let name = process.as_ref().ok().and_then(Process::path).unwrap_or(entry.name.clone());
            self.members.push(Member { pid: entry.pid, name, process, termination: None });
        }
    }

    /// Takes in the children of all members, dead or alive, and says whether there were any new ones.
    fn look(&mut self) -> Result<bool> {
        let (listed_at, entries, known) = (system::now(), snapshot()?, self.members.len());
        let mut pids: HashSet<_> = self.members.iter().map(|member| member.pid).chain(self.protected.clone()).collect();
        let (mut next, mut is_stale) = (0, false);
        while let Some(parent) = self.members.get(next) {
            let (pid, created) = (parent.pid, parent.process.as_ref().map(Process::created).ok());
            for entry in
                entries.iter().filter(|entry| entry.parent == pid && created.is_some() && pids.insert(entry.pid))
            {
                let process = Process::open(entry.pid);
                let birth = process.as_ref().map(Process::created).ok();
                if birth > Some(listed_at) {
                    // Its pid may have been another's when the list was made.
                    is_stale = true;
                } else if (birth.is_none() || birth >= created) && !is_system(entry, &process) {
                    self.add(entry, process);
                }
            }
            next += 1;
        }
        Ok(is_stale || self.members.len() > known)
    }

    fn outcome(&self, result: StopResult, processes: Vec<ProcessOutcome>) -> Outcome {
        let method = if processes.len() > 1 { StopMethod::Tree } else { StopMethod::Pid };
        let result = if processes.is_empty() { StopResult::AlreadyEnded } else { result };
        Outcome { method: method.into(), result: result.into(), processes, ..Outcome::default() }
    }

    pub fn plan(&self) -> Outcome {
        let planned = |it: &Member| ProcessOutcome { fate: Fate::Planned.into(), reason: None, ..it.outcome() };
        self.outcome(StopResult::Planned, self.members.iter().map(planned).collect())
    }

    pub fn stop(mut self, grace: Duration) -> Result<Outcome> {
        let began = Instant::now();
        // Where nobody could be asked, there is nothing to wait for.
        let was_asked = !grace.is_zero() && self.ask();
        while was_asked && began.elapsed() < grace {
            let has_survivors = self.members.iter().any(Member::is_alive);
            let has_newcomers = self.look()?;
            if !has_survivors && !has_newcomers {
                break;
            }
            std::thread::sleep(POLL);
        }
        self.terminate()?;
        let processes: Vec<_> = self.members.iter().map(Member::outcome).collect();
        let has = |fate| processes.iter().any(|process| process.fate() == fate);
        let (delivered, result) = match (has(Fate::Killed), has(Fate::Survived)) {
            (has_killed, true) => (was_asked || has_killed, StopResult::Survivors),
            (true, false) => (true, StopResult::Forced),
            (false, false) => (was_asked, StopResult::Graceful),
        };
        Ok(Outcome {
            attempted: true,
            delivered,
            elapsed_ms: began.elapsed().as_millis() as u64,
            ..self.outcome(result, processes)
        })
    }

    /// Closes the members' windows, and presses Ctrl-C on each console that only members are on.
    fn ask(&self) -> bool {
        let pids: Vec<_> = self.members.iter().filter(|member| member.is_alive()).map(|member| member.pid).collect();
        let interrupt = || {
            let mut helper = Command::new(std::env::current_exe()?);
            helper.arg(INTERRUPT).args(pids.iter().map(u32::to_string)).creation_flags(DETACHED_PROCESS);
            helper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()
        };
        if pids.is_empty() {
            return false;
        }
        let has_closed = system::close_windows(&pids);
        let has_interrupted = interrupt().is_ok_and(|status| status.success());
        has_closed || has_interrupted
    }

    /// Goes on until a look that was made after the last death finds nobody new.
    fn terminate(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            for member in self.members.iter_mut().filter(|member| member.termination.is_none() && member.is_alive()) {
                member.termination = member.process.as_ref().ok().map(Process::terminate);
            }
            let is_dying =
                |member: &Member| member.is_alive() && member.termination.as_ref().is_some_and(Result::is_ok);
            let is_waiting = self.members.iter().any(is_dying);
            let has_found_more = self.look()?;
            if !(is_waiting || has_found_more) || began.elapsed() > KILL_TIMEOUT {
                return Ok(());
            } else if !has_found_more {
                std::thread::sleep(POLL);
            }
        }
    }
}

/// This process and those above it. One whose age cannot be read is given the benefit of the doubt.
fn ancestry(entries: &[ProcessRow]) -> HashSet<u32> {
    let created = |pid| Process::open(pid).ok().map(|process| process.created());
    let (mut pid, mut ancestry) = (std::process::id(), HashSet::new());
    while ancestry.insert(pid)
        && let Some(entry) = entries.iter().find(|entry| entry.pid == pid)
        && created(entry.parent).zip(created(pid)).is_none_or(|(parent, child)| parent <= child)
    {
        pid = entry.parent;
    }
    ancestry
}
