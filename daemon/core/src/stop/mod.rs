//! A stop as a value. [`step`] takes it from an observation to its next state and the actions to take.
//!
//! Parents go first. A wrapper that passes the signal on would otherwise give its child a second one, which many
//! servers take as "quit now", and a worker pool would see its workers die in the middle of their jobs.
//!
//! Whoever drives it stores the state first and acts afterwards, and begins with a frozen look, after a crash too.
//! Signals go out only while the processes are frozen, and are recorded before the thaw. So a signal that is sent
//! again after a crash merges with the one that is still pending, and no process sees two.

mod progress;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Identity;
use super::terminal::EndReason;
use super::time::Uptime;

pub use progress::Progress;

/// How long SIGKILL gets before what is left is reported as having survived.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// The least and the most time between two rounds of SIGKILL.
const KILL_ROUNDS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(250));

/// What a stop was asked to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub reason: EndReason,
    /// The first signal.
    pub signal: i32,
    /// How long after that signal SIGKILL follows.
    pub grace: Duration,
    /// Programs to leave running, with their descendants.
    pub spare: Vec<String>,
    /// Signal every process together, rather than parents first.
    #[serde(default)]
    pub at_once: bool,
    /// It ends only the present run, and the command will be run again.
    #[serde(default)]
    pub for_rerun: bool,
    /// It ends the shared servers below the terminal too.
    #[serde(default)]
    pub ends_shared: bool,
}

impl Terms {
    /// Parents first, and nothing spared.
    pub fn new(reason: EndReason, signal: i32, grace: Duration) -> Self {
        Self { reason, signal, grace, spare: Vec::new(), at_once: false, for_rerun: false, ends_shared: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// No signal is known to have gone out.
    Ordered { terms: Terms },
    /// The processes have time to clean up.
    Grace { terms: Terms, progress: Progress },
    /// All that is not spared gets SIGKILL, round after round.
    Killing { terms: Terms, progress: Progress, since: Uptime },
    /// Something outlived SIGKILL. Nothing more is tried until the next order.
    Survived { reason: EndReason },
}

/// A live process, as far as a stop needs to know it.
#[derive(Clone, Debug)]
pub struct Member {
    pub id: Identity,
    pub parent: i32,
    /// Those of the programs to spare that it runs.
    pub runs: Vec<String>,
    /// Such a shell ignores SIGTERM, and would start its next command as soon as its job had gone.
    pub is_interactive_shell: bool,
    /// Whether it catches the stop's signal and is not a shell, and so may pass the signal on or end its children itself.
    pub goes_first: bool,
    /// Whether the kernel has refused to signal it.
    pub is_out_of_reach: bool,
}

/// The processes at one moment.
#[derive(Clone, Debug)]
pub struct Look {
    pub now: Uptime,
    /// Whether the stop has frozen them.
    pub frozen: bool,
    /// Parents before their children.
    pub members: Vec<Member>,
}

/// Signals that go out together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signals {
    /// The stop's first signal, and who gets it.
    pub first: (i32, Vec<Identity>),
    /// The signal that ends an interactive shell, and the shells whose jobs have gone.
    pub hang_up: (i32, Vec<Identity>),
}

#[derive(Clone, Copy)]
pub enum Observation<'a> {
    /// Somebody asks for a stop. It joins the one under way, if there is one.
    Order(&'a Terms, Uptime),
    Look(&'a Look),
    /// The signals that were asked for at this frozen look have gone out.
    Sent(&'a Look, &'a Signals),
}

/// The last action of a step says how the next observation is made.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Freeze the processes, and look.
    Freeze,
    /// Send these, and report that.
    Signal(Signals),
    Kill(Vec<Identity>),
    /// Continue every process but these, whoever stopped it: a signal handler cannot run in a stopped process.
    Thaw {
        except: Vec<Identity>,
    },
    /// Look again at that time, at the exit of one of these, or at the next order.
    Wait {
        until: Uptime,
        exits: Vec<Identity>,
    },
    /// The stop is over, though its terminal is not: processes were spared or survived, or a rerun follows.
    Finish,
}

impl Stop {
    pub fn reason(&self) -> EndReason {
        match self {
            Self::Ordered { terms } | Self::Grace { terms, .. } | Self::Killing { terms, .. } => terms.reason,
            Self::Survived { reason } => *reason,
        }
    }

    /// `None` once it has given up.
    pub fn terms(&self) -> Option<&Terms> {
        match self {
            Self::Ordered { terms } | Self::Grace { terms, .. } | Self::Killing { terms, .. } => Some(terms),
            Self::Survived { .. } => None,
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.terms().is_some()
    }

    /// For each member, the program for whose sake it is left running, if it is.
    pub fn spared(&self, look: &Look) -> Vec<Option<String>> {
        let (terms, mut progress) = match self {
            Self::Ordered { terms } => (terms, Progress::begin(look)),
            Self::Grace { terms, progress } | Self::Killing { terms, progress, .. } => (terms, progress.clone()),
            Self::Survived { .. } => return vec![None; look.members.len()],
        };
        progress.update_spared(terms, look);
        progress.spared_for(look)
    }
}

/// `None` is a terminal with no stop. A stop also ends with its terminal, when the kernel confirms that it is empty.
pub fn step(stop: Option<Stop>, observation: Observation<'_>) -> (Option<Stop>, Vec<Action>) {
    let (look, sent) = match observation {
        Observation::Order(terms, now) => return (Some(order(stop, terms, now)), Vec::new()),
        Observation::Look(look) => (look, None),
        Observation::Sent(look, signals) => (look, Some(signals)),
    };
    match stop {
        None | Some(Stop::Survived { .. }) if look.frozen => (stop, vec![thaw_all(), Action::Finish]),
        None | Some(Stop::Survived { .. }) => (stop, vec![Action::Finish]),
        Some(Stop::Ordered { .. }) if !look.frozen => (stop, vec![Action::Freeze]),
        Some(Stop::Ordered { terms }) => match in_grace(terms, Progress::begin(look), look, sent) {
            // Nothing needs storing yet: after a crash the processes are still frozen, and the look is the same.
            (Some(Stop::Grace { terms, .. }), actions)
                if sent.is_none() && matches!(actions[..], [Action::Signal(_)]) =>
            {
                (Some(Stop::Ordered { terms }), actions)
            }
            next => next,
        },
        Some(Stop::Grace { terms, progress }) => in_grace(terms, progress, look, sent),
        Some(Stop::Killing { terms, progress, since }) => killing(terms, progress, since, look),
    }
}

/// A second order can shorten a stop and take what it spared, but can neither lengthen it nor spare more.
fn order(stop: Option<Stop>, new: &Terms, now: Uptime) -> Stop {
    let join = |old: &Terms| Terms {
        reason: if old.for_rerun { new.reason } else { old.reason },
        signal: if new.signal == libc::SIGKILL { new.signal } else { old.signal },
        grace: old.grace.min(new.grace),
        spare: old.spare.iter().filter(|program| new.spare.contains(program)).cloned().collect(),
        at_once: old.at_once || new.at_once,
        for_rerun: old.for_rerun && new.for_rerun,
        ends_shared: old.ends_shared || new.ends_shared,
    };
    match stop {
        None | Some(Stop::Survived { .. }) => Stop::Ordered { terms: new.clone() },
        Some(Stop::Ordered { terms }) => Stop::Ordered { terms: join(&terms) },
        Some(Stop::Killing { terms, progress, since }) if join(&terms).spare == terms.spare => {
            Stop::Killing { terms: join(&terms), progress, since }
        }
        Some(Stop::Grace { terms, mut progress } | Stop::Killing { terms, mut progress, .. }) => {
            progress.shorten(new.grace, now);
            Stop::Grace { terms: join(&terms), progress }
        }
    }
}

fn in_grace(terms: Terms, mut progress: Progress, look: &Look, sent: Option<&Signals>) -> (Option<Stop>, Vec<Action>) {
    if let Some(signals) = sent {
        progress.record(signals, look.now, terms.grace);
    }
    progress.update_spared(&terms, look);
    if progress.is_complete(&terms, look) {
        return finish(Stop::Grace { terms, progress }, None, look);
    }
    if terms.signal == libc::SIGKILL {
        return killing(terms, progress, look.now, look);
    }
    if let Some(signals) = progress.signals_due(&terms, look) {
        let action = if look.frozen { Action::Signal(signals) } else { Action::Freeze };
        return (Some(Stop::Grace { terms, progress }), vec![action]);
    }
    let Some(until) = progress.next_deadline(look) else {
        return killing(terms, progress, look.now, look);
    };
    let overdue = progress.overdue(look);
    let mut actions = Vec::from_iter((!overdue.is_empty()).then_some(Action::Kill(overdue)));
    actions.extend(look.frozen.then(|| Action::Thaw { except: progress.shells_to_keep_stopped(look) }));
    actions.push(Action::Wait { until, exits: progress.awaited(&terms, look) });
    (Some(Stop::Grace { terms, progress }), actions)
}

fn killing(terms: Terms, mut progress: Progress, since: Uptime, look: &Look) -> (Option<Stop>, Vec<Action>) {
    progress.update_spared(&terms, look);
    let targets = progress.targets(look);
    let all_refuse = !targets.is_empty() && targets.iter().all(|target| target.is_out_of_reach);
    let elapsed = look.now.since(since);
    let (is_complete, reason) = (progress.is_complete(&terms, look), terms.reason);
    let (shells, targets) = (progress.shells_to_keep_stopped(look), targets.iter().map(|it| it.id).collect::<Vec<_>>());
    let stop = Stop::Killing { terms, progress, since };
    if is_complete {
        return finish(stop, None, look);
    }
    if !look.frozen {
        // After a long absence of the daemon, SIGKILL may not have been sent at all, and the frozen look sees to that.
        let is_hopeless = elapsed >= KILL_TIMEOUT || all_refuse && !elapsed.is_zero();
        return if is_hopeless {
            finish(stop, Some(Stop::Survived { reason }), look)
        } else {
            // Freezing first leaves a process no time to fork a successor.
            (Some(stop), vec![Action::Freeze])
        };
    }
    let until = look.now.plus(elapsed.clamp(KILL_ROUNDS.0, KILL_ROUNDS.1));
    (
        Some(stop),
        vec![Action::Kill(targets), Action::Thaw { except: shells }, Action::Wait { until, exits: Vec::new() }],
    )
}

/// A stop is forgotten only after its last thaw, or a crash in between would leave the processes frozen for ever.
fn finish(stop: Stop, last: Option<Stop>, look: &Look) -> (Option<Stop>, Vec<Action>) {
    if look.frozen {
        (Some(stop), vec![thaw_all(), Action::Wait { until: look.now, exits: Vec::new() }])
    } else {
        (last, vec![Action::Finish])
    }
}

fn thaw_all() -> Action {
    Action::Thaw { except: Vec::new() }
}
