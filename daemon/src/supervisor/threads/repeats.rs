//! An agent that runs another's hooks beside its own sends an event twice. It counts once.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use termd_core::ids::ThreadId;
use termd_proto::v1::Observation;

use super::Observed;

/// An event that has not come again by then came by one route only.
const REMEMBERED: usize = 256;

/// The thread, the digest and the route of each event that has come once.
#[derive(Default)]
pub(super) struct Repeats(VecDeque<(ThreadId, u64, Option<String>)>);

impl Repeats {
    pub fn is_repeat(&mut self, event: &Observed) -> bool {
        let mut borrowers = termd_agents::all().iter().flat_map(|profile| &profile.borrowers);
        if !borrowers.any(|it| event.profile.as_ref() == Some(&it.profile)) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        let call = event.call.as_ref().map(|call| &call.id);
        (&event.thread, event.observation, &event.text, &event.turn_key, &event.tool, call).hash(&mut hasher);
        let digest = hasher.finish();
        if let Some(first) = self.0.iter().rposition(|(_, other, route)| *other == digest && *route != event.route) {
            self.0.remove(first);
            return true;
        }
        if event.observation == Observation::Prompted {
            // The ends of all turns look alike, and an earlier one's must not pass for this one's.
            self.0.retain(|(thread, ..)| *thread != event.thread);
        }
        self.0.push_back((event.thread.clone(), digest, event.route.clone()));
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_event_by_the_other_route_is_a_repeat() {
        let mut repeats = Repeats::default();
        let events = [("a", false), ("a", false), ("b", true), ("a", true), ("a", true), ("a", true), ("b", false)];
        let verdicts = events.map(|(text, is_borrowed)| {
            let route = is_borrowed.then(|| "claude".into());
            repeats.is_repeat(&Observed { profile: Some("cursor".into()), text: text.into(), route, ..<_>::default() })
        });
        assert_eq!(verdicts, [false, false, false, true, true, false, true]);
    }
}
