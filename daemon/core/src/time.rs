//! Dates, deadlines that survive a restart of the daemon, and leaving out the time that was spent paused.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis() as i64))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis() as i64))
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

/// Milliseconds on a clock that nobody can set. It means something only within one boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uptime(pub u64);

impl Uptime {
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis() as u64))
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// One instant, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub date: Moment,
    pub uptime: Uptime,
}

/// A timeout that advances only while it is let run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Countdown {
    Still {
        left: Duration,
    },
    Counting {
        until: Uptime,
    },
    /// It has run out, and that has been acted on.
    Spent,
}

impl Countdown {
    pub fn set_running(&mut self, running: bool, now: Uptime) {
        *self = match (*self, running) {
            (Self::Still { left }, true) => Self::Counting { until: now.plus(left) },
            (Self::Counting { until }, false) => Self::Still { left: until.since(now) },
            (Self::Still { .. }, false) | (Self::Counting { .. }, true) | (Self::Spent, _) => *self,
        };
    }

    /// When it runs out, if it is running.
    pub fn deadline(self) -> Option<Uptime> {
        match self {
            Self::Still { .. } | Self::Spent => None,
            Self::Counting { until } => Some(until),
        }
    }
}

/// How much of a stretch of time, such as its present silence, a terminal has spent paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PausedTime {
    /// The time of the pauses that have ended. It is void if a new stretch has begun since the last of them.
    total: Duration,
    last_thaw: Moment,
    frozen_at: Option<Moment>,
}

impl PausedTime {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// `start` is that of the present stretch.
    pub fn set_paused(&mut self, is_paused: bool, start: Moment, now: Moment) {
        *self = match (is_paused, self.frozen_at) {
            (true, None) => Self { frozen_at: Some(now), ..*self },
            (false, Some(_)) => Self { total: self.since(start, now), last_thaw: now, frozen_at: None },
            (true, Some(_)) | (false, None) => *self,
        };
    }

    pub fn since(self, start: Moment, now: Moment) -> Duration {
        let earlier = if start < self.last_thaw { self.total } else { Duration::ZERO };
        earlier + self.frozen_at.map_or(Duration::ZERO, |at| now.since(at.max(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_countdown_skips_the_time_for_which_it_stands_still() {
        let mut countdown = Countdown::Still { left: Duration::from_millis(100) };
        for (running, now) in [(true, 1000), (true, 1020), (false, 1030), (false, 4000), (true, 5000)] {
            countdown.set_running(running, Uptime(now));
        }
        assert_eq!(countdown.deadline(), Some(Uptime(5070)));
    }
}
