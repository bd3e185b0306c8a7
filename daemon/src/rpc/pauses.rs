//! `PauseService`.

use termd_core::ids::Token;
use termd_core::limits;
use termd_proto::Error;
use termd_proto::v1::pause_service_server::PauseService;
use termd_proto::v1::*;
use tonic::Request;

use super::render::{self, Shows};
use super::{Api, Reply, parse, reply};
use crate::supervisor::agents::Doubts;
use crate::supervisor::detached;
use crate::supervisor::pause::PauseOrder;

#[tonic::async_trait]
impl PauseService for Api {
    async fn pause(&self, request: Request<PauseRequest>) -> Reply<PauseResponse> {
        let (r, peer) = parse::open(request);
        let order = PauseOrder {
            scope: parse::explicit_scope(r.scope)?,
            filter: parse::filter(r.filter)?,
            reason: parse::text("reason", limits::LINE, r.reason)?,
            ttl: parse::duration(r.ttl)?,
            holder: parse::holder(peer, r.holder)?,
            wait: parse::duration(r.wait)?,
            request_id: parse::request_id(r.request_id)?,
            keep_servers: r.keep_servers,
        };
        if order.keep_servers {
            self.0.listing.refresh_ports().await;
        }
        let paused = detached(self.0.pauses.pause(parse::caller(peer, r.caller)?, order)).await?;
        let Some(paused) = paused else { return reply(PauseResponse::default()) };
        let Doubts { timed, outdated } = self.0.agents.complete_pause(&paused.pause).await?;
        reply(PauseResponse {
            timed_terminal_ids: render::ids(timed),
            outdated_thread_ids: render::ids(outdated),
            ..PauseResponse::of(paused)
        })
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        let (r, peer) = parse::open(request);
        let caller = parse::caller(peer, r.caller)?;
        reply(match (r.token, parse::scope(r.scope)?) {
            (Some(token), None) => detached(self.0.pauses.resume_token(caller, Token(token.trim().into()))).await,
            (None, Some(scope)) => detached(self.0.pauses.resume_scope(caller, scope, r.force)).await,
            _ => Err(Error::invalid("give either a token or a scope; nothing was resumed")
                .hint("`termctl pauses` lists the tokens")),
        }?)
    }

    async fn list_pauses(&self, _: Request<ListPausesRequest>) -> Reply<ListPausesResponse> {
        reply(ListPausesResponse { pauses: render::pauses(self.0.pauses.list()) })
    }

    async fn gate(&self, request: Request<GateRequest>) -> Reply<GateResponse> {
        let (r, peer) = parse::open(request);
        let (caller, thread) = (self.caller_with_thread(peer, r.caller)?, self.any_thread(r.thread_id)?);
        if r.only_ask {
            return reply(GateResponse { paused_by: self.0.pauses.describe_blockers(&caller, thread).await? });
        }
        let gate = self.0.pauses.gate(&caller, thread.clone(), parse::duration(r.timeout)?);
        match thread.filter(|_| r.or_interrupted) {
            Some(thread) => {
                tokio::select! { passed = gate => passed, interrupted = self.0.pauses.interrupted(&thread) => interrupted }
            }
            None => gate.await,
        }?;
        reply(GateResponse::default())
    }
}
