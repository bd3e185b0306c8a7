//! Pauses: tokens, the gate, and carrying out what [`termd_core::freeze`](termd_core::freeze) decides.
//!
//! A call only adds or removes a token. The freezer then makes the processes agree, and the call waits for that.

mod freezer;
mod gate;
mod launch;
mod make;
mod resume;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::ThreadId;
use termd_core::pause::Pause;
use tokio::sync::{Notify, watch};

use super::naming::Naming;
use super::origins::adopted::Adoption;
use super::state::{Live, SharedState, State};

pub use make::{PauseOrder, Paused};
pub use resume::Resumed;

/// A call stops waiting for the freezer when it has got no further for this long.
const STALL: Duration = Duration::from_secs(4);

pub struct Pauses {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    /// How many calls wait at each thread's gate.
    at_gate: watch::Sender<HashMap<ThreadId, usize>>,
    /// Some held terminal is no longer covered.
    launch_due: Notify,
}

impl Pauses {
    pub(super) fn new(state: &'static SharedState, naming: &'static Naming, adoption: &'static Adoption) -> Self {
        Self { state, naming, adoption, at_gate: watch::Sender::default(), launch_due: Notify::new() }
    }

    /// Starts the room's tasks, and waits until the processes agree with the stored tokens.
    pub(super) async fn recover(&'static self) {
        self.release_expired();
        tokio::spawn(self.keep_reconciled());
        tokio::spawn(self.launch_when_free());
        tokio::spawn(self.release_when_expired());
        self.settled().await;
    }

    pub fn list(&self) -> Vec<Arc<Pause>> {
        self.state.read().pauses().to_vec()
    }

    /// Waits until every terminal is frozen, thawed or held as the tokens say.
    pub async fn settled(&self) {
        self.wait_while(|state, live| !state.is_settled(live)).await;
    }

    /// Waits while the freezer has work left on some terminal of which `is_pending` is true.
    async fn wait_while(&self, is_pending: impl Fn(&State, &Live) -> bool) {
        let count = |state: &State| state.all_live().filter(|live| is_pending(state, live)).count();
        let mut pending = count(&self.state.read());
        while pending > 0 {
            let progress = self.state.until(|state| Ok(Some(count(state)).filter(|&now| now < pending)));
            let Ok(Ok(fewer)) = tokio::time::timeout(STALL, progress).await else { return };
            pending = fewer;
        }
    }
}
