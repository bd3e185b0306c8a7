//! What each terminal inherited at its start, for its restart. It is in memory only: the keeper's, and the daemon's.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::TerminalId;
use termd_keeper::protocol::{Limits, Order, Recalled, SERVICES_VERSION};
use termd_proto::{Error, Result};

use super::Kept;
use crate::process::inheritance::{self, Inheritance};
use crate::process::keeper::Conversation;
use crate::supervisor::state::Handle;

/// Several thousand ordinary environments. Past this the oldest go; a live terminal's keeper still has its own.
const KEPT_BYTES: usize = 16 << 20;
/// What an entry costs besides its environment.
const OVERHEAD: usize = 512;
const RECALL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Originals {
    by_terminal: HashMap<TerminalId, Arc<Packed>>,
    oldest_first: VecDeque<TerminalId>,
    bytes: usize,
}

#[derive(PartialEq)]
struct Packed {
    /// The entries, each ended by a NUL.
    environment: Box<[u8]>,
    umask: u32,
    open_files: u64,
    limits: Option<Limits>,
}

impl Originals {
    pub fn insert(&mut self, id: &TerminalId, inheritance: &Inheritance) {
        let entries = inheritance::entries(&inheritance.environment);
        let packed = Packed {
            environment: entries.flat_map(|entry| entry.into_iter().chain([0])).collect(),
            umask: inheritance.umask,
            open_files: inheritance.open_files,
            limits: inheritance.limits.clone(),
        };
        if self.by_terminal.contains_key(id) {
            return;
        }
        self.bytes += packed.weight();
        // Starts from one shell or script inherit the same.
        let previous = self.oldest_first.back().and_then(|id| self.by_terminal.get(id));
        let shared = previous.filter(|previous| ***previous == packed).cloned();
        self.by_terminal.insert(id.clone(), shared.unwrap_or_else(|| Arc::new(packed)));
        self.oldest_first.push_back(id.clone());
        while self.bytes > KEPT_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self.by_terminal.remove(&oldest).map_or(0, |packed| packed.weight());
        }
    }

    pub fn remove(&mut self, ids: &[TerminalId]) {
        self.bytes -= ids.iter().filter_map(|id| self.by_terminal.remove(id)).map(|it| it.weight()).sum::<usize>();
        self.oldest_first.retain(|id| self.by_terminal.contains_key(id));
    }

    fn get(&self, id: &TerminalId) -> Option<Inheritance> {
        let Packed { environment, umask, open_files, limits } = &**self.by_terminal.get(id)?;
        let entries = environment.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
        let environment = entries.map(inheritance::split_entry).collect();
        Some(Inheritance { environment, umask: *umask, open_files: *open_files, limits: limits.clone() })
    }
}

impl Packed {
    fn weight(&self) -> usize {
        OVERHEAD + self.environment.len()
    }
}

impl Kept {
    /// `None` if neither this daemon nor a keeper has it any more.
    pub async fn original(&self, handle: &Handle) -> Result<Option<Inheritance>> {
        let known = self.originals.lock().get(handle.id());
        if known.is_some() || handle.keeper_process().is_none() || handle.keeper_version() < SERVICES_VERSION {
            return Ok(known);
        }
        handle.continue_keeper();
        let recall = async { Conversation::open(handle.folder()).await?.ask(&Order::Recall).await };
        let silent = |_| {
            let id = handle.id();
            Error::refused(format!("the keeper of {id} does not say what its environment is; nothing was changed"))
                .hint(format!("`termctl restart {id} --fresh-env` uses yours"))
        };
        let recalled = tokio::time::timeout(RECALL_TIMEOUT, recall).await.map_err(silent)?;
        Ok(recalled.map(|Recalled { environment, umask, open_files, limits }| {
            let environment = environment.iter().map(|entry| inheritance::split_entry(entry)).collect();
            let inheritance = Inheritance { environment, umask: umask as u32, open_files, limits };
            self.originals.lock().insert(handle.id(), &inheritance);
            inheritance
        }))
    }

    pub fn forget_originals(&self, ids: &[TerminalId]) {
        self.originals.lock().remove(ids);
    }

    /// Asks the keepers that an earlier daemon started, so that a terminal can be restarted after its end too.
    pub(super) async fn recall_originals(&self, handles: Vec<Arc<Handle>>) {
        for handle in handles {
            let _ = self.original(&handle).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use termd_core::OsText;

    #[test]
    fn the_oldest_environments_go_when_the_bound_is_passed() {
        let mut originals = Originals::default();
        let ids: Vec<_> = (0..20).map(|number| TerminalId(number.to_string())).collect();
        for id in &ids {
            let environment = [("A".into(), OsText(vec![b'='; 1 << 20])), ("ID".into(), id.0.as_str().into())].into();
            originals.insert(id, &Inheritance { environment, ..Inheritance::default() });
        }
        assert!(originals.bytes <= KEPT_BYTES && originals.get(&ids[0]).is_none());
        assert_eq!(originals.get(&ids[19]).unwrap().environment[&"ID".into()], "19".into());
        originals.remove(&ids);
        assert_eq!((originals.bytes, originals.oldest_first.len()), (0, 0));
    }
}
