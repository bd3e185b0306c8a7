//! How much CPU time each process has spent between two readings, counting its children that have exited meanwhile.

use std::collections::HashMap;
use std::time::Duration;

use crate::Identity;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub parent: i32,
    /// All the CPU time that it has used, and all that the children which it has reaped had used.
    pub own: Duration,
    pub reaped: Duration,
    pub resident_bytes: u64,
}

pub type Readings = HashMap<Identity, Reading>;

/// `is_newborn` tells a process that began since the first readings from one that was just not read then.
pub fn spent(before: &Readings, now: &Readings, is_newborn: impl Fn(Identity) -> bool) -> HashMap<Identity, Duration> {
    // A parent is handed all of a child's time at its exit, and some of that has been counted already.
    let mut counted = HashMap::<Identity, Duration>::new();
    let mut by_pid = None;
    for (_, gone) in before.iter().filter(|(id, _)| !now.contains_key(id)) {
        let by_pid: &HashMap<_, _> = by_pid.get_or_insert_with(|| before.keys().map(|id| (id.pid, *id)).collect());
        let ancestors = std::iter::successors(by_pid.get(&gone.parent), |id| by_pid.get(&before[id].parent));
        if let Some(&reaper) = ancestors.take(before.len()).find(|id| now.contains_key(id)) {
            *counted.entry(reaper).or_default() += gone.own + gone.reaped;
        }
    }
    let since = |id: &Identity, reading: &Reading| match before.get(id) {
        Some(old) => {
            let reaped = reading.reaped.saturating_sub(old.reaped + counted.get(id).copied().unwrap_or_default());
            reading.own.saturating_sub(old.own) + reaped
        }
        None if is_newborn(*id) => reading.own + reading.reaped,
        None => Duration::ZERO,
    };
    now.iter().map(|(id, reading)| (*id, since(id, reading))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row has a pid, its parent, and its own and reaped milliseconds.
    fn readings(rows: &[(i32, i32, u64, u64)]) -> Readings {
        let reading = |&(pid, parent, own, reaped)| {
            let (own, reaped) = (Duration::from_millis(own), Duration::from_millis(reaped));
            (Identity { pid, ..Identity::default() }, Reading { parent, own, reaped, resident_bytes: 0 })
        };
        rows.iter().map(reading).collect()
    }

    fn total(before: &[(i32, i32, u64, u64)], now: &[(i32, i32, u64, u64)]) -> u128 {
        spent(&readings(before), &readings(now), |id| id.pid > 100).values().sum::<Duration>().as_millis()
    }

    #[test]
    fn children_that_came_and_went_between_two_readings_count() {
        assert_eq!(total(&[(2, 1, 10, 50)], &[(2, 1, 15, 850)]), 805);
    }

    #[test]
    fn what_an_exited_child_and_grandchild_had_used_before_does_not_count_again() {
        assert_eq!(total(&[(2, 1, 0, 0), (3, 2, 500, 0), (4, 3, 9000, 0)], &[(2, 1, 0, 9600)]), 100);
    }

    #[test]
    fn a_newborn_counts_whole_and_a_newcomer_only_from_now_on() {
        assert_eq!(total(&[], &[(101, 1, 30, 10), (7, 1, 9000, 0)]), 40);
    }
}
