//! `PauseService`.

use termd_proto::Error;
use termd_proto::v1::pause_service_server::PauseService;
use termd_proto::v1::*;
use tonic::Request;

use super::{Api, Reply, parse, render, reply};
use crate::model::ids::Token;
use crate::model::limits;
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
        };
        let paused = detached(self.0.pauses.pause(parse::caller(peer, r.caller)?, order)).await?;
        reply(paused.map(PauseResponse::from).unwrap_or_default())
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
        self.0
            .pauses
            .gate(&parse::caller(peer, r.caller)?, parse::thread(r.thread_id)?, parse::duration(r.timeout)?)
            .await?;
        reply(GateResponse {})
    }
}
