//! `DaemonService`.

use termd_proto::v1::daemon_service_server::DaemonService;
use termd_proto::v1::*;
use tonic::Request;

use super::{Api, Messages, Reply, SHUTDOWN_REQUESTED, parse, render, reply, stream};
use crate::model::ids::LeaseId;
use crate::supervisor::detached;
use crate::supervisor::naming::ScopeName;
use crate::supervisor::stop::{StopMode, StopOrder};

#[tonic::async_trait]
impl DaemonService for Api {
    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let (settings, load) = (self.0.settings(), self.0.load());
        reply(GetStatusResponse {
            pid: std::process::id(),
            version: termd_proto::VERSION.into(),
            socket: settings.paths.socket.to_string_lossy().into(),
            containment: Containment::from(settings.containment).into(),
            home: settings.paths.home.to_string_lossy().into(),
            live_terminals: load.live_terminals as u32,
            max_terminals: settings.config.max_terminals,
            open_files_limit: settings.open_files,
            screen_models: load.screen_models as u32,
            port_scans: load.port_scans,
            features: termd_proto::features::ALL.iter().map(|&name| name.into()).collect(),
        })
    }

    async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<ShutdownResponse> {
        let ((r, peer), supervisor) = (parse::open(request), self.0);
        let shutdown = async move {
            let mut outcomes = Vec::new();
            if r.stop_terminals {
                outcomes = supervisor
                    .stops
                    .stop(parse::caller(peer, None)?, ScopeName::All, StopOrder::default(), StopMode::Wait)
                    .await?
                    .outcomes;
            }
            SHUTDOWN_REQUESTED.notify_one();
            Ok(ShutdownResponse {
                live_terminals: supervisor.load().live_terminals as u32,
                outcomes: render::all(outcomes),
            })
        };
        reply(detached(shutdown).await?)
    }

    type HoldLeaseStream = Messages<HoldLeaseResponse>;

    async fn hold_lease(&self, request: Request<HoldLeaseRequest>) -> Reply<Self::HoldLeaseStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        self.0.holders.hold_lease(&parse::caller(peer, None)?, r.lease_id.map(LeaseId), outbox)?;
        reply(messages)
    }

    type WatchEventsStream = Messages<WatchEventsResponse>;

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Reply<Self::WatchEventsStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        let scope = parse::scope(r.scope)?.unwrap_or(ScopeName::All);
        let caller = parse::caller(peer, r.caller)?;
        self.0.streams.watch_events(&caller, scope, r.from_sequence, r.include_adopted, outbox).await?;
        reply(messages)
    }
}
