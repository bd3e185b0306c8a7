//! What holds when processes are killed or suspended, or the machine misbehaves.

mod chaos;
mod client_faults;
mod crash;
#[cfg(target_os = "linux")]
mod privileged;
mod recovery;
mod stress;
