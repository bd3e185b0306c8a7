//! Reaching the daemon: starting it if need be, and carrying calls across its restarts. Nothing here prints.

mod access;
pub mod calls;
mod daemon;
mod failure;
pub mod launch;
mod lease;
mod macros;
mod own_thread;
pub mod service;
pub mod transient;
mod upgrade;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use termd_proto::{Connection, Error, Paths, v1};
use tonic::{Code, Response, Status, Streaming};

pub use failure::{Failure, INCOMPLETE, NO_DAEMON, Result, TIMED_OUT};
pub use lease::Lease;
pub use upgrade::Upgrade;

/// How long a daemon that has been started, or that holds the lock, gets to accept a connection.
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// A daemon that drops this many calls in a row, each at once, is not going to serve the next.
const MAX_QUICK_FAILURES: u32 = 20;

/// What to do when the daemon goes away in the middle of a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// Fail: doing it twice would be wrong.
    Never,
    Repeat,
    /// Repeat, but wait for a daemon that was stopped on purpose rather than start it again.
    AwaitDaemon,
}

pub struct Client {
    pub paths: Paths,
    pub caller: v1::Caller,
    connection: Mutex<Option<Connection>>,
    needs_this_release: bool,
    on_upgrade: fn(&Upgrade),
}

/// The string and byte forms of a path; one of them is empty.
pub fn text_or_bytes(path: impl Into<OsString>) -> (String, Vec<u8>) {
    path.into().into_string().map_or_else(|raw| (String::new(), raw.into_vec()), |text| (text, Vec::new()))
}

/// The failure of a call that is not repeated.
fn failure_of(status: &Status) -> Failure {
    if let Some(error) = Error::from_status(status) {
        return error.into();
    }
    let error = Error::failed(format!("the daemon went away during the call: {}", status.message()));
    Failure::with_code(error.hint("see whether it took effect before you repeat it"), NO_DAEMON)
}

/// An id by which the daemon knows a repeated request.
pub fn request_id() -> String {
    format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..))
}

impl Client {
    pub fn new(on_upgrade: fn(&Upgrade)) -> Result<Self> {
        let paths = Paths::from_env()?;
        termd_agents::use_folder(paths.profiles());
        // A folder that has been deleted still has its name in PWD.
        let cwd =
            std::env::current_dir().ok().or(std::env::var_os("PWD").map(Into::into)).filter(|cwd| cwd.is_absolute());
        let (cwd, cwd_bytes) = text_or_bytes(cwd.unwrap_or_default());
        let (workspace, workspace_bytes) = text_or_bytes(std::env::var_os("TERMD_WORKSPACE").unwrap_or_default());
        let caller = v1::Caller {
            cwd,
            workspace,
            thread_id: own_thread::find().unwrap_or_default(),
            cwd_bytes,
            workspace_bytes,
            only_own: false,
            for_agent: own_thread::is_agents(),
            for_model: false,
        };
        Ok(Self { paths, caller, connection: Mutex::default(), needs_this_release: true, on_upgrade })
    }

    /// A client of the same daemon that makes its calls for another caller.
    pub fn acting_as(&self, caller: v1::Caller) -> Self {
        Self { paths: self.paths.clone(), caller, connection: Mutex::new(self.cached_connection().clone()), ..*self }
    }

    /// A client that restarts no older daemon, for calls that every release understands alike.
    pub fn of_any_version(&self) -> Self {
        Self { connection: Mutex::default(), needs_this_release: false, ..self.acting_as(self.caller.clone()) }
    }

    pub fn who(&self) -> Option<v1::Caller> {
        Some(self.caller.clone())
    }

    pub fn thread(&self) -> Option<String> {
        Some(self.caller.thread_id.clone()).filter(|id| !id.is_empty())
    }

    fn cached_connection(&self) -> std::sync::MutexGuard<'_, Option<Connection>> {
        self.connection.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    async fn try_connect(&self) -> Result<Option<Connection>> {
        use ErrorKind::*;
        match Connection::open(&self.paths.socket).await {
            Ok(connection) => {
                let connection = if self.needs_this_release { connection } else { connection.to_any_version() };
                Ok(Some(self.cached_connection().insert(connection).clone()))
            }
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | WouldBlock) => {
                self.check_socket_owner().map(|()| None)
            }
            Err(error) => Err(access::cannot_connect(&self.paths.socket, &error).into()),
        }
    }

    /// A daemon hangs up on another user without a word. This is checked only after a failure, because a proxy's
    /// socket may belong to anybody and still work.
    fn check_socket_owner(&self) -> Result<()> {
        access::check_owner(&self.paths.socket).map_err(|error| Failure::with_code(error, NO_DAEMON))
    }

    /// Connects to a daemon that runs or is starting, and starts none.
    pub async fn running(&self) -> Result<Option<Connection>> {
        let began = Instant::now();
        loop {
            match self.try_connect().await? {
                None if self.paths.is_locked() => self.sleep_before_retry(began).await?,
                found => return Ok(found),
            }
        }
    }

    async fn sleep_before_retry(&self, began: Instant) -> Result<()> {
        access::check_owner(&self.paths.home).map_err(|error| Failure::with_code(error, NO_DAEMON))?;
        if began.elapsed() > START_TIMEOUT {
            let error = Error::failed(format!("no daemon answers on {}", self.paths.socket.display()));
            return Err(Failure::with_code(error.hint(format!("see {}", self.paths.log().display())), NO_DAEMON));
        }
        tokio::time::sleep((began.elapsed() / 10).min(Duration::from_millis(100))).await;
        Ok(())
    }

    pub async fn connect(&self) -> Result<Connection> {
        self.connect_or_start(false).await
    }

    /// As `connect`, but a daemon is started even on a socket that this state folder has never served.
    pub async fn start_daemon(&self) -> Result<Connection> {
        self.connect_or_start(true).await
    }

    async fn connect_or_start(&self, takes_new_socket: bool) -> Result<Connection> {
        if let Some(connection) = self.cached_connection().clone() {
            return Ok(connection);
        }
        let (began, mut launched) = (Instant::now(), None::<Instant>);
        loop {
            if let Some(connection) = self.try_connect().await? {
                return Ok(connection);
            }
            // One that was started can die before it is reached.
            if launched.is_none_or(|at| at.elapsed() > Duration::from_millis(500) && !self.paths.is_locked()) {
                access::check_owner(&self.paths.home)?;
                launch::start(&self.paths, takes_new_socket).await?;
                launched = Some(Instant::now());
            } else {
                self.sleep_before_retry(began).await?;
            }
        }
    }

    pub fn disconnect(&self) {
        self.cached_connection().take();
    }

    /// Turns a failed call or stream into its error, or returns once it is worth another try.
    pub async fn recover(&self, status: Status, retry: Retry) -> Result<()> {
        if let Some(error) = Error::from_status(&status) {
            return Err(error.into());
        }
        match status.code() {
            // The daemon has done nothing, so any call can be made again.
            Code::Unimplemented if self.needs_this_release => return Box::pin(self.upgrade()).await,
            Code::Unimplemented => Err(Error::failed("the daemon does not know this call").hint("restart it"))?,
            Code::OutOfRange => Err(Error::invalid("the request is larger than the limit of 4 MiB").hint("send less"))?,
            _ => self.disconnect(),
        }
        self.check_socket_owner()?;
        if retry == Retry::Never {
            return Err(failure_of(&status));
        }
        // A daemon that is stopped removes its socket; one that crashes leaves it.
        let began = Instant::now();
        while retry == Retry::AwaitDaemon && !self.paths.socket.exists() && self.paths.home.exists() {
            tokio::time::sleep((began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_secs(1))).await;
        }
        if retry == Retry::AwaitDaemon && !self.paths.socket.exists() {
            return Err(Failure::with_code(Error::failed("the daemon and its state folder are gone"), NO_DAEMON));
        }
        Ok(())
    }

    pub async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
        &self,
        retry: Retry,
        attempt: impl Fn(Connection) -> F,
    ) -> Result<T> {
        let mut quick_failures = 0;
        loop {
            let (connection, began) = (self.connect().await?, Instant::now());
            let status = match attempt(connection).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            quick_failures = if began.elapsed() < Duration::from_secs(1) { quick_failures + 1 } else { 0 };
            self.recover(status, retry).await?;
            if quick_failures > MAX_QUICK_FAILURES {
                let hint = format!(
                    "see {} for what keeps killing it; if it has no descriptor left, close some of its clients",
                    self.paths.log().display()
                );
                return Err(Failure::with_code(
                    Error::failed("the daemon drops every connection").hint(hint),
                    NO_DAEMON,
                ));
            }
            tokio::time::sleep(Duration::from_millis(quick_failures.into())).await;
        }
    }

    pub async fn stream<R: Clone, T, F: Future<Output = Result<Response<Streaming<T>>, Status>>>(
        &self,
        retry: Retry,
        mut request: R,
        open: impl Fn(Connection, R) -> F,
        mut each: impl FnMut(&mut R, T),
    ) -> Result<()> {
        loop {
            let mut messages = self.call(retry, |connection| open(connection, request.clone())).await?;
            let lost = loop {
                match messages.message().await {
                    Ok(Some(message)) => each(&mut request, message),
                    Ok(None) => return Ok(()),
                    Err(status) => break status,
                }
            };
            self.recover(lost, retry).await?;
        }
    }
}
