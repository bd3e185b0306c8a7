//! Driving one stop: look, take a step, store it, do what it says, and again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::Identity;
use termd_core::outcome::{Outcome, ProcessOutcome};
use termd_core::stop::{self, Action, Observation, Stop};
use termd_core::terminal::{Life, TerminalEvent};
use termd_core::time::Uptime;
use termd_keeper::protocol::Order;
use termd_proto::v1::{Fate, StopResult};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::ledger::Ledger;
use super::tree_notes::Note;
use crate::process;
use crate::process::freeze::Attempt;
use crate::process::members::{Listing, Members};
use crate::supervisor::Settings;
use crate::supervisor::state::{Handle, SharedState};
use crate::supervisor::tasks::blocking;

/// A stop freezes only to get an exact list, so it does not wait long for a process that will not hold still.
const FREEZE_TIMEOUT: Duration = Duration::from_millis(250);
/// How long a keeper gets to start the command, so that the first signal finds it.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(2);
/// With no keeper above a tree, looking this often finds what a cleanup handler forks while its parent still lives.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// What is being stopped, and where its stop is kept.
pub(super) enum Target {
    Terminal {
        state: &'static SharedState,
        handle: Arc<Handle>,
        new_order: Arc<Notify>,
    },
    /// A tree that termd did not start.
    Tree(Box<Note>),
}

pub(super) struct Driver {
    settings: &'static Settings,
    target: Target,
    ledger: Ledger,
    outcome: Outcome,
    began: Instant,
}

enum Next {
    Freeze,
    Wait { until: Uptime, exits: Vec<Identity> },
    Finish,
}

impl Driver {
    pub fn new(settings: &'static Settings, target: Target, group: Arc<Mutex<Members>>, outcome: Outcome) -> Self {
        Self { settings, target, ledger: Ledger::new(settings, group), outcome, began: Instant::now() }
    }

    /// Returns when the stop is over.
    pub async fn run(mut self) -> Self {
        if let Some(handle) = self.target.handle() {
            handle.continue_keeper();
            handle.started_or_held(LAUNCH_TIMEOUT).await;
        }
        let mut next = Next::Freeze;
        while !self.target.has_ended() {
            self.target.release_if_held();
            (self, next) = match next {
                Next::Freeze => self.freeze_and_act().await,
                Next::Wait { until, exits } => self.wait_and_act(until, exits).await,
                Next::Finish => break,
            };
        }
        self
    }

    async fn freeze_and_act(mut self) -> (Self, Next) {
        let _lock = match self.target.handle() {
            Some(handle) => Some(handle.lock_signals().await),
            None => None,
        };
        let mut unfinished: Option<Attempt> = None;
        loop {
            let slice = blocking(move || {
                self.follow_terms();
                if unfinished.is_none() && self.must_not_freeze() {
                    let listing = self.ledger.group().lock().list();
                    let next = self.act(listing, true);
                    return (self, Ok(next));
                }
                let mut attempt = unfinished.unwrap_or_else(|| Attempt::begin(self.ledger.group(), FREEZE_TIMEOUT));
                process::freeze::advance(std::slice::from_mut(&mut attempt), |_, _| {});
                let next = if attempt.is_over() { Ok(self.act(attempt.finish().listing, true)) } else { Err(attempt) };
                (self, next)
            });
            match slice.await {
                (driver, Ok(next)) => return (driver, next),
                (driver, Err(attempt)) => {
                    tokio::time::sleep(attempt.delay()).await;
                    (self, unfinished) = (driver, Some(attempt));
                }
            }
        }
    }

    async fn wait_and_act(mut self, until: Uptime, mut exits: Vec<Identity>) -> (Self, Next) {
        if self.target.handle().is_none() {
            exits.extend(self.ledger.first_member());
        }
        let mut exits: JoinSet<_> = exits.into_iter().map(|id| self.settings.processes.exited(id)).collect();
        tokio::select! {
            biased;
            () = self.target.news() => {}
            () = self.settings.clock.sleep_until(Some(until)) => {}
            Some(_) = exits.join_next() => {}
        }
        if self.target.has_ended() {
            return (self, Next::Finish);
        }
        blocking(move || {
            self.target.handle().inspect(|handle| handle.continue_keeper());
            self.follow_terms();
            let listing = self.ledger.group().lock().list();
            let next = self.act(listing, false);
            (self, next)
        })
        .await
    }

    /// A shell that is no member would take its frozen job for suspended, take the terminal from it, and run its next
    /// command. So such a job is frozen only if it has outlived a round of SIGKILL.
    fn must_not_freeze(&self) -> bool {
        let (Target::Tree(note), table) = (&self.target, self.settings.processes) else { return false };
        let mut parents = note.tree.seen.iter().filter_map(|&id| table.inspect(table.current(id)?.parent));
        !self.ledger.has_killed() && parents.any(|it| it.is_interactive_shell() && !note.tree.seen.contains(&it.id))
    }

    /// Once a stop is to end the shared servers, they are members for good.
    fn follow_terms(&self) {
        if self.target.stop().as_ref().and_then(Stop::terms).is_some_and(|terms| terms.ends_shared) {
            self.ledger.group().lock().reach_servers(true);
        }
    }

    /// Takes steps on one look, until the stop needs another.
    fn act(&mut self, listing: Listing, frozen: bool) -> Next {
        if let Target::Tree(note) = &mut self.target {
            note.add(listing.members.iter().map(|member| member.id));
        }
        let look = self.ledger.note(listing, frozen, self.target.stop().as_ref());
        let mut actions = self.target.step(Observation::Look(&look));
        loop {
            let mut sent = None;
            for action in actions {
                match action {
                    Action::Signal(signals) => sent = Some(self.ledger.send(signals)),
                    Action::Kill(ids) => self.ledger.kill(&ids, frozen),
                    Action::Thaw { except } => self.ledger.thaw(&except),
                    Action::Freeze => return Next::Freeze,
                    Action::Wait { until, exits } => return Next::Wait { until, exits },
                    Action::Finish => return Next::Finish,
                }
            }
            let Some(signals) = sent else { return Next::Finish };
            actions = self.target.step(Observation::Sent(&look, &signals));
        }
    }

    pub fn spares(&self, pid: i32) -> bool {
        self.ledger.spares(pid)
    }

    pub fn gave_up(&self) -> bool {
        matches!(self.target.stop(), Some(Stop::Survived { .. }))
    }

    pub fn conclude(self, has_survivors: bool) -> Outcome {
        let result = match (has_survivors, self.ledger.has_killed()) {
            (true, _) => StopResult::Survivors,
            (false, true) => StopResult::Forced,
            (false, false) => StopResult::Graceful,
        };
        let delivered = self.ledger.has_delivered();
        let mut processes = self.ledger.close(has_survivors.then_some(Fate::Survived));
        if has_survivors && processes.iter().all(|process| process.fate != Fate::Survived) {
            processes.extend(self.target.handle().and_then(|handle| handle.keeper_process()).map(silent_keeper));
        }
        let verified = self.target.handle().is_some_and(|handle| handle.now().verified);
        Outcome {
            attempted: true,
            delivered,
            result,
            verified,
            elapsed: self.began.elapsed(),
            processes,
            ..self.outcome
        }
    }
}

fn silent_keeper(keeper: Identity) -> ProcessOutcome {
    let reason = Some("the keeper does not answer, so the end cannot be confirmed".into());
    ProcessOutcome { pid: keeper.pid, command: process::keeper::PROGRAM.into(), fate: Fate::Survived, reason }
}

impl Target {
    fn handle(&self) -> Option<&Arc<Handle>> {
        match self {
            Self::Terminal { handle, .. } => Some(handle),
            Self::Tree(..) => None,
        }
    }

    fn has_ended(&self) -> bool {
        self.handle().is_some_and(|handle| handle.now().has_ended())
    }

    /// A command that was never started has no process to signal. Its keeper is told to go.
    fn release_if_held(&self) {
        let Some(handle) = self.handle() else { return };
        let status = handle.now();
        if status.life == Life::Held && status.has_reported && !status.launched {
            handle.tell(&[Order::Release]);
        }
    }

    /// Returns when there is a reason to look before the stop's own deadline.
    async fn news(&self) {
        match self {
            Self::Terminal { handle, new_order, .. } => tokio::select! {
                () = handle.ended() => {}
                () = new_order.notified() => {}
            },
            Self::Tree(..) => tokio::time::sleep(LOOK_AGAIN).await,
        }
    }

    fn stop(&self) -> Option<Stop> {
        match self {
            Self::Terminal { state, handle, .. } => state.read().live(handle.id())?.record().stop().cloned(),
            Self::Tree(note) => note.stop.clone(),
        }
    }

    fn step(&mut self, observation: Observation<'_>) -> Vec<Action> {
        let look = if let Observation::Look(look) = observation { Some(look) } else { None };
        match self {
            Self::Tree(note) => {
                // No keeper will say that a tree has gone.
                let current = note.stop.clone().filter(|_| look.is_none_or(|look| !look.members.is_empty()));
                let (next, actions) = stop::step(current, observation);
                note.set_stop(next);
                actions
            }
            Self::Terminal { state, handle, .. } => state.update_always(|change| {
                let id = handle.id();
                let Some(live) = change.live(id) else { return stop::step(None, observation).1 };
                let last_output = change.last_output(live.record());
                if look.is_some_and(|look| look.frozen)
                    && let Some(transient) = change.transient_mut(id)
                {
                    transient.suspended = false;
                }
                change.apply(id, TerminalEvent::StopObserved { observation, last_output }).stop
            }),
        }
    }
}
