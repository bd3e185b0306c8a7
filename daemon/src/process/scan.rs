//! Searching the whole process table, the same way on every system.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Search, inspect};
use crate::model::OsText;

/// Environments are read once per process, so the table is kept between searches.
static TABLE: Mutex<Option<(System, Instant)>> = Mutex::new(None);

/// The pids that are in the search's session or process group, or carry its marker.
pub fn matches(search: &Search) -> Vec<i32> {
    if search.session.is_none() && search.process_group.is_none() && search.marker.is_empty() {
        return Vec::new();
    }
    let asked = Instant::now();
    let mut table = TABLE.lock();
    if table.is_none() {
        *table = System::new().ok().zip(asked.checked_sub(Duration::from_secs(1)));
    }
    let Some((system, refreshed)) = table.as_mut() else { return Vec::new() };
    // Searches that queued up behind one refresh share the next.
    if *refreshed < asked {
        *refreshed = Instant::now();
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::OnlyIfNotSet);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    }
    let found =
        system.processes().iter().map(|(pid, process)| (pid.as_u32() as i32, process)).filter(|(pid, process)| {
            (!search.marker.is_empty() && search.marker.iter().all(|entry| process.environ().contains(entry)))
                || search
                    .session
                    .is_some_and(|session| process.session_id().is_some_and(|it| it.as_u32() as i32 == session))
                || search.process_group.is_some_and(|group| inspect(*pid).is_some_and(|it| it.group == group))
        });
    found.map(|(pid, _)| pid).collect()
}

/// Whether the process has every one of these entries in its environment.
pub fn carries(pid: i32) -> impl Fn(&[std::ffi::OsString]) -> bool {
    let system = super::usage::look_at(&[pid], ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    move |marker| {
        let mut found = system.iter().flat_map(|system| system.processes().values());
        !marker.is_empty() && found.any(|process| marker.iter().all(|entry| process.environ().contains(entry)))
    }
}

/// What a process shows of how it was started.
#[derive(Default)]
pub struct Origin {
    pub command: Vec<OsText>,
    pub cwd: Option<OsText>,
    environment: Vec<std::ffi::OsString>,
}

impl Origin {
    pub fn of(pid: i32) -> Option<Self> {
        let always = UpdateKind::Always;
        let wanted = ProcessRefreshKind::nothing().with_cmd(always).with_cwd(always).with_environ(always);
        let system = super::usage::look_at(&[pid], wanted)?;
        let process = system.processes().values().next()?;
        Some(Self {
            command: process.cmd().iter().map(|word| OsText(word.as_encoded_bytes().into())).collect(),
            cwd: process.cwd().map(|cwd| cwd.to_owned().into()),
            environment: process.environ().into(),
        })
    }

    pub fn variable(&self, name: &str) -> Option<OsText> {
        let value = |entry: &std::ffi::OsString| {
            Some(entry.as_encoded_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.into())
        };
        self.environment.iter().find_map(value).map(OsText)
    }
}
