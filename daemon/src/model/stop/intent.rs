//! A stop as it is recorded, so that it outlives its caller and the daemon.

use serde::{Deserialize, Serialize};

use crate::model::terminal::EndReason;
use crate::model::time::Moment;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopIntent {
    pub reason: EndReason,
    /// The first signal.
    pub signal: i32,
    /// How long after the first signal SIGKILL follows.
    #[serde(default)]
    pub grace: std::time::Duration,
    /// When that is; provisional until the signal has gone out.
    pub deadline: Moment,
    pub spare: Vec<String>,
    /// Whether the first signal has gone out. It is recorded while the processes are still frozen: one that is
    /// sent again after a crash merges with the one that is pending.
    pub signalled: bool,
}
