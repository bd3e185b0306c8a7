//! The gRPC services: each call parses its request, calls one room of the supervisor, and renders the answer.

mod daemon;
mod guard;
mod hook_event;
mod lines;
mod notify;
mod options;
mod parse;
mod pauses;
mod peer;
mod render;
mod socket;
mod starts;
mod terminals;
mod threads;

use std::os::unix::net::UnixListener;
use std::pin::Pin;
use std::time::Duration;

use termd_core::limits::MESSAGE_BYTES;
use termd_proto::v1::daemon_service_server::DaemonServiceServer;
use termd_proto::v1::pause_service_server::PauseServiceServer;
use termd_proto::v1::terminal_service_server::TerminalServiceServer;
use termd_proto::v1::thread_service_server::ThreadServiceServer;
use termd_proto::{Error, Result, version};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::codegen::http;
use tonic::server::NamedService;
use tonic::service::InterceptorLayer;
use tonic::{Response, Status};
use tower::util::MapRequestLayer;

use crate::supervisor::{Claim, Outbox, Supervisor};
use render::{Render, Shows};

/// Time for the reply to Shutdown to leave. Streams are not waited for: their clients reconnect.
const LAST_REPLY: Duration = Duration::from_millis(10);

/// The descriptors that a call keeps open: one for a log, and for an attachment also a window, twice, and its echo.
const READING: u64 = 1;
const ATTACHED: u64 = 4;

/// Notified when a client asks the daemon to end.
static SHUTDOWN_REQUESTED: Notify = Notify::const_new();

#[derive(Clone, Copy)]
struct Api(&'static Supervisor);

type Reply<T> = std::result::Result<Response<T>, Status>;
type Messages<T> = Pin<Box<dyn Stream<Item = std::result::Result<T, Status>> + Send>>;

fn reply<T>(message: impl Render<T>) -> Reply<T> {
    Ok(Response::new(message.render()))
}

/// The two ends of a streamed reply. The claim lasts as long as the stream.
fn stream<T: Send + 'static, W: Shows<T>>(claim: Option<Claim>) -> (Outbox<T>, Messages<W>) {
    let (outbox, messages) = tokio::sync::mpsc::channel(2);
    let deliver = move |message: Result<T>| {
        let _claim = &claim;
        Ok(message?.render())
    };
    (outbox, Box::pin(ReceiverStream::new(messages).map(deliver)))
}

/// A call that needs a later release keeps its prefix, and so finds no method.
fn take_off_version<B>(mut request: http::Request<B>) -> http::Request<B> {
    if let Some(method) = version::without_prefix(request.uri().path()).and_then(|path| path.parse().ok()) {
        *request.uri_mut() = method;
    }
    request
}

/// Serves until a client or a signal says to end.
pub async fn serve(supervisor: &'static Supervisor, listener: UnixListener, ready: impl FnOnce()) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| Error::failed(format!("cannot serve: {error}"));
    let (reporter, health) = tonic_health::server::health_reporter();
    let names = [
        DaemonServiceServer::<Api>::NAME,
        TerminalServiceServer::<Api>::NAME,
        PauseServiceServer::<Api>::NAME,
        ThreadServiceServer::<Api>::NAME,
    ];
    for name in names {
        reporter.set_service_status(name, tonic_health::ServingStatus::Serving).await;
    }
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(termd_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let api = Api(supervisor);
    let router = tonic::transport::Server::builder()
        // Input for a program that does not read must not use up the window that other calls need.
        .initial_stream_window_size(256 << 10)
        .initial_connection_window_size(1 << 30)
        .max_concurrent_streams(None)
        .layer(MapRequestLayer::new(take_off_version))
        .layer(MapRequestLayer::new(guard::classify))
        .layer(InterceptorLayer::new(guard::enforce))
        .add_service(DaemonServiceServer::new(api).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(TerminalServiceServer::new(api).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(PauseServiceServer::new(api).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(ThreadServiceServer::new(api).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(health)
        .add_service(reflection().build_v1().map_err(|error| failed(&error))?)
        .add_service(reflection().build_v1alpha().map_err(|error| failed(&error))?);

    let [terminate, interrupt] = [SignalKind::terminate(), SignalKind::interrupt()].map(signal);
    let (mut terminate, mut interrupt) =
        (terminate.map_err(|error| failed(&error))?, interrupt.map_err(|error| failed(&error))?);
    let mut entrance = socket::Entrance::open(supervisor, listener).map_err(|error| failed(&error))?;
    let (admitted, connections) = tokio::sync::mpsc::channel(16);
    let server = tokio::spawn(router.serve_with_incoming(ReceiverStream::new(connections)));
    tokio::spawn(notify::run(supervisor));
    ready();
    tokio::select! {
        () = SHUTDOWN_REQUESTED.notified() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = entrance.admit(&admitted) => tracing::warn!("the state folder is gone"),
        _ = server => return Err(failed(&"the server ended")),
    }
    tracing::info!("ending; terminals go on");
    entrance.close();
    tokio::time::sleep(LAST_REPLY).await;
    supervisor.quiesce().await;
    Ok(())
}
