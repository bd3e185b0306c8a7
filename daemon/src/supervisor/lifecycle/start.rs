//! Starting a terminal: plan, admit, create, and wait for the keeper.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use termd_core::OsText;
use termd_core::audit::Actor;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::kind::{Kind, Tab};
use termd_core::options::Options;
use termd_core::terminal::{Size, Spec, Timeout};
use termd_core::views::TerminalView;
use termd_core::window::Pixels;
use termd_proto::v1::{NameConflict, TerminalState};
use termd_proto::{Error, Result};

use super::Lifecycle;
use super::admit::Admission;
use super::create::turns_affected;
use crate::process::inheritance::Inheritance;
use crate::process::{self, program};
use crate::supervisor::checkouts::{self, workspace};
use crate::supervisor::naming::Caller;
use crate::supervisor::origins::kept::Launch;
use crate::supervisor::state::{Handle, HolderName};
use crate::supervisor::stop::Succession;

/// A keeper that takes longer has been stalled; its terminal is returned as held.
const START_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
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
    pub is_for_editor: bool,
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
    pub spec: Spec,
    pub launch: Launch,
    /// Who is said to have stopped the predecessor.
    pub actor: Actor,
    /// The caller's thread, if the terminal is for another. It is the parent of one that does not exist yet.
    pub parent: Option<ThreadId>,
    pub no_queue: bool,
    pub on_name_conflict: NameConflict,
    pub predecessor: Option<Predecessor>,
    /// Whether a live terminal of the same name stands in for it.
    pub is_reused: bool,
}

/// The terminal that a new one takes the place of.
pub(super) struct Predecessor {
    pub id: TerminalId,
    /// Whether this is its restart, and no start that has only its name.
    pub restarted: bool,
    /// This is set once it has been told to make way. From then on, any stop that means it calls the start off.
    pub awaited: Option<Succession>,
}

impl Lifecycle {
    pub async fn start(&'static self, caller: Caller, mut order: StartOrder) -> Result<StartReply> {
        let caller = self.naming.with_entrys_thread(caller).await;
        let cwd = caller.absolute(order.cwd.as_ref().unwrap_or(&".".into()))?;
        let named_workspace = order.workspace.map(|folder| caller.absolute(&folder)).transpose()?;
        let mut command = order.command;
        if command.is_empty() {
            let shell = order.inheritance.environment.get(&"SHELL".into()).filter(|shell| !shell.0.is_empty());
            command.push(shell.cloned().unwrap_or("/bin/sh".into()));
        }
        let kind = match order.is_for_editor {
            true if order.inheritance.environment.remove(&"TERMD_INTERACTIVE".into()).is_some() => Kind::EditorShell,
            true => Kind::of_editors_shell(&command),
            false => Kind::Command,
        };
        let record = Spec {
            kind,
            tab: (order.is_for_editor && order.streams_socket.is_some())
                .then_some(Tab { pid: caller.pid, ..Tab::default() }),
            for_agent: caller.for_agent || self.is_in_agents_terminal(&caller).await,
            name: order.name,
            labels: order.labels,
            thread: order.thread.clone().or(caller.thread.clone()),
            request_id: order.request_id,
            size: order.size,
            pixels: order.pixels,
            timeout: order.timeout.map(Timeout::new),
            options: order.options,
            ..self.blank_spec(command, cwd, named_workspace.clone().unwrap_or_default())
        };
        let through_pwd = order.inheritance.through_pwd(order.cwd.as_ref());
        let inherited_workspace = caller.inherited_workspace.clone();
        let locate = move |record: &mut Spec| {
            program::check_cwd(&record.cwd).map_err(|error| error.hint("create it, or give another with --cwd"))?;
            (record.cwd, record.linked_cwd) = follow_links(&record.cwd, through_pwd);
            record.workspace = match named_workspace {
                Some(folder) => workspace::named(&folder)?,
                None => workspace::of(&record.cwd, inherited_workspace.as_ref()),
            };
            Ok(())
        };
        let inheritance = Inheritance { limits: process::limits::of(caller.pid), ..order.inheritance };
        let mut plan = self.plan(record, inheritance, locate).await?;
        if order.on_name_conflict != NameConflict::Unspecified {
            plan.actor = self.naming.locate(&caller).await.actor();
        }
        let holder = self.state.find_any_holder(order.holder).await?;
        plan.spec.holder = holder.map(|holder| self.state.update(|change| change.rely_on(holder))).transpose()?;
        if kind == Kind::EditorShell && order.thread.is_none() {
            plan.spec.thread = self.thread_for_tab(&plan.spec.workspace)?.or(caller.thread.clone());
        }
        plan.parent = caller.thread.clone().filter(|own| Some(own) != plan.spec.thread.as_ref());
        // Somebody who has paused everything needs a shell in which to resume it.
        plan.no_queue = order.no_queue || kind == Kind::EditorShell;
        plan.on_name_conflict = order.on_name_conflict;
        (plan.launch.expects_window, plan.launch.streams_socket) = (order.expects_window, order.streams_socket);
        let similar_thread = order.thread.and_then(|id| self.naming.thread_mistaken_for(&id));
        let terminal = self.carry_out(&mut plan).await?;
        let notes = if plan.is_reused { self.notes_on_reuse(&plan, &terminal.record).await } else { Vec::new() };
        Ok(StartReply { terminal, similar_thread, notes })
    }

    async fn is_in_agents_terminal(&self, caller: &Caller) -> bool {
        if !self.state.read().all_live().any(|live| live.record().for_agent) {
            return false;
        }
        let ancestry = self.state.ancestry(caller.pid).await;
        let state = self.state.read();
        state.hosting_terminal(&ancestry).and_then(|id| state.live(&id)).is_some_and(|live| live.record().for_agent)
    }

    /// The workspace's active thread, unless a shell in it would be paused.
    fn thread_for_tab(&self, workspace: &OsText) -> Result<Option<ThreadId>> {
        let state = self.state.read();
        let Some(id) = state.store().active_thread(workspace)? else { return Ok(None) };
        let place = state.thread_place(&state.thread(&id)?)?;
        Ok(state.pauses_at(&place).is_empty().then_some(id))
    }

    pub(super) fn blank_spec(&self, command: Vec<OsText>, cwd: OsText, workspace: OsText) -> Spec {
        let record = Spec::new(TerminalId::random(), command, cwd, workspace, process::boot());
        Spec { containment: self.state.settings().containment, ..record }
    }

    /// Does all of a start's work on the caller's paths. `locate` checks the record's folders, and may correct them.
    pub(super) async fn plan(
        &self,
        mut record: Spec,
        mut inheritance: Inheritance,
        locate: impl FnOnce(&mut Spec) -> Result<()> + Send + 'static,
    ) -> Result<Plan> {
        let search_path = inheritance.environment.get(&"PATH".into()).cloned();
        let program_place =
            record.command.first().filter(|name| name.0.contains(&b'/')).cloned().or(search_path.clone());
        let mut paths = vec![record.cwd.clone()];
        paths.extend(program_place.into_iter().chain([record.workspace.clone()]).filter(|path| !path.0.is_empty()));
        let work = move || -> Result<Plan> {
            locate(&mut record)?;
            // A shell trusts PWD, which keeps the links in the path that the user took.
            let pwd = inheritance.environment.get_mut(&"PWD".into());
            if let Some(pwd) = pwd.filter(|pwd| **pwd != record.cwd && workspace::canonical(pwd) != record.cwd) {
                *pwd = record.path_to_cwd().clone();
            }
            let program = program::resolve(&record.command, record.path_to_cwd().path(), search_path.as_ref())?;
            Ok(Plan {
                spec: record,
                launch: Launch { program, inheritance, expects_window: false, streams_socket: None },
                actor: process::own_actor(),
                parent: None,
                no_queue: false,
                on_name_conflict: NameConflict::Unspecified,
                predecessor: None,
                is_reused: false,
            })
        };
        let find = || work().map(|plan| (plan.spec.workspace.clone(), plan));
        Ok(self.checkouts.find(paths, checkouts::TIMEOUT, find).await?.1)
    }

    pub(super) async fn carry_out(&'static self, plan: &mut Plan) -> Result<TerminalView> {
        let mut keeper = None;
        let (handle, is_new) = loop {
            match self.admit(plan)? {
                Admission::New { held } => match keeper.take() {
                    Some(keeper) => break (self.create(plan, keeper, held)?, true),
                    // Other calls go on while the keeper is started, so the plan is then admitted again.
                    None => keeper = Some(self.kept.new_keeper().await?),
                },
                Admission::Existing(handle) => break (handle, false),
                Admission::AfterStop(stopping) => drop(stopping.outcomes().await),
            }
        };
        drop(keeper);
        let status = handle.started_or_held(START_TIMEOUT).await;
        let record = self.state.read().record(handle.id())?;
        if is_new && status.has_ended() && record.started().is_none() && status.state != TerminalState::Stopped {
            self.take_back(&handle, plan).await?;
            let unexplained =
                || Error::failed("the keeper ended before it could start the command").hint("run `termctl doctor`");
            return Err(status.failure.map_or_else(unexplained, Arc::unwrap_or_clone));
        }
        Ok(self.state.read().terminal_view(&record))
    }

    /// Leaves no trace of a terminal whose command could not be started.
    async fn take_back(&self, handle: &Handle, plan: &Plan) -> Result<()> {
        self.state.update_or_defer(|change| {
            let turns = turns_affected(change, plan)?;
            turns.iter().try_for_each(|turn| change.delete_start_note(turn, handle.id()))
        })?;
        self.forget(vec![handle.id().clone()]).await.map(drop)
    }
}

/// A folder without links, and the path with links by which the caller has named it, if it has.
pub(super) fn follow_links(named: &OsText, through_pwd: Option<OsText>) -> (OsText, Option<OsText>) {
    let folder = workspace::canonical(named);
    let path = through_pwd.filter(|path| workspace::canonical(path) == folder).unwrap_or(named.clone());
    let is_plain = path.path().components().all(|part| part != Component::ParentDir);
    let linked = OsText::from(path.path().components().collect::<PathBuf>());
    let linked = (is_plain && linked != folder).then_some(linked);
    (folder, linked)
}

impl Plan {
    pub fn replaces(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().map(|old| &old.id)
    }

    pub fn restarts(&self) -> Option<&TerminalId> {
        self.predecessor.as_ref().filter(|old| old.restarted).map(|old| &old.id)
    }
}
