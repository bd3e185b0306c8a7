//! Carrying out recorded stops: freeze, signal, thaw, wait, kill, and report what the kernel confirms.

use std::sync::Arc;
use std::time::{Duration, Instant};

use termd_keeper::protocol::Order;
use termd_proto::v1::{Fate, Outcome, StopResult};
use tokio::sync::watch;

use super::freezer::LAUNCH_PATIENCE;
use super::live::Handle;
use super::{State, Supervisor, blocking, sleep_until};
use crate::model::ids::TerminalId;
use crate::model::stop::StopIntent;
use crate::model::terminal::Life;
use crate::model::time::Moment;
use crate::process::{self, takedown::Takedown};

/// How long SIGKILL gets before what is left is reported as having survived.
pub(super) const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// The time between rounds of SIGKILL doubles from the first to the second.
const KILL_ROUNDS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(250));

/// One terminal's part in a stop.
pub(super) struct Job {
    pub handle: Arc<Handle>,
    pub intent: StopIntent,
    pub outcome: Outcome,
    pub done: watch::Sender<Option<Outcome>>,
}

impl Supervisor {
    pub(super) fn spawn_strike(&'static self, jobs: Vec<Job>) {
        if !jobs.is_empty() {
            tokio::spawn(self.strike(jobs));
        }
    }

    /// Sends the first signal to all the terminals together, then sees each out on its own.
    async fn strike(&'static self, jobs: Vec<Job>) {
        let began = Instant::now();
        let freezer = self.freezer.lock().await;
        for job in &jobs {
            if self.launch_settled(&job.handle, LAUNCH_PATIENCE).await.life == Life::Held {
                job.handle.tell(&[Order::Release]);
            }
        }
        let (jobs, takedowns) = blocking(move || {
            let mut takedowns: Vec<_> =
                jobs.iter().map(|job| Takedown::new(job.handle.group.clone(), job.intent.spare.clone())).collect();
            Takedown::freeze_all(&mut takedowns);
            for (job, takedown) in jobs.iter().zip(&mut takedowns) {
                takedown.delivered = job.intent.signalled;
                if !job.intent.signalled {
                    takedown.signal(job.intent.signal);
                }
            }
            self.lock().note_signalled(jobs.iter().map(|job| &job.handle.id));
            takedowns.iter().for_each(Takedown::thaw);
            (jobs, takedowns)
        })
        .await;
        drop(freezer);
        for (job, takedown) in jobs.into_iter().zip(takedowns) {
            tokio::spawn(self.see_out(job, takedown, began));
        }
    }

    async fn see_out(&'static self, job: Job, takedown: Takedown, began: Instant) {
        let handle = &job.handle;
        let mut takedown = self.wait_out_grace(handle, takedown).await;
        if !is_done(handle, &takedown) {
            self.lock().live.entry(handle.id.clone()).and_modify(|live| live.record.forced = true);
            takedown = kill_the_rest(handle, takedown).await;
        }
        let survivors = !is_done(handle, &takedown);
        let command = self.lock().live.get(&handle.id).and_then(|live| live.record.started);
        if !survivors && command.is_some_and(|command| !takedown.spares(command.pid)) {
            let _ = tokio::time::timeout(KILL_PATIENCE, handle.until(|pulse| pulse.life.command_is_over())).await;
        }
        let outcome = Outcome { verified: handle.now().verified, ..conclude(takedown, survivors, began, job.outcome) };
        let next = self.lock().take_next_stop(&handle.id);
        if let Some(intent) = next {
            return self.spawn_strike(vec![Job { intent, outcome, ..job }]);
        }
        if self.lock().close_stop(&handle.id, survivors) {
            self.reconcile().await;
        }
        job.done.send_replace(Some(outcome));
    }

    /// Returns when nothing is left to stop, or at the deadline, which a stop that joins may bring forward.
    async fn wait_out_grace(&self, handle: &Handle, mut takedown: Takedown) -> Takedown {
        while !takedown.only_spared_are_left() {
            let epoch = handle.now().epoch;
            let intent = self.lock().live.get(&handle.id).and_then(|live| live.record.stop.clone());
            let Some(StopIntent { deadline, .. }) = intent else { break };
            let awaited = takedown.hang_up_idle_shells();
            tokio::select! {
                biased;
                _ = handle.until(|pulse| pulse.epoch != epoch) => {}
                () = sleep_until(Some(deadline)) => break,
                Some(()) = async { process::exited(awaited?).await; Some(()) } => takedown = step(takedown, Takedown::look).await,
            }
        }
        takedown
    }
}

impl State {
    fn note_signalled<'a>(&mut self, ids: impl Iterator<Item = &'a TerminalId> + Clone) {
        for id in ids.clone() {
            let Some(live) = self.live.get_mut(id) else { continue };
            if let Some(stop) = live.record.stop.as_mut().filter(|stop| !stop.signalled) {
                (stop.signalled, stop.deadline) = (true, Moment::now().plus(stop.grace));
            }
            live.set_freeze(None);
            live.suspended = false;
        }
        self.save(ids);
    }

    fn take_next_stop(&mut self, id: &TerminalId) -> Option<StopIntent> {
        let live = self.live.get_mut(id)?;
        let next = live.next_stop.take()?;
        live.record.stop = Some(next.clone());
        self.save([id]);
        Some(next)
    }

    /// Ends the stop of a terminal that is still there. True if it lives on with what was spared.
    fn close_stop(&mut self, id: &TerminalId, survivors: bool) -> bool {
        let Some(live) = self.live.get_mut(id) else { return false };
        live.stop = None;
        live.record.stop.take_if(|_| !survivors);
        self.save([id]);
        self.announce(id);
        !survivors
    }
}

fn is_done(handle: &Handle, takedown: &Takedown) -> bool {
    handle.now().has_ended() || takedown.only_spared_are_left()
}

/// Sends SIGKILL until the terminal is empty, or what is left is known to survive it.
async fn kill_the_rest(handle: &Handle, mut takedown: Takedown) -> Takedown {
    let (began, mut patience) = (Instant::now(), KILL_ROUNDS.0);
    while !is_done(handle, &takedown) && began.elapsed() < KILL_PATIENCE {
        takedown = step(takedown, Takedown::kill).await;
        // A keeper that somebody has stopped could never confirm anything.
        if let Some(keeper) = handle.group.lock().keeper {
            let _ = process::signal(keeper, libc::SIGCONT);
        }
        let _ = tokio::time::timeout(patience, handle.ended()).await;
        patience = (patience * 2).min(KILL_ROUNDS.1);
        if !handle.now().has_ended() {
            takedown = step(takedown, Takedown::look).await;
        }
        if takedown.is_stuck() {
            break;
        }
    }
    takedown
}

/// Runs one blocking step of a takedown.
pub(super) async fn step(mut takedown: Takedown, work: fn(&mut Takedown)) -> Takedown {
    blocking(move || {
        work(&mut takedown);
        takedown
    })
    .await
}

/// Adds what a takedown did to an outcome, which may already hold an earlier one's.
pub(super) fn conclude(takedown: Takedown, survivors: bool, began: Instant, mut outcome: Outcome) -> Outcome {
    outcome.set_result(match (survivors, takedown.forced || outcome.result() == StopResult::Forced) {
        (true, _) => StopResult::Survivors,
        (false, true) => StopResult::Forced,
        (false, false) => StopResult::Graceful,
    });
    outcome.delivered |= takedown.delivered;
    outcome.elapsed_ms += began.elapsed().as_millis() as u64;
    outcome.processes.retain(|process| matches!(process.fate(), Fate::Exited | Fate::Killed));
    outcome.processes.extend(takedown.outcomes(survivors.then_some(Fate::Survived)));
    outcome
}
