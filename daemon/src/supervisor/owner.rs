//! Which terminal owns a process or a port.

use termd_proto::{Error, Result, v1};

use super::live::Handle;
use super::{State, Supervisor, blocking};
use crate::model::ids::TerminalId;
use crate::model::terminal::Containment;
use crate::process;

impl Supervisor {
    pub async fn owner_of_pid(&self, pid: i32) -> Result<v1::Terminal> {
        self.refresh_ports().await;
        let mut state = self.lock();
        let id = state.owner_of(pid).ok_or_else(|| unowned(format!("process {pid}")))?;
        state.describe(&id)
    }

    pub async fn owner_of_port(&self, port: u16) -> Result<v1::Terminal> {
        self.refresh_ports().await;
        let mut state = self.lock();
        let owner = state.live.values().find(|live| live.ports.contains(&port));
        let id = owner.ok_or_else(|| unowned(format!("port {port}")))?.record.id.clone();
        state.describe(&id)
    }

    /// Brings every live terminal's ports up to date.
    pub(super) async fn refresh_ports(&self) {
        // A new socket is most likely the newest terminal's.
        let handles: Vec<_> = self.lock().in_order().iter().rev().map(|live| live.handle.clone()).collect();
        if handles.is_empty() {
            return;
        }
        let ports = self.ports.clone();
        let mut owned = blocking(move || {
            let mut ports = ports.lock();
            let new = ports.refresh();
            if !new.is_empty() {
                let members = |it: &Handle| it.group.lock().list().members;
                ports.attribute(
                    new,
                    handles.iter().flat_map(|it| members(it).into_iter().map(|member| (it.id.clone(), member.pid()))),
                );
            }
            ports.by_terminal()
        })
        .await;
        let mut state = self.lock();
        let mut changed = Vec::new();
        for (id, live) in &mut state.live {
            if std::mem::replace(&mut live.ports, owned.remove(id).unwrap_or_default()) != live.ports {
                changed.push(id.clone());
            }
        }
        changed.iter().for_each(|id| state.publish_terminal(id));
    }
}

impl State {
    /// The live terminal that a process belongs to.
    pub(super) fn owner_of(&self, pid: i32) -> Option<TerminalId> {
        if self.live.is_empty() {
            return None;
        }
        let line: Vec<_> = process::ancestry(pid).take_while(|process| process.pid() != process::own_pid()).collect();
        let kept_by = |pid| self.live.values().find(|live| live.keeper_pid == Some(pid));
        let by_search = || {
            let mut searched = self
                .live
                .values()
                .filter(|live| live.record.containment == Containment::Scan || live.trailed)
                .peekable();
            let carries = searched.peek().map(|_| process::carries(pid))?;
            searched.find(|live| {
                let group = live.handle.group.lock();
                group
                    .search
                    .as_ref()
                    .is_some_and(|it| carries(&it.marker) || line.iter().any(|process| it.seen.contains(&process.id)))
            })
        };
        let owner = line.iter().find_map(|process| kept_by(process.parent).or_else(|| kept_by(process.session)));
        owner.or_else(by_search).map(|live| live.record.id.clone())
    }
}

fn unowned(what: String) -> Error {
    Error::not_found(format!("no terminal owns {what}")).hint("`termctl kill-tree PID` stops what termd did not start")
}
