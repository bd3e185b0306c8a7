//! What a window does to a terminal besides typing: resizing it, and signalling its foreground.

use termd_proto::{Error, Result};

use super::{Frame, Streams};
use crate::model::terminal::Size;
use crate::model::window::Pixels;
use crate::output::log::checkpoints::Checkpoints;
use crate::process::{self, signals};
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::blocking;

impl Streams {
    pub async fn resize(&self, caller: &Caller, terminal: &str, size: Size) -> Result<Frame> {
        let handle = self.naming.handle(caller, terminal, Access::Change).await?;
        self.set_size(&handle, size, None)?;
        Ok(self.frame(&handle, None).await)
    }

    /// Without `pixels`, its cells stay as large as they were.
    pub(super) fn set_size(&self, handle: &Handle, size: Size, pixels: Option<Pixels>) -> Result<()> {
        let (pty, old) = (handle.pty()?, handle.now().size);
        let old_pixels = self.state.read().live(handle.id()).and_then(|live| live.record().pixels);
        let pixels = pixels.or(old_pixels);
        if (size, pixels) == (old, old_pixels) {
            return Ok(());
        } else if size != old {
            // Recorded first, so that whatever the program draws in reply is replayed at the new size.
            Checkpoints::update(handle.folder(), |checkpoints| checkpoints.resize(handle.log_end(), old, size));
        }
        pty.resize(size, pixels).map_err(|error| Error::failed(format!("cannot resize {}: {error}", handle.id())))?;
        self.state.record(|change| {
            change.record_mut(handle.id()).into_iter().for_each(|record| (record.size, record.pixels) = (size, pixels));
        });
        Ok(())
    }

    pub async fn signal(&self, caller: &Caller, terminal: &str, signal: i32) -> Result<()> {
        self.signal_foreground(&*self.naming.handle(caller, terminal, Access::Change).await?, signal).await
    }

    pub(super) async fn signal_foreground(&self, handle: &Handle, signal: i32) -> Result<()> {
        handle.check_is_not_adopted().and(handle.check_is_unpaused())?;
        let command = self.state.read().record(handle.id())?.started.map(|started| started.pid);
        let (foreground, group) = (handle.foreground(command)?, handle.group().clone());
        // A suspended command may have lost the foreground to a job of its own, and CONT is for it too.
        let suspended = self
            .state
            .read()
            .live(handle.id())
            .filter(|live| live.transient().suspended && signal == libc::SIGCONT)
            .and_then(|live| live.record().started);
        // Each member is signalled by its identity: the group's number alone could be a stranger's by now.
        let results: Vec<_> = blocking(move || {
            let mut members = group.lock().list().members;
            members.retain(|member| {
                Some(member.group) == foreground || suspended.is_some_and(|command| command.pid == member.group)
            });
            members.iter().rev().map(|member| process::signal(member.id, signal)).collect()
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
