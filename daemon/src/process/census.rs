//! The machine's processes with their markers. Each is read once, so a later look costs one listing of the pids.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use termd_agents::Program;
use termd_core::OsText;
use termd_core::adoption::{Markers, Sighting};

use super::{Process, Run, bounded, inspect, system};

/// A process that is younger may not have come to its `exec` yet, and so is looked at again.
const YOUNG: Duration = Duration::from_secs(1);

static TABLE: LazyLock<Mutex<HashMap<i32, Row>>> = LazyLock::new(Mutex::default);

#[derive(Clone)]
struct Row {
    /// Changes if the pid comes to mean another process.
    key: u64,
    start: u64,
    /// `None` if nobody has asked about processes as old as this, or it could not be read.
    sighting: Option<Arc<Sighting>>,
    is_final: bool,
}

/// The processes that started no earlier than `since`, in the order of their birth. It blocks.
pub fn take(since: u64) -> Vec<Arc<Sighting>> {
    let mut table = TABLE.lock();
    let present: HashMap<_, _> = system::process_keys().into_iter().collect();
    table.retain(|pid, _| present.contains_key(pid));
    let is_unread =
        |pid: &i32, key: &u64| table.get(pid).is_none_or(|row| row.key != *key || !row.is_final && row.start >= since);
    let unread = present.iter().filter(|(pid, key)| is_unread(pid, key));
    let unread: Vec<_> = unread.map(|(&pid, &key)| (pid, key, table.get(&pid).cloned())).collect();
    let read = move |(pid, key, old)| (pid, read(pid, key, old, since));
    let rows = bounded::map_with_late(unread.clone(), read, enter_late);
    for ((pid, key, old), row) in unread.into_iter().zip(rows) {
        // One that did not answer is not asked again, since each attempt would cost a thread.
        let known = old.filter(|old| old.key == key).unwrap_or(Row { key, start: 0, sighting: None, is_final: true });
        table.insert(pid, row.map_or(Row { is_final: true, ..known }, |(_, row)| row));
    }
    let mut sightings: Vec<_> =
        table.values().filter(|row| row.start >= since).filter_map(|row| row.sighting.clone()).collect();
    sightings.sort_unstable_by_key(|sighting| sighting.id.birth());
    sightings
}

fn enter_late((pid, row): (i32, Row)) {
    if let Some(entry) = TABLE.lock().get_mut(&pid).filter(|entry| entry.key == row.key) {
        *entry = row;
    }
}

/// The markers of one process, as they are now. It blocks for a moment at most.
pub fn markers(pid: i32) -> Markers {
    bounded::map(vec![pid], read_markers).pop().flatten().flatten().unwrap_or_default()
}

fn read_markers(pid: i32) -> Option<Markers> {
    Some(Markers::of(system::environment(pid)?.split(|&byte| byte == 0)))
}

fn read(pid: i32, key: u64, old: Option<Row>, since: u64) -> Row {
    let Some(process) = inspect(pid).filter(|process| process.run != Run::Dead) else {
        return Row { key, start: 0, sighting: None, is_final: true };
    };
    let start = process.id.start;
    if start < since {
        return Row { key, start, sighting: None, is_final: false };
    }
    let is_old = system::age(process.id) >= YOUNG;
    let old = old.filter(|old| old.start == start).and_then(|old| Some((old.is_final, old.sighting?)));
    let sighting = match &old {
        Some((true, old)) => Some(old.clone()),
        Some((false, old)) if is_unchanged(old, &process) => Some(old.clone()),
        Some((false, old)) => sight(&process).map(|new| Arc::new(Sighting { parent: old.parent, ..new })),
        None => sight(&process).map(Arc::new),
    };
    let is_final = is_old && sighting.as_ref().is_some_and(|sighting| !sighting.program.is_unsettled);
    Row { key, start, sighting: sighting.or(old.map(|(_, old)| old)), is_final }
}

/// A shell that an agent in a shell starts has the same name before its `exec` as after, but no markers of its own.
fn is_unchanged(old: &Sighting, process: &Process) -> bool {
    old.name == process.name
        && old.session == process.session
        && old.markers.call.is_some()
        && !old.program.is_unsettled
}

pub fn forget(pid: i32) {
    TABLE.lock().entry(pid).and_modify(|row| row.is_final = false);
}

pub fn program(process: &Process) -> Program {
    // In this order, an `exec` in between cannot give the new program the arguments of the old.
    let executable = system::executable(process.pid());
    let arguments: Vec<_> = system::arguments(process.pid()).iter().map(OsText::lossy).collect();
    Program::of(&process.name, executable.as_deref(), &arguments)
}

/// `None` while it is between two programs, or exits.
fn sight(process: &Process) -> Option<Sighting> {
    let pid = process.pid();
    let (markers, tag) = (read_markers(pid)?, system::tag(pid));
    let may_be_a_command = tag.is_some() || !markers.threads.is_empty();
    Some(Sighting {
        id: process.id,
        parent: process.parent,
        session: process.session,
        name: process.name.clone(),
        program: program(process),
        tag,
        reads_terminal: markers.threads.is_empty() && system::reads_terminal(pid),
        network: may_be_a_command.then(|| system::foreign_network(pid)).flatten(),
        is_own: system::is_own(pid),
        markers,
    })
}
