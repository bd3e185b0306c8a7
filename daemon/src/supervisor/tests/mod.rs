//! The rooms' rules, in a whole supervisor that runs inside the test and starts no process.

mod admission;
mod machine;
mod naming;
mod observation;
mod resuming;

use std::time::{Duration, Instant};

use termd_core::OsText;
use termd_core::ids::{TerminalId, ThreadId, Token};
use termd_core::terminal::Containment;
use termd_core::views::TerminalView;
use termd_proto::v1::{ErrorReason, NameConflict, TerminalState};
use termd_proto::{Paths, Result};

use super::lifecycle::StartOrder;
use super::naming::{Caller, ScopeName};
use super::pause::PauseOrder;
use super::stop::{StopMode, StopOrder};
use super::{Settings, Supervisor, for_ever};
use crate::config::Config;
use crate::process::Run;
use crate::store::Store;
use machine::{ManualClock, Processes};

struct World {
    rooms: &'static Supervisor,
    clock: &'static ManualClock,
    processes: &'static Processes,
    home: tempfile::TempDir,
}

impl World {
    async fn new() -> Self {
        Self::with(Config::default()).await
    }

    async fn with(config: Config) -> Self {
        let (home, clock) = (tempfile::tempdir().unwrap(), for_ever(ManualClock::default()));
        let (folder, processes) = (home.path(), for_ever(Processes::new(clock)));
        let settings = Settings {
            paths: Paths { socket: folder.join("socket"), config: folder.join("config.toml"), home: folder.into() },
            config,
            containment: Containment::Subreaper,
            cgroups: None,
            keeper: "".into(),
            open_files: 999,
            shared_programs: <_>::default(),
            terminals: folder.join("terminals"),
            clock,
            processes,
        };
        let rooms = Supervisor::start(settings, Store::open(&folder.join("termd.db"), clock).unwrap()).await.unwrap();
        Self { rooms, clock, processes, home }
    }

    /// A caller in the workspace of that name.
    fn caller_in(&self, workspace: &str) -> Caller {
        let folder = self.home.path().join(workspace);
        std::fs::create_dir_all(folder.join(".git")).unwrap();
        Caller { cwd: Some(OsText::from(folder.canonicalize().unwrap())), ..Caller::default() }
    }

    fn caller(&self) -> Caller {
        self.caller_in("shop")
    }

    async fn try_start(&self, order: StartOrder) -> Result<TerminalView> {
        Ok(self.rooms.lifecycle.start(self.caller(), order).await?.terminal)
    }

    async fn start(&self, order: StartOrder) -> TerminalId {
        self.try_start(order).await.unwrap().record.id.clone()
    }

    async fn pause(&self, order: PauseOrder) -> Token {
        self.rooms.pauses.pause(self.caller(), order).await.unwrap().unwrap().pause.token.clone()
    }

    async fn resume(&self, token: Token) {
        self.rooms.pauses.resume_token(self.caller(), token).await.unwrap();
    }

    async fn stop(&self, id: &TerminalId) {
        self.rooms.stops.stop(self.caller(), just(id), StopOrder::default(), StopMode::Wait).await.unwrap();
    }

    fn view(&self, id: &TerminalId) -> TerminalView {
        let state = self.rooms.state.read();
        state.terminal_view(&state.record(id).unwrap())
    }

    fn pid(&self, id: &TerminalId) -> i32 {
        self.view(id).record.started().unwrap().pid
    }

    fn run_of(&self, id: &TerminalId) -> Run {
        self.processes.run_of(self.pid(id))
    }

    async fn reaches(&self, id: &TerminalId, state: TerminalState) {
        until(|| self.view(id).state == state).await;
    }
}

async fn until(fact: impl Fn() -> bool) {
    let began = Instant::now();
    while !fact() {
        assert!(began.elapsed() < Duration::from_secs(60), "the fact never came to hold");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

fn shell() -> StartOrder {
    StartOrder { command: vec!["/bin/sh".into()], ..StartOrder::default() }
}

fn named(name: &str, on_name_conflict: NameConflict) -> StartOrder {
    StartOrder { name: Some(name.into()), on_name_conflict, ..shell() }
}

fn thread(id: &str) -> ThreadId {
    ThreadId(id.into())
}

fn in_thread(id: &str) -> StartOrder {
    StartOrder { thread: Some(thread(id)), ..shell() }
}

fn just(id: &TerminalId) -> ScopeName {
    ScopeName::Terminals(vec![id.0.clone()])
}

fn tree(id: &str) -> ScopeName {
    ScopeName::Thread { id: thread(id), descendants: true }
}

fn pause_of(scope: ScopeName) -> PauseOrder {
    PauseOrder {
        scope,
        filter: <_>::default(),
        reason: None,
        ttl: None,
        holder: None,
        wait: None,
        request_id: None,
        keep_servers: false,
    }
}

#[track_caller]
fn reason<T>(result: Result<T>) -> ErrorReason {
    result.err().expect("the call succeeded").reason
}
