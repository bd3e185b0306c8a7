//! The three clocks. The wall clock only dates things: no duration is measured with it, because anybody may set it.

use std::time::{Duration, SystemTime};

use nix::time::ClockId;

use crate::model::time::{Moment, Uptime};

#[cfg(target_os = "linux")]
const CLOCKS: (libc::clockid_t, libc::clockid_t) = (libc::CLOCK_MONOTONIC, libc::CLOCK_BOOTTIME);
#[cfg(target_os = "macos")]
const CLOCKS: (libc::clockid_t, libc::clockid_t) = (libc::CLOCK_UPTIME_RAW, libc::CLOCK_MONOTONIC);

pub fn now() -> Moment {
    Moment(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64))
}

/// It stands still while the machine sleeps, as the programs do.
pub fn uptime() -> Uptime {
    read(CLOCKS.0)
}

pub fn uptime_with_sleep() -> Uptime {
    read(CLOCKS.1)
}

fn read(clock: libc::clockid_t) -> Uptime {
    let time = ClockId::from_raw(clock).now().expect("every supported kernel has this clock");
    Uptime::default().plus(Duration::from(time))
}

/// Sleeps until that [`uptime`], or for ever.
pub async fn sleep_until(deadline: Option<Uptime>) {
    match deadline.map(|deadline| deadline.since(uptime())) {
        Some(Duration::ZERO) => {}
        Some(left) => tokio::time::sleep(left).await,
        None => std::future::pending().await,
    }
}
