//! The three clocks. The wall clock only dates things: no duration is measured with it, because anybody may set it.

use std::pin::Pin;
use std::time::{Duration, SystemTime};

use nix::time::ClockId;
use termd_core::time::{Moment, Now, Uptime};

#[cfg(target_os = "linux")]
const CLOCKS: (libc::clockid_t, libc::clockid_t) = (libc::CLOCK_MONOTONIC, libc::CLOCK_BOOTTIME);
#[cfg(target_os = "macos")]
const CLOCKS: (libc::clockid_t, libc::clockid_t) = (libc::CLOCK_UPTIME_RAW, libc::CLOCK_MONOTONIC);

/// A future that a method of a trait object returns.
pub type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub trait Clock: Send + Sync {
    fn now(&self) -> Moment;
    /// This clock stands still while the machine sleeps, as the programs do.
    fn uptime(&self) -> Uptime;
    fn uptime_with_sleep(&self) -> Uptime;
    /// Sleeps until that [`uptime`](Self::uptime), or for ever.
    fn sleep_until(&self, deadline: Option<Uptime>) -> Boxed<'_, ()>;

    fn both(&self) -> Now {
        Now { date: self.now(), uptime: self.uptime() }
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Moment {
        Moment(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64))
    }

    fn uptime(&self) -> Uptime {
        read(CLOCKS.0)
    }

    fn uptime_with_sleep(&self) -> Uptime {
        read(CLOCKS.1)
    }

    fn sleep_until(&self, deadline: Option<Uptime>) -> Boxed<'_, ()> {
        match deadline.map(|deadline| deadline.since(self.uptime())) {
            Some(Duration::ZERO) => Box::pin(std::future::ready(())),
            Some(left) => Box::pin(tokio::time::sleep(left)),
            None => Box::pin(std::future::pending()),
        }
    }
}

fn read(clock: libc::clockid_t) -> Uptime {
    let time = ClockId::from_raw(clock).now().expect("every supported kernel has this clock");
    Uptime::default().plus(Duration::from(time))
}
