//! Replacing a daemon that is older than this client. No terminal notices.

use termd_proto::version::is_older;
use termd_proto::{Error, VERSION};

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
