//! Which terminal owns a process or a port.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use termd_core::views::TerminalView;
use termd_proto::text::fit;
use termd_proto::{Error, Result};

use super::Listing;
use crate::process::ports::{self, Listener, PortMap, PortSearch};
use crate::supervisor::origins::adopted::port_holders::{self, Extent, PortHolder};
use crate::supervisor::state::{Ancestry, Handle};
use crate::supervisor::tasks::blocking;

impl Listing {
    pub async fn owner_of_pid(&'static self, pid: i32) -> Result<TerminalView> {
        self.refresh_ports().await;
        let owner = self.adoption.terminal_of(pid).await.map(|(id, _)| id);
        self.describe(&owner.ok_or_else(|| unowned(format!("process {pid}")))?).await
    }

    pub async fn owner_of_port(&'static self, port: u16) -> Result<TerminalView> {
        let mut holders = self.adoption.port_holders(port, &Ancestry::default()).await?;
        // Two jobs of one terminal are one owner.
        let mut terminals = HashSet::new();
        holders.retain(|holder| holder.terminal.clone().is_none_or(|id| terminals.insert(id)));
        match &holders[..] {
            [PortHolder { terminal: Some(owner), .. }] => {
                self.scan_ports().await;
                self.describe(owner).await
            }
            [PortHolder { pid, command, extent, .. }] => {
                let hint = match extent {
                    Extent::Protected(role) => {
                        format!("it is or runs {}, so termd does not stop it for a port", role.describe())
                    }
                    Extent::Terminal | Extent::Job { .. } => format!("`termctl stop --port {port}` stops it"),
                };
                Err(Error::not_found(format!(
                    "no terminal owns port {port}; pid {pid} listens on it: {}",
                    fit(command, 100)
                ))
                .hint(hint))
            }
            _ => Err(port_holders::several(&self.state.read(), port, &holders, "")),
        }
    }

    /// Brings the adopted commands, and every live terminal's ports, up to date.
    pub async fn refresh_ports(&'static self) {
        self.adoption.find_new().await;
        self.scan_ports().await;
    }

    pub async fn scan_ports(&'static self) {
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
            let processes = handles
                .iter()
                .flat_map(|it| it.list_members_blocking().into_iter().map(|member| (it.id().clone(), member.pid())));
            ports.attribute(new, processes);
        })
        .await;
    }

    /// Looks for a port among one terminal's processes.
    pub async fn search_port(&'static self, handle: Arc<Handle>, port: u16) -> PortSearch {
        self.with_ports(move |ports| {
            ports.search(self.listeners(), port, handle.id(), || handle.list_members_blocking())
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
        self.state.update_always(|change| {
            let changed = change.all_live().filter(|live| live.transient().ports != ports_of(live.id()));
            for id in changed.map(|live| live.id().clone()).collect::<Vec<_>>() {
                if let Some(transient) = change.transient_mut(&id) {
                    transient.ports = ports_of(&id);
                    transient.has_listened |= !transient.ports.tcp.is_empty();
                }
            }
        });
        result
    }
}

fn unowned(what: String) -> Error {
    Error::not_found(format!("no terminal owns {what}")).hint("`termctl kill-tree PID` stops what termd did not start")
}
