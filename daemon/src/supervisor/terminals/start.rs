//! Starting and restarting a terminal: plan, admit, create, and wait for the keeper.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::{Limits, Program};
use termd_proto::v1::{NameConflict, StopResult, TerminalState};
use termd_proto::{Error, Result};

use super::Terminals;
use super::admit::Admission;
use super::create::turns_affected;
use crate::model::OsText;
use crate::model::ids::{self, TerminalId, ThreadId};
use crate::model::terminal::{Size, Terminal, Timeout};
use crate::model::views::TerminalView;
use crate::process::{self, program};
use crate::supervisor::naming::{Access, Caller, workspace};
use crate::supervisor::state::{Handle, HolderName};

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

pub struct StartReply {
    pub terminal: TerminalView,
    /// A thread that may have been meant, where the terminal's own is new.
    pub similar_thread: Option<ThreadId>,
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

impl Terminals {
    pub async fn start(&'static self, caller: Caller, order: StartOrder) -> Result<StartReply> {
        let cwd = caller.absolute(order.cwd.as_ref().unwrap_or(&".".into()))?;
        let named_workspace = order.workspace.map(|folder| caller.absolute(&folder)).transpose()?;
        let mut command = order.command;
        if command.is_empty() {
            let shell = order.inheritance.environment.get(&"SHELL".into()).filter(|shell| !shell.0.is_empty());
            command.push(shell.cloned().unwrap_or("/bin/sh".into()));
        }
        let record = Terminal {
            name: order.name,
            labels: order.labels,
            thread: order.thread.clone().or(caller.thread.clone()),
            request_id: order.request_id,
            size: order.size,
            timeout: order.timeout.map(Timeout::new),
            ..self.blank_record(command, cwd, named_workspace.clone().unwrap_or_default())
        };
        let inherited_workspace = caller.inherited_workspace.clone();
        let locate = move |record: &mut Terminal| {
            program::check_cwd(&record.cwd).map_err(|error| error.hint("create it, or give another with --cwd"))?;
            record.cwd = workspace::canonical(&record.cwd);
            record.workspace = match named_workspace {
                Some(folder) => workspace::named(&folder)?,
                None => workspace::of(&record.cwd, inherited_workspace.as_ref()),
            };
            Ok(())
        };
        let mut plan = self.plan(&caller, record, order.inheritance, locate).await?;
        plan.record.holder = order.holder.map(|name| self.state.update(|change| change.holder(&name))).transpose()?;
        plan.parent = caller.thread.clone().filter(|own| Some(own) != plan.record.thread.as_ref());
        (plan.no_queue, plan.on_name_conflict) = (order.no_queue, order.on_name_conflict);
        let similar_thread = order.thread.and_then(|id| self.naming.thread_mistaken_for(&id));
        Ok(StartReply { terminal: self.carry_out(&caller, plan).await?, similar_thread })
    }

    pub async fn restart(
        &'static self,
        caller: Caller,
        terminal: String,
        inheritance: Inheritance,
        request_id: Option<String>,
    ) -> Result<TerminalView> {
        let id = self.naming.terminal(&caller, &terminal, Access::Change).await?;
        let old = Arc::unwrap_or_clone(self.state.read().record(&id)?);
        let record = Terminal {
            name: old.name,
            labels: old.labels,
            thread: old.thread,
            holder: old.holder,
            request_id: request_id.or_else(|| Some(ids::random("r-", 12))),
            size: old.size,
            timeout: old.timeout.map(|old| Timeout::new(old.total)),
            ..self.blank_record(old.command, old.cwd, old.workspace)
        };
        let check = |record: &mut Terminal| {
            let hint = format!("`mkdir -p {}` makes it again; the terminal is as it was", record.cwd.quoted());
            program::check_cwd(&record.cwd).map_err(|error| error.hint(hint))
        };
        let mut plan = self.plan(&caller, record, inheritance, check).await?;
        plan.predecessor = Some(Predecessor { id, restarted: true, stopped: false });
        self.carry_out(&caller, plan).await
    }

    fn blank_record(&self, command: Vec<OsText>, cwd: OsText, workspace: OsText) -> Terminal {
        let record = Terminal::new(TerminalId::random(), command, cwd, workspace, process::boot());
        Terminal { containment: self.state.settings().containment, ..record }
    }

    /// Does all of a start's work on the caller's paths. `locate` checks the record's folders, and may correct them.
    async fn plan(
        &self,
        caller: &Caller,
        mut record: Terminal,
        mut inheritance: Inheritance,
        locate: impl FnOnce(&mut Terminal) -> Result<()> + Send + 'static,
    ) -> Result<Plan> {
        let search_path = inheritance.environment.get(&"PATH".into()).cloned();
        let program_place =
            record.command.first().filter(|name| name.0.contains(&b'/')).cloned().or(search_path.clone());
        let mut paths = vec![record.cwd.clone()];
        paths.extend(program_place.into_iter().chain([record.workspace.clone()]).filter(|path| !path.0.is_empty()));
        let pid = caller.pid;
        let work = move || {
            locate(&mut record)?;
            // A shell trusts PWD, which keeps the links in the path that the user took.
            let pwd = inheritance.environment.get_mut(&"PWD".into());
            if let Some(pwd) = pwd.filter(|pwd| **pwd != record.cwd && workspace::canonical(pwd) != record.cwd) {
                *pwd = record.cwd.clone();
            }
            Ok(Plan {
                program: program::resolve(&record.command, record.cwd.path(), search_path.as_ref())?,
                record,
                inheritance,
                limits: process::limits::of(pid),
                parent: None,
                no_queue: false,
                on_name_conflict: NameConflict::Unspecified,
                predecessor: None,
            })
        };
        self.naming.on_disk(paths, work).await
    }

    async fn carry_out(&'static self, caller: &Caller, mut plan: Plan) -> Result<TerminalView> {
        let (handle, is_new) = loop {
            match self.admit(caller, &mut plan)? {
                Admission::New(handle) => break (handle, true),
                Admission::Existing(handle) => break (handle, false),
                Admission::AfterStop(stopping) => {
                    if stopping.outcomes().await.iter().any(|outcome| outcome.result == StopResult::Survivors) {
                        let message = "a process of the old terminal could not be killed; nothing was started";
                        return Err(Error::refused(message).hint("`termctl stop` says which, and why"));
                    }
                }
            }
        };
        let status = handle.started_or_held(START_PATIENCE).await;
        let record = self.state.read().record(handle.id())?;
        if is_new && status.has_ended() && record.started.is_none() && status.state != TerminalState::Stopped {
            self.take_back(&handle, &plan)?;
            let unexplained =
                || Error::failed("the keeper ended before it could start the command").hint("run `termctl doctor`");
            return Err(status.failure.map_or_else(unexplained, Arc::unwrap_or_clone));
        }
        Ok(self.state.read().terminal_view(&record))
    }

    /// Leaves no trace of a terminal whose command could not be started.
    fn take_back(&self, handle: &Handle, plan: &Plan) -> Result<()> {
        self.state.update_or_defer(|change| {
            let turns = turns_affected(change, plan)?;
            turns.iter().try_for_each(|turn| change.delete_start_note(turn, handle.id()))
        })?;
        self.forget(vec![handle.id().clone()]).map(drop)
    }
}

impl Plan {
    pub fn replaces(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().map(|old| &old.id)
    }

    pub fn restarts(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().filter(|old| old.restarted).map(|old| &old.id)
    }
}
