//! What a process shows of how it was started.

use sysinfo::{ProcessRefreshKind, UpdateKind};

use crate::model::OsText;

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
