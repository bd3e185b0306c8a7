//! The tag: a number that a hook puts in its agent's soft `RLIMIT_LOCKS`. Linux does not enforce that limit, yet every
//! descendant inherits it, and anybody can read it. So a process says for good which agent started it, and after which event.

use serde::{Deserialize, Serialize};

/// From the highest bit down: 01, 30 bits of key, 31 bits of serial number, and whether the event began a shell call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tag(u64);

impl Tag {
    /// `None` for a limit that is no tag.
    pub fn of_limit(limit: u64) -> Option<Self> {
        (limit >> 62 == 1).then_some(Self(limit))
    }

    /// The tag that follows `previous`. `agent` is whatever tells one agent, instance and boot from all others.
    ///
    /// An agent that has no tag of its own begins at `clock`, so that it repeats none that another instance has overwritten.
    pub fn next(agent: &[u8], previous: Option<Self>, clock: u32, begins_shell_call: bool) -> Self {
        let key = (termd_proto::digest(agent).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 34) as u32;
        let serial = previous.filter(|tag| tag.key() == key).map_or(clock, |tag| tag.serial() + 1) & (u32::MAX >> 1);
        Self(1 << 62 | u64::from(key) << 32 | u64::from(serial) << 1 | u64::from(begins_shell_call))
    }

    pub fn limit(self) -> u64 {
        self.0
    }

    pub fn key(self) -> u32 {
        (self.0 >> 32) as u32 & (u32::MAX >> 2)
    }

    /// This rises by one at each of the agent's events.
    pub fn serial(self) -> u32 {
        self.0 as u32 >> 1
    }

    pub fn begins_shell_call(self) -> bool {
        self.0 & 1 == 1
    }
}
