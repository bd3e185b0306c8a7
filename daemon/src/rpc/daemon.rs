//! `DaemonService`.

use std::time::Duration;

use termd_core::ids::LeaseId;
use termd_proto::Error;
use termd_proto::v1::daemon_service_server::DaemonService;
use termd_proto::v1::*;
use tonic::Request;

use super::render::{self, Shows};
use super::{Api, Messages, Reply, SHUTDOWN_REQUESTED, parse, reply, stream};
use crate::process::confinement;
use crate::supervisor::detached;
use crate::supervisor::naming::ScopeName;
use crate::supervisor::stop::{StopMode, StopOrder};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[tonic::async_trait]
impl DaemonService for Api {
    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let (_, peer) = parse::open(request);
        let (settings, load) = (self.0.settings(), self.0.load());
        reply(GetStatusResponse {
            pid: std::process::id(),
            version: termd_proto::VERSION.into(),
            socket: settings.paths.socket.to_string_lossy().into(),
            containment: Containment::of(settings.containment).into(),
            home: settings.paths.home.to_string_lossy().into(),
            live_terminals: load.live_terminals as u32,
            max_terminals: settings.config.max_terminals,
            open_files_limit: settings.open_files,
            screen_models: load.screen_models as u32,
            port_scans: load.port_scans,
            confinement: confinement::beyond(peer).map(|excess| excess.description),
            features: termd_proto::features::ALL.iter().map(|&name| name.into()).collect(),
        })
    }

    async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<ShutdownResponse> {
        let ((r, peer), supervisor) = (parse::open(request), self.0);
        let shutdown = async move {
            supervisor.check_may_end()?;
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
        self.0.holders.hold_lease(&parse::caller(peer, None)?, r.lease_id.map(LeaseId), outbox).await?;
        reply(messages)
    }

    type WatchEventsStream = Messages<WatchEventsResponse>;

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Reply<Self::WatchEventsStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        let scope = parse::scope(r.scope)?.unwrap_or(ScopeName::All);
        let caller = parse::caller(peer, r.caller)?;
        self.0.events.watch_events(&caller, scope, r.from_sequence, r.include_adopted, outbox).await?;
        reply(messages)
    }

    type WatchBoardStream = Messages<WatchBoardResponse>;

    async fn watch_board(&self, request: Request<WatchBoardRequest>) -> Reply<Self::WatchBoardStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(None));
        let (scope, interval) = (parse::scope(r.scope)?.unwrap_or(ScopeName::All), parse::duration(r.interval)?);
        if interval.is_some_and(|interval| interval < SHORTEST_INTERVAL) {
            Err(Error::invalid("the interval is shorter than 100 ms").hint("give a longer one, as in 1s"))?;
        }
        let interval = interval.unwrap_or(Duration::from_secs(1));
        self.0.listing.watch_board(&parse::caller(peer, r.caller)?, scope, interval, outbox).await?;
        reply(messages)
    }
}
