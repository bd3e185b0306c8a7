//! Following a terminal by its keeper's reports.

use std::sync::Arc;
use std::time::Duration;

use termd_core::freeze::{Freeze, Observation};
use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_core::offset::Offset;
use termd_core::terminal::{Containment, Exit, Life, RunReport, Size, Started, Terminal, TerminalEvent};
use termd_core::time::Moment;
use termd_keeper::protocol::{self, Order, Report};
use termd_output::log::checkpoints::Checkpoints;
use termd_proto::Error;
use termd_proto::v1::ErrorReason;

use super::Kept;
use crate::process::{Process, ProcessTable, Run};
use crate::supervisor::origins::end::{self, End};
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::tasks::blocking;

impl Kept {
    /// Starts the tasks that see a live terminal to its end.
    pub(super) fn follow(&'static self, handle: &Arc<Handle>) {
        if self.record(handle).is_some_and(|record| record.options.rerun.is_some()) {
            tokio::spawn(self.keep_up(handle.clone()));
        }
        tokio::spawn(self.listen(handle.clone()));
    }

    /// `None` once the terminal has ended.
    pub(super) fn record(&self, handle: &Handle) -> Option<Arc<Terminal>> {
        self.state.read().live(handle.id()).map(|live| live.record().clone())
    }

    async fn listen(&'static self, handle: Arc<Handle>) {
        let (mut previous, mut has_printed) = (None, false);
        while let Some(link) = handle.link()
            && let Some((report, master)) = link.receive().await
        {
            if let Some(master) = master {
                handle.set_pty(master);
            }
            if previous.is_none() {
                self.greet(&handle, &report).await;
            }
            // Most reports tell only of more output, which is no part of the stored state.
            let rest = Report { log_end: 0, answered: 0, ..report };
            let is_news = previous.replace(rest) != Some(rest) || report.suspended;
            if is_news || self.record(&handle).is_some_and(|record| record.is_frozen_by_signals()) {
                self.take_report(&handle, &report).await;
            } else {
                handle.note_report(Offset(report.log_end));
            }
            self.state.wakeups().note_activity();
            if report.log_end > 0 && !std::mem::replace(&mut has_printed, true) {
                tokio::spawn(self.screens.reply_to_queries(self.state, handle.clone(), Offset(report.answered)));
            }
        }
        self.keeper_gone(&handle).await;
    }

    async fn greet(&self, handle: &Handle, report: &Report) {
        handle.set_keeper_version(report.version);
        if handle.keeper_process().is_none() {
            let (table, pid) = (self.state.processes(), report.keeper_pid as i32);
            handle.set_keeper_process(blocking(move || table.inspect(pid)).await.map(|keeper| keeper.id));
        }
        if report.log_end == 0 {
            handle.tell(&[Order::Watch { offset: 0 }]);
        }
    }

    async fn take_report(&'static self, handle: &Arc<Handle>, report: &Report) {
        let end = self.end_in(handle, report).await;
        let command = self.inspect_command(handle, report).await;
        handle.note_report(Offset(report.log_end));
        self.note_tabs_size(handle, report);
        self.state.update_always(|change| {
            apply(change, handle.id(), report, command.as_ref());
            let Some(record) = change.live(handle.id()).map(|live| live.record().clone()) else { return };
            if let Some(end) = end {
                return end::finish(self.state, change, handle, end);
            }
            if record.life().command_is_over() {
                self.watch_orphans(change, handle);
            }
            if record.is_frozen_by_signals() && command.is_some_and(|command| command.run == Run::Running) {
                change.observe_freeze(handle.id(), Observation::Disturbed);
            }
        });
    }

    fn note_tabs_size(&self, handle: &Handle, report: &Report) {
        let [cols, rows, ..] = report.tab_size.map(|number| number as u16);
        let side = |cells: u16| cells.min(limits::MAX_SIDE as u16);
        let (old, size) = (handle.now().size, Size { cols: side(cols), rows: side(rows) });
        if cols > 0 && rows > 0 && size != old {
            Checkpoints::update(handle.folder(), |checkpoints| {
                checkpoints.resize(Offset(report.resized_at), old, size)
            });
            let pixels = self.record(handle).and_then(|record| record.pixels);
            self.state.update_always(|change| change.apply(handle.id(), TerminalEvent::Resized(size, pixels)));
        }
    }

    /// The terminal's end, if this report tells of it.
    async fn end_in(&self, handle: &Handle, report: &Report) -> Option<End> {
        let record = self.record(handle).filter(|_| report.ended_at != 0)?;
        // Only processes that something else moved into its cgroup can be left after the keeper's end.
        if record.cgroup.is_some() && !handle.list_members().await.is_empty() {
            return None;
        }
        let last_line = handle.last_line(Offset(report.log_end)).await;
        Some(End { at: Moment(report.ended_at as i64), verified: record.containment != Containment::Scan, last_line })
    }

    /// The command as it is now. A pause or a resume in the meantime would make that stale, so it is then read again.
    async fn inspect_command(&self, handle: &Handle, report: &Report) -> Option<Process> {
        let (table, report) = (self.state.processes(), *report);
        if report.started_at == 0 || report.exited_at != 0 {
            return None;
        }
        loop {
            let revision = handle.now().revision;
            let command = blocking(move || command_of(table, &report)).await;
            if handle.now().revision == revision {
                return command;
            }
        }
    }
}

pub(super) fn command_of(table: &dyn ProcessTable, report: &Report) -> Option<Process> {
    table.inspect(report.command_pid as i32).filter(|command| command.parent == report.keeper_pid as i32)
}

/// Moves a terminal on to what its keeper reports.
pub(super) fn apply(change: &mut Change<'_>, id: &TerminalId, report: &Report, command: Option<&Process>) {
    let Some(record) = change.live(id).map(|live| live.record().clone()) else { return };
    // The keeper has yet to read the order for the next run.
    if report.run < record.reruns().total.into() && report.ended_at == 0 {
        return;
    }
    let pid = report.command_pid as i32;
    let failure = (report.failed_step != 0).then(|| start_failure(&record, report));
    let started = (report.started_at != 0 && record.life() == Life::Held).then(|| Started {
        at: Moment(report.started_at as i64),
        pid,
        identity: command.map(|command| command.id),
    });
    let exit = match &failure {
        Some(error) => Some((Exit::Code(error.exit_code().into()), Duration::ZERO)),
        None => (report.exited_at != 0)
            .then(|| (Exit::from_wait_status(report.wait_status as i32), Duration::from_millis(report.lasted))),
    };
    change.apply(
        id,
        TerminalEvent::Reported(RunReport { run: report.run, started, exit, is_last: report.ended_at != 0 }),
    );
    if record.open_tab().is_some() && !report.has_tab {
        change.apply(id, TerminalEvent::TabClosed);
    }
    let suspended = match record.freeze() {
        // A report of termd's own SIGSTOP can arrive after the resume.
        Freeze::Thawed => {
            report.suspended && record.stop().is_none() && command.is_some_and(|it| it.run == Run::Stopped)
        }
        freeze => freeze.suspended().iter().any(|process| process.pid == pid),
    };
    let Some(transient) = change.transient_mut(id) else { return };
    transient.launched |= report.started_at != 0 || report.run > 0;
    transient.suspended = suspended;
    transient.failure = failure.map(Arc::new).or(transient.failure.take());
}

fn start_failure(record: &Terminal, report: &Report) -> Error {
    let cause = std::io::Error::from_raw_os_error(report.errno as i32);
    let program = record.command.first().cloned().unwrap_or_default();
    match report.failed_step {
        protocol::FAILED_EXEC => {
            let missing = cause.kind() == std::io::ErrorKind::NotFound;
            let reason = if missing { ErrorReason::ProgramNotFound } else { ErrorReason::CannotExecute };
            Error::new(reason, format!("cannot execute {program}: {cause}")).hint("check that it runs from a shell")
        }
        protocol::FAILED_CWD => {
            Error::invalid(format!("cannot enter {}: {cause}", record.cwd)).hint("give another --cwd")
        }
        protocol::FAILED_PTY if record.options.pipe => super::launch::system_failure(cause),
        protocol::FAILED_PTY => Error::new(ErrorReason::LimitReached, format!("no pty could be had: {cause}"))
            .hint("stop some terminals, or raise the system's limit (kernel.pty.max; on macOS kern.tty.ptmx_max)"),
        _ => super::launch::system_failure(cause),
    }
}
