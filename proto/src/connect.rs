//! A client's connection to the daemon's socket.

use std::io;
use std::path::Path;

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::transport::{Channel, Endpoint, Uri};

use crate::v1::daemon_service_client::DaemonServiceClient;
use crate::v1::pause_service_client::PauseServiceClient;
use crate::v1::terminal_service_client::TerminalServiceClient;
use crate::v1::thread_service_client::ThreadServiceClient;

/// A stream that nobody reads may hold this much, which leaves the connection's window to the others.
const STREAM_WINDOW: u32 = 512 << 10;
const CONNECTION_WINDOW: u32 = 1 << 30;
/// Outcomes of a stop are not paged, and can pass gRPC's usual 4 MiB.
const REPLY_LIMIT: usize = 256 << 20;

/// One connection, shared by all four services. Once broken it stays broken.
#[derive(Clone)]
pub struct Connection {
    channel: Channel,
    /// What goes before the path of each call.
    origin: Uri,
    server_pid: Option<i32>,
}

impl Connection {
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(socket).await?;
        let server_pid = stream.peer_cred().ok().and_then(|server| server.pid());
        let mut stream = Some(stream);
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().map(TokioIo::new).ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let endpoint = Endpoint::from_static("http://localhost")
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let channel = endpoint.connect_with_connector(connector).await;
        let channel = channel.map_err(|error| io::Error::new(io::ErrorKind::ConnectionReset, error))?;
        let origin = crate::version::path_prefix().parse().map_err(io::Error::other)?;
        Ok(Self { channel, origin, server_pid })
    }

    /// The same connection, for calls that every release understands. The calls of any other reach only a daemon that is
    /// no older than this release.
    pub fn to_any_version(&self) -> Self {
        Self { origin: Uri::default(), ..self.clone() }
    }

    /// The process that listens on the socket, as this one's pid namespace numbers it.
    pub fn server_pid(&self) -> Option<i32> {
        self.server_pid
    }

    pub fn terminals(&self) -> TerminalServiceClient<Channel> {
        TerminalServiceClient::with_origin(self.channel.clone(), self.origin.clone())
            .max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn pauses(&self) -> PauseServiceClient<Channel> {
        PauseServiceClient::with_origin(self.channel.clone(), self.origin.clone())
            .max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn threads(&self) -> ThreadServiceClient<Channel> {
        ThreadServiceClient::with_origin(self.channel.clone(), self.origin.clone())
            .max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn daemon(&self) -> DaemonServiceClient<Channel> {
        DaemonServiceClient::with_origin(self.channel.clone(), self.origin.clone())
            .max_decoding_message_size(REPLY_LIMIT)
    }
}
