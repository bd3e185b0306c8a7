//! Starting up: finding the keepers again, and finishing what the last daemon left half done.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_keeper::STATUS_FILE;
use termd_proto::{Error, Result};
use tokio::sync::Notify;

use super::events::EventLog;
use super::lease::Lease;
use super::live::{self, Live};
use super::{Settings, State, Supervisor, best_effort};
use crate::model::audit::Action;
use crate::model::terminal::{Life, Terminal};
use crate::process::cgroup::Cgroup;
use crate::process::{self, keeper::Link};
use crate::store::Store;

/// A keeper that takes longer to answer is picked up when it does.
const GREETING_PATIENCE: Duration = Duration::from_secs(3);

impl Supervisor {
    pub async fn recover(settings: Settings, store: Store) -> Result<&'static Self> {
        let _ = std::fs::create_dir(live::TERMINALS);
        let (records, pauses, leases) = (store.live_terminals()?, store.pauses_in_force()?, store.leases()?);
        let mut holders: Vec<_> =
            records.iter().map(|it| it.holder.clone()).chain(pauses.iter().map(|it| it.holder.clone())).collect();
        holders.extend(store.open_turns()?.into_iter().map(|turn| turn.holder));
        holders.extend(store.open_questions()?.into_iter().map(|question| question.holder));
        let state = State {
            last_sequence: store.last_terminal_sequence()?,
            store,
            live: Default::default(),
            unsaved: Default::default(),
            restarting: Default::default(),
            pauses: Vec::new(),
            leases: leases
                .iter()
                .map(|(id, terminal)| (id.clone(), Lease { streams: 0, terminal: terminal.clone() }))
                .collect(),
            watched: Default::default(),
            gated: Default::default(),
            events: EventLog::new(),
            bell: Default::default(),
        };
        let this = &*Box::leak(Box::new(Self {
            settings,
            state: Mutex::new(state),
            freezer: Default::default(),
            held: Default::default(),
            ports: Arc::default(),
            untidy: Notify::new(),
            stirred: Notify::new(),
            dismissed: Notify::new(),
        }));

        records.into_iter().try_for_each(|record| this.readopt(record))?;
        let handles: Vec<_> = this.lock().live.values().map(|live| live.handle.clone()).collect();
        let greetings = async {
            for handle in handles {
                handle.until(|pulse| pulse.heard).await;
            }
        };
        let _ = tokio::time::timeout(GREETING_PATIENCE, greetings).await;

        {
            let mut state = this.lock();
            pauses.into_iter().for_each(|pause| this.enforce(&mut state, pause));
            this.resume_stops(&mut state)?;
            holders.iter().flatten().for_each(|holder| this.watch_holder(&mut state, holder));
        }
        this.reconcile().await;
        for (id, _) in leases {
            tokio::spawn(this.await_reclaim(id));
        }
        tokio::spawn(this.keep_tidy());
        tokio::spawn(this.keep_watchers_current());
        Ok(this)
    }

    fn readopt(&'static self, record: Terminal) -> Result<()> {
        let folder = live::folder(&record.id);
        let same_boot = record.boot == process::boot();
        let link = match same_boot.then(|| Link::connect(&folder)).transpose() {
            Ok(link) => link,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => None,
            // Calling it lost for want of a descriptor would be a lie.
            Err(error) => {
                return Err(Error::failed(format!("cannot reach the keeper of {}: {error}", record.id))
                    .hint("raise the limit on descriptors"));
            }
        };
        let mut state = self.lock();
        // Its keeper never got the command, so nobody was told of it, and a repeated request must start it anew.
        if same_boot && record.life == Life::Held && !folder.join(STATUS_FILE).exists() && link.is_none() {
            if let Some(path) = &record.cgroup {
                Cgroup(path.path().into()).remove();
            }
            best_effort(state.forget(&[record]));
        } else {
            self.adopt(&mut state, Live::new(&self.settings, record, link));
        }
        Ok(())
    }

    /// Goes on with recorded stops, to their old deadlines, and completes the audit entries that were left pending.
    fn resume_stops(&'static self, state: &mut State) -> Result<()> {
        let stopping: Vec<_> =
            state.live.values().filter(|it| it.record.stop.is_some()).map(|it| it.record.id.clone()).collect();
        self.drive_stops(state, &stopping, None, None);
        for (id, entry) in state.store.pending_entries()? {
            match entry.action {
                Action::Stop | Action::Interrupt => {
                    self.drive_stops(state, &entry.terminals, Some(entry.at), Some(id));
                }
                Action::Pause | Action::Resume | Action::Undo => {
                    best_effort(state.store.set_result(id, "finished after a restart"));
                }
            }
        }
        Ok(())
    }
}
