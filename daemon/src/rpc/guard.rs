//! What a caller in an agent's sandbox may do. Any call that is not listed here is refused to it.

use termd_proto::{Error, Result};
use tonic::codegen::http;
use tonic::{Request, Status};

use super::peer::PeerInfo;
use crate::supervisor::origins::adopted::Sandboxed;

/// `Stop`, `Wait` and `Attach` restrict such a caller further themselves.
const ALLOWED: &[&str] = &[
    "GetStatus",
    "WatchEvents",
    "WatchBoard",
    "List",
    "ListStrays",
    "Get",
    "Resolve",
    "FindOwner",
    "ReadLog",
    "ReadLines",
    "GetScreen",
    "WatchScreen",
    "GetTabs",
    "Stop",
    "Wait",
    "ExplainWait",
    "Attach",
    "ListPauses",
    "Gate",
    "ListThreads",
    "GetBrief",
    "GetActiveThread",
    "ListTurns",
    "ListAudit",
    "AwaitAnswer",
    "ListReports",
];

/// Marks a request that is to be refused. An interceptor cannot see which call it is.
#[derive(Clone)]
struct Forbidden;

pub fn classify<B>(mut request: http::Request<B>) -> http::Request<B> {
    let is_sandboxed = request.extensions().get::<PeerInfo>().is_some_and(|peer| peer.sandboxed.is_some());
    let (service, method) = request.uri().path().rsplit_once('/').unwrap_or_default();
    if is_sandboxed && service.starts_with("/termd.") && !ALLOWED.contains(&method) {
        request.extensions_mut().insert(Forbidden);
    }
    request
}

pub fn enforce(request: Request<()>) -> std::result::Result<Request<()>, Status> {
    if request.extensions().get::<Forbidden>().is_some() { Err(refusal().into()) } else { Ok(request) }
}

pub fn sandbox<T>(request: &Request<T>) -> Option<Sandboxed> {
    request.extensions().get::<PeerInfo>()?.sandboxed.clone()
}

/// Refuses a part of a call, if it is asked for from a sandbox.
pub fn check(sandbox: &Option<Sandboxed>, is_asked_for: bool) -> Result<()> {
    if sandbox.is_some() && is_asked_for { Err(refusal()) } else { Ok(()) }
}

fn refusal() -> Error {
    Error::refused("from an agent's sandbox, termd only lists, reads, waits and stops that thread's own terminals")
        .hint("use termd's MCP tools, such as start_terminal, which the agent's approvals cover")
}
