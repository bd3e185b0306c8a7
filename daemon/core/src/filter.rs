//! Narrowing a scope by labels, age and silence.

use std::collections::BTreeMap;
use std::time::Duration;

use super::terminal::Terminal;
use super::time::Moment;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub labels: BTreeMap<String, String>,
    pub idle: Option<Duration>,
    pub older_than: Option<Duration>,
    /// Only leftovers match. The caller of [`Self::matches`] sees to this, as a record alone cannot tell.
    pub orphaned: bool,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn matches(&self, record: &Terminal, last_output: Option<Moment>, now: Moment) -> bool {
        let has_labels = self.labels.iter().all(|(key, value)| record.labels.get(key) == Some(value));
        let is_old = |age| record.first_start().is_some_and(|start| now.since(start) >= age);
        let silence = record
            .silent_since(last_output)
            .map(|since| now.since(since).saturating_sub(record.paused_time().since(since, now)));
        has_labels && self.older_than.is_none_or(is_old) && self.idle.is_none_or(|idle| silence >= Some(idle))
    }
}
