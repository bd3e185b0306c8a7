//! A freeze as a value. [`step`] takes it from an observation to its next state and the action to take.
//!
//! Whoever drives it stores the state first and acts afterwards. So the state says "not thawed" from before the first
//! process is stopped until after the last is continued, whenever the daemon dies.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::Identity;

/// `suspended` are the processes that something else had stopped before, and that the thaw must leave so.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Freeze {
    #[default]
    Thawed,
    Freezing {
        suspended: Vec<Identity>,
    },
    Frozen {
        suspended: Vec<Identity>,
        missed: Vec<Missed>,
    },
    /// A process may have been continued, so the freeze must be done again from its start.
    Disturbed {
        suspended: Vec<Identity>,
    },
    Refreezing {
        suspended: Vec<Identity>,
    },
    Thawing {
        suspended: Vec<Identity>,
    },
}

/// A process that a freeze could not reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Missed {
    pub pid: i32,
    pub command: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub enum Observation {
    /// Nothing, but that the tokens may have changed.
    Tokens,
    /// These processes are stopped, and not by termd.
    Suspended(Vec<Identity>),
    /// All that could be frozen is.
    Frozen(Vec<Missed>),
    Thawed,
    /// A process may have been continued, or a daemon died with its work half done.
    Disturbed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Report which processes are stopped already.
    FindSuspended,
    Freeze,
    Thaw,
}

impl Freeze {
    /// Whether clients are told that the terminal is paused.
    pub fn is_paused(&self) -> bool {
        !matches!(self, Self::Thawed | Self::Freezing { .. })
    }

    /// Whether the processes agree with the tokens.
    pub fn is_settled(&self, covered: bool) -> bool {
        matches!((self, covered), (Self::Thawed, false) | (Self::Frozen { .. }, true))
    }

    pub fn suspended(&self) -> &[Identity] {
        match self {
            Self::Thawed => &[],
            Self::Freezing { suspended }
            | Self::Frozen { suspended, .. }
            | Self::Disturbed { suspended }
            | Self::Refreezing { suspended }
            | Self::Thawing { suspended } => suspended,
        }
    }

    pub fn missed(&self) -> &[Missed] {
        if let Self::Frozen { missed, .. } = self { missed } else { &[] }
    }
}

/// `covered` is whether a token covers the terminal now. `Disturbed` comes from outside the driver, and leads to no
/// action.
pub fn step(freeze: Freeze, observation: Observation, covered: bool) -> (Freeze, Option<Action>) {
    use Freeze::*;
    let observed = match (freeze, observation) {
        (Freezing { suspended } | Frozen { suspended, .. } | Refreezing { suspended }, Observation::Disturbed) => {
            return (Disturbed { suspended }, None);
        }
        (freeze, Observation::Disturbed) => return (freeze, None),
        (Thawed, Observation::Suspended(suspended)) if covered => Freezing { suspended },
        // Only a first freeze can tell them from the processes that termd has stopped.
        (Freezing { mut suspended }, Observation::Suspended(mut found)) => {
            found.retain(|id| !suspended.contains(id));
            suspended.extend(found);
            Freezing { suspended }
        }
        (Freezing { suspended } | Refreezing { suspended }, Observation::Frozen(missed)) => {
            Frozen { suspended, missed }
        }
        (Thawing { .. }, Observation::Thawed) => Thawed,
        (freeze, _) => freeze,
    };
    match (observed, covered) {
        (settled @ Thawed, false) | (settled @ Frozen { .. }, true) => (settled, None),
        (Thawed, true) => (Thawed, Some(Action::FindSuspended)),
        (under_way @ (Freezing { .. } | Refreezing { .. }), true) => (under_way, Some(Action::Freeze)),
        (Disturbed { suspended } | Thawing { suspended }, true) => (Refreezing { suspended }, Some(Action::Freeze)),
        (freeze, false) => (Thawing { suspended: freeze.suspended().to_vec() }, Some(Action::Thaw)),
    }
}
