//! The tab strip as one caller sees it.

use std::collections::HashMap;

use termd_proto::{Result, v1};

use super::{Caller, Supervisor};
use crate::model::ids::ThreadId;
use crate::model::tabs::{self, Candidate, Viewpoint};

impl Supervisor {
    pub fn tabs(
        &self,
        caller: &Caller,
        thread: Option<ThreadId>,
        width: usize,
        chosen_terminal: Option<String>,
    ) -> Result<v1::GetTabsResponse> {
        let (state, workspace) = (self.lock(), caller.workspace());
        let fallback = workspace.as_ref().map(|workspace| state.store.active_thread(workspace)).transpose()?.flatten();
        let named = thread.map(|id| state.thread(&id)).transpose()?.map(|thread| thread.id);
        let thread_id = named.or(caller.thread.clone()).or(fallback).map(|id| id.0);
        let threads = state.owners(state.live.values().filter_map(|live| live.record.thread.clone()))?;
        let threads: HashMap<_, _> = threads.iter().map(|thread| (&thread.id, thread)).collect();
        let candidates = state.in_order().into_iter().map(|live| {
            let record = &live.record;
            let thread = record.thread.as_ref().and_then(|id| threads.get(&id.0));
            Candidate {
                id: record.id.0.clone(),
                workspace: record.workspace.lossy(),
                thread_id: record.thread.clone().map(|id| id.0),
                thread_title: thread.and_then(|thread| thread.title.clone()),
                name: record.name.clone(),
                program: record.program(),
                state: live.state(),
                thread_status: thread.map(|thread| thread.status()).unwrap_or_default(),
            }
        });
        let view = Viewpoint { workspace: workspace.map(|it| it.lossy()), thread_id, chosen_terminal, width };
        Ok(tabs::layout(&candidates.collect::<Vec<_>>(), view))
    }
}
