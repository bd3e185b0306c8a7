//! Which terminal owns a process or a port.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use termd_proto::text::fit;
use termd_proto::{Error, Result};

use super::Listing;
use crate::model::views::TerminalView;
use crate::process::ports::{self, Listener, PortMap, Search};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::blocking;

impl Listing {
    pub async fn owner_of_pid(&'static self, pid: i32) -> Result<TerminalView> {
        self.refresh_ports().await;
        let owner = self.state.read().owner_of(pid);
        self.describe(&owner.ok_or_else(|| unowned(format!("process {pid}")))?)
    }

    pub async fn owner_of_port(&'static self, port: u16) -> Result<TerminalView> {
        self.refresh_ports().await;
        let owner =
            self.state.read().all_live().find(|live| live.transient().ports.contains(&port)).map(|it| it.id().clone());
        match owner {
            Some(owner) => self.describe(&owner),
            None => Err(blocking(move || unowned_port(port)).await),
        }
    }

    /// Brings the adopted commands, and every live terminal's ports, up to date.
    pub async fn refresh_ports(&'static self) {
        self.adoption.look().await;
        if self.state.read().all_live().len() == 0 {
            return;
        }
        self.with_ports(|ports| {
            let generation = self.adoption.generation();
            let new = ports.refresh(self.listeners(), generation);
            if new.is_empty() {
                return;
            }
            self.port_scans.fetch_add(1, Ordering::Relaxed);
            // Taken after the sockets, so that it has the owner of each. That is most likely the newest terminal.
            let handles: Vec<_> = self.state.read().in_order().iter().rev().map(|live| live.handle().clone()).collect();
            let members = |handle: &Handle| handle.group().lock().list().members;
            let processes =
                handles.iter().flat_map(|it| members(it).into_iter().map(|member| (it.id().clone(), member.pid())));
            ports.attribute(new, processes);
        })
        .await;
    }

    /// Looks for a port among one terminal's processes.
    pub async fn search_port(&'static self, handle: Arc<Handle>, port: u16) -> Search {
        self.with_ports(move |ports| {
            ports.search(self.listeners(), port, handle.id(), || handle.group().lock().list().members)
        })
        .await
    }

    fn listeners(&self) -> Vec<Listener> {
        [ports::listening(), self.adoption.isolated_listeners()].concat()
    }

    pub fn port_scans(&self) -> u64 {
        self.port_scans.load(Ordering::Relaxed)
    }

    /// Works on the map of ports, and then gives each terminal its part of it.
    async fn with_ports<T: Send + 'static>(&self, work: impl FnOnce(&mut PortMap) -> T + Send + 'static) -> T {
        let mut ports = self.ports.clone().lock_owned().await;
        let (result, ports) = blocking(move || (work(&mut ports), ports)).await;
        let owned = ports.by_terminal();
        let ports_of = |id: &_| owned.get(id).cloned().unwrap_or_default();
        self.state.record(|change| {
            let changed = change.all_live().filter(|live| live.transient().ports != ports_of(live.id()));
            for id in changed.map(|live| live.id().clone()).collect::<Vec<_>>() {
                change.transient_mut(&id).into_iter().for_each(|transient| transient.ports = ports_of(&id));
            }
        });
        result
    }
}

fn unowned(what: String) -> Error {
    Error::not_found(format!("no terminal owns {what}")).hint("`termctl kill-tree PID` stops what termd did not start")
}

fn unowned_port(port: u16) -> Error {
    let Some(process) = ports::find_listener(port) else {
        let is_open = ports::listening().iter().any(|listener| listener.port == port);
        let hint = if is_open { "a process of another user listens on it" } else { "nothing listens on it" };
        return Error::not_found(format!("no terminal owns port {port}")).hint(hint);
    };
    let (pid, command) = (process.pid(), fit(&process.command_line(), 100));
    Error::not_found(format!("no terminal owns port {port}; pid {pid} listens on it: {command}"))
        .hint(format!("`termctl kill-tree {pid}` stops it"))
}
