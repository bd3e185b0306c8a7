//! Starting a keeper, and handing it its command.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use termd_core::ids::TerminalId;
use termd_core::options::fill_port;
use termd_core::terminal::{Containment, Spec, Terminal};
use termd_core::{Identity, OsText};
use termd_keeper::protocol::{self, Order, Program};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Kept;
use crate::process::inheritance::{self, Environment, Inheritance};
use crate::process::keeper::Link;
use crate::process::key_agent;
use crate::process::members::Cgroup;
use crate::supervisor::Settings;
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::tasks::blocking;

/// All that a keeper needs besides the terminal's record. None of it is stored.
pub struct Launch {
    pub program: Program,
    pub inheritance: Inheritance,
    /// Whether a window is about to attach.
    pub expects_window: bool,
    /// Where the caller lends its standard streams, or its tab.
    pub streams_socket: Option<OsText>,
}

/// A keeper that has no command yet. It exits if it is dropped, or if the daemon dies.
pub struct NewKeeper {
    pub id: TerminalId,
    link: Link,
    process: Option<Identity>,
    folders: Folders,
}

/// A new terminal's folder and cgroup, which are removed again unless they are taken.
struct Folders {
    own: Option<PathBuf>,
    cgroup: Option<Cgroup>,
}

impl Drop for Folders {
    fn drop(&mut self) {
        if let Some(folder) = &self.own {
            let _ = std::fs::remove_dir_all(folder);
            self.cgroup.iter().for_each(Cgroup::remove);
        }
    }
}

impl Kept {
    pub async fn new_keeper(&'static self) -> Result<NewKeeper> {
        let _turn = self.starting.lock().await;
        let (id, settings) = (self.state.read().unused_id()?, self.state.settings());
        let start = move || {
            let folder = settings.folder_of(&id);
            std::fs::create_dir_all(&folder)?;
            let folders = Folders { own: Some(folder.clone()), cgroup: settings.cgroup_for(&id) };
            folders.cgroup.iter().try_for_each(Cgroup::create)?;
            let (link, pid) = settings.processes.start_keeper(&settings.keeper, &settings.paths.home, &folder)?;
            Ok(NewKeeper { id, link, process: settings.processes.inspect(pid).map(|keeper| keeper.id), folders })
        };
        blocking(start).await.map_err(system_failure)
    }

    /// Records a terminal, in one change with what `admit` does, and only then gives its keeper the command.
    pub fn launch(
        &'static self,
        keeper: NewKeeper,
        spec: Spec,
        launch: &Launch,
        held: bool,
        admit: impl FnOnce(&mut Change<'_>, &mut Spec) -> Result<()>,
    ) -> Result<Arc<Handle>> {
        let NewKeeper { id, link, process, mut folders } = keeper;
        let mut spec = Spec { id, cgroup: folders.cgroup.clone().map(|cgroup| cgroup.0.into()), ..spec };
        let mut orders = vec![Order::Prepare(keeper_spec(self.state.settings(), &spec, launch))];
        orders.extend(launch.inheritance.limits.clone().map(Order::Limit));
        orders.extend((!held).then_some(Order::Go));
        let handle = self.state.update(|change| {
            admit(change, &mut spec)?;
            spec.sequence = change.next_sequence()?;
            let parts = self.parts(&spec, Some(link));
            let handle = change.add_terminal(Terminal::held(spec), parts)?;
            if let Some(transient) = change.transient_mut(handle.id()) {
                transient.launched = !held;
            }
            Ok(handle)
        })?;
        folders.own = None;
        handle.expect_window(launch.expects_window);
        // The command may call in before its keeper has reported, and must be known as this terminal's even then.
        handle.set_keeper_process(process);
        handle.tell(&orders);
        self.originals.lock().insert(handle.id(), &launch.inheritance);
        tracing::debug!(terminal = %handle.id(), held, "accepted");
        self.follow(&handle);
        Ok(handle)
    }
}

fn keeper_spec(settings: &Settings, record: &Spec, launch: &Launch) -> protocol::Spec {
    let environment = environment(settings, record, launch.inheritance.environment.clone());
    let mut program = Program { environment: inheritance::entries(&environment).collect(), ..launch.program.clone() };
    if let Some(port) = record.assigned_port {
        program.arguments.iter_mut().for_each(|word| *word = fill_port(word, port));
    }
    let (width, height) = record.pixels.map_or((0, 0), |pixels| pixels.at(record.size));
    protocol::Spec {
        program,
        pixels: (width.into(), height.into()),
        cwd: record.path_to_cwd().0.clone(),
        cgroup: record.cgroup.clone().unwrap_or_default().0,
        umask: launch.inheritance.umask.into(),
        open_files: launch.inheritance.open_files,
        cols: record.size.cols.into(),
        rows: record.size.rows.into(),
        log_limit: settings.config.log_limit,
        subreaper: record.containment != Containment::Scan,
        reruns: record.options.rerun.is_some(),
        tab: record.tab.and(launch.streams_socket.clone()).unwrap_or_default().0,
        pipes: record.options.pipe.then(|| launch.streams_socket.clone().unwrap_or_default().0),
    }
}

/// The caller's environment, changed so that whatever the command starts has the same owner and instance.
fn environment(settings: &Settings, record: &Spec, mut environment: Environment) -> Environment {
    let thread = record.thread.as_ref().map(|thread| OsText::from(thread.0.as_str()));
    for name in termd_agents::thread_variables().map(OsText::from) {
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
    // An editor sees to that itself, and an agent gets no keys that it was not given.
    if !record.options.pipe
        && record.kind.is_command()
        && !record.for_agent
        && let Some(socket) = environment.get_mut(&key_agent::VARIABLE.into())
        && let Some(link) = key_agent::link(&settings.paths.home.join(settings.folder_of(&record.id)), socket.path())
    {
        *socket = link.into();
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
