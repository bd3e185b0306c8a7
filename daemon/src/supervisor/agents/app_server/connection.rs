//! JSON-RPC over a WebSocket, on a Unix socket.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::supervisor::tasks::blocking;

/// A larger message ends the connection.
const MAX_MESSAGE: usize = 16 << 20;
/// The server waits while this many of its messages are unhandled.
const BACKLOG: usize = 64;
pub const TIMEOUT: Duration = Duration::from_secs(3);

type Waiting = Arc<Mutex<HashMap<u64, oneshot::Sender<Value>>>>;

pub struct Connection {
    outgoing: mpsc::UnboundedSender<Value>,
    waiting: Waiting,
    next_id: AtomicU64,
}

#[derive(Debug)]
pub enum CallError {
    /// The server has not acted, for this reason.
    Refused(String),
    /// It may or may not have.
    Silent,
}

impl Connection {
    /// Also returns the server's notifications and requests. `None` unless the process with this pid listens there.
    pub async fn open(path: String, pid: i32) -> Option<(Self, mpsc::Receiver<Value>)> {
        // The path is a link, and may be too long for a socket's.
        let stream = UnixStream::connect(blocking(move || std::fs::canonicalize(path)).await.ok()?).await.ok()?;
        stream.peer_cred().ok().filter(|peer| peer.pid() == Some(pid))?;
        let config = WebSocketConfig::default().read_buffer_size(16 << 10).max_message_size(Some(MAX_MESSAGE));
        let (socket, _) =
            tokio_tungstenite::client_async_with_config("ws://localhost/", stream, Some(config)).await.ok()?;
        let ((mut sink, mut source), waiting) = (socket.split(), Waiting::default());
        let ((outgoing, mut to_send), (received, incoming)) =
            (mpsc::unbounded_channel::<Value>(), mpsc::channel(BACKLOG));
        let replies = waiting.clone();
        tokio::spawn(async move {
            let write = async {
                while let Some(message) = to_send.recv().await
                    && sink.send(Message::text(message.to_string())).await.is_ok()
                {}
            };
            let read = async {
                while let Some(Ok(frame)) = source.next().await {
                    let message: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
                    if message["method"].is_string() {
                        let _ = received.send(message).await;
                    } else if let Some(caller) = message["id"].as_u64().and_then(|id| replies.lock().remove(&id)) {
                        let _ = caller.send(message);
                    }
                }
            };
            tokio::select! { () = write => {}, () = read => {} }
            replies.lock().clear();
        });
        Some((Self { outgoing, waiting, next_id: AtomicU64::new(1) }, incoming))
    }

    pub fn send(&self, message: Value) -> bool {
        self.outgoing.send(message).is_ok()
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, CallError> {
        self.call_within(TIMEOUT, method, params).await
    }

    pub async fn call_within(&self, timeout: Duration, method: &str, params: Value) -> Result<Value, CallError> {
        let (id, (sender, reply)) = (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.waiting.lock().insert(id, sender);
        let is_sent = self.send(json!({ "id": id, "method": method, "params": params }));
        let reply = if is_sent { tokio::time::timeout(timeout, reply).await.ok().and_then(Result::ok) } else { None };
        self.waiting.lock().remove(&id);
        let mut reply = reply.ok_or(CallError::Silent)?;
        match reply["error"]["message"].as_str() {
            Some(why) => Err(CallError::Refused(why.into())),
            None if reply["result"].is_object() => Ok(reply["result"].take()),
            None => Err(CallError::Silent),
        }
    }
}
