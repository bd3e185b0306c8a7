//! A terminal's timeout, which counts unpaused time only.

use std::sync::Arc;

use super::live::Handle;
use super::stop::StopOrder;
use super::{Supervisor, sleep_until};
use crate::model::audit::Actor;
use crate::model::pause::Scope;
use crate::model::terminal::EndReason;
use crate::model::time::Moment;

impl Supervisor {
    /// Stops the terminal when its timeout has run out.
    pub(super) async fn enforce_timeout(&'static self, handle: Arc<Handle>) {
        loop {
            let epoch = handle.now().epoch;
            let deadline = {
                let mut state = self.lock();
                let Some(live) = state.live.get(&handle.id) else { return };
                let deadline = live.record.timeout.and_then(|timeout| timeout.clock.deadline());
                if deadline.is_some_and(|deadline| deadline <= Moment::now()) {
                    let order = StopOrder {
                        reason: Some(EndReason::Timeout),
                        why: Some("its timeout ran out".into()),
                        ..StopOrder::default()
                    };
                    let scope = Scope::Terminals([handle.id.clone()].into());
                    self.begin_stop(&mut state, Actor::daemon(), scope, vec![handle.id.clone()], order);
                    return;
                }
                deadline
            };
            tokio::select! {
                _ = handle.until(|pulse| pulse.epoch != epoch) => {}
                () = sleep_until(deadline) => {}
            }
        }
    }
}
