//! The tab strip as one caller sees it.

use std::collections::HashMap;

use termd_agents::SHELLS;
use termd_core::ids::ThreadId;
use termd_core::tabs::{self, Candidate, Strip, Viewpoint};
use termd_core::terminal::Terminal;
use termd_proto::Result;
use termd_proto::v1::TerminalState;

use super::{Listing, list};
use crate::supervisor::naming::Caller;

impl Listing {
    pub async fn tabs(
        &self,
        caller: &Caller,
        thread: Option<ThreadId>,
        width: usize,
        chosen_terminal: Option<String>,
        include_adopted: bool,
    ) -> Result<Strip> {
        if include_adopted {
            self.adoption.find_new().await;
        }
        let workspace = self.naming.workspace_if_quick(caller).await;
        self.refresh_previews().await;
        let mut shells: Vec<_> = {
            let state = self.state.read();
            let unnamed = state.all_live().map(|live| live.record()).filter(|record| record.name.is_none());
            unnamed.filter(|record| is_interactive_shell(record)).map(|record| state.terminal_view(record)).collect()
        };
        self.add_foregrounds(&mut shells).await;
        let foregrounds: HashMap<_, _> =
            shells.iter().filter_map(|it| Some((&it.record.id, it.foreground.as_ref()?))).collect();
        let state = self.state.read();
        let active = workspace.as_ref().map(|workspace| state.store().active_thread(workspace)).transpose()?.flatten();
        let named = thread.map(|id| state.thread(&id)).transpose()?.map(|thread| thread.id);
        let thread_id = named.or(caller.thread.clone()).or(active).map(|id| id.0);
        let thread_of = |record: &Terminal| state.chat_in(&record.id).or(record.thread.as_ref()).cloned();
        let threads = list::owners(&state, state.all_live().filter_map(|live| thread_of(live.record())))?;
        let threads: HashMap<_, _> = threads.iter().map(|view| (&view.thread.id, view)).collect();
        let shown = state.in_order().into_iter().filter(|live| live.record().is_listed(include_adopted));
        let candidates = shown.map(|live| {
            let record = live.record();
            let thread = thread_of(record).and_then(|id| threads.get(&id).copied());
            Candidate {
                id: record.id.0.clone(),
                workspace: record.workspace.lossy(),
                thread_id: thread_of(record).map(|id| id.0),
                thread_title: thread.and_then(|view| view.thread.title.clone()),
                name: record.name.clone(),
                program: tabs::activity(
                    record.program(),
                    live.transient().title.as_deref(),
                    foregrounds.get(live.id()).copied(),
                ),
                state: if live.is_starting() { TerminalState::Running } else { live.state() },
                thread_status: thread.map(|view| view.status()).unwrap_or_default(),
            }
        });
        let view = Viewpoint { workspace: workspace.map(|it| it.lossy()), thread_id, chosen_terminal, width };
        Ok(tabs::layout(&candidates.collect::<Vec<_>>(), view))
    }
}

/// Any other command says by itself what its terminal is for.
fn is_interactive_shell(record: &Terminal) -> bool {
    let runs_script = record.command.iter().any(|word| word.0 == b"-c" || word.0 == b"-lc");
    record.abilities().has_keeper() && !runs_script && SHELLS.contains(&record.program().as_str())
}
