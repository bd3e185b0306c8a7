//! Terminal records of format 1, in which a stop and a freeze were flags and deadlines were wall-clock times.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use termd_core::Identity;
use termd_core::freeze::Freeze;
use termd_core::stop::{Progress, Stop, Terms};
use termd_core::terminal::{EndReason, Terminal};
use termd_core::time::{Countdown, Moment, Uptime};

use crate::clock::{Clock, SystemClock};

#[derive(Deserialize)]
struct OldStop {
    reason: EndReason,
    signal: i32,
    #[serde(default)]
    grace: Duration,
    deadline: Moment,
    spare: Vec<String>,
    signalled: bool,
}

#[derive(Deserialize)]
struct OldFreeze {
    suspended: Vec<Identity>,
}

pub fn terminal(text: &str) -> serde_json::Result<Terminal> {
    let mut record: serde_json::Map<String, Value> = serde_json::from_str(text)?;
    if let Some(Ok(old)) = record.get("stop").map(OldStop::deserialize) {
        let terms = Terms { spare: old.spare, ..Terms::new(old.reason, old.signal, old.grace) };
        let stop = if old.signalled {
            Stop::Grace { terms, progress: Progress::signalled(as_uptime(old.deadline)) }
        } else {
            Stop::Ordered { terms }
        };
        record.insert("stop".into(), json!(stop));
    }
    if let Some(Ok(old)) = record.get("freeze").map(Option::<OldFreeze>::deserialize) {
        let freeze = old.map_or(Freeze::Thawed, |OldFreeze { suspended }| Freeze::Disturbed { suspended });
        record.insert("freeze".into(), json!(freeze));
    }
    let is_stopping = record.get("stop").is_some_and(|stop| !stop.is_null());
    if let Some(countdown) = record.get_mut("timeout").and_then(|timeout| timeout.get_mut("clock"))
        && let Ok(until) = Moment::deserialize(&countdown["running"]["until"])
    {
        let is_spent = is_stopping && until <= SystemClock.now();
        *countdown = json!(if is_spent { Countdown::Spent } else { Countdown::Counting { until: as_uptime(until) } });
    }
    serde_json::from_value(record.into())
}

fn as_uptime(deadline: Moment) -> Uptime {
    SystemClock.uptime().plus(deadline.since(SystemClock.now()))
}
