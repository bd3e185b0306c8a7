//! Moments that survive a restart, and a clock that can be paused.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Milliseconds since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64))
    }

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

impl From<Moment> for prost_types::Timestamp {
    fn from(Moment(millis): Moment) -> Self {
        Self { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as i32 * 1_000_000 }
    }
}

/// A timeout that advances only while it is let run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Countdown {
    Still { left: Duration },
    Running { until: Moment },
}

impl Countdown {
    pub fn set_running(&mut self, running: bool, now: Moment) {
        *self = match (*self, running) {
            (Self::Still { left }, true) => Self::Running { until: now.plus(left) },
            (Self::Running { until }, false) => Self::Still { left: until.since(now) },
            (Self::Still { .. }, false) | (Self::Running { .. }, true) => *self,
        };
    }

    /// When it runs out, if it is running.
    pub fn deadline(self) -> Option<Moment> {
        match self {
            Self::Still { .. } => None,
            Self::Running { until } => Some(until),
        }
    }
}
