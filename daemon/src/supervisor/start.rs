//! Starting a terminal: check, record, spawn it held, go.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::{Order, Program, Spec};
use termd_proto::v1::{self, ErrorReason, NameConflict, NoteKind, StopResult};
use termd_proto::{Error, Result, THREAD_VARIABLES};

use super::live::{self, Handle, Live};
use super::resolve::Access;
use super::stop::{StopOrder, Stopping};
use super::{Caller, HolderName, State, Supervisor, workspace};
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::{Containment, Life, Size, Terminal, Timeout};
use crate::model::time::Countdown;
use crate::model::turn::Note;
use crate::model::{Holder, OsText, limits};
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;
use crate::process::{self, program};

/// What a terminal costs the daemon (the keeper's socket, the pty and the log), and what it keeps for clients and /proc.
const FILES_PER_TERMINAL: u64 = 3;
const FILES_RESERVED: u64 = 64;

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
struct Plan {
    record: Terminal,
    program: Program,
    inheritance: Inheritance,
    /// The parent for a thread that does not exist yet.
    parent: Option<ThreadId>,
    no_queue: bool,
    on_name_conflict: NameConflict,
    /// The terminal that this one takes the place of, and whether it has been stopped.
    replaces: Option<(TerminalId, bool)>,
    /// The same terminal, if this is its restart.
    restarts: Option<TerminalId>,
}

enum Admission {
    New(Arc<Handle>),
    Existing(Arc<Handle>),
    AfterStop(Stopping),
}

impl Supervisor {
    pub async fn start(&'static self, caller: Caller, order: StartOrder) -> Result<v1::Terminal> {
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
            ..Plan::new(record, order.inheritance)?
        };
        self.carry_out(&caller, plan).await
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
        self.carry_out(
            &caller,
            Plan { replaces: Some((old.id.clone(), false)), restarts: Some(old.id), ..Plan::new(record, inheritance)? },
        )
        .await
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
            log_end: 0,
            verified: false,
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
                    if plan.restarts.as_ref().is_some_and(|old| !self.lock().restarting.remove(old)) {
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
        let pulse = self.launch_settled(&handle, Duration::from_secs(10)).await;
        let mut state = self.lock();
        let record = state.record(&handle.id)?;
        let died = pulse.has_ended() && record.started.is_none() && pulse.state != v1::TerminalState::Stopped;
        if is_new && died {
            record.turn.map(|turn| state.store.delete_start_note(turn, &record.id)).transpose()?;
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

    fn admit(&'static self, state: &mut State, caller: &Caller, plan: &mut Plan) -> Result<Admission> {
        if let Some(id) =
            plan.record.request_id.as_ref().map(|id| state.store.terminal_of_request(id)).transpose()?.flatten()
        {
            return Ok(Admission::Existing(self.handle(state, &id)?));
        }
        if let Some(old) = plan.restarts.as_ref().filter(|old| state.restarting.contains(old)) {
            return Err(Error::refused(format!("{old} is being restarted already"))
                .hint("`termctl ls` will show its successor"));
        }
        let record = &plan.record;
        let is_replaced = |live: &Live| plan.replaces.as_ref().is_some_and(|(id, _)| *id == live.record.id);
        let rival = (state.live.values())
            .find(|live| {
                record.name.is_some() && live.record.name == record.name && live.record.workspace == record.workspace
            })
            .filter(|rival| !is_replaced(rival));
        if let Some(rival) = rival {
            let same_command = rival.record.command == record.command;
            match plan.on_name_conflict {
                NameConflict::Reuse if same_command && rival.record.stop.is_none() => {
                    return Ok(Admission::Existing(rival.handle.clone()));
                }
                NameConflict::Reuse if same_command => {}
                NameConflict::Replace if rival.record.thread == record.thread => {}
                conflict => return Err(name_in_use(&rival.record, conflict)),
            }
            plan.replaces = Some((rival.record.id.clone(), false));
        }
        let held = self.check_room(state, plan)?;

        if let Some((old, stopped)) = &mut plan.replaces
            && let Some(live) = state.live.get_mut(old)
        {
            if !std::mem::replace(stopped, true) {
                let order = StopOrder { why: Some("to start it again".into()), ..StopOrder::default() };
                let scope = Scope::Terminals([old.clone()].into());
                let stopping = self.begin_stop(state, caller.actor(), scope, vec![old.clone()], order);
                state.restarting.extend(plan.restarts.clone());
                return Ok(Admission::AfterStop(stopping));
            }
            // Only spared processes are left of it, and the name moves on.
            live.record.name = None;
            state.save([&*old]);
            state.announce(old);
        }
        self.create(state, plan, held).map(Admission::New)
    }

    /// Checks all that could refuse the start, and says whether it must be held.
    fn check_room(&self, state: &State, plan: &Plan) -> Result<bool> {
        let record = &plan.record;
        if record.holder.as_ref().is_some_and(|holder| !state.is_alive(holder)) {
            return Err(Error::refused("the terminal's owner has ended; nothing was started")
                .hint("start it anew with `termctl run`"));
        }
        let old = plan.replaces.as_ref().map(|(id, _)| id.clone());
        let others = state.live.len() - usize::from(old.as_ref().is_some_and(|old| state.live.contains_key(old)));
        let most = self.settings.config.max_terminals as usize;
        limits::check_count("live terminals", others, most, "stop some, or raise max_terminals in config.toml")?;
        let affordable = (self.settings.open_files.saturating_sub(FILES_RESERVED) / FILES_PER_TERMINAL) as usize;
        let hint = "stop some, or raise the hard limit on descriptors (ulimit -Hn) and restart the daemon";
        limits::check_count("terminals that the daemon has descriptors for", others, affordable, hint)?;

        let mut lineage = Vec::new();
        if let Some(thread) = &record.thread {
            lineage = match state.store.thread(thread)? {
                Some(known) => state.store.lineage(&super::threads::open(known)?.id)?,
                None => [vec![thread.clone()], plan.parent.iter().flat_map(|parent| state.lineage(parent)).collect()]
                    .concat(),
            };
        }
        // A pause of the old terminal passes to its successor; being skipped by one does not.
        let place = Place { terminal: old, workspace: record.workspace.clone(), lineage };
        match state.pauses.iter().find(|pause| pause.scope.covers(&place)) {
            Some(pause) if plan.no_queue => {
                Err(Error::new(ErrorReason::Paused, format!("pause {} covers it; nothing was started", pause.token))
                    .hint("without --no-queue it starts on resume"))
            }
            pause => Ok(pause.is_some()),
        }
    }

    fn create(&'static self, state: &mut State, plan: &Plan, held: bool) -> Result<Arc<Handle>> {
        let mut record = plan.record.clone();
        while state.store.terminal(&record.id)?.is_some() {
            record.id = TerminalId::random();
        }
        record.sequence = state.last_sequence + 1;
        let cgroup = self.settings.cgroup_for(&record.id);
        record.cgroup = cgroup.as_ref().map(|cgroup| cgroup.0.clone().into());
        let inherit = |pause: &Pause| match (&pause.scope, &plan.replaces) {
            (Scope::Terminals(ids), Some((old, _))) if ids.contains(old) => Some(Pause {
                scope: Scope::Terminals(ids.iter().chain([&record.id]).cloned().collect()),
                ..pause.clone()
            }),
            _ => None,
        };
        let widened: Vec<_> = state.pauses.iter().filter_map(inherit).collect();

        // A keeper whose daemon dies before it is given its command just exits, so the commit can follow the spawn.
        let folder = live::folder(&record.id);
        let recorded = state.store.atomically(|| {
            if let Some(thread) = &record.thread {
                state.ensure_thread(thread, &record.workspace, plan.parent.as_ref())?;
                record.turn = state.store.open_turn(thread)?.map(|turn| turn.id);
            }
            let note =
                Note { terminal: Some(record.id.clone()), ..Note::new(NoteKind::Terminal, record.command_line()) };
            record.turn.iter().try_for_each(|&turn| state.store.add_note(turn, &note))?;
            widened.iter().try_for_each(|pause| state.store.put_pause(pause))?;
            std::fs::create_dir(&folder)
                .and_then(|()| cgroup.iter().try_for_each(Cgroup::create))
                .map_err(system_failure)?;
            let link =
                Link::spawn(&self.settings.keeper, &self.settings.paths.home, &folder).map_err(system_failure)?;
            state.store.insert_terminal(&record).map(|()| link)
        });
        let (link, keeper_pid) = recorded.inspect_err(|_| {
            let _ = std::fs::remove_dir_all(&folder);
            cgroup.iter().for_each(Cgroup::remove);
        })?;
        let prepare = Order::Prepare(self.spec(&record, plan));
        link.send(&[prepare, Order::Go][..if held { 1 } else { 2 }]);

        tracing::debug!(terminal = %record.id, held, "accepted");
        state.last_sequence = record.sequence;
        for pause in widened {
            state.pauses.iter_mut().filter(|old| old.token == pause.token).for_each(|old| *old = pause.clone());
            state.publish_pause(v1::EventKind::Pause, &pause);
        }
        let threads: Vec<_> = plan.parent.iter().chain(&record.thread).cloned().collect();
        // The command may call in before its keeper has reported, and must be known as this terminal's even then.
        let keeper_pid = Some(keeper_pid);
        let handle =
            self.adopt(state, Live { launched: !held, keeper_pid, ..Live::new(&self.settings, record, Some(link)) });
        threads.iter().for_each(|thread| state.publish_thread(thread));
        if held {
            state.publish_terminal(&handle.id);
        }
        Ok(handle)
    }

    fn spec(&self, record: &Terminal, plan: &Plan) -> Spec {
        let mut environment = plan.inheritance.environment.clone();
        let thread = record.thread.as_ref().map(|thread| OsText::from(thread.0.as_str()));
        // Otherwise what the terminal starts would be put down to the thread that started the terminal.
        environment.retain(|name, value| {
            name.0 != b"TERMD_SOCKET"
                && (!THREAD_VARIABLES.iter().any(|it| it.as_bytes() == name.0) || Some(&*value) == thread.as_ref())
        });
        environment.extend(thread.map(|thread| ("TERMD_THREAD".into(), thread)));
        environment.insert("TERMD_TERMINAL".into(), record.id.0.as_str().into());
        environment.insert("TERMD_WORKSPACE".into(), record.workspace.clone());
        environment.extend(
            self.settings
                .paths
                .variables()
                .into_iter()
                .map(|(name, path)| (name.into(), std::path::PathBuf::from(path).into())),
        );
        environment.entry("TERM".into()).or_insert("xterm-256color".into());
        if let Some(pwd) = environment.get_mut(&"PWD".into()).filter(|pwd| workspace::canonical(pwd) != record.cwd) {
            *pwd = record.cwd.clone();
        }
        let environment = environment.into_iter().map(|(name, value)| [name.0, value.0].join(&b'=')).collect();
        Spec {
            program: Program { environment, ..plan.program.clone() },
            cwd: record.cwd.0.clone(),
            cgroup: record.cgroup.clone().unwrap_or_default().0,
            umask: plan.inheritance.umask.into(),
            open_files: plan.inheritance.open_files,
            cols: record.size.cols.into(),
            rows: record.size.rows.into(),
            log_limit: self.settings.config.log_limit,
            subreaper: record.containment != Containment::Scan,
        }
    }
}

impl Plan {
    fn new(record: Terminal, inheritance: Inheritance) -> Result<Self> {
        let program =
            program::resolve(&record.command, record.cwd.path(), inheritance.environment.get(&"PATH".into()))?;
        let on_name_conflict = NameConflict::Unspecified;
        Ok(Self {
            record,
            program,
            inheritance,
            parent: None,
            no_queue: false,
            on_name_conflict,
            replaces: None,
            restarts: None,
        })
    }
}

impl State {
    fn is_alive(&self, holder: &Holder) -> bool {
        match holder {
            Holder::Lease(id) => self.leases.contains_key(id),
            Holder::Process(id) => self.watched.contains(id),
        }
    }
}

fn timeout(total: Duration) -> Timeout {
    Timeout { total, clock: Countdown::Still { left: total } }
}

fn name_in_use(rival: &Terminal, conflict: NameConflict) -> Error {
    let (why, hint) = match conflict {
        NameConflict::Reuse => (", which runs another command", "--replace stops it first"),
        NameConflict::Replace => (", which belongs to another thread", "choose another name, or stop it by its id"),
        NameConflict::Unspecified => ("", "--reuse returns it, and --replace stops it first"),
    };
    let name = rival.name.as_deref().unwrap_or_default();
    Error::new(
        ErrorReason::NameInUse,
        format!("the name \"{name}\" is in use by {}{why}; nothing was started", rival.id),
    )
    .hint(hint)
}

pub(super) fn system_failure(cause: io::Error) -> Error {
    let (reason, hint) = match cause.raw_os_error() {
        Some(libc::ENOSPC | libc::EDQUOT) => (ErrorReason::Failed, "free some disk space; stop and ls still work"),
        Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN) => {
            (ErrorReason::LimitReached, "stop some terminals, or raise the limits on descriptors and processes")
        }
        _ => (ErrorReason::Failed, "run `termctl doctor`"),
    };
    Error::new(reason, format!("cannot create the terminal: {cause}; nothing was started")).hint(hint)
}
