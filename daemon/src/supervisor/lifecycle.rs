//! Following a terminal from its keeper's reports to its end.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::{self, Order, Report};
use termd_proto::Error;
use termd_proto::v1::ErrorReason;

use super::live::{Handle, Live, clear_folder, marker};
use super::{State, Supervisor, best_effort, blocking};
use crate::model::Identity;
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::terminal::{Containment, Exit, Happening, Life, Started, Terminal};
use crate::model::time::Moment;
use crate::output::plain;
use crate::process::pty::Pty;
use crate::process::{self, Run, keeper};

/// Bookkeeping waits this long, so that whoever waits for a start or an end is answered first.
const AFTER_REPLY: Duration = Duration::from_millis(1);
/// How long a keeper that has been released gets to record its end.
const RELEASE_PATIENCE: Duration = Duration::from_secs(1);

impl Supervisor {
    /// Takes a terminal in, and listens to its keeper until it is gone.
    pub(super) fn adopt(&'static self, state: &mut State, live: Live) -> Arc<Handle> {
        let (handle, timed) = (live.handle.clone(), live.record.timeout.is_some());
        state.live.insert(handle.id.clone(), live);
        if timed {
            tokio::spawn(self.enforce_timeout(handle.clone()));
        }
        if handle.link.is_none() {
            self.keeper_gone(state, &handle);
        } else {
            tokio::spawn(self.listen(handle.clone()));
        }
        handle
    }

    async fn listen(&'static self, handle: Arc<Handle>) {
        let Some(link) = &handle.link else { return };
        let mut answering = false;
        while let Some((report, master)) = link.receive().await {
            self.take_report(&mut self.lock(), &handle, report, master);
            if report.log_end > 0 && !std::mem::replace(&mut answering, true) {
                tokio::spawn(self.answer_queries(handle.clone(), Offset(report.answered)));
            }
        }
        self.keeper_gone(&mut self.lock(), &handle);
    }

    fn take_report(&'static self, state: &mut State, handle: &Arc<Handle>, report: Report, master: Option<OwnedFd>) {
        let Some(live) = state.live.get_mut(&handle.id) else { return };
        if let Some(master) = master {
            self.greet(live, &report, master);
        }
        handle.pulse.send_if_modified(|pulse| {
            let news = Offset(report.log_end) > pulse.log_end || !pulse.heard;
            (pulse.log_end, pulse.heard) = (Offset(report.log_end).max(pulse.log_end), true);
            news
        });
        self.stirred.notify_one();

        let before = (live.record.life, live.suspended);
        apply(live, &report);
        if report.ended_at != 0 {
            let verified = live.record.containment != Containment::Scan;
            // Only processes that something else moved into its cgroup can be left.
            if live.record.cgroup.is_none() || handle.group.lock().list().members.is_empty() {
                return self.finish(state, &handle.id, Moment(report.ended_at as i64), verified);
            }
        }
        if live.record.life.command_is_over() && live.record.containment == Containment::Scan {
            self.trail(live);
        }
        if was_continued(live) {
            tokio::spawn(self.refreeze(handle.id.clone()));
        }
        let after = (live.record.life, live.suspended);
        if before.0 != after.0 {
            // Until then, the keeper's own record has it.
            let id = handle.id.clone();
            tokio::spawn(async move {
                tokio::time::sleep(AFTER_REPLY).await;
                self.lock().save([&id]);
            });
        }
        if before != after {
            state.announce(&handle.id);
        }
    }

    fn greet(&self, live: &mut Live, report: &Report, master: OwnedFd) {
        let (handle, pid) = (&live.handle, report.keeper_pid as i32);
        live.keeper_pid = Some(pid);
        *handle.pty.lock() = Some(Arc::new(Pty(master)));
        let mut group = handle.group.lock();
        group.keeper = process::inspect(pid).map(|keeper| keeper.id);
        if let Some(search) = &mut group.search {
            (search.session, search.marker) = (Some(pid), marker(&self.settings, &handle.id));
        }
        if report.log_end == 0 {
            handle.tell(&[Order::Watch { offset: 0 }]);
        }
    }

    /// The keeper has exited, been killed, or gone down with the machine.
    fn keeper_gone(&'static self, state: &mut State, handle: &Arc<Handle>) {
        let Some(live) = state.live.get_mut(&handle.id) else { return };
        let rebooted = live.record.boot != process::boot();
        *handle.pty.lock() = None;
        live.keeper_pid = None;
        let last = keeper::last_report(&handle.folder).unwrap_or_default();
        let log_end = handle.log_end().max(Offset(last.log_end));
        handle.pulse.send_modify(|pulse| (pulse.heard, pulse.log_end) = (true, log_end));
        apply(live, &last);
        let proven = last.ended_at != 0 && live.record.containment == Containment::Subreaper;
        live.record.life = live.record.life.after(Happening::KeeperVanished);
        let at = if last.ended_at == 0 { Moment::now() } else { Moment(last.ended_at as i64) };
        // A stop that had sent nothing yet is not what ended it.
        let unsent = live.record.stop.take_if(|stop| !stop.signalled && last.ended_at == 0 && live.stop.is_none());
        if rebooted || proven {
            return self.finish(state, &handle.id, at, proven);
        }

        let mut group = handle.group.lock();
        let keeper = group.keeper;
        group.orphan(marker(&self.settings, &handle.id), live.record.started.and_then(|started| started.identity));
        let empty = group.list().members.is_empty();
        drop(group);
        if empty {
            let verified = live.record.cgroup.is_some();
            return self.finish(state, &handle.id, at, verified);
        }
        tracing::warn!(terminal = %handle.id, "its keeper is gone, and processes are left");
        if live.record.cgroup.is_none() {
            live.record.containment = Containment::Scan;
        }
        live.record.stop = live.record.stop.take().or(unsent);
        live.launched = true;
        self.trail(live);
        if let Some(keeper) = keeper {
            tokio::spawn(self.freeze_orphans(keeper, handle.id.clone()));
        }
        state.save([&handle.id]);
        state.announce(&handle.id);
    }

    /// The kernel continues the stopped processes that a session's leader leaves behind, as the last step of its exit.
    async fn freeze_orphans(&'static self, keeper: Identity, id: TerminalId) {
        process::exited(keeper).await;
        self.refreeze(id).await;
    }

    /// Waits for the last process of a terminal whose keeper cannot tell when that is.
    fn trail(&'static self, live: &mut Live) {
        if std::mem::replace(&mut live.trailed, true) {
            return;
        }
        let (handle, verified) = (live.handle.clone(), live.record.cgroup.is_some());
        tokio::spawn(async move {
            let mut clear_looks = 0;
            // One empty look can fall between a process and the successor that it forked.
            while clear_looks < 2 {
                let group = handle.group.clone();
                match blocking(move || group.lock().list()).await.members.first() {
                    Some(member) => {
                        clear_looks = 0;
                        process::exited(member.id).await;
                    }
                    None => clear_looks += 1,
                }
            }
            if handle.pty.lock().is_some() {
                handle.tell(&[Order::Release]);
                let _ = tokio::time::timeout(RELEASE_PATIENCE, handle.ended()).await;
            }
            self.finish(&mut self.lock(), &handle.id, Moment::now(), verified);
        });
    }

    /// No process is left.
    fn finish(&'static self, state: &mut State, id: &TerminalId, at: Moment, verified: bool) {
        let Some(mut live) = state.live.remove(id) else { return };
        let (handle, record) = (live.handle.clone(), &mut live.record);
        record.life = record.life.after(Happening::Emptied { at, stop: record.stop.take().map(|stop| stop.reason) });
        (record.freeze, record.verified) = (None, verified);
        record.log_end = handle.now().log_end;
        let failure = handle.now().failure.map(|error| error.message);
        record.preview = plain::last_line(&handle.folder, record.log_end).or(failure);
        *handle.pty.lock() = None;
        handle.pulse.send_modify(|pulse| pulse.verified = verified);
        let saved = best_effort(state.store.update_terminal(record)).is_some();
        tracing::debug!(terminal = %id, "ended");
        live.beat();
        state.publish_ended(&live.record);
        if !saved {
            state.unsaved.insert(id.clone(), live.record);
        }
        self.untidy.notify_one();
        tokio::spawn(clear_away(handle, saved));
    }
}

/// Moves a record on to what its keeper reports.
fn apply(live: &mut Live, report: &Report) {
    let (record, pid) = (&mut live.record, report.command_pid as i32);
    let command = || process::inspect(pid).filter(|command| command.parent == report.keeper_pid as i32);
    if report.started_at != 0 && record.life == Life::Held {
        let at = Moment(report.started_at as i64);
        record.life = record.life.after(Happening::Started);
        record.started = Some(Started { at, pid, identity: command().map(|command| command.id) });
        if let Some(timeout) = &mut record.timeout {
            timeout.clock.set_running(true, at);
        }
        live.launched = true;
    }
    if report.exited_at != 0 {
        record.life = record.life.after(Happening::CommandExited(Exit::from_wait_status(report.wait_status as i32)));
    }
    if report.failed_step != 0 {
        let error = start_failure(record, report);
        record.life = record.life.after(Happening::CommandExited(Exit::Code(error.exit_code().into())));
        live.handle.pulse.send_modify(|pulse| pulse.failure = Some(error.into()));
    }
    live.suspended = match &record.freeze {
        Some(freeze) => freeze.suspended.iter().any(|process| process.pid == pid),
        // A report of termd's own SIGSTOP can arrive after the resume.
        None => report.suspended && record.stop.is_none() && command().is_some_and(|it| it.run == Run::Stopped),
    };
}

/// Whether something else has continued a command that signals had frozen. Its keeper reports that at once.
fn was_continued(live: &Live) -> bool {
    let by_signals =
        live.record.cgroup.is_none() && live.frozen.as_ref().is_some_and(|frozen| frozen.missed.is_empty());
    let command = || process::current(live.record.started?.identity?);
    by_signals && command().is_some_and(|command| command.run == Run::Going)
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
        protocol::FAILED_PTY => Error::new(ErrorReason::LimitReached, format!("no pty could be had: {cause}"))
            .hint("stop some terminals, or raise the system's limit (kernel.pty.max)"),
        _ => super::create::system_failure(cause),
    }
}

/// Removes what only a live terminal needs. The exit record stays until the store has it.
async fn clear_away(handle: Arc<Handle>, saved: bool) {
    tokio::time::sleep(2 * AFTER_REPLY).await;
    let cgroup = handle.group.lock().cgroup.clone();
    if let Some(cgroup) = cgroup {
        // The kernel counts a reaped process as a member for a moment longer.
        for patience in
            (0..10).map(|doublings| Duration::from_millis(1 << doublings)).take_while(|_| cgroup.is_populated())
        {
            tokio::time::sleep(patience).await;
        }
        cgroup.remove();
    }
    if saved {
        clear_folder(&handle.folder);
    }
}
