//! The leases and processes that terminals, pauses, turns and questions may be tied to.

use std::collections::{HashMap, HashSet};

use termd_core::ids::{self, LeaseId, TerminalId};
use termd_core::{Holder, Identity, limits};
use termd_proto::text::fit;
use termd_proto::{Error, Result};

use super::{Change, SharedState, State};
use crate::process::Run;
use crate::supervisor::tasks::{best_effort, blocking};

/// A holder as a client names it.
#[derive(Clone)]
pub enum HolderName {
    Lease(LeaseId),
    Pid(i32),
}

pub(super) struct Holders {
    /// Each lease has the terminal that its client runs in.
    leases: HashMap<LeaseId, Option<TerminalId>>,
    /// The processes whose exit is being waited for.
    processes: HashSet<Identity>,
}

impl Holders {
    pub fn with_leases(leases: Vec<(LeaseId, Option<TerminalId>)>) -> Self {
        Self { leases: leases.into_iter().collect(), processes: HashSet::new() }
    }

    pub fn process_count(&self) -> usize {
        self.processes.len()
    }
}

impl SharedState {
    pub async fn find_holder(&self, name: HolderName) -> Result<Holder> {
        let (pid, table) = match name {
            HolderName::Lease(id) => return Ok(Holder::Lease(id)),
            HolderName::Pid(pid) => (pid, self.processes()),
        };
        match blocking(move || table.inspect(pid)).await {
            Some(process) if process.run != Run::Dead => Ok(Holder::Process(process.id)),
            _ => Err(Error::not_found(format!("there is no process {pid}; nothing was changed"))
                .hint("give the pid of a live owner")),
        }
    }

    pub async fn find_any_holder(&self, name: Option<HolderName>) -> Result<Option<Holder>> {
        match name {
            Some(name) => self.find_holder(name).await.map(Some),
            None => Ok(None),
        }
    }
}

impl State {
    pub fn is_alive(&self, holder: &Holder) -> bool {
        match holder {
            Holder::Lease(id) => self.holders.leases.contains_key(id),
            Holder::Process(id) => self.holders.processes.contains(id),
        }
    }

    pub fn leases(&self) -> impl Iterator<Item = &LeaseId> {
        self.holders.leases.keys()
    }

    /// The terminal that a lease's client runs in, if it does in one.
    pub fn lease(&self, id: &LeaseId) -> Result<Option<&TerminalId>> {
        self.holders.leases.get(id).map(Option::as_ref).ok_or_else(|| {
            Error::not_found(format!("lease \"{}\" has ended, or never was", fit(&id.0, 40)))
                .hint("take a new one with HoldLease")
        })
    }
}

impl Change<'_> {
    /// Has the end of a holder noticed, so that something can be tied to it.
    pub fn rely_on(&mut self, holder: Holder) -> Result<Holder> {
        match holder {
            Holder::Lease(ref id) => drop(self.lease(id)?),
            Holder::Process(id) if self.holders.processes.contains(&id) => {}
            Holder::Process(id) => {
                self.check_descriptors(1)?;
                self.watch_process(id);
            }
        }
        Ok(holder)
    }

    pub fn watch_process(&mut self, id: Identity) {
        if self.state.holders.processes.insert(id) {
            self.undo.push(Box::new(move |state| _ = state.holders.processes.remove(&id)));
            let wakeups = self.wakeups.clone();
            self.afterwards(move || wakeups.add_holder(id));
        }
    }

    pub fn add_lease(&mut self, terminal: Option<TerminalId>) -> Result<LeaseId> {
        limits::check_count("leases", self.holders.leases.len(), limits::LEASES, "one lease can hold many terminals")?;
        let id = LeaseId(ids::random("l-", 12));
        self.state.store.put_lease(&id, terminal.as_ref())?;
        self.state.holders.leases.insert(id.clone(), terminal);
        let added = id.clone();
        self.undo.push(Box::new(move |state| _ = state.holders.leases.remove(&added)));
        Ok(id)
    }

    pub fn remove_holder(&mut self, holder: &Holder) {
        self.touched.holders = true;
        match holder.clone() {
            Holder::Process(id) => {
                if self.state.holders.processes.remove(&id) {
                    self.undo.push(Box::new(move |state| _ = state.holders.processes.insert(id)));
                }
            }
            Holder::Lease(id) => {
                best_effort(self.state.store.delete_lease(&id));
                if let Some(terminal) = self.state.holders.leases.remove(&id) {
                    self.undo.push(Box::new(move |state| _ = state.holders.leases.insert(id, terminal)));
                }
            }
        }
    }
}
