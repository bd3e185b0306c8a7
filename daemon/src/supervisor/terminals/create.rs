//! Creating an admitted terminal: record it, spawn its keeper, and hand that the command.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use termd_keeper::protocol::{Order, Program, Spec};
use termd_proto::v1::{ErrorReason, NoteKind};
use termd_proto::{Error, Result, THREAD_VARIABLES};

use super::start::Plan;
use super::{Terminals, port};
use crate::clock;
use crate::model::OsText;
use crate::model::ids::TerminalId;
use crate::model::inheritance::{self, Environment};
use crate::model::options::fill_port;
use crate::model::pause::{Pause, Scope};
use crate::model::terminal::{Containment, Terminal};
use crate::model::turn::{Note, Turn};
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;
use crate::supervisor::Settings;
use crate::supervisor::state::{Change, Handle, State, folder_of};

/// A full turn still notes each start, or an interrupt would not know of it, but with this much of the command.
const SHORT_NOTE: usize = 200;

impl Terminals {
    pub(super) fn create(&'static self, plan: &Plan, held: bool) -> Result<Arc<Handle>> {
        let settings = self.state.settings();
        let mut record = Terminal { id: self.state.read().unused_id()?, ..plan.record.clone() };
        if record.options.auto_port {
            record.assigned_port = Some(port::choose(&self.state.read(), &record, plan.replaces())?);
        }
        let (folder, cgroup) = (folder_of(&record.id), settings.cgroup_for(&record.id));
        record.cgroup = cgroup.as_ref().map(|cgroup| cgroup.0.clone().into());
        let mut orders = vec![Order::Prepare(spec(settings, &record, plan))];
        orders.extend(plan.inheritance.limits.clone().map(Order::Limit));
        orders.extend((!held).then_some(Order::Go));

        // A keeper whose daemon dies before it is given its command just exits, so the commit can follow the spawn.
        let created = self.state.update(|change| {
            join_thread(change, &mut record, plan)?;
            if let Some(old) = plan.replaces() {
                record.predecessor = change.live(old).map(|_| old.clone());
                succeed(change, old, &record.id)?;
            }
            std::fs::create_dir_all(&folder)
                .and_then(|()| cgroup.iter().try_for_each(Cgroup::create))
                .map_err(system_failure)?;
            let (link, keeper) =
                Link::spawn(&settings.keeper, &settings.paths.home, &folder).map_err(system_failure)?;
            let handle = change.add_terminal(record, Some(link))?;
            change.transient_mut(handle.id()).into_iter().for_each(|transient| transient.launched = !held);
            Ok((handle, keeper))
        });
        let (handle, keeper) = created.inspect_err(|_| {
            let _ = std::fs::remove_dir_all(&folder);
            cgroup.iter().for_each(Cgroup::remove);
        })?;
        if plan.expects_window {
            handle.expect_window();
        }
        handle.tell(&orders);
        // The command may call in before its keeper has reported, and must be known as this terminal's even then.
        handle.set_keeper(keeper);
        self.originals.lock().insert(handle.id(), &plan.inheritance);
        tracing::debug!(terminal = %handle.id(), held, "accepted");
        self.follow(&handle);
        Ok(handle)
    }
}

/// Creates the terminal's thread if it is new, and notes the start in the turns of which it is an effect.
fn join_thread(change: &mut Change<'_>, record: &mut Terminal, plan: &Plan) -> Result<()> {
    if let Some(thread) = &record.thread {
        change.ensure_thread(thread, &record.workspace, plan.parent.as_ref())?;
        record.turn = change.store().open_turn(thread)?.map(|turn| turn.id);
    }
    for turn in turns_affected(change, plan)? {
        let mut text = record.command_line();
        if !change.has_room_for_note(&turn, text.len())? {
            text.truncate(text.floor_char_boundary(SHORT_NOTE));
        }
        change.add_note(
            &turn,
            &Note { terminal: Some(record.id.clone()), ..Note::new(NoteKind::Terminal, text, clock::now()) },
        )?;
    }
    Ok(())
}

/// Passes a terminal's name and pauses on to its successor.
fn succeed(change: &mut Change<'_>, old: &TerminalId, new: &TerminalId) -> Result<()> {
    // If it is still live, only spared processes are left of it.
    if let Some(record) = change.record_mut(old) {
        record.name = None;
    }
    for pause in change.pauses().to_vec() {
        if let Scope::Terminals(ids) = &pause.scope
            && ids.contains(old)
        {
            let scope = Scope::Terminals(ids.iter().chain([new]).cloned().collect());
            change.put_pause(Pause { scope, ..Pause::clone(&pause) })?;
        }
    }
    Ok(())
}

/// The open turns of which a start is an effect: that of the terminal's thread, and that of the caller's.
pub(super) fn turns_affected(state: &State, plan: &Plan) -> Result<Vec<Turn>> {
    let threads = plan.record.thread.iter().chain(&plan.parent);
    threads.filter_map(|thread| state.store().open_turn(thread).transpose()).collect()
}

fn spec(settings: &Settings, record: &Terminal, plan: &Plan) -> Spec {
    let environment = environment(settings, record, plan.inheritance.environment.clone());
    let mut program = Program { environment: inheritance::entries(&environment).collect(), ..plan.program.clone() };
    if let Some(port) = record.assigned_port {
        program.arguments.iter_mut().for_each(|word| *word = fill_port(word, port));
    }
    let (width, height) = record.pixels.map_or((0, 0), |pixels| pixels.at(record.size));
    Spec {
        program,
        pixels: (width.into(), height.into()),
        cwd: record.cwd.0.clone(),
        cgroup: record.cgroup.clone().unwrap_or_default().0,
        umask: plan.inheritance.umask.into(),
        open_files: plan.inheritance.open_files,
        cols: record.size.cols.into(),
        rows: record.size.rows.into(),
        log_limit: settings.config.log_limit,
        subreaper: record.containment != Containment::Scan,
        reruns: record.options.rerun.is_some(),
        pipes: record.options.pipe.then(|| plan.streams_socket.clone().unwrap_or_default().0),
    }
}

/// The caller's environment, changed so that whatever the command starts has the same owner and instance.
fn environment(settings: &Settings, record: &Terminal, mut environment: Environment) -> Environment {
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
    environment.extend(record.assigned_port.map(|port| ("PORT".into(), port.to_string().as_str().into())));
    environment.remove(&"TERMD_SOCKET".into());
    for (name, path) in settings.paths.variables() {
        environment.insert(name.into(), PathBuf::from(path).into());
    }
    if !record.options.pipe {
        environment.entry("TERM".into()).or_insert("xterm-256color".into());
    }
    environment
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
