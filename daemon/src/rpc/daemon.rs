//! `DaemonService`.

use termd_proto::v1::daemon_service_server::DaemonService;
use termd_proto::v1::*;
use tonic::Request;

use super::{Api, Messages, Reply, parse, reply, stream};
use crate::model::ids::LeaseId;
use crate::supervisor::{ScopeName, StopMode, StopOrder, detached};

#[tonic::async_trait]
impl DaemonService for Api {
    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        reply(self.0.status())
    }

    async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<ShutdownResponse> {
        let ((r, peer), supervisor) = (parse::open(request), self.0);
        let shutdown = async move {
            let mut outcomes = Vec::new();
            if r.stop_terminals {
                outcomes = supervisor
                    .stop(parse::caller(peer, None)?, ScopeName::All, StopOrder::default(), StopMode::Wait)
                    .await?
                    .outcomes;
            }
            supervisor.dismissed.notify_one();
            Ok(ShutdownResponse { live_terminals: supervisor.status().live_terminals, outcomes })
        };
        reply(detached(shutdown).await?)
    }

    type HoldLeaseStream = Messages<HoldLeaseResponse>;

    async fn hold_lease(&self, request: Request<HoldLeaseRequest>) -> Reply<Self::HoldLeaseStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        self.0.hold_lease(&parse::caller(peer, None)?, r.lease_id.map(LeaseId), outbox)?;
        reply(messages)
    }

    type WatchEventsStream = Messages<WatchEventsResponse>;

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Reply<Self::WatchEventsStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        let scope = parse::scope(r.scope)?.unwrap_or(ScopeName::All);
        self.0.watch_events(&parse::caller(peer, r.caller)?, scope, r.from_sequence, outbox).await?;
        reply(messages)
    }
}
