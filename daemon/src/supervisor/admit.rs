//! Deciding whether a start may go ahead: repeats, names, limits and pauses.

use std::sync::Arc;

use termd_proto::v1::{ErrorReason, NameConflict};
use termd_proto::{Error, Result};

use super::live::{Handle, Live};
use super::start::{Plan, Predecessor};
use super::stop::{StopOrder, Stopping};
use super::{Caller, State, Supervisor, descriptors};
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::Terminal;
use crate::model::{Holder, limits};

pub(super) enum Admission {
    New(Arc<Handle>),
    Existing(Arc<Handle>),
    AfterStop(Stopping),
}

impl Supervisor {
    pub(super) fn admit(&'static self, state: &mut State, caller: &Caller, plan: &mut Plan) -> Result<Admission> {
        if let Some(request) = &plan.record.request_id
            && let Some(id) = state.store.terminal_of_request(request)?
        {
            return Ok(Admission::Existing(self.handle(state, &id)?));
        }
        if let Some(old) = plan.restarts().filter(|old| state.restarting.contains(old)) {
            return Err(Error::refused(format!("{old} is being restarted already"))
                .hint("`termctl ls` will show its successor"));
        }
        let record = &plan.record;
        let has_name = |live: &&Live| {
            record.name.is_some() && live.record.name == record.name && live.record.workspace == record.workspace
        };
        if let Some(rival) = state.live.values().find(has_name)
            && plan.replaces() != Some(&rival.record.id)
        {
            let same_command = rival.record.command == record.command;
            match plan.on_name_conflict {
                NameConflict::Reuse if same_command && rival.record.stop.is_none() => {
                    if let Some(pause) =
                        state.pauses_of(&rival.record).first().filter(|_| plan.no_queue && !rival.launched)
                    {
                        return Err(not_queued(pause));
                    }
                    return Ok(Admission::Existing(rival.handle.clone()));
                }
                NameConflict::Reuse if same_command => {}
                NameConflict::Replace if rival.record.thread == record.thread => {}
                conflict => return Err(name_in_use(&rival.record, record, conflict)),
            }
            plan.predecessor = Some(Predecessor { id: rival.record.id.clone(), restarted: false, stopped: false });
        }
        let held = self.check_room(state, plan)?;

        if let Some(Predecessor { id: old, restarted, stopped }) = &mut plan.predecessor
            && let Some(live) = state.live.get_mut(old)
        {
            if !std::mem::replace(stopped, true) {
                let order = StopOrder { why: Some("to start it again".into()), ..StopOrder::default() };
                let scope = Scope::Terminals([old.clone()].into());
                let stopping = self.begin_stop(state, caller.actor(), scope, vec![old.clone()], order);
                if *restarted {
                    state.restarting.insert(old.clone());
                }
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
        let old = plan.replaces().cloned();
        let others = state.live.len() - usize::from(old.as_ref().is_some_and(|old| state.live.contains_key(old)));
        let most = self.settings.config.max_terminals as usize;
        limits::check_count("live terminals", others, most, "stop some, or raise max_terminals in config.toml")?;
        if others == state.live.len() {
            self.check_descriptors(state, descriptors::PER_TERMINAL)?;
        }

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
            Some(pause) if plan.no_queue => Err(not_queued(pause)),
            pause => Ok(pause.is_some()),
        }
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
