//! Looking at the daemon, ending it and replacing it, whichever release it is.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
use termd_proto::v1::{GetStatusRequest, GetStatusResponse, ShutdownRequest, ShutdownResponse};
use termd_proto::{Connection, Error};

use super::{Client, Retry};
use crate::{Result, call, launch};

/// How long a daemon gets to report its status, or to release its lock.
const TIMEOUT: Duration = Duration::from_secs(20);
/// A daemon that is just dying still accepts a connection.
const ATTEMPTS: usize = 5;

/// A daemon that has answered, and the connection that leads to this one and to no successor.
pub(super) struct Running {
    pub connection: Connection,
    pub status: GetStatusResponse,
}

impl Client {
    /// The status of the daemon, if one runs.
    pub async fn daemon_status(&self) -> Result<Option<GetStatusResponse>> {
        Ok(self.find_daemon().await?.map(|daemon| daemon.status))
    }

    /// Ends the daemon, if one runs, and returns once it has let go of the lock.
    pub async fn shut_down_daemon(&self, stop_terminals: bool) -> Result<Option<ShutdownResponse>> {
        let Some(daemon) = self.find_daemon().await? else { return Ok(None) };
        self.shut_down(&daemon, stop_terminals).await.map(Some)
    }

    /// Puts a daemon that this process starts in the place of any that runs. What could keep it from starting is checked first.
    pub async fn restart_daemon(&self) -> Result<()> {
        launch::check(&self.paths).await?;
        let Some(old) = self.find_daemon().await? else { return self.connect().await.map(drop) };
        let elsewhere =
            (!self.is_local(&old)).then_some("the daemon runs on another machine, or outside this container");
        if let Some(obstacle) = launch::obstacle().or(elsewhere) {
            let error = Error::refused(format!("{obstacle}, so no other could be started; nothing was changed"));
            Err(error.hint("run this in an ordinary shell where the daemon runs"))?;
        }
        self.shut_down(&old, false).await?;
        self.start_daemon().await.map(drop)
    }

    /// Whether something relays the socket, as ssh does, so that the daemon may be on another machine.
    pub async fn is_forwarded(&self) -> Result<bool> {
        let connection = self.connect().await?;
        if self.paths.has_own_socket() && self.paths.is_locked() {
            return Ok(false);
        }
        let status = call!(self, Repeat, daemon.get_status(GetStatusRequest {}))?;
        Ok(match self.cached_connection().as_ref().unwrap_or(&connection).server_pid().filter(|&pid| pid > 0) {
            Some(listener) => listener != status.pid as i32,
            None => !(self.paths.is_locked() && same_folder(&self.paths.home, Path::new(&status.home))),
        })
    }

    pub(super) async fn find_daemon(&self) -> Result<Option<Running>> {
        let client = self.of_any_version();
        let silent = |_| {
            Error::failed("the daemon does not answer")
                .hint("it may be suspended or overloaded; terminals do not depend on it")
        };
        for _ in 0..ATTEMPTS {
            let Some(connection) = client.running().await? else { break };
            let reply = tokio::time::timeout(TIMEOUT, connection.daemon().get_status(GetStatusRequest {})).await;
            match reply.map_err(silent)? {
                Ok(status) => return Ok(Some(Running { connection, status: status.into_inner() })),
                Err(status) => client.recover(status, Retry::Repeat).await?,
            }
        }
        Ok(None)
    }

    pub(super) async fn shut_down(&self, daemon: &Running, stop_terminals: bool) -> Result<ShutdownResponse> {
        self.disconnect();
        let reply = daemon.connection.daemon().shutdown(ShutdownRequest { stop_terminals }).await;
        let reply = reply.map_err(|status| super::failure_of(&status))?.into_inner();
        let (began, pid) = (Instant::now(), daemon.status.pid);
        // Another client may have started a successor already, which then has the lock.
        let lives = || Pid::from_raw(pid as i32).is_some_and(|pid| test_kill_process(pid).is_ok());
        while self.paths.is_locked() && lives() {
            if began.elapsed() > TIMEOUT {
                Err(
                    Error::failed(format!("the daemon, pid {pid}, has not ended")).hint("killing it harms no terminal")
                )?;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(reply)
    }

    /// Whether a daemon that this process starts would take that one's place. Behind a forwarded socket the listener is
    /// not the daemon, and from another pid namespace the daemon has another pid, or none.
    pub(super) fn is_local(&self, daemon: &Running) -> bool {
        daemon.connection.server_pid() == Some(daemon.status.pid as i32)
            && same_folder(&self.paths.home, Path::new(&daemon.status.home))
    }
}

fn same_folder(one: &Path, other: &Path) -> bool {
    one == other || matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
