//! The board: all chats and terminals of a scope with their costs, sent again at each sample and each change.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use termd_core::OsText;
use termd_core::pause::Scope;
use termd_core::views::{TerminalView, ThreadView};
use termd_proto::Result;
use tokio::time::Instant;

use super::{Listing, list};
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::State;
use crate::supervisor::tasks::Outbox;
use crate::supervisor::usage::{self, Costs, Watcher};

/// Changes that come within this time of each other are sent together.
const GATHERING: Duration = Duration::from_millis(100);
/// Branches change seldom, and reading them touches the disk.
const BRANCHES: Duration = Duration::from_secs(5);
/// A thread with nothing going on is on the board for this long, if it is among so many of the latest.
const RECENT: Duration = Duration::from_secs(12 * 3600);
const RECENT_THREADS: usize = 100;

pub struct Board {
    pub threads: Vec<ThreadView>,
    pub terminals: Vec<TerminalView>,
    pub failed: Vec<TerminalView>,
    pub costs: Costs,
}

/// What takes queries, and so is read again only after a change.
struct Stored {
    threads: Vec<ThreadView>,
    failed: Vec<TerminalView>,
    read_at: Instant,
}

impl Listing {
    pub async fn watch_board(
        &'static self,
        caller: &Caller,
        scope: ScopeName,
        interval: Duration,
        outbox: Outbox<Board>,
    ) -> Result<()> {
        let scope = self.naming.scope(caller, &scope, Access::Read).await?;
        tokio::spawn(async move {
            tokio::select! {
                () = outbox.closed() => {}
                Err(error) = self.send_boards(&scope, interval, &outbox) => drop(outbox.send(Err(error)).await),
            }
        });
        Ok(())
    }

    async fn send_boards(&'static self, scope: &Scope, interval: Duration, outbox: &Outbox<Board>) -> Result<()> {
        let (mut watcher, mut changes) = (self.usage.watcher(), self.state.wakeups().changes());
        let (mut due, mut period, mut stored) = (Instant::now(), usage::PERIOD, None::<Stored>);
        loop {
            if Instant::now() >= due {
                watcher = watcher.sample().await;
                due = Instant::now() + std::mem::replace(&mut period, interval);
                self.scan_ports().await;
                self.state.refresh_logs().await;
                self.refresh_previews().await;
            }
            let current = match stored.take().filter(|stored| stored.read_at.elapsed() < BRANCHES) {
                Some(current) => current,
                None => self.read_stored(scope).await?,
            };
            let board = board(&self.state.read(), scope, &current, &watcher)?;
            let _ = outbox.send(Ok(board)).await;
            match tokio::time::timeout_at(due, changes.changed()).await {
                Ok(_) => tokio::time::sleep_until(due.min(Instant::now() + GATHERING)).await,
                Err(_) => stored = Some(current),
            }
        }
    }

    async fn read_stored(&'static self, scope: &Scope) -> Result<Stored> {
        let mut threads = threads(&self.state.read(), scope)?;
        let workspaces = threads.iter().map(|view| view.thread.workspace.clone()).collect();
        tokio::join!(self.checkouts.refresh(workspaces), self.checkouts.refresh_live());
        let state = self.state.read();
        for view in &mut threads {
            view.branch = state.checkout(&view.thread.workspace).and_then(|checkout| checkout.branch.clone());
        }
        Ok(Stored { threads, failed: list::notices(&state, scope)?.failed, read_at: Instant::now() })
    }
}

fn board(state: &State, scope: &Scope, stored: &Stored, watcher: &Watcher) -> Result<Board> {
    let mut terminals: Vec<_> = state.covered(scope)?.into_iter().map(|live| state.live_view(live)).collect();
    let ids: Vec<_> = terminals.iter().map(|view| view.record.id.clone()).collect();
    let is_within = |cwd: &OsText| match scope {
        Scope::All => true,
        Scope::Workspace(folder) | Scope::Repo(folder) => cwd.path().starts_with(folder.path()),
        Scope::Terminals(_) | Scope::Thread { .. } => false,
    };
    let costs = watcher.costs(state, &ids, &stored.threads, is_within);
    for view in &mut terminals {
        view.usage = costs.terminals.get(&view.record.id).copied();
        // An agent's window serves its own tools on a port, which is none of the chat's servers.
        let window = view.chat.as_ref().and_then(|chat| state.agent_of(chat)?.window_of(chat));
        view.ports.retain(|&port| window.is_none_or(|window| window.port != port));
    }
    Ok(Board { threads: stored.threads.clone(), terminals, failed: stored.failed.clone(), costs })
}

/// The threads that have anything going on or were used lately, with their ancestors.
fn threads(state: &State, scope: &Scope) -> Result<Vec<ThreadView>> {
    let owners: HashSet<_> = state
        .covered(scope)?
        .iter()
        .flat_map(|live| live.record().thread.iter().chain(state.chat_in(live.id())).cloned())
        .collect();
    let mut busy: HashSet<_> = state.store().threads_at_work()?.into_iter().collect();
    busy.extend(state.agents().iter().filter(|agent| !agent.has_gone).flat_map(|agent| agent.open_sessions()));
    let candidates =
        state.store().recent_threads(None, RECENT_THREADS)?.into_iter().chain(busy.iter().cloned()).collect();
    let mut chosen: BTreeSet<_> = owners.into_iter().collect();
    for thread in state.store().threads_among(&candidates)? {
        let is_current = busy.contains(&thread.id) || thread.status_since > state.clock().now().minus(RECENT);
        if is_current && !thread.closed && scope.covers(&state.thread_place(&thread)?) {
            chosen.insert(thread.id);
        }
    }
    let lineages = chosen.iter().map(|id| state.store().lineage(id)).collect::<Result<Vec<_>>>()?;
    list::owners(state, lineages.into_iter().flatten())
}
