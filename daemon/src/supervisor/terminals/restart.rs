//! Restarting: new terminals with all that the old ones were given. Whatever can fail is checked before the stop.

use std::sync::Arc;

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Terminals;
use super::start::{Plan, Predecessor};
use crate::model::OsText;
use crate::model::filter::Filter;
use crate::model::ids::{self, TerminalId};
use crate::model::inheritance::{Renewal, Source};
use crate::model::options::{Options, Readiness};
use crate::model::pause::Scope;
use crate::model::terminal::{EndReason, Life, Terminal, Timeout};
use crate::model::views::TerminalView;
use crate::process::{self, program};
use crate::store::Subject;
use crate::supervisor::naming::{Access, Caller, ScopeName, workspace};
use crate::supervisor::state::State;

pub struct RestartOrder {
    /// With `lost`, `None` is the caller's workspace.
    pub scope: Option<ScopeName>,
    pub filter: Filter,
    /// Each name whose newest terminal is lost, rather than the live terminals.
    pub lost: bool,
    pub cwd: Option<OsText>,
    pub readiness: Readiness,
    pub renewal: Renewal,
    pub request_id: Option<String>,
}

#[derive(Default)]
pub struct Restarted {
    pub terminals: Vec<TerminalView>,
    /// What the caller runs in, which a wide scope leaves alone.
    pub skipped: Vec<TerminalId>,
    pub notes: Vec<String>,
}

impl Terminals {
    pub async fn restart(&'static self, caller: Caller, mut order: RestartOrder) -> Result<Restarted> {
        let request = order.request_id.take().unwrap_or_else(|| ids::random("r-", 12));
        let mut restarted = Restarted::default();
        let (scope, old) = self.choose(&caller, &order, &request, &mut restarted).await?;
        // The caller's variables were not meant for every terminal of a project, or of all projects.
        if order.renewal.source == Source::Both && !matches!(scope, Scope::Terminals(_)) {
            order.renewal.source = Source::Original;
        }
        order.renewal.caller.limits = process::limits::of(caller.pid);

        let (mut plans, mut done) = (Vec::new(), Vec::new());
        for id in &old {
            let request = if old.len() == 1 && !order.lost { request.clone() } else { format!("{request}/{id}") };
            let successor = self.state.read().store().terminal_of_request(&request)?;
            match successor {
                Some(successor) => done.push(successor),
                None => plans.push(self.plan_restart(&caller, id, &order, request, &mut restarted.notes).await?),
            }
        }
        if let Some(stopping) = self.stop_for_restart(&caller, scope, old, &mut plans, request)? {
            stopping.outcomes().await;
        }

        // The old ones have gone, so one start that fails must not keep the others down.
        let mut failure = None;
        for mut plan in plans {
            match self.carry_out(&caller, &mut plan).await {
                Ok(terminal) => done.push(terminal.record.id.clone()),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if let Some(mut error) = failure {
            let others = done.iter().map(|id| id.0.as_str()).collect::<Vec<_>>().join(" ");
            error.message.extend((!done.is_empty()).then(|| format!("\nthe others were restarted: {others}")));
            return Err(error);
        }
        let state = self.state.read();
        restarted.terminals =
            done.iter().map(|id| Ok(state.terminal_view(&state.record(id)?))).collect::<Result<_>>()?;
        Ok(restarted)
    }

    /// The scope, and the terminals in it that are to be restarted.
    async fn choose(
        &self,
        caller: &Caller,
        order: &RestartOrder,
        request: &str,
        restarted: &mut Restarted,
    ) -> Result<(Scope, Vec<TerminalId>)> {
        // A repeated request means the terminals that the first one did, and not their successors.
        let first_attempt = self.state.read().store().last_entry(&Subject::request(request))?;
        if let Some(entry) = first_attempt {
            let mut ids = entry.terminals;
            ids.retain(|id| self.state.read().record(id).is_ok_and(|record| record.adopted.is_none()));
            return Ok((entry.scope.unwrap_or(Scope::All), ids));
        }
        let matches = |id: &TerminalId| {
            let state = self.state.read();
            state.record(id).is_ok_and(|record| state.matches(&order.filter, &record))
        };
        let scope = match &order.scope {
            Some(ScopeName::Terminals(words)) if !order.lost => {
                let mut ids = self.naming.terminals(caller, words, Access::Change).await?;
                let mut seen = std::collections::BTreeSet::new();
                ids.retain(|id| matches(id) && seen.insert(id.clone()));
                return Ok((Scope::Terminals(seen), ids));
            }
            Some(name) => self.naming.scope(caller, name, Access::Change).await?,
            None => {
                let nowhere = || Error::invalid("the caller has no cwd").hint("give a scope");
                Scope::Workspace(self.naming.workspace_of(caller).await?.ok_or_else(nowhere)?)
            }
        };
        let state = self.state.read();
        if order.lost {
            return lost(&state, &scope, &order.filter, &mut restarted.notes).map(|ids| (scope, ids));
        }
        let (mut ids, skipped) = state.targets(&scope, caller.pid)?;
        let is_chosen = |it: &Terminal| {
            !it.is_ending() && !it.was_stopped && it.adopted.is_none() && state.matches(&order.filter, it)
        };
        ids.retain(|id| state.live(id).is_some_and(|live| is_chosen(live.record())));
        restarted.skipped = skipped;
        Ok((scope, ids))
    }

    async fn plan_restart(
        &self,
        caller: &Caller,
        id: &TerminalId,
        order: &RestartOrder,
        request: String,
        notes: &mut Vec<String>,
    ) -> Result<Plan> {
        let (old, handle) = {
            let state = self.state.read();
            (Arc::unwrap_or_clone(state.record(id)?), state.handle(id)?)
        };
        handle.check_is_not_adopted()?;
        let wants_original = order.renewal.source != Source::Caller;
        let original = if wants_original { self.original(&handle).await? } else { None };
        if wants_original && original.is_none() {
            notes.push(format!("the environment of {} is no longer known, so yours stands in", old.label()));
        }
        let (inheritance, pinned) =
            order.renewal.apply(original, &old.options.pinned).map_err(|names| missing_variables(&old, &names))?;
        let cwd = order.cwd.as_ref().map_or(Ok(old.cwd), |cwd| caller.absolute(cwd))?;
        let readiness = old.options.readiness.clone().overridden_by(&order.readiness);
        let record = Terminal {
            name: old.name,
            labels: old.labels,
            thread: old.thread,
            holder: old.holder,
            request_id: Some(request),
            size: old.size,
            timeout: old.timeout.map(|old| Timeout::new(old.total)),
            options: Options { pinned, readiness, ..old.options },
            assigned_port: old.assigned_port,
            ..self.blank_record(old.command, cwd, old.workspace)
        };
        let locate = |record: &mut Terminal| {
            let hint = format!("`mkdir -p {}` makes it, or give another with --cwd", record.cwd.quoted());
            program::check_cwd(&record.cwd).map_err(|error| error.hint(hint))?;
            record.cwd = workspace::canonical(&record.cwd);
            Ok(())
        };
        let mut plan = self.plan(record, inheritance, locate).await?;
        plan.predecessor = Some(Predecessor { id: id.clone(), restarted: true, stopped: false });
        Ok(plan)
    }
}

/// The newest terminal of each name in the scope, where that is lost and can be started again.
fn lost(state: &State, scope: &Scope, filter: &Filter, notes: &mut Vec<String>) -> Result<Vec<TerminalId>> {
    let mut ids = Vec::new();
    for record in state.store().newest_of_each_name()? {
        if !matches!(record.life, Life::Ended { reason: EndReason::Lost, .. })
            || !state.covers(scope, &record)?
            || !state.matches(filter, &record)
        {
            continue;
        }
        let thread = record.thread.as_ref().map(|id| state.store().thread(id)).transpose()?.flatten();
        if state.all_live().any(|live| live.record().name.is_some() && live.record().role() == record.role()) {
            notes.push(format!("{} is left out: a live terminal has its name", record.label()));
        } else if record.holder.as_ref().is_some_and(|holder| !state.is_alive(holder)) {
            notes.push(format!("{} is left out: its owner has ended", record.label()));
        } else if thread.is_some_and(|thread| thread.closed) {
            notes.push(format!("{} is left out: its thread is closed", record.label()));
        } else {
            ids.push(record.id);
        }
    }
    Ok(ids)
}

fn missing_variables(old: &Terminal, names: &[OsText]) -> Error {
    let listed = names.iter().map(OsText::to_string).collect::<Vec<_>>().join(", ");
    let flags = names.iter().map(|name| format!("--env {}=VALUE", name.quoted())).collect::<Vec<_>>().join(" ");
    let message =
        format!("{} was started with --env for {listed}, which termd no longer has; nothing was changed", old.label());
    Error::new(ErrorReason::Refused, message).hint(format!("give {flags}, or do without by --fresh-env"))
}
