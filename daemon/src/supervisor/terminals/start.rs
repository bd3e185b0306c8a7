//! Starting a terminal: plan, admit, create, and wait for the keeper.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::Program;
use termd_proto::v1::{NameConflict, TerminalState};
use termd_proto::{Error, Result};

use super::Terminals;
use super::admit::Admission;
use super::create::turns_affected;
use crate::model::OsText;
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::inheritance::Inheritance;
use crate::model::options::Options;
use crate::model::terminal::{Size, Terminal, Timeout};
use crate::model::views::TerminalView;
use crate::model::window::Pixels;
use crate::process::{self, program};
use crate::supervisor::naming::{Caller, workspace};
use crate::supervisor::state::{Handle, HolderName};

/// A keeper that takes longer has been stalled; its terminal is returned as held.
const START_PATIENCE: Duration = Duration::from_secs(10);

pub struct StartOrder {
    pub command: Vec<OsText>,
    pub cwd: Option<OsText>,
    pub workspace: Option<OsText>,
    pub thread: Option<ThreadId>,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub size: Size,
    pub pixels: Option<Pixels>,
    /// A window is about to attach.
    pub expects_window: bool,
    /// Where the caller lends its standard streams.
    pub streams_socket: Option<OsText>,
    pub timeout: Option<Duration>,
    pub holder: Option<HolderName>,
    pub no_queue: bool,
    pub on_name_conflict: NameConflict,
    pub request_id: Option<String>,
    pub inheritance: Inheritance,
    pub options: Options,
}

pub struct StartReply {
    pub terminal: TerminalView,
    /// A thread that may have been meant, where the terminal's own is new.
    pub similar_thread: Option<ThreadId>,
    pub notes: Vec<String>,
}

/// A start that has been checked as far as it can be without the state.
pub(super) struct Plan {
    pub record: Terminal,
    pub program: Program,
    pub inheritance: Inheritance,
    /// The caller's thread, if the terminal is for another. It is the parent of one that does not exist yet.
    pub parent: Option<ThreadId>,
    pub no_queue: bool,
    pub on_name_conflict: NameConflict,
    pub predecessor: Option<Predecessor>,
    /// Whether a live terminal of the same name stands in for it.
    pub is_reused: bool,
    pub expects_window: bool,
    pub streams_socket: Option<OsText>,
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
            pixels: order.pixels,
            timeout: order.timeout.map(Timeout::new),
            options: order.options,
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
        let inheritance = Inheritance { limits: process::limits::of(caller.pid), ..order.inheritance };
        let mut plan = self.plan(record, inheritance, locate).await?;
        plan.record.holder = order.holder.map(|name| self.state.update(|change| change.holder(&name))).transpose()?;
        plan.parent = caller.thread.clone().filter(|own| Some(own) != plan.record.thread.as_ref());
        (plan.no_queue, plan.on_name_conflict) = (order.no_queue, order.on_name_conflict);
        (plan.expects_window, plan.streams_socket) = (order.expects_window, order.streams_socket);
        let similar_thread = order.thread.and_then(|id| self.naming.thread_mistaken_for(&id));
        let terminal = self.carry_out(&caller, &mut plan).await?;
        let notes = if plan.is_reused { self.notes_on_reuse(&plan, &terminal.record).await } else { Vec::new() };
        Ok(StartReply { terminal, similar_thread, notes })
    }

    pub(super) fn blank_record(&self, command: Vec<OsText>, cwd: OsText, workspace: OsText) -> Terminal {
        let record = Terminal::new(TerminalId::random(), command, cwd, workspace, process::boot());
        Terminal { containment: self.state.settings().containment, ..record }
    }

    /// Does all of a start's work on the caller's paths. `locate` checks the record's folders, and may correct them.
    pub(super) async fn plan(
        &self,
        mut record: Terminal,
        mut inheritance: Inheritance,
        locate: impl FnOnce(&mut Terminal) -> Result<()> + Send + 'static,
    ) -> Result<Plan> {
        let search_path = inheritance.environment.get(&"PATH".into()).cloned();
        let program_place =
            record.command.first().filter(|name| name.0.contains(&b'/')).cloned().or(search_path.clone());
        let mut paths = vec![record.cwd.clone()];
        paths.extend(program_place.into_iter().chain([record.workspace.clone()]).filter(|path| !path.0.is_empty()));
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
                parent: None,
                no_queue: false,
                on_name_conflict: NameConflict::Unspecified,
                predecessor: None,
                is_reused: false,
                expects_window: false,
                streams_socket: None,
            })
        };
        self.naming.on_disk(paths, work).await
    }

    pub(super) async fn carry_out(&'static self, caller: &Caller, plan: &mut Plan) -> Result<TerminalView> {
        let (handle, is_new) = loop {
            match self.admit(caller, plan)? {
                Admission::New(handle) => break (handle, true),
                Admission::Existing(handle) => break (handle, false),
                Admission::AfterStop(stopping) => drop(stopping.outcomes().await),
            }
        };
        let status = handle.started_or_held(START_PATIENCE).await;
        let record = self.state.read().record(handle.id())?;
        if is_new && status.has_ended() && record.started.is_none() && status.state != TerminalState::Stopped {
            self.take_back(&handle, plan)?;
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
