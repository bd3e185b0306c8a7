//! What a terminal is given at its start.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{TerminalId, ThreadId, TurnId};
use crate::kind::{Kind, Tab};
use crate::options::{self, Options};
use crate::time::Countdown;
use crate::window::Pixels;
use crate::{Holder, OsText};

/// Anybody may fill one in. Once it is part of a [`Terminal`](super::Terminal), only an event changes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub id: TerminalId,
    /// The terminal's place in the order of creation.
    pub sequence: i64,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub command: Vec<OsText>,
    pub cwd: OsText,
    pub workspace: OsText,
    pub thread: Option<ThreadId>,
    pub turn: Option<TurnId>,
    pub holder: Option<Holder>,
    pub request_id: Option<String>,
    pub containment: Containment,
    pub cgroup: Option<OsText>,
    pub size: Size,
    /// The boot in which it was started; see [`Identity::boot`](crate::Identity::boot).
    pub boot: u64,
    pub timeout: Option<Timeout>,
    #[serde(default, skip_serializing_if = "Options::is_default")]
    pub options: Options,
    #[serde(default)]
    pub assigned_port: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pixels: Option<Pixels>,
    /// The terminal whose place and name it took while that was still live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<TerminalId>,
    #[serde(default, skip_serializing_if = "Kind::is_command")]
    pub kind: Kind,
    /// Whether an agent had termd start it, or the terminal from which it was started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_agent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tab: Option<Tab>,
    /// The path by which `cwd` was reached, if that has a link in it. Each new run follows it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linked_cwd: Option<OsText>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Containment {
    Cgroup,
    Subreaper,
    Scan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    /// The emulator needs room for one wide character.
    pub fn columns(self) -> usize {
        self.cols.max(2).into()
    }

    pub fn screen_lines(self) -> usize {
        self.rows.max(1).into()
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 120, rows: 30 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeout {
    pub total: Duration,
    pub clock: Countdown,
}

impl Timeout {
    pub fn new(total: Duration) -> Self {
        Self { total, clock: Countdown::Still { left: total } }
    }
}

impl Spec {
    pub fn open_tab(&self) -> Option<Tab> {
        self.tab.filter(|tab| !tab.is_closed)
    }

    pub fn has_outlived_its_tab(&self) -> bool {
        self.tab.is_some_and(|tab| tab.is_closed && !tab.is_kept)
    }

    /// A terminal in no thread and with no options.
    pub fn new(id: TerminalId, command: Vec<OsText>, cwd: OsText, workspace: OsText, boot: u64) -> Self {
        Self {
            id,
            sequence: 0,
            name: None,
            labels: BTreeMap::new(),
            command,
            cwd,
            workspace,
            thread: None,
            turn: None,
            holder: None,
            request_id: None,
            containment: Containment::Scan,
            cgroup: None,
            size: Size::default(),
            boot,
            timeout: None,
            options: Options::default(),
            assigned_port: None,
            pixels: None,
            predecessor: None,
            kind: Kind::Command,
            for_agent: false,
            tab: None,
            linked_cwd: None,
        }
    }

    /// The path by which its command enters its folder.
    pub fn path_to_cwd(&self) -> &OsText {
        self.linked_cwd.as_ref().unwrap_or(&self.cwd)
    }

    /// Follows a link that has been repointed. A workspace that was just the old folder goes along.
    pub fn move_to(&mut self, cwd: OsText) {
        if self.workspace == self.cwd {
            self.workspace = cwd.clone();
        }
        self.cwd = cwd;
    }

    /// The command as it runs, with its port filled in.
    pub fn words(&self) -> Vec<String> {
        let word = |word: &OsText| match self.assigned_port {
            Some(port) => OsText(options::fill_port(&word.0, port)).lossy(),
            None => word.lossy(),
        };
        self.command.iter().map(word).collect()
    }

    pub fn command_line(&self) -> String {
        self.command.iter().map(OsText::lossy).collect::<Vec<_>>().join(" ")
    }

    /// Its id with its name, for a message.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("{} ({})", self.id, termd_proto::text::fit(name, 40)),
            None => self.id.0.clone(),
        }
    }

    /// What a later terminal that does the same job has in common with it: the place, and the name or else the command.
    pub fn role(&self) -> (OsText, String) {
        (self.workspace.clone(), self.name.clone().unwrap_or_else(|| self.command_line()))
    }
}
