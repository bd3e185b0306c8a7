//! Following a terminal by its keeper's reports.

use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::{self, Order, Report};
use termd_proto::Error;
use termd_proto::v1::ErrorReason;

use super::Terminals;
use crate::clock;
use crate::model::freeze::{Freeze, Observation};
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::rerun;
use crate::model::terminal::{Containment, Exit, Happening, Life, Started, Terminal};
use crate::model::time::Moment;
use crate::process::{self, Process, Run};
use crate::supervisor::state::{Change, Handle, Live};

impl Terminals {
    /// Starts the tasks that see a live terminal to its end.
    pub(super) fn follow(&'static self, handle: &Arc<Handle>) {
        let Some(record) = self.state.read().live(handle.id()).map(|live| live.record().clone()) else { return };
        if record.timeout.is_some() {
            tokio::spawn(self.enforce_timeout(handle.clone()));
        }
        if let Some(limit) = record.options.memory_limit {
            tokio::spawn(self.enforce_memory_limit(handle.clone(), limit));
        }
        if record.options.rerun.is_some() {
            tokio::spawn(self.keep_up(handle.clone()));
        }
        if record.containment == Containment::Scan {
            tokio::spawn(self.watch_for_continue(handle.clone()));
        }
        tokio::spawn(self.listen(handle.clone()));
    }

    async fn listen(&'static self, handle: Arc<Handle>) {
        let (mut previous, mut has_printed) = (None, false);
        while let Some(link) = handle.link()
            && let Some((report, master)) = link.receive().await
        {
            master.into_iter().for_each(|master| handle.set_pty(master));
            if previous.is_none() {
                greet(&handle, &report);
            }
            // Most reports tell only of more output, which is no part of the stored state.
            let rest = Report { log_end: 0, answered: 0, ..report };
            let is_news = previous.replace(rest) != Some(rest);
            handle.note_report(Offset(report.log_end));
            self.state.wakeups().note_activity();
            if is_news
                || self.state.read().live(handle.id()).is_some_and(|live| report.suspended || was_continued(live))
            {
                self.state.record(|change| self.take_report(change, &handle, &report));
            }
            if report.log_end > 0 && !std::mem::replace(&mut has_printed, true) {
                tokio::spawn(self.screens.reply_to_queries(self.state, handle.clone(), Offset(report.answered)));
            }
        }
        self.keeper_gone(&handle).await;
    }

    fn take_report(&'static self, change: &mut Change<'_>, handle: &Arc<Handle>, report: &Report) {
        apply(change, handle.id(), report);
        let Some(live) = change.live(handle.id()) else { return };
        let (record, was_continued) = (live.record().clone(), was_continued(live));
        // Only processes that something else moved into its cgroup can be left after the keeper's end.
        if report.ended_at != 0 && (record.cgroup.is_none() || handle.group().lock().list().members.is_empty()) {
            let verified = record.containment != Containment::Scan;
            return self.finish(change, handle, Moment(report.ended_at as i64), verified);
        }
        if record.life.command_is_over() && record.containment == Containment::Scan {
            self.watch_orphans(change, handle);
        }
        if was_continued {
            change.step_freeze(handle.id(), Observation::Disturbed);
        }
    }
}

fn greet(handle: &Handle, report: &Report) {
    handle.set_keeper_version(report.version);
    if handle.keeper().is_none() {
        handle.set_keeper(report.keeper_pid as i32);
    }
    if report.log_end == 0 {
        handle.tell(&[Order::Watch { offset: 0 }]);
    }
}

/// Moves a terminal on to what its keeper reports.
pub(super) fn apply(change: &mut Change<'_>, id: &TerminalId, report: &Report) {
    let Some(record) = change.record_mut(id) else { return };
    // The keeper has yet to read the order for the next run.
    if report.run < record.reruns.total.into() && report.ended_at == 0 {
        return;
    }
    let pid = report.command_pid as i32;
    let command = || process::inspect(pid).filter(|command: &Process| command.parent == report.keeper_pid as i32);
    if report.started_at != 0 && record.life == Life::Held {
        record.life = record.life.after(Happening::Started);
        let identity = command().map(|command| command.id);
        record.first_start = record.first_start.or(record.started.map(|earlier| earlier.at));
        record.started = Some(Started { at: Moment(report.started_at as i64), pid, identity });
    }
    if report.exited_at != 0 {
        let running = rerun::time_running(record, Duration::from_millis(report.lasted), clock::now());
        record.command_exited(Exit::from_wait_status(report.wait_status as i32), running);
    }
    let failure = (report.failed_step != 0).then(|| start_failure(record, report));
    if let Some(error) = &failure {
        record.command_exited(Exit::Code(error.exit_code().into()), Duration::ZERO);
    }
    let suspended = match &record.freeze {
        // A report of termd's own SIGSTOP can arrive after the resume.
        Freeze::Thawed => {
            report.suspended && record.stop.is_none() && command().is_some_and(|it| it.run == Run::Stopped)
        }
        freeze => freeze.suspended().iter().any(|process| process.pid == pid),
    };
    let Some(transient) = change.transient_mut(id) else { return };
    transient.launched |= report.started_at != 0 || report.run > 0;
    transient.suspended = suspended;
    transient.failure = failure.map(Arc::new).or(transient.failure.take());
}

/// Whether something else has continued a command that signals had frozen.
pub(super) fn was_continued(live: &Live) -> bool {
    let record = live.record();
    let is_frozen = matches!(&record.freeze, Freeze::Frozen { missed, .. } if missed.is_empty());
    let command = || process::current(record.started?.identity?);
    is_frozen && record.cgroup.is_none() && command().is_some_and(|command| command.run == Run::Running)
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
        protocol::FAILED_PTY if record.options.pipe => super::create::system_failure(cause),
        protocol::FAILED_PTY => Error::new(ErrorReason::LimitReached, format!("no pty could be had: {cause}"))
            .hint("stop some terminals, or raise the system's limit (kernel.pty.max; on macOS kern.tty.ptmx_max)"),
        _ => super::create::system_failure(cause),
    }
}
