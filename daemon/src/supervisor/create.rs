//! Creating an admitted terminal: record it, spawn its keeper, and hand that the command.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use termd_keeper::protocol::{Order, Program, Spec};
use termd_proto::v1::{self, ErrorReason, NoteKind};
use termd_proto::{Error, Result, THREAD_VARIABLES};

use super::live::{self, Handle, Live};
use super::start::Plan;
use super::{State, Supervisor, workspace};
use crate::model::OsText;
use crate::model::ids::{TerminalId, TurnId};
use crate::model::pause::{Pause, Scope};
use crate::model::terminal::{Containment, Terminal};
use crate::model::turn::Note;
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;

impl Supervisor {
    pub(super) fn create(&'static self, state: &mut State, plan: &Plan, held: bool) -> Result<Arc<Handle>> {
        let mut record = plan.record.clone();
        while state.store.terminal(&record.id)?.is_some() {
            record.id = TerminalId::random();
        }
        record.sequence = state.last_sequence + 1;
        let cgroup = self.settings.cgroup_for(&record.id);
        record.cgroup = cgroup.as_ref().map(|cgroup| cgroup.0.clone().into());
        let inherit = |pause: &Pause| match (&pause.scope, plan.replaces()) {
            (Scope::Terminals(ids), Some(old)) if ids.contains(old) => Some(Pause {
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
            for turn in state.turns_affected(plan)? {
                state.store.add_note(turn, &note)?;
            }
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
            if let Some(cgroup) = &cgroup {
                cgroup.remove();
            }
        })?;
        let mut orders = vec![Order::Prepare(self.spec(&record, plan))];
        orders.extend(plan.limits.clone().map(Order::Limit));
        if !held {
            orders.push(Order::Go);
        }
        link.send(&orders);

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
        let environment = self.environment(record, plan.inheritance.environment.clone());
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

    /// The caller's environment, changed so that whatever the command starts has the same owner and instance.
    fn environment(&self, record: &Terminal, mut environment: BTreeMap<OsText, OsText>) -> BTreeMap<OsText, OsText> {
        let thread = record.thread.as_ref().map(|thread| OsText::from(thread.0.as_str()));
        for name in THREAD_VARIABLES.map(OsText::from) {
            if environment.get(&name) != thread.as_ref() {
                environment.remove(&name);
            }
        }
        if let Some(thread) = thread {
            environment.insert("TERMD_THREAD".into(), thread);
        }
        environment.insert("TERMD_TERMINAL".into(), record.id.0.as_str().into());
        environment.insert("TERMD_WORKSPACE".into(), record.workspace.clone());
        environment.remove(&"TERMD_SOCKET".into());
        for (name, path) in self.settings.paths.variables() {
            environment.insert(name.into(), PathBuf::from(path).into());
        }
        environment.entry("TERM".into()).or_insert("xterm-256color".into());
        if let Some(pwd) = environment.get_mut(&"PWD".into()).filter(|pwd| workspace::canonical(pwd) != record.cwd) {
            *pwd = record.cwd.clone();
        }
        environment
    }
}

impl State {
    /// The open turns of which a start is an effect: that of the terminal's thread, and that of the caller's.
    pub(super) fn turns_affected(&self, plan: &Plan) -> Result<Vec<TurnId>> {
        let threads = plan.record.thread.iter().chain(&plan.parent);
        threads.filter_map(|thread| self.store.open_turn(thread).transpose()).map(|turn| Ok(turn?.id)).collect()
    }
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
