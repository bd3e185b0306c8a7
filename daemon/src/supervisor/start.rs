//! Starting and restarting a terminal: plan, admit, create, and wait for the keeper.

use std::collections::BTreeMap;
use std::time::Duration;

use termd_keeper::protocol::{Limits, Program};
use termd_proto::v1::{self, NameConflict, StopResult};
use termd_proto::{Error, Result};

use super::admit::Admission;
use super::live::{self, Handle};
use super::resolve::Access;
use super::{Caller, HolderName, Supervisor, workspace};
use crate::model::OsText;
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::offset::Offset;
use crate::model::terminal::{Life, Size, Terminal, Timeout};
use crate::model::time::Countdown;
use crate::process::{self, program};

/// A keeper that takes longer has been stalled; its terminal is returned as held.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// What a command gets from its caller. None of it is stored.
pub struct Inheritance {
    pub environment: BTreeMap<OsText, OsText>,
    pub umask: u32,
    pub open_files: u64,
}

pub struct StartOrder {
    pub command: Vec<OsText>,
    pub cwd: Option<OsText>,
    pub workspace: Option<OsText>,
    pub thread: Option<ThreadId>,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub size: Size,
    pub timeout: Option<Duration>,
    pub holder: Option<HolderName>,
    pub no_queue: bool,
    pub on_name_conflict: NameConflict,
    pub request_id: Option<String>,
    pub inheritance: Inheritance,
}

/// A start that has been checked as far as it can be without the state.
pub(super) struct Plan {
    pub record: Terminal,
    pub program: Program,
    pub inheritance: Inheritance,
    pub limits: Option<Limits>,
    /// The caller's thread, if the terminal is for another. It is the parent of one that does not exist yet.
    pub parent: Option<ThreadId>,
    pub no_queue: bool,
    pub on_name_conflict: NameConflict,
    pub predecessor: Option<Predecessor>,
}

/// The terminal that a new one takes the place of.
pub(super) struct Predecessor {
    pub id: TerminalId,
    /// Whether this is its restart, which a stop of it calls off.
    pub restarted: bool,
    pub stopped: bool,
}

impl Supervisor {
    pub async fn start(&'static self, caller: Caller, order: StartOrder) -> Result<v1::StartResponse> {
        let cwd = caller.absolute(order.cwd.as_ref().unwrap_or(&".".into()))?;
        program::check_cwd(&cwd)?;
        let cwd = workspace::canonical(&cwd);
        let workspace = match &order.workspace {
            Some(folder) => workspace::named(&caller.absolute(folder)?)?,
            None => workspace::of(&cwd, caller.inherited_workspace.as_ref()),
        };
        let mut command = order.command;
        if command.is_empty() {
            let shell = order.inheritance.environment.get(&"SHELL".into()).filter(|shell| !shell.0.is_empty());
            command.push(shell.cloned().unwrap_or("/bin/sh".into()));
        }
        let holder = order.holder.map(|name| self.holder(&mut self.lock(), name)).transpose()?;
        let similar_thread_id = order.thread.as_ref().and_then(|id| self.lock().mistaken_for(id)).map(|id| id.0);
        let record = Terminal {
            name: order.name,
            labels: order.labels,
            thread: order.thread.or(caller.thread.clone()),
            holder,
            request_id: order.request_id,
            size: order.size,
            timeout: order.timeout.map(timeout),
            ..self.blank_record(command, cwd, workspace)
        };
        let parent = caller.thread.clone().filter(|own| Some(own) != record.thread.as_ref());
        let plan = Plan {
            parent,
            no_queue: order.no_queue,
            on_name_conflict: order.on_name_conflict,
            ..Plan::new(&caller, record, order.inheritance)?
        };
        Ok(v1::StartResponse { terminal: Some(self.carry_out(&caller, plan).await?), similar_thread_id })
    }

    pub async fn restart(
        &'static self,
        caller: Caller,
        terminal: String,
        inheritance: Inheritance,
        request_id: Option<String>,
    ) -> Result<v1::Terminal> {
        let old = {
            let state = self.lock();
            state.record(&state.resolve(&caller, &terminal, Access::Change)?)?
        };
        program::check_cwd(&old.cwd)?;
        let record = Terminal {
            name: old.name,
            labels: old.labels,
            thread: old.thread,
            holder: old.holder,
            request_id,
            size: old.size,
            timeout: old.timeout.map(|old| timeout(old.total)),
            ..self.blank_record(old.command, old.cwd, old.workspace)
        };
        let predecessor = Some(Predecessor { id: old.id, restarted: true, stopped: false });
        self.carry_out(&caller, Plan { predecessor, ..Plan::new(&caller, record, inheritance)? }).await
    }

    fn blank_record(&self, command: Vec<OsText>, cwd: OsText, workspace: OsText) -> Terminal {
        Terminal {
            id: TerminalId::random(),
            sequence: 0,
            name: None,
            labels: BTreeMap::new(),
            command,
            cwd,
            workspace,
            thread: None,
            turn: None,
            holder: None,
            request_id: None,
            containment: self.settings.containment,
            cgroup: None,
            size: Size::default(),
            boot: process::boot(),
            life: Life::Held,
            started: None,
            timeout: None,
            stop: None,
            freeze: None,
            preview: None,
            log_end: Offset::START,
            verified: false,
            forced: false,
            open_line: 0,
        }
    }

    async fn carry_out(&'static self, caller: &Caller, mut plan: Plan) -> Result<v1::Terminal> {
        let (handle, is_new) = loop {
            let admission = self.admit(&mut self.lock(), caller, &mut plan)?;
            match admission {
                Admission::New(handle) => break (handle, true),
                Admission::Existing(handle) => break (handle, false),
                Admission::AfterStop(stopping) => {
                    let outcomes = stopping.outcomes().await;
                    if plan.restarts().is_some_and(|old| !self.lock().restarting.remove(old)) {
                        let error = Error::refused("the terminal was stopped during its restart; nothing was started");
                        return Err(error.hint("restart it again if that is what you want"));
                    } else if outcomes.iter().any(|outcome| outcome.result() == StopResult::Survivors) {
                        let error =
                            Error::refused("a process of the old terminal could not be killed; nothing was started");
                        return Err(error.hint("`termctl stop` says which, and why"));
                    }
                }
            }
        };
        let pulse = self.launch_settled(&handle, START_PATIENCE).await;
        let mut state = self.lock();
        let record = state.record(&handle.id)?;
        let died = pulse.has_ended() && record.started.is_none() && pulse.state != v1::TerminalState::Stopped;
        if is_new && died {
            for turn in state.turns_affected(&plan)? {
                state.store.delete_start_note(turn, &record.id)?;
            }
            state.forget(&[record])?;
            let unexplained =
                || Error::failed("the keeper ended before it could start the command").hint("run `termctl doctor`");
            return Err(pulse.failure.map_or_else(unexplained, |error| *error));
        }
        Ok(state.terminal_view(&record))
    }

    /// Waits, though not for ever, until the keeper holds the command or has started it.
    pub(super) async fn launch_settled(&self, handle: &Handle, patience: Duration) -> live::Pulse {
        let launched = self.lock().live.get(&handle.id).is_some_and(|live| live.launched);
        let settled =
            handle.until(|pulse| pulse.heard && pulse.failure.is_none() && !(launched && pulse.life == Life::Held));
        tokio::time::timeout(patience, settled).await.unwrap_or_else(|_| handle.now())
    }
}

impl Plan {
    fn new(caller: &Caller, record: Terminal, inheritance: Inheritance) -> Result<Self> {
        let path = inheritance.environment.get(&"PATH".into());
        Ok(Self {
            program: program::resolve(&record.command, record.cwd.path(), path)?,
            record,
            inheritance,
            limits: process::limits::of(caller.pid),
            parent: None,
            no_queue: false,
            on_name_conflict: NameConflict::Unspecified,
            predecessor: None,
        })
    }

    pub fn replaces(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().map(|old| &old.id)
    }

    pub fn restarts(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().filter(|old| old.restarted).map(|old| &old.id)
    }
}

fn timeout(total: Duration) -> Timeout {
    Timeout { total, clock: Countdown::Still { left: total } }
}
