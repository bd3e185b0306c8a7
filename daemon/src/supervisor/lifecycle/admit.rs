//! Deciding whether a start may go ahead: repeats, names, limits and pauses.

use std::sync::Arc;

use termd_core::audit::Actor;
use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_core::pause::{Pause, Place, Scope};
use termd_core::terminal::{EndReason, Restart, Spec, Terminal};
use termd_proto::v1::{ErrorReason, NameConflict};
use termd_proto::{Error, Result};

use super::start::{Plan, Predecessor};
use super::{Lifecycle, reuse};
use crate::supervisor::naming::Located;
use crate::supervisor::state::{Change, Handle, Live, State};
use crate::supervisor::stop::{StopOrder, Stopping};

pub(super) enum Admission {
    /// The terminal may be created, provided that there is no await in between.
    New {
        held: bool,
    },
    Existing(Arc<Handle>),
    AfterStop(Stopping),
}

impl Lifecycle {
    pub(super) fn admit(&'static self, plan: &mut Plan) -> Result<Admission> {
        let state = self.state.read();
        if let Some(existing) = find_existing(&state, plan)? {
            return Ok(Admission::Existing(existing));
        }
        let held = check_room(&state, plan)?;
        let old = plan.predecessor.as_mut().and_then(|old| Some((state.live(&old.id)?.record().clone(), old)));
        drop(state);
        match old {
            Some((_, old)) if old.awaited.is_none() => {
                let (id, actor) = (old.id.clone(), plan.actor.clone());
                let scope = Scope::Terminals([id.clone()].into());
                // On a full disk the successor could not be recorded, so the old terminal is better left running.
                let begin =
                    |change: &mut Change<'_>| self.make_way(change, actor, scope, std::slice::from_mut(plan), None);
                self.state.update(begin).map(Admission::AfterStop)
            }
            Some((record, _)) if record.stop().is_some() => {
                Err(Error::refused(format!("a process of {} could not be killed; nothing was started", record.label()))
                    .hint(format!("`termctl stop {}` says which, and why", record.id)))
            }
            Some(_) | None => Ok(Admission::New { held }),
        }
    }

    /// Checks that every one of the plans can be admitted, and only then stops what is live of the old terminals.
    pub(super) fn stop_for_restart(
        &'static self,
        caller: &Located,
        scope: Scope,
        plans: &mut [Plan],
        request: String,
    ) -> Result<Option<Stopping>> {
        self.state.update(|change| {
            for plan in plans.iter_mut() {
                find_existing(change, plan)?;
                check_room(change, plan)?;
            }
            if plans.iter().filter_map(Plan::replaces).all(|id| change.live(id).is_none()) {
                return Ok(None);
            }
            self.make_way(change, caller.actor(), scope, plans, Some(request)).map(Some)
        })
    }

    /// Stops the plans' predecessors, for a restart and a replacement alike.
    fn make_way(
        &'static self,
        change: &mut Change<'_>,
        actor: Actor,
        scope: Scope,
        plans: &mut [Plan],
        request_id: Option<String>,
    ) -> Result<Stopping> {
        let mut terminals = Vec::new();
        for plan in plans {
            let Some(old) = &mut plan.predecessor else { continue };
            let request = plan.spec.request_id.clone().unwrap_or_default();
            old.awaited = Some(self.stops.await_successor(change, &old.id, request)?);
            terminals.push(old.id.clone());
        }
        let order =
            StopOrder { request_id, makes_way: true, ..StopOrder::because(EndReason::Stop, "to start it again") };
        Ok(self.stops.begin(change, actor, scope, terminals, order))
    }
}

/// The terminal that answers the request without a start. One that must make way becomes the plan's predecessor.
fn find_existing(state: &State, plan: &mut Plan) -> Result<Option<Arc<Handle>>> {
    let record = &plan.spec;
    if let Some(request) = &record.request_id
        && let Some(id) = state.store().terminal_of_request(request)?
    {
        return state.handle(&id).map(Some);
    }
    // The old one may have been pruned since it ended, and the plan has all that it needs of it.
    if let Some(old) = predecessor_so_far(state, plan)?.and_then(|old| state.record(&old).ok()) {
        check_succession(&old, plan)?;
    }
    if record.name.is_none() {
        return Ok(None);
    }
    let has_name = |live: &&Live| live.record().name == record.name && live.record().workspace == record.workspace;
    let Some(rival) = state.all_live().find(has_name).filter(|rival| plan.replaces() != Some(rival.id())) else {
        return Ok(None);
    };
    let same_command = rival.record().command == record.command;
    let is_stopped =
        rival.record().is_ending() || rival.record().was_stopped() && rival.record().life().command_is_over();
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
    plan.predecessor = Some(Predecessor { id: rival.id().clone(), restarted: false, awaited: None });
    Ok(None)
}

/// A replacement that is repeated after the daemon's crash finds the terminal that it had stopped by its name.
fn predecessor_so_far(state: &State, plan: &Plan) -> Result<Option<TerminalId>> {
    match (plan.replaces(), &plan.spec.name) {
        (None, Some(name)) if plan.on_name_conflict != NameConflict::Unspecified => {
            state.store().newest_named(name, Some(&plan.spec.workspace))
        }
        (old, _) => Ok(old.cloned()),
    }
}

fn check_succession(old: &Terminal, plan: &Plan) -> Result<()> {
    let request = plan.spec.request_id.as_ref();
    let has_waited = plan.predecessor.as_ref().is_some_and(|old| old.awaited.is_some());
    match old.restart() {
        Some(Restart::Cancelled(cancelled)) if has_waited || Some(cancelled) == request => {
            Err(Error::refused("the terminal was stopped during its restart; nothing was started")
                .hint("restart it again if that is what you want"))
        }
        Some(Restart::Pending(other))
            if plan.restarts().is_some() && !has_waited && Some(other) != request && old.is_being_stopped() =>
        {
            Err(Error::refused(format!("{} is being restarted already", old.id))
                .hint("`termctl ls` will show its successor"))
        }
        _ => Ok(()),
    }
}

/// Checks all that could refuse the start, and says whether it must be held.
fn check_room(state: &State, plan: &Plan) -> Result<bool> {
    let record = &plan.spec;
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
    // A pause of the old terminal passes to its successor, as does being kept running by one. Being skipped does not.
    let place = Place { terminal: plan.replaces().cloned(), lineage, ..state.workspace_place(&record.workspace) };
    let keeps_it = |pause: &Pause| plan.replaces().is_some_and(|old| pause.kept.contains(old));
    match state.pauses().iter().find(|pause| pause.scope.covers(&place) && !keeps_it(pause)) {
        Some(pause) if plan.no_queue => Err(not_queued(pause)),
        pause => Ok(pause.is_some()),
    }
}

/// The limit is on keepers.
fn check_number(state: &State, replaces_live: bool) -> Result<()> {
    let most = state.settings().config.max_terminals as usize;
    // Going through them would make each start slower than the one before.
    if state.all_live().len() < most {
        return Ok(());
    }
    let started = state.all_live().filter(|live| live.record().abilities().has_keeper()).count();
    let others = started.saturating_sub(usize::from(replaces_live));
    limits::check_count("live terminals", others, most, "stop some, or raise max_terminals in config.toml")
}

fn not_queued(pause: &Pause) -> Error {
    Error::new(ErrorReason::Paused, format!("pause {} covers it; nothing was started", pause.token))
        .hint("without --no-queue it starts on resume")
}

fn name_in_use(rival: &Terminal, wanted: &Spec, conflict: NameConflict) -> Error {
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
