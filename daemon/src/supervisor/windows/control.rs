//! What a window does to a terminal besides typing: resizing it, and signalling its foreground.

use termd_core::terminal::{Size, TerminalEvent};
use termd_core::window::Pixels;
use termd_output::log::checkpoints::Checkpoints;
use termd_proto::{Error, Result};

use super::{Frame, Windows};
use crate::process::signals;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;

impl Windows {
    pub async fn resize(&self, caller: &Caller, terminal: &str, size: Size) -> Result<Frame> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Change).await?;
        self.set_size(&handle, size, None)?;
        Ok(self.frame(&handle, None).await)
    }

    /// Without `pixels`, its cells stay as large as they were.
    pub(super) fn set_size(&self, handle: &Handle, size: Size, pixels: Option<Pixels>) -> Result<()> {
        let (pty, old) = (handle.master()?, handle.now().size);
        if self.state.read().live(handle.id()).is_some_and(|live| live.record().open_tab().is_some()) {
            return Err(
                Error::refused(format!("{} has the size of its editor's tab", handle.id())).hint("resize that tab")
            );
        }
        let old_pixels = self.state.read().live(handle.id()).and_then(|live| live.record().pixels);
        let pixels = pixels.or(old_pixels);
        if (size, pixels) == (old, old_pixels) {
            return Ok(());
        } else if size != old {
            // Recorded first, so that whatever the program draws in reply is replayed at the new size.
            Checkpoints::update(handle.folder(), |checkpoints| checkpoints.resize(handle.log_end(), old, size));
        }
        pty.resize(size, pixels).map_err(|error| Error::failed(format!("cannot resize {}: {error}", handle.id())))?;
        self.state.update_always(|change| change.apply(handle.id(), TerminalEvent::Resized(size, pixels)));
        Ok(())
    }

    pub async fn signal(&self, caller: &Caller, terminal: &str, signal: i32) -> Result<()> {
        self.signal_foreground(&*self.naming.handle(caller, terminal, Access::Change).await?, signal).await
    }

    pub(super) async fn signal_foreground(&self, handle: &Handle, signal: i32) -> Result<()> {
        handle.check_has_keeper().and(handle.check_is_unpaused())?;
        let command = self.state.read().record(handle.id())?.started().map(|started| started.pid);
        let (foreground, table) = (handle.foreground(command)?, self.state.processes());
        // A suspended command may have lost the foreground to a job of its own, and CONT is for it too.
        let suspended = self
            .state
            .read()
            .live(handle.id())
            .filter(|live| live.transient().suspended && signal == libc::SIGCONT)
            .and_then(|live| live.record().started());
        // Each member is signalled by its identity: the group's number alone could be a stranger's by now.
        let results: Vec<_> = handle
            .with_members(move |members| {
                let mut members = members.list().members;
                members.retain(|member| {
                    Some(member.group) == foreground || suspended.is_some_and(|command| command.pid == member.group)
                });
                members.iter().rev().map(|member| table.signal(member.id, signal)).collect()
            })
            .await;
        match results.iter().find_map(|result| result.as_ref().err()) {
            _ if results.iter().any(Result::is_ok) => Ok(()),
            Some(error) => {
                Err(Error::failed(format!("the foreground of {}: {}", handle.id(), signals::refusal(error))))
            }
            None => Err(Error::refused(format!("{} has no foreground process", handle.id()))
                .hint(format!("`termctl stop {}` reaches what lingers", handle.id()))),
        }
    }
}
