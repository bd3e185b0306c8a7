//! A client's connection to the daemon's socket.

use std::io;
use std::path::Path;

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::transport::{Channel, Endpoint};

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
pub struct Connection(Channel);

impl Connection {
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let mut stream = Some(UnixStream::connect(socket).await?);
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().map(TokioIo::new).ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let endpoint = Endpoint::from_static("http://localhost")
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let channel = endpoint.connect_with_connector(connector).await;
        channel.map(Self).map_err(|error| io::Error::new(io::ErrorKind::ConnectionReset, error))
    }

    pub fn terminals(&self) -> TerminalServiceClient<Channel> {
        TerminalServiceClient::new(self.0.clone()).max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn pauses(&self) -> PauseServiceClient<Channel> {
        PauseServiceClient::new(self.0.clone()).max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn threads(&self) -> ThreadServiceClient<Channel> {
        ThreadServiceClient::new(self.0.clone()).max_decoding_message_size(REPLY_LIMIT)
    }

    pub fn daemon(&self) -> DaemonServiceClient<Channel> {
        DaemonServiceClient::new(self.0.clone()).max_decoding_message_size(REPLY_LIMIT)
    }
}
