//! Reaching the daemon: starting it if need be, and carrying calls across its restarts.

mod access;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use termd_proto::{Connection, Error, Paths, THREAD_VARIABLES, v1};
use tonic::{Code, Response, Status, Streaming};

use crate::failure::{Failure, NO_DAEMON, Result};
use crate::launch;

/// How long a daemon that has been started, or that holds the lock, gets to accept a connection.
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// A daemon that drops this many calls in a row, each at once, is not going to serve the next.
const MAX_QUICK_FAILURES: u32 = 20;

/// Makes a call: `call!(client, Repeat, terminals.list(request))`. The request is built anew for each attempt.
macro_rules! call {
    ($client:expr, $retry:ident, $service:ident . $method:ident ($request:expr)) => {
        $client
            .call($crate::client::Retry::$retry, |connection| {
                let request = $request;
                async move { connection.$service().$method(request).await }
            })
            .await
    };
}

/// Calls a paged list to its end. The request is made from `page`, and the replies come in order.
macro_rules! pages {
    ($client:expr, $service:ident . $method:ident (|$page:ident| $request:expr)) => {{
        let (mut replies, mut next) = (Vec::new(), Some(String::new()));
        while let Some(token) = next {
            let reply = call!(
                $client,
                Repeat,
                $service.$method({
                    let $page = Some(termd_proto::v1::Page { size: 0, token: token.clone() });
                    $request
                })
            )?;
            next = reply.next_page_token.clone();
            replies.push(reply);
        }
        replies
    }};
}

/// Reads a streaming call to its end:
/// `stream!(client, Retry::AwaitDaemon, terminals.read_log(request), |request, piece| …)`.
/// It is opened again if the daemon goes away, so the closure moves the request past each message.
macro_rules! stream {
    ($client:expr, $retry:expr, $service:ident . $method:ident ($request:expr), $each:expr) => {
        $client
            .stream(
                $retry,
                $request,
                |connection, request| async move { connection.$service().$method(request).await },
                $each,
            )
            .await
    };
}

/// What to do when the daemon goes away in the middle of a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// Fail: doing it twice would be wrong.
    Never,
    Repeat,
    /// Repeat, but wait for a daemon that was stopped on purpose rather than start it again.
    AwaitDaemon,
}

/// It shows results too, with [`Client::show`], which is in `render`.
pub struct Client {
    pub paths: Paths,
    pub json: bool,
    pub caller: v1::Caller,
    connection: Mutex<Option<Connection>>,
}

/// The string and byte forms of a path; one of them is empty.
pub fn text_or_bytes(path: impl Into<OsString>) -> (String, Vec<u8>) {
    path.into().into_string().map_or_else(|raw| (String::new(), raw.into_vec()), |text| (text, Vec::new()))
}

fn too_old() -> Error {
    Error::failed("the running daemon is older than this termctl, and cannot do that; nothing was changed")
        .hint("`termctl daemon restart` replaces it and keeps every terminal")
}

/// An id by which the daemon knows a repeated request.
pub fn request_id() -> String {
    format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..))
}

impl Client {
    pub fn new(json: bool) -> Result<Self> {
        // A folder that has been deleted still has its name in PWD.
        let cwd =
            std::env::current_dir().ok().or(std::env::var_os("PWD").map(Into::into)).filter(|cwd| cwd.is_absolute());
        let (cwd, cwd_bytes) = text_or_bytes(cwd.unwrap_or_default());
        let (workspace, workspace_bytes) = text_or_bytes(std::env::var_os("TERMD_WORKSPACE").unwrap_or_default());
        let thread =
            THREAD_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).find(|id| !id.trim().is_empty());
        let caller = v1::Caller { cwd, workspace, thread_id: thread.unwrap_or_default(), cwd_bytes, workspace_bytes };
        Ok(Self { paths: Paths::from_env()?, json, caller, connection: Mutex::default() })
    }

    /// A client of the same daemon that makes its calls for another caller.
    pub fn acting_as(&self, caller: v1::Caller) -> Self {
        Self {
            paths: self.paths.clone(),
            json: self.json,
            caller,
            connection: Mutex::new(self.cached_connection().clone()),
        }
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
            Ok(connection) => Ok(Some(self.cached_connection().insert(connection).clone())),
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
                launch::start(&self.paths).await?;
                launched = Some(Instant::now());
            } else {
                self.sleep_before_retry(began).await?;
            }
        }
    }

    /// A daemon ignores the fields that it does not know, so a request that counts on one asks first.
    pub async fn require(&self, feature: &str) -> Result<()> {
        if self.has(feature).await? { Ok(()) } else { Err(too_old().into()) }
    }

    pub async fn has(&self, feature: &str) -> Result<bool> {
        let status = call!(self, Repeat, daemon.get_status(v1::GetStatusRequest {}))?;
        Ok(status.features.iter().any(|known| known == feature))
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
            Code::Unimplemented => Err(too_old())?,
            Code::OutOfRange => Err(Error::invalid("the request is larger than the limit of 4 MiB").hint("send less"))?,
            _ => self.disconnect(),
        }
        self.check_socket_owner()?;
        if retry == Retry::Never {
            let error = Error::failed(format!("the daemon went away during the call: {}", status.message()));
            return Err(Failure::with_code(error.hint("see whether it took effect before you repeat it"), NO_DAEMON));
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
                    "it may be out of descriptors, so close some of its clients; see {}",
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
