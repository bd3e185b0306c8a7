//! Deciding whether a start may go ahead: repeats, names, limits and pauses.

use std::sync::Arc;

use termd_proto::v1::{ErrorReason, NameConflict};
use termd_proto::{Error, Result};

use super::start::{Plan, Predecessor};
use super::{Terminals, reuse};
use crate::model::ids::TerminalId;
use crate::model::limits;
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::{EndReason, Restart, Terminal};
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, Handle, Live, State};
use crate::supervisor::stop::{StopOrder, Stopping};

pub(super) enum Admission {
    New(Arc<Handle>),
    Existing(Arc<Handle>),
    AfterStop(Stopping),
}

impl Terminals {
    pub(super) fn admit(&'static self, caller: &Caller, plan: &mut Plan) -> Result<Admission> {
        let state = self.state.read();
        if let Some(existing) = find_existing(&state, plan)? {
            return Ok(Admission::Existing(existing));
        }
        let held = check_room(&state, plan)?;
        let old = plan.predecessor.as_mut().and_then(|old| Some((state.live(&old.id)?.record().clone(), old)));
        drop(state);
        match old {
            Some((_, old)) if !old.stopped => {
                old.stopped = true;
                // On a full disk the successor could not be recorded, so the old terminal is better left running.
                let begin =
                    |change: &mut Change<'_>| Ok(self.stops.begin_one(change, caller.actor(), &old.id, making_way()));
                self.state.update(begin).map(Admission::AfterStop)
            }
            Some((record, _)) if record.stop.is_some() => {
                Err(Error::refused(format!("a process of {} could not be killed; nothing was started", record.label()))
                    .hint(format!("`termctl stop {}` says which, and why", record.id)))
            }
            Some(_) | None => self.create(plan, held).map(Admission::New),
        }
    }

    /// Checks that every one of the plans can be admitted, and only then stops what is live of the old terminals.
    pub(super) fn stop_for_restart(
        &'static self,
        caller: &Caller,
        scope: Scope,
        old: Vec<TerminalId>,
        plans: &mut [Plan],
        request: String,
    ) -> Result<Option<Stopping>> {
        self.state.update(|change| {
            let mut pending = Vec::new();
            for plan in plans {
                find_existing(change, plan)?;
                check_room(change, plan)?;
                if let Some(old) = &mut plan.predecessor {
                    old.stopped = true;
                    pending.push((old.id.clone(), plan.record.request_id.clone().unwrap_or_default()));
                }
            }
            if pending.iter().all(|(id, _)| change.live(id).is_none()) {
                return Ok(None);
            }
            let order = StopOrder { request_id: Some(request), ..making_way() };
            let stopping = self.stops.begin(change, caller.actor(), scope, old, order);
            for (id, request) in pending {
                change.edit_record(&id, |record| record.restart = Some(Restart::Pending(request)))?;
            }
            Ok(Some(stopping))
        })
    }
}

fn making_way() -> StopOrder {
    StopOrder::because(EndReason::Stop, "to start it again")
}

/// The terminal that answers the request without a start. One that must make way becomes the plan's predecessor.
fn find_existing(state: &State, plan: &mut Plan) -> Result<Option<Arc<Handle>>> {
    let record = &plan.record;
    if let Some(request) = &record.request_id
        && let Some(id) = state.store().terminal_of_request(request)?
    {
        return state.handle(&id).map(Some);
    }
    // The old one may have been pruned since it ended, and the plan has all that it needs of it.
    if let Some(old) = plan.restarts().and_then(|old| state.record(old).ok()) {
        check_restart(&old, record.request_id.as_ref())?;
    }
    if record.name.is_none() {
        return Ok(None);
    }
    let has_name = |live: &&Live| live.record().name == record.name && live.record().workspace == record.workspace;
    let Some(rival) = state.all_live().find(has_name).filter(|rival| plan.replaces() != Some(rival.id())) else {
        return Ok(None);
    };
    let same_command = rival.record().command == record.command;
    let is_stopped = rival.record().is_ending() || rival.record().was_stopped && rival.record().life.command_is_over();
    match plan.on_name_conflict {
        NameConflict::Reuse if same_command && !is_stopped => {
            reuse::check_folder(rival.record(), record)?;
            plan.is_reused = true;
            return match state.pauses_of(rival.record()).first() {
                Some(pause) if plan.no_queue && !rival.transient().launched => Err(not_queued(pause)),
                _ => Ok(Some(rival.handle().clone())),
            };
        }
        NameConflict::Reuse if same_command => {}
        NameConflict::Replace if rival.record().thread == record.thread => {}
        conflict => return Err(name_in_use(rival.record(), record, conflict)),
    }
    plan.predecessor = Some(Predecessor { id: rival.id().clone(), restarted: false, stopped: false });
    Ok(None)
}

fn check_restart(old: &Terminal, request: Option<&String>) -> Result<()> {
    match &old.restart {
        Some(Restart::Cancelled(cancelled)) if Some(cancelled) == request => {
            Err(Error::refused("the terminal was stopped during its restart; nothing was started")
                .hint("restart it again if that is what you want"))
        }
        Some(Restart::Pending(other)) if Some(other) != request && old.is_being_stopped() => {
            Err(Error::refused(format!("{} is being restarted already", old.id))
                .hint("`termctl ls` will show its successor"))
        }
        _ => Ok(()),
    }
}

/// Checks all that could refuse the start, and says whether it must be held.
fn check_room(state: &State, plan: &Plan) -> Result<bool> {
    let record = &plan.record;
    if record.holder.as_ref().is_some_and(|holder| !state.is_alive(holder)) {
        return Err(Error::refused("the terminal's owner has ended; nothing was started")
            .hint("start it anew with `termctl run`"));
    }
    let replaces_live = plan.replaces().is_some_and(|old| state.live(old).is_some());
    check_number(state, replaces_live)?;
    if !replaces_live {
        state.check_descriptors_for_terminal()?;
    }

    let mut lineage = Vec::new();
    if let Some(thread) = &record.thread {
        lineage = match (state.store().thread(thread)?, &plan.parent) {
            (Some(known), _) => state.store().lineage(&known.if_open()?.id)?,
            (None, Some(parent)) => [vec![thread.clone()], state.store().lineage(parent)?].concat(),
            (None, None) => vec![thread.clone()],
        };
    }
    // A pause of the old terminal passes to its successor; being skipped by one does not.
    let place = Place { terminal: plan.replaces().cloned(), workspace: record.workspace.clone(), lineage, host: None };
    match state.pauses().iter().find(|pause| pause.scope.covers(&place)) {
        Some(pause) if plan.no_queue => Err(not_queued(pause)),
        pause => Ok(pause.is_some()),
    }
}

/// Adopted commands do not count.
fn check_number(state: &State, replaces_live: bool) -> Result<()> {
    let most = state.settings().config.max_terminals as usize;
    // Going through them would make each start slower than the one before.
    if state.all_live().len() < most {
        return Ok(());
    }
    let started = state.all_live().filter(|live| live.record().adopted.is_none()).count();
    let others = started.saturating_sub(usize::from(replaces_live));
    limits::check_count("live terminals", others, most, "stop some, or raise max_terminals in config.toml")
}

fn not_queued(pause: &Pause) -> Error {
    Error::new(ErrorReason::Paused, format!("pause {} covers it; nothing was started", pause.token))
        .hint("without --no-queue it starts on resume")
}

fn name_in_use(rival: &Terminal, wanted: &Terminal, conflict: NameConflict) -> Error {
    let why = match conflict {
        NameConflict::Reuse => ", which runs another command",
        NameConflict::Replace => ", which belongs to another thread",
        NameConflict::Unspecified => "",
    };
    let hint = match (rival.command == wanted.command, rival.thread == wanted.thread) {
        (true, true) => "--reuse returns it, and --replace stops it first".into(),
        (true, false) => "--reuse returns it; or choose another name".into(),
        (false, true) => "--replace stops it first; or choose another name".into(),
        (false, false) => format!("choose another name, or run `termctl stop {}` first", rival.id),
    };
    let name = rival.name.as_deref().unwrap_or_default();
    let message = format!("the name \"{name}\" is in use by {}{why}; nothing was started", rival.id);
    Error::new(ErrorReason::NameInUse, message).hint(hint)
}
