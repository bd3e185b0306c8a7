//! Choosing a terminal's port.

use std::collections::HashSet;
use std::ops::Range;

use termd_core::digest;
use termd_core::ids::TerminalId;
use termd_core::terminal::Spec;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use crate::process::ports;
use crate::supervisor::state::SharedState;

/// Above the ports that dev servers choose by themselves, and below those that the kernel gives to connections.
const PORTS: Range<u16> = 20_000..32_000;

/// The port that this job had last if that is free, or else a free one that depends only on the job where it can.
///
/// A port is taken from the moment that it is assigned, so parallel starts cannot share one.
pub(super) fn choose(state: &SharedState, record: &Spec, replaces: Option<&TerminalId>) -> Result<u16> {
    let state = state.read();
    let namesake = match &record.name {
        Some(name) => state.store().newest_named(name, Some(&record.workspace))?,
        None => None,
    };
    let last = record.assigned_port.or_else(|| state.record(&namesake?).ok()?.assigned_port);
    let others = state.all_live().map(|live| live.record()).filter(|it| replaces != Some(&it.id));
    let mut taken: HashSet<_> = others.filter_map(|other| other.assigned_port).collect();
    drop(state);
    taken.extend(ports::listening().iter().map(|listener| listener.port));

    let (workspace, role) = record.role();
    let first = digest(&[&workspace.0, role.as_bytes()].join(&0)) % PORTS.len() as u64;
    let candidates = last.into_iter().chain(PORTS.cycle().skip(first as usize).take(PORTS.len()));
    candidates.filter(|port| !taken.contains(port)).find(|&port| ports::can_bind(port)).ok_or_else(|| {
        Error::new(ErrorReason::LimitReached, format!("no port from {} on is free; nothing was started", PORTS.start))
            .hint("give the command a port of your own, without --auto-port")
    })
}
