//! An imaginary machine: a clock that moves only when told to, and processes and keepers that exist only here.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_agents::Program;
use termd_core::adoption::{KEEPER, Markers, Sighting};
use termd_core::time::{Moment, Uptime};
use termd_core::{Identity, OsText};
use termd_keeper::protocol::{Message, Order, Report, VERSION};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

use crate::clock::{Boxed, Clock};
use crate::process::keeper::Link;
use crate::process::{self, Children, Process, ProcessTable, Run};

/// No real process has a pid as high as this.
const FIRST_PID: i32 = 5_000_000;

#[derive(Default)]
pub struct ManualClock(watch::Sender<u64>);

impl ManualClock {
    pub fn advance(&self, time: Duration) {
        self.0.send_modify(|now| *now += time.as_millis() as u64);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Moment {
        Moment(1_000_000_000 + self.uptime().0 as i64)
    }

    fn uptime(&self) -> Uptime {
        Uptime(*self.0.borrow())
    }

    fn uptime_with_sleep(&self) -> Uptime {
        self.uptime()
    }

    fn sleep_until(&self, deadline: Option<Uptime>) -> Boxed<'_, ()> {
        Box::pin(async move { drop(self.0.subscribe().wait_for(|&now| deadline.is_some_and(|at| now >= at.0)).await) })
    }
}

struct Imaginary {
    process: Process,
    environment: String,
    /// Its status for `wait`, once it has died.
    status: u64,
    /// A signal that came while it was stopped.
    pending: Option<i32>,
}

#[derive(Clone)]
pub struct Processes {
    table: watch::Sender<BTreeMap<i32, Imaginary>>,
    clock: &'static ManualClock,
}

impl Processes {
    pub fn new(clock: &'static ManualClock) -> Self {
        Self { table: watch::Sender::default(), clock }
    }

    /// A new process, which leads a session. Its environment's entries are separated by spaces.
    pub fn spawn(&self, parent: i32, name: &str, environment: &str) -> i32 {
        let mut pid = FIRST_PID;
        self.table.send_modify(|table| {
            pid += table.len() as i32;
            let id = Identity { boot: process::boot(), pid, start: pid as u64 };
            let process = Process {
                id,
                parent,
                group: pid,
                session: pid,
                name: name.into(),
                run: Run::Running,
                awaits_tracer: false,
                threads: 1,
                handles_suspend: false,
                caught: 0,
            };
            table.insert(pid, Imaginary { process, environment: environment.into(), status: 0, pending: None });
        });
        pid
    }

    pub fn exit(&self, pid: i32, code: u64) {
        self.change(pid, |it| (it.process.run, it.status) = (Run::Dead, code << 8));
    }

    pub fn run_of(&self, pid: i32) -> Run {
        self.table.borrow()[&pid].process.run
    }

    fn change(&self, pid: i32, change: impl FnOnce(&mut Imaginary)) {
        self.table.send_modify(|table| change(table.get_mut(&pid).unwrap()));
    }

    /// Does what a keeper does, for a command that starts no other process.
    async fn keep(self, pid: i32, mut daemon: tokio::net::UnixStream) -> Option<()> {
        let blank = Report { version: VERSION, keeper_pid: pid as u64, ..Report::default() };
        let (mut report, mut received, mut reruns) = (blank, Vec::new(), false);
        loop {
            let command = self.inspect(report.command_pid as i32).filter(|_| report.exited_at == 0);
            tokio::select! {
                read = daemon.read_buf(&mut received) => drop(read.ok().filter(|&length| length > 0)?),
                Some(()) = async { self.exited(command?.id).await; Some(()) } => {
                    report.exited_at = self.clock.now().0 as u64;
                    report.lasted = report.exited_at - report.started_at;
                    report.wait_status = self.table.borrow()[&(report.command_pid as i32)].status;
                }
            }
            let (mut run, mut is_released) = (None, false);
            while let Some(order) = Order::take(&mut received).unwrap() {
                match order {
                    Order::Prepare(spec) => reruns = spec.reruns,
                    Order::Go => run = Some(0),
                    Order::Again { run: next, .. } => run = Some(next),
                    Order::LastRun => reruns = false,
                    Order::Release => is_released = true,
                    _ => {}
                }
            }
            let now = self.clock.now().0 as u64;
            if let Some(run) = run {
                report = Report { run, started_at: now, command_pid: self.spawn(pid, "command", "") as u64, ..blank };
            }
            if is_released || report.exited_at != 0 && !reruns {
                report.ended_at = now;
            }
            daemon.write_all(&report.encode()).await.ok()?;
        }
    }
}

impl ProcessTable for Processes {
    fn inspect(&self, pid: i32) -> Option<Process> {
        Some(self.table.borrow().get(&pid)?.process.clone())
    }

    fn children(&self) -> Children {
        let table = self.table.clone();
        Box::new(move |parent, _| {
            let table = table.borrow();
            let alive = table.values().map(|it| &it.process).filter(|it| it.run != Run::Dead);
            alive.filter(|it| it.parent == parent).map(Process::pid).collect()
        })
    }

    fn markers(&self, pid: i32) -> Markers {
        self.table
            .borrow()
            .get(&pid)
            .map(|it| Markers::of(it.environment.split(' ').map(str::as_bytes)))
            .unwrap_or_default()
    }

    fn program(&self, process: &Process) -> Program {
        Program::of(&process.name, None, &[])
    }

    fn arguments(&self, pid: i32) -> Vec<String> {
        self.inspect(pid).map(|process| process.name).into_iter().collect()
    }

    fn cwd(&self, _: i32) -> Option<OsText> {
        None
    }

    fn births(&self) -> Option<u64> {
        Some(self.table.borrow().len() as u64)
    }

    fn forget(&self, _: i32) {}

    fn clear_tag(&self, _: Identity) {}

    fn census(&self, since: u64) -> Vec<Arc<Sighting>> {
        let processes: Vec<_> = self.table.borrow().values().map(|it| it.process.clone()).collect();
        let sight = |Process { id, parent, session, name, .. }| {
            let markers = self.markers(id.pid);
            Arc::new(Sighting {
                id,
                parent,
                session,
                program: Program::of(&name, None, &[]),
                name,
                markers,
                tag: None,
                reads_terminal: false,
                is_own: true,
                network: None,
            })
        };
        processes.into_iter().filter(|it| it.run != Run::Dead && it.id.start >= since).map(sight).collect()
    }

    fn signal(&self, id: Identity, signal: i32) -> io::Result<()> {
        self.current(id).ok_or(io::Error::from_raw_os_error(libc::ESRCH))?;
        self.change(id.pid, |it| match (signal, it.pending) {
            (libc::SIGSTOP, _) => it.process.run = Run::Stopped,
            (libc::SIGCONT, None) => it.process.run = Run::Running,
            (libc::SIGTERM, _) if it.process.run == Run::Stopped => it.pending = Some(signal),
            (_, pending) => (it.process.run, it.status) = (Run::Dead, pending.unwrap_or(signal) as u64),
        });
        Ok(())
    }

    fn exited(&self, id: Identity) -> Boxed<'static, ()> {
        let mut table = self.table.subscribe();
        Box::pin(async move { drop(table.wait_for(|table| table[&id.pid].process.run == Run::Dead).await) })
    }

    fn start_keeper(&self, _: &Path, _: &Path, _: &Path) -> io::Result<(Link, i32)> {
        let ((ours, its), pid) = (UnixStream::pair()?, self.spawn(1, KEEPER, ""));
        its.set_nonblocking(true)?;
        tokio::spawn(self.clone().keep(pid, tokio::net::UnixStream::from_std(its)?));
        Ok((Link::over(ours)?, pid))
    }
}
