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
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn matches(&self, record: &Terminal, last_output: Option<Moment>, now: Moment) -> bool {
        let has_labels = self.labels.iter().all(|(key, value)| record.labels.get(key) == Some(value));
        let start = record.first_start.or(record.started.map(|started| started.at));
        let is_old = |age| start.is_some_and(|start| now.since(start) >= age);
        let silence = silent_since(record, last_output)
            .map(|since| now.since(since).saturating_sub(record.paused_time.since(since, now)));
        has_labels && self.older_than.is_none_or(is_old) && self.idle.is_none_or(|idle| silence >= Some(idle))
    }
}

/// `None` if termd cannot see its output, or it has not started.
pub fn silent_since(record: &Terminal, last_output: Option<Moment>) -> Option<Moment> {
    if record.adopted.is_some() { last_output } else { last_output.max(record.started.map(|started| started.at)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ids::TerminalId;

    #[test]
    fn idle_time_leaves_out_the_pauses_since_the_last_output() {
        let mut record = Terminal::new(TerminalId::random(), Vec::new(), "/".into(), "/".into(), 0);
        let idle_for = |record: &Terminal, output, now| {
            let matches = |&ms: &u64| {
                let filter = Filter { idle: Some(Duration::from_millis(ms)), ..Filter::default() };
                filter.matches(record, Some(Moment(output)), Moment(now))
            };
            (0..1000).take_while(matches).last()
        };
        for (is_paused, now) in [(true, 20), (false, 50), (true, 60), (false, 100)] {
            record.paused_time.set_paused(is_paused, Moment(10), Moment(now));
        }
        assert_eq!((idle_for(&record, 10, 105), idle_for(&record, 101, 105)), (Some(25), Some(4)));
        record.paused_time.set_paused(true, Moment(101), Moment(110));
        assert_eq!(idle_for(&record, 101, 500), Some(9));
        assert!(!Filter { idle: Some(Duration::ZERO), ..Filter::default() }.matches(&record, None, Moment(9)));
    }
}
