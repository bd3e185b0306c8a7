//! Keeping the file by which a hook that gets no answer from the daemon knows whether its thread is paused.

use std::io::ErrorKind;

use termd_core::Holder;
use termd_core::pause::{Pause, Scope};
use termd_core::thread::Thread;
use termd_proto::pause_marker::{MarkedPause, PauseMarker};
use termd_proto::{Error, Result};

use super::State;

impl State {
    pub(super) fn write_pause_marker(&self) -> Result<()> {
        let (path, marker) = (self.settings.paths.pause_marker(), self.pause_marker()?);
        let written = if marker.pauses.is_empty() {
            std::fs::remove_file(&path)
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
        } else {
            let draft = path.with_extension("new");
            std::fs::write(&draft, serde_json::to_vec(&marker).unwrap_or_default())
                .and_then(|()| std::fs::rename(draft, &path))
        };
        written.map_err(|error| {
            Error::failed(format!("cannot write {}: {error}; nothing was changed", path.display()))
                .hint("check the free space there")
        })
    }

    fn pause_marker(&self) -> Result<PauseMarker> {
        if self.pauses.is_empty() {
            return Ok(PauseMarker::default());
        }
        let known = self.store.threads_among(&self.agents.iter().flat_map(|agent| agent.threads.clone()).collect())?;
        let mut pauses = self.pauses.iter().map(|pause| self.mark(pause, &known)).collect::<Result<Vec<_>>>()?;
        pauses.retain(|pause| !pause.threads.is_empty() || !pause.folders.is_empty());
        Ok(PauseMarker { pauses, known_threads: known.into_iter().map(|thread| thread.id.0).collect() })
    }

    fn mark(&self, pause: &Pause, known: &[Thread]) -> Result<MarkedPause> {
        let mut marked = MarkedPause {
            expires_at: pause.expires_at.map(|at| at.0),
            owner_pid: if let Some(Holder::Process(owner)) = pause.holder { Some(owner.pid) } else { None },
            ..MarkedPause::default()
        };
        for thread in known {
            marked.threads.extend(pause.covers(&self.thread_place(thread)?).then(|| thread.id.0.clone()));
        }
        match &pause.scope {
            Scope::Terminals(_) => {}
            Scope::Thread { id, .. } => {
                let descendants = self.threads_in(&pause.scope).unwrap_or_default().into_iter().skip(1);
                marked.threads.extend(descendants.map(|it| it.id.0).chain([id.0.clone()]));
            }
            scope => {
                marked.folders =
                    self.workspaces_of(scope).iter().map(|it| it.map_or("/".into(), |it| it.lossy().into())).collect()
            }
        }
        Ok(marked)
    }
}
