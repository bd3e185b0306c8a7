//! Restarting: new terminals with all that the old ones were given. Whatever can fail is checked before the stop.

use termd_core::OsText;
use termd_core::filter::Filter;
use termd_core::ids::{self, TerminalId};
use termd_core::options::{Options, Readiness};
use termd_core::pause::Scope;
use termd_core::terminal::{EndReason, Life, Spec, Terminal, Timeout};
use termd_core::views::TerminalView;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Lifecycle;
use super::start::{Plan, Predecessor, follow_links};
use crate::process::inheritance::{EnvironmentSource, Renewal};
use crate::process::{self, confinement, program};
use crate::store::Subject;
use crate::supervisor::checkouts::workspace;
use crate::supervisor::naming::{Access, Caller, Located, ScopeName};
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
    pub can_replace_daemon: bool,
}

#[derive(Default)]
pub struct Restarted {
    pub terminals: Vec<TerminalView>,
    /// What the caller runs in, which a wide scope leaves alone.
    pub skipped: Vec<TerminalId>,
    pub notes: Vec<String>,
}

impl Lifecycle {
    pub async fn restart(&'static self, caller: Caller, mut order: RestartOrder) -> Result<Restarted> {
        let caller = self.naming.locate(&caller).await;
        let request = order.request_id.take().unwrap_or_else(|| ids::random("r-", 12));
        let mut restarted = Restarted::default();
        let (scope, old) = self.choose(&caller, &order, &request, &mut restarted).await?;
        if order.can_replace_daemon
            && !old.is_empty()
            && old.iter().all(|id| self.state.read().live(id).is_some())
            && let Some(excess) = confinement::beyond(caller.pid).filter(|excess| excess.is_curable)
        {
            return Err(Error::new(ErrorReason::Confined, excess.description));
        }
        // The caller's variables were not meant for every terminal of a project, or of all projects.
        if order.renewal.source == EnvironmentSource::Both && !matches!(scope, Scope::Terminals(_)) {
            order.renewal.source = EnvironmentSource::Original;
            restarted
                .notes
                .push("--update-env is only for terminals that you name, so each keeps its environment".into());
        }
        order.renewal.caller.limits = process::limits::of(caller.pid);

        let (mut plans, mut done, mut failure) = (Vec::new(), Vec::new(), None::<Error>);
        let old_count = old.len();
        for id in &old {
            let request = if old_count == 1 && !order.lost { request.clone() } else { format!("{request}/{id}") };
            let successor = self.state.read().store().terminal_of_request(&request)?;
            match successor {
                Some(successor) => done.push(successor),
                None => match self.plan_restart(&caller, id, &order, request, &mut restarted.notes).await {
                    Ok(plan) => plans.push(plan),
                    // These are down already, so one that cannot start is no reason to leave the others so.
                    Err(error) if order.lost => failure = Some(self.add_failure(failure, id, error)),
                    Err(error) => return Err(error),
                },
            }
        }
        if !order.lost
            && let Some(stopping) = self.stop_for_restart(&caller, scope, &mut plans, request)?
        {
            stopping.outcomes().await;
        }

        // The old ones have gone, so one start that fails must not keep the others down.
        for mut plan in plans {
            match self.carry_out(&mut plan).await {
                Ok(terminal) => done.push(terminal.record.id.clone()),
                Err(error) if old_count == 1 => return Err(error),
                Err(error) => failure = plan.replaces().map(|id| self.add_failure(failure, id, error)),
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

    /// One error for all the terminals that were not restarted, each on a line with its name.
    fn add_failure(&self, earlier: Option<Error>, id: &TerminalId, error: Error) -> Error {
        let label = self.state.read().record(id).map_or(id.0.clone(), |record| record.label());
        let line = format!("{label}: {}", error.message);
        match earlier {
            Some(first) => Error { message: format!("{}\n{line}", first.message), ..first },
            None => Error { message: line, ..error },
        }
    }

    /// The scope, and the terminals in it that are to be restarted.
    async fn choose(
        &self,
        caller: &Located,
        order: &RestartOrder,
        request: &str,
        restarted: &mut Restarted,
    ) -> Result<(Scope, Vec<TerminalId>)> {
        // A repeated request means the terminals that the first one did, and not their successors.
        let first_attempt = self.state.read().store().last_audit_record(&Subject::request(request))?;
        if let Some(entry) = first_attempt {
            let mut ids = entry.terminals;
            ids.retain(|id| self.state.read().record(id).is_ok_and(|record| record.abilities().has_keeper()));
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
            Some(name) => self.naming.scope_to_filter(caller, name, &order.filter, Access::Change).await?,
            None => {
                let nowhere = || Error::invalid("the caller has no cwd").hint("give a scope");
                Scope::Workspace(self.naming.workspace_of(caller).await?.ok_or_else(nowhere)?)
            }
        };
        let state = self.state.read();
        if order.lost {
            return lost(&state, &scope, &order.filter, &mut restarted.notes).map(|ids| (scope, ids));
        }
        let (mut ids, skipped) = state.targets(&scope, &caller.ancestry)?;
        let is_chosen = |it: &Terminal| {
            !it.is_ending()
                && !it.was_stopped()
                && it.abilities().has_keeper()
                && it.kind.is_command()
                && state.matches(&order.filter, it)
        };
        ids.retain(|id| state.live(id).is_some_and(|live| is_chosen(live.record())));
        restarted.skipped = skipped;
        Ok((scope, ids))
    }

    async fn plan_restart(
        &self,
        caller: &Located,
        id: &TerminalId,
        order: &RestartOrder,
        request: String,
        notes: &mut Vec<String>,
    ) -> Result<Plan> {
        let (old, handle) = {
            let state = self.state.read();
            (Spec::clone(&*state.record(id)?), state.handle(id)?)
        };
        handle.check_has_keeper().and(old.kind.check_restartable(id))?;
        let wants_original = order.renewal.source != EnvironmentSource::Caller;
        let original = if wants_original { self.kept.original(&handle).await? } else { None };
        if wants_original && original.is_none() {
            notes.push(format!("the environment of {} is no longer known, so yours stands in", old.label()));
        }
        let (inheritance, pinned) =
            order.renewal.apply(original, &old.options.pinned).map_err(|names| missing_variables(&old, &names))?;
        let cwd = order.cwd.as_ref().map_or(Ok(old.path_to_cwd().clone()), |cwd| caller.absolute(cwd))?;
        let through_pwd = order.cwd.as_ref().and_then(|cwd| order.renewal.caller.through_pwd(Some(cwd)));
        let last_cwd = order.cwd.is_none().then_some(old.cwd);
        let readiness = old.options.readiness.clone().overridden_by(&order.readiness);
        let record = Spec {
            name: old.name,
            labels: old.labels,
            thread: old.thread,
            for_agent: old.for_agent,
            holder: old.holder,
            request_id: Some(request),
            size: old.size,
            timeout: old.timeout.map(|old| Timeout::new(old.total)),
            options: Options { pinned, readiness, ..old.options },
            assigned_port: old.assigned_port,
            ..self.blank_spec(old.command, cwd, old.workspace)
        };
        let locate = move |record: &mut Spec| {
            let hint = format!("`mkdir -p {}` makes it, or give another with --cwd", record.cwd.quoted());
            program::check_cwd(&record.cwd).map_err(|error| error.hint(hint))?;
            let (cwd, linked) = follow_links(&record.cwd, through_pwd);
            if last_cwd.is_none() && !record.workspace.path().exists() {
                record.workspace = workspace::of(&cwd, None);
            }
            (record.cwd, record.linked_cwd) = (last_cwd.unwrap_or(cwd.clone()), linked);
            record.move_to(cwd);
            Ok(())
        };
        let mut plan = self.plan(record, inheritance, locate).await?;
        plan.actor = caller.actor();
        plan.predecessor = Some(Predecessor { id: id.clone(), restarted: true, awaited: None });
        Ok(plan)
    }
}

/// The newest terminal of each name in the scope, where that is lost and can be started again.
fn lost(state: &State, scope: &Scope, filter: &Filter, notes: &mut Vec<String>) -> Result<Vec<TerminalId>> {
    let mut ids = Vec::new();
    for record in state.store().newest_of_each_name()? {
        if !matches!(record.life(), Life::Ended { reason: EndReason::Lost, .. })
            || !record.kind.is_command()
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
            ids.push(record.id.clone());
        }
    }
    Ok(ids)
}

fn missing_variables(old: &Spec, names: &[OsText]) -> Error {
    let listed = names.iter().map(OsText::to_string).collect::<Vec<_>>().join(", ");
    let flags = names.iter().map(|name| format!("--env {}=VALUE", name.quoted())).collect::<Vec<_>>().join(" ");
    let message =
        format!("{} was started with --env for {listed}, which termd no longer has; nothing was changed", old.label());
    Error::new(ErrorReason::Refused, message).hint(format!("give {flags}, or do without by --fresh-env"))
}
