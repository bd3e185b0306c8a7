//! What can happen to a terminal, and what each event makes of its record.
//!
//! Whoever applies an event stores the record first, and carries out the effects afterwards.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Containment, Exit, Life, Remains, Restart, Size, Started, Terminal};
use crate::adoption::Output;
use crate::freeze::{self, Freeze};
use crate::ids::{TerminalId, ThreadId};
use crate::kind::Tab;
use crate::offset::Offset;
use crate::stop::{self, Stop, Terms};
use crate::time::{Countdown, Moment, Now};
use crate::window::{Pixels, WindowFacts};
use crate::{Identity, OsText};

pub enum TerminalEvent<'a> {
    /// The keeper tells how a run stands. Keepers repeat themselves, and old news changes nothing.
    Reported(RunReport),
    /// The keeper has gone without recording the terminal's end.
    KeeperVanished {
        left_processes: bool,
    },
    /// No process is left.
    Emptied {
        at: Moment,
        remains: Remains,
    },
    StopOrdered(&'a Terms),
    /// The stop's driver has listed or signalled the processes.
    StopObserved {
        observation: stop::Observation<'a>,
        last_output: Option<Moment>,
    },
    FreezeObserved {
        observation: freeze::Observation,
        is_covered: bool,
        last_output: Option<Moment>,
    },
    /// Its processes were already frozen when it got them.
    FoundFrozen,
    /// The present run has passed the memory limit, and another is to follow.
    RanOverMemory,
    /// Nothing is left of a run that is to be followed by another.
    RunCleared,
    /// The delay before the next run is over. The log has this length, and the folder's path now leads here.
    RerunDue {
        log_end: Offset,
        cwd: Option<OsText>,
    },
    /// The run with this number has passed its readiness check.
    BecameReady(u32),
    /// Whether time counts against its timeout from now on.
    TimeoutCounts(bool),
    TimedOut,
    /// A restart with this request id is waiting for its end.
    RestartAsked(String),
    RestartCalledOff,
    /// A new terminal has taken its name.
    Succeeded,
    Amended(&'a Amendment),
    Resized(Size, Option<Pixels>),
    WindowAnswered(WindowFacts),
    /// Its tty holds this many bytes of an unfinished line.
    LineGrew(usize),
    /// A survey has found this of an adopted command.
    Traced {
        members: Vec<Identity>,
        is_orphaned: bool,
        window: Option<TerminalId>,
        workspace: OsText,
    },
    OutputFound(Output),
    /// Its keeper is told to go, though processes that are no members are still below it.
    Released,
    /// Its editor's tab has been closed, or its keeper has let go of that.
    TabClosed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RunReport {
    /// The number of the run, counted from 0.
    pub run: u64,
    pub started: Option<Started>,
    /// How the command exited, and how long it had run.
    pub exit: Option<(Exit, Duration)>,
    /// Whether the keeper has ended, and so will start no other run.
    pub is_last: bool,
}

/// What is absent stays as it is.
#[derive(Default)]
pub struct Amendment {
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub unlabel: Vec<String>,
    pub thread: Option<ThreadId>,
    /// Whether to free the terminal from its holder, its host and its agent.
    pub keep: bool,
}

/// What is to be done once the record is stored.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    pub stop: Vec<stop::Action>,
    pub freeze: Option<freeze::Action>,
    /// The keeper is to run the command again, after this run.
    pub rerun: Option<LastRun>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastRun {
    pub exit: Exit,
    pub was_over_memory: bool,
}

impl Terminal {
    /// Moves the record on. After its end, only a restart still concerns a terminal.
    pub fn apply(&mut self, event: TerminalEvent<'_>, now: Now) -> Effects {
        use TerminalEvent::*;
        let mut effects = Effects::default();
        match event {
            RestartAsked(request) => self.restart = Some(Restart::Pending(request)),
            RestartCalledOff => self.call_off_restart(),
            // A driver may have frozen what it found just before the end, and must still thaw that.
            StopObserved { observation, .. } if self.life.ended_at().is_some() => {
                effects.stop = stop::step(None, observation).1
            }
            _ if self.life.ended_at().is_some() => {}
            Reported(report) => self.take_report(report, now.date),
            KeeperVanished { left_processes } => self.lose_keeper(left_processes),
            Emptied { at, remains } => self.end(at, remains),
            StopOrdered(terms) => self.order_stop(terms, now),
            StopObserved { observation, last_output } => {
                effects.stop = self.step_stop(observation, last_output, now.date)
            }
            FreezeObserved { observation, is_covered, last_output } => {
                let next;
                (next, effects.freeze) = freeze::step(self.freeze.clone(), observation, is_covered);
                self.set_freeze(next, last_output, now.date);
            }
            FoundFrozen => self.set_freeze(Freeze::Disturbed { suspended: Vec::new() }, None, now.date),
            RanOverMemory => self.reruns.over_memory = true,
            RunCleared => self.begin_delay(now),
            RerunDue { log_end, cwd } => effects.rerun = self.begin_run(log_end, cwd),
            BecameReady(run) => self.reruns.was_ready |= run == self.reruns.total,
            TimeoutCounts(counts) => {
                if let Some(timeout) = &mut self.spec.timeout {
                    timeout.clock.set_running(counts, now.uptime);
                }
            }
            TimedOut => {
                if let Some(timeout) = &mut self.spec.timeout {
                    timeout.clock = Countdown::Spent;
                }
            }
            Succeeded => self.spec.name = None,
            Amended(amendment) => self.amend(amendment),
            Resized(size, pixels) => (self.spec.size, self.spec.pixels) = (size, pixels),
            WindowAnswered(facts) => self.window = Some(Box::new(facts)),
            LineGrew(length) => self.open_line = length,
            Traced { members, is_orphaned, window, workspace } => {
                if let Some(adopted) = &mut self.adopted {
                    adopted.window = window;
                    (adopted.members, adopted.is_orphaned, self.spec.workspace) = (members, is_orphaned, workspace);
                }
            }
            OutputFound(output) => {
                if let Some(adopted) = &mut self.adopted {
                    adopted.output = output;
                }
            }
            Released => self.was_released = true,
            TabClosed => self.spec.tab = self.spec.tab.map(|tab| Tab { is_closed: true, ..tab }),
        }
        effects
    }

    fn take_report(&mut self, report: RunReport, now: Moment) {
        // The keeper has yet to read the order for the next run.
        if report.run < self.reruns.total.into() && !report.is_last {
            return;
        }
        if let (Life::Held, Some(started)) = (self.life, report.started) {
            self.first_start = self.first_start();
            (self.life, self.started) = (Life::Running, Some(started));
        }
        let (Life::Held | Life::Running, Some((exit, lasted))) = (self.life, report.exit) else { return };
        // A command that could never be started is reported to its caller instead.
        let policy = self.options.rerun.filter(|_| self.started.is_some());
        let running = self.time_up(lasted, now);
        match policy.and_then(|policy| self.reruns.after_run(policy, exit == Exit::Code(0), running)) {
            Some(reruns) => (self.life, self.reruns) = (Life::Restarting { exit, due: None }, reruns),
            None => self.life = Life::Lingering { exit: Some(exit) },
        }
    }

    fn lose_keeper(&mut self, left_processes: bool) {
        if !self.life.command_is_over() {
            self.life = Life::Lingering { exit: None };
        }
        if !left_processes {
            // A stop that has sent nothing yet is not what ended it.
            self.stop.take_if(|stop| matches!(stop, Stop::Ordered { .. }));
        } else if self.cgroup.is_none() {
            self.spec.containment = Containment::Scan;
        }
    }

    fn end(&mut self, at: Moment, remains: Remains) {
        let reason = self.stop.take().map_or(self.unasked_end(), |stop| stop.reason());
        self.life = Life::Ended { exit: self.life.exit(), reason, at };
        (self.freeze, self.remains) = (Freeze::Thawed, remains);
        if let Some(adopted) = &mut self.adopted {
            adopted.members.clear();
            // No part of a file of the user's is stored.
            self.remains.preview.take_if(|_| adopted.output.in_place.is_some());
        }
        self.remains.verified &= !self.was_released;
    }

    fn order_stop(&mut self, terms: &Terms, now: Now) {
        if terms.for_rerun && self.is_ending() {
            return;
        } else if !terms.for_rerun {
            self.was_over_before_stop |= !self.was_stopped && self.life.command_is_over();
            self.was_stopped = true;
            self.reruns.cancelled = self.options.rerun.is_some();
            if let Life::Restarting { exit, .. } = self.life {
                self.life = Life::Lingering { exit: Some(exit) };
            }
        }
        self.stop = stop::step(self.stop.take(), stop::Observation::Order(terms, now.uptime)).0;
    }

    fn step_stop(
        &mut self,
        observation: stop::Observation<'_>,
        last_output: Option<Moment>,
        now: Moment,
    ) -> Vec<stop::Action> {
        let actions;
        (self.stop, actions) = stop::step(self.stop.take(), observation);
        // The stop has frozen the processes for itself, and will thaw them all.
        if matches!(observation, stop::Observation::Look(look) if look.frozen) {
            self.set_freeze(Freeze::Thawed, last_output, now);
        }
        self.forced |= actions.iter().any(|action| matches!(action, stop::Action::Kill(ids) if !ids.is_empty()));
        actions
    }

    fn set_freeze(&mut self, next: Freeze, last_output: Option<Moment>, now: Moment) {
        let silent_since = self.silent_since(last_output).unwrap_or_default();
        self.paused_time.set_paused(next.is_paused(), silent_since, now);
        if self.options.rerun.is_some() {
            let run_start = self.started.map(|started| started.at).unwrap_or_default();
            self.reruns.paused_time.set_paused(next.is_paused(), run_start, now);
        }
        self.freeze = next;
    }

    fn begin_delay(&mut self, now: Now) {
        if let Life::Restarting { exit, due: None } = self.life {
            self.stop.take_if(|stop| matches!(stop, Stop::Survived { .. }));
            self.life = Life::Restarting { exit, due: Some(now.uptime.plus(self.reruns.delay())) };
        }
    }

    /// From here on the terminal is like one that is being started, to stops and pauses and to the next daemon.
    fn begin_run(&mut self, log_end: Offset, cwd: Option<OsText>) -> Option<LastRun> {
        let Life::Restarting { exit, due: Some(_) } = self.life else { return None };
        let last = LastRun { exit, was_over_memory: self.reruns.over_memory };
        (self.life, self.reruns) = (Life::Held, self.reruns.started(log_end));
        if let Some(cwd) = cwd {
            self.spec.move_to(cwd);
        }
        Some(last)
    }

    fn call_off_restart(&mut self) {
        if let Some(Restart::Pending(request)) = &self.restart {
            self.restart = Some(Restart::Cancelled(request.clone()));
        }
    }

    fn amend(&mut self, amendment: &Amendment) {
        if let Some(adopted) = &mut self.adopted {
            adopted.is_kept |= amendment.keep;
        }
        let spec = &mut self.spec;
        spec.name = amendment.name.clone().or(spec.name.take());
        spec.labels.retain(|key, _| !amendment.unlabel.contains(key));
        spec.labels.extend(amendment.labels.clone());
        spec.holder.take_if(|_| amendment.keep);
        spec.tab = spec.tab.map(|tab| Tab { is_kept: tab.is_kept || amendment.keep, ..tab });
        if amendment.thread.is_some() && amendment.thread != spec.thread {
            (spec.thread, spec.turn) = (amendment.thread.clone(), None);
        }
    }
}
