//! The events that the user is to be told of: a question, or a failure that nobody saw.

use std::time::Duration;

use super::{Streams, Update};
use crate::model::thread::Standing;
use crate::model::views::Event;
use crate::supervisor::state::Notice;

/// Time for the last output to be in the log, and for a client that started the terminal to begin to wait for it.
const SETTLING: Duration = Duration::from_millis(250);

impl Streams {
    /// Returns the next ones. There are none unless the setting `notify` is made.
    pub async fn notices(&self) -> Vec<Update> {
        let notices = self.state.wakeups().notices().await;
        tokio::time::sleep(SETTLING).await;
        let event = |notice| match notice {
            Notice::Question(id) => {
                let question = self.state.read().store().question(&id).ok()??;
                (question.standing == Standing::Open).then_some(Event::Question(question))
            }
            Notice::Failure(id) if self.state.wakeups().attendance.is_attended(&id) => None,
            Notice::Failure(id) => self.listing.describe(&id).ok().map(Event::Terminal),
        };
        let events: Vec<_> = notices.into_iter().filter_map(event).collect();
        let sequence = self.state.read().last_event();
        events.into_iter().map(|event| Update::Change(sequence, crate::clock::now(), event.into())).collect()
    }
}
