//! Replacing a daemon that is older than this client. No terminal notices.

use std::path::PathBuf;

use termd_proto::version::is_older;
use termd_proto::{Error, Paths, VERSION};

use super::Client;
use crate::{NO_DAEMON, Result, launch};

/// A daemon has been replaced.
pub struct Upgrade {
    pub from: String,
    pub to: String,
}

impl Client {
    /// Returns once the call that an older daemon has turned away is worth making again.
    pub(super) async fn upgrade(&self) -> Result<()> {
        self.disconnect();
        // Another client may have been quicker.
        let Some(old) = self.find_daemon().await?.filter(|it| is_older(&it.status.version, VERSION)) else {
            return Ok(());
        };
        let from = old.status.version.clone();
        let refusal = |obstacle: &str| {
            Error::refused(format!(
                "the daemon is {from} and termctl is {VERSION}, and {obstacle}; nothing was changed"
            ))
        };
        if !self.is_local(&old) {
            Err(refusal("it runs on another machine, or outside this sandbox or container")
                .hint("install this release where the daemon runs, and run `termctl daemon restart` there"))?;
        }
        if let Some(obstacle) = launch::obstacle() {
            Err(refusal(obstacle).hint("`termctl daemon restart` from an ordinary shell keeps every terminal"))?;
        }
        let (program, to) = launch::successor(&self.paths).await?;
        if is_older(&to, VERSION) {
            Err(refusal(&format!("{}, which would take its place, is {to}", program.display()))
                .hint("install termd and termctl together; if they have moved, run `termctl service install`"))?;
        }
        if !has_room_to_migrate(&self.paths) {
            let logs = self.paths.home.join("terminals/*/*.log");
            Err(refusal("the disk has no room to migrate its database")
                .hint(format!("free some space, for example by deleting {}", logs.display())))?;
        }
        // A configuration that the new daemon cannot read leaves the old one running.
        launch::check(&self.paths).await?;
        match self.shut_down(&old, false).await {
            Ok(_) => {}
            // Another client has ended it meanwhile, and tells the user.
            Err(failure) if failure.code == NO_DAEMON => return Ok(()),
            Err(failure) => return Err(failure),
        }
        self.start_daemon().await?;
        (self.on_upgrade)(&Upgrade { from, to });
        Ok(())
    }
}

/// A migration makes a copy of the database, and may write all of it to the journal.
fn has_room_to_migrate(paths: &Paths) -> bool {
    let size = |path: PathBuf| path.metadata().map_or(0, |file| file.len());
    let needed = 2 * (size(paths.database()) + size(paths.database().with_extension("db-wal")));
    rustix::fs::statvfs(&paths.home).ok().is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= needed)
}
