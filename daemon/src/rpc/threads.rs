//! `ThreadService`.

use termd_proto::Error;
use termd_proto::v1::thread_service_server::ThreadService;
use termd_proto::v1::*;
use tonic::Request;

use super::{Api, Reply, parse, render, reply};
use crate::model::ids::{QuestionId, ThreadId};
use crate::model::{limits, turn};
use crate::supervisor::adoption::ShellCall;
use crate::supervisor::detached;
use crate::supervisor::naming::ScopeName;
use crate::supervisor::threads::{AskOrder, Observed, ThreadChange};

#[tonic::async_trait]
impl ThreadService for Api {
    async fn put_thread(&self, request: Request<PutThreadRequest>) -> Reply<PutThreadResponse> {
        let (r, peer) = parse::open(request);
        let change = ThreadChange {
            id: parse::thread(r.thread_id)?,
            title: parse::text("title", limits::LINE, r.title)?,
            workspace: parse::path("workspace", r.workspace, r.workspace_bytes)?,
            parent: parse::thread(r.parent_id)?,
            forked_from: parse::thread(r.forked_from_id)?,
            permissions: parse::list("permission", r.permissions)?,
        };
        let thread = detached(self.0.threads.put(parse::caller(peer, r.caller)?, change)).await?;
        reply(PutThreadResponse { thread: Some(thread.into()) })
    }

    async fn list_threads(&self, request: Request<ListThreadsRequest>) -> Reply<ListThreadsResponse> {
        let (r, peer) = parse::open(request);
        let workspace = parse::path("workspace", r.workspace, r.workspace_bytes)?;
        let (caller, page) = (parse::caller(peer, r.caller)?, parse::page(r.page)?);
        let (threads, next_page_token) =
            render::page(self.0.threads.list(&caller, workspace, r.include_closed, page).await?);
        reply(ListThreadsResponse { threads, next_page_token })
    }

    async fn get_brief(&self, request: Request<GetBriefRequest>) -> Reply<GetBriefResponse> {
        let r = request.into_inner();
        let brief = self.0.listing.brief(&ThreadId::parse(r.thread_id)?, r.include_adopted).await?;
        reply(GetBriefResponse { brief: Some(brief.into()) })
    }

    async fn activate_thread(&self, request: Request<ActivateThreadRequest>) -> Reply<ActivateThreadResponse> {
        let id = ThreadId::parse(request.into_inner().thread_id)?;
        self.0.threads.activate(&id)?;
        reply(ActivateThreadResponse { brief: Some(self.0.listing.brief(&id, false).await?.into()) })
    }

    async fn get_active_thread(&self, request: Request<GetActiveThreadRequest>) -> Reply<GetActiveThreadResponse> {
        let (r, peer) = parse::open(request);
        let thread = self.0.threads.active(&parse::caller(peer, r.caller)?).await?;
        reply(GetActiveThreadResponse { thread: thread.map(Into::into) })
    }

    async fn close_thread(&self, request: Request<CloseThreadRequest>) -> Reply<CloseThreadResponse> {
        let (r, peer) = parse::open(request);
        let stopped = detached(self.0.threads.close(parse::caller(peer, None)?, ThreadId::parse(r.thread_id)?)).await?;
        reply(CloseThreadResponse {
            outcomes: render::all(stopped.outcomes),
            skipped_terminal_ids: render::ids(stopped.skipped),
        })
    }

    async fn begin_turn(&self, request: Request<BeginTurnRequest>) -> Reply<BeginTurnResponse> {
        let (r, peer) = parse::open(request);
        limits::PROMPT.check("prompt", r.prompt.len())?;
        let attachments = parse::list("attachment", r.attachments)?;
        let prompt = turn::Prompt { text: r.prompt, attachments, mode: parse::text("mode", limits::ID, r.mode)? };
        let (caller, id) = (parse::caller(peer, r.caller)?, ThreadId::parse(r.thread_id)?);
        let turn = self
            .0
            .threads
            .begin_turn(&caller, &id, prompt, parse::holder(peer, r.holder)?, parse::request_id(r.request_id)?)
            .await?;
        reply(BeginTurnResponse { turn: Some(turn.into()) })
    }

    async fn add_note(&self, request: Request<AddNoteRequest>) -> Reply<AddNoteResponse> {
        let r = request.into_inner();
        let kind = r.kind();
        if matches!(kind, NoteKind::Unspecified | NoteKind::Terminal) {
            Err(Error::invalid("the note has no kind that a host may write")
                .hint("use output, tool, hook, patch or reasoning"))?;
        }
        limits::NOTE.check("note", r.text.len())?;
        self.0.threads.add_note(&ThreadId::parse(r.thread_id)?, kind, r.text)?;
        reply(AddNoteResponse {})
    }

    async fn end_turn(&self, request: Request<EndTurnRequest>) -> Reply<EndTurnResponse> {
        let id = ThreadId::parse(request.into_inner().thread_id)?;
        reply(EndTurnResponse { turn: Some(self.0.threads.end_turn(&id)?.into()) })
    }

    async fn interrupt_turn(&self, request: Request<InterruptTurnRequest>) -> Reply<InterruptTurnResponse> {
        let (r, peer) = parse::open(request);
        reply(detached(self.0.threads.interrupt_turn(parse::caller(peer, None)?, ThreadId::parse(r.thread_id)?)).await?)
    }

    async fn undo_turns(&self, request: Request<UndoTurnsRequest>) -> Reply<UndoTurnsResponse> {
        let (r, peer) = parse::open(request);
        if r.count == Some(0) {
            Err(Error::invalid("the number of turns to undo is 0").hint("give 1 or more"))?;
        }
        let (caller, id) = (parse::caller(peer, None)?, ThreadId::parse(r.thread_id)?);
        reply(self.0.threads.undo_turns(&caller, &id, r.count.unwrap_or(1) as usize).await?)
    }

    async fn list_turns(&self, request: Request<ListTurnsRequest>) -> Reply<ListTurnsResponse> {
        let r = request.into_inner();
        let search = parse::text("search", limits::PATTERN, r.search)?;
        let (id, page) = (ThreadId::parse(r.thread_id)?, parse::page(r.page)?);
        let (turns, next_page_token) =
            render::page(self.0.threads.list_turns(&id, search.as_deref(), r.include_undone, page)?);
        reply(ListTurnsResponse { turns, next_page_token })
    }

    async fn ask(&self, request: Request<AskRequest>) -> Reply<AskResponse> {
        let (r, peer) = parse::open(request);
        limits::NOTE.check("question", r.text.len())?;
        let text =
            parse::filled(r.text).ok_or_else(|| Error::invalid("the question is blank").hint("say what is asked"))?;
        let no_holder = || {
            Error::invalid("a question needs a holder")
                .hint("give a lease or a pid, so that it cannot stay open for ever")
        };
        let order = AskOrder {
            holder: parse::holder(peer, r.holder)?.ok_or_else(no_holder)?,
            thread: ThreadId::parse(r.thread_id)?,
            text,
            pause: r.pause,
            request_id: parse::request_id(r.request_id)?,
        };
        reply(AskResponse {
            question: Some(detached(self.0.threads.ask(parse::caller(peer, None)?, order)).await?.into()),
        })
    }

    async fn await_answer(&self, request: Request<AwaitAnswerRequest>) -> Reply<AwaitAnswerResponse> {
        reply(AwaitAnswerResponse {
            answer: self.0.threads.await_answer(&QuestionId(request.into_inner().question_id)).await?,
        })
    }

    async fn answer(&self, request: Request<AnswerRequest>) -> Reply<AnswerResponse> {
        let (r, peer) = parse::open(request);
        limits::NOTE.check("answer", r.text.len())?;
        let answer = self.0.threads.answer(parse::caller(peer, None)?, QuestionId(r.question_id.trim().into()), r.text);
        reply(AnswerResponse { question: Some(detached(answer).await?.into()) })
    }

    async fn list_audit(&self, request: Request<ListAuditRequest>) -> Reply<ListAuditResponse> {
        let (r, peer) = parse::open(request);
        let scope = parse::scope(r.scope)?.unwrap_or(ScopeName::All);
        let (caller, page) = (parse::caller(peer, r.caller)?, parse::page(r.page)?);
        let (entries, next_page_token) = render::page(self.0.listing.audit_trail(&caller, scope, page).await?);
        reply(ListAuditResponse { entries, next_page_token })
    }

    async fn observe(&self, request: Request<ObserveRequest>) -> Reply<ObserveResponse> {
        let (mut r, peer) = parse::open(request);
        // A hook cannot ask its agent for less, so what is too long is cut rather than refused.
        let limit = if r.observation() == Observation::Prompted { limits::PROMPT } else { limits::NOTE };
        r.text.truncate(r.text.floor_char_boundary(limit.0));
        let event = Observed {
            observation: r.observation(),
            thread: ThreadId::parse(r.thread_id)?,
            parent: parse::thread(r.parent_id)?,
            text: r.text,
            turn_key: parse::text("turn key", limits::ID, r.turn_key)?,
            // An agent that the daemon cannot see holds nothing, and its events still count.
            holder: parse::holder(peer, r.holder)
                .or_else(|it| if it.reason == ErrorReason::NotFound { Ok(None) } else { Err(it) })?,
            title: parse::text("title", limits::LINE, r.title)?,
            patches: r.patches,
            call: parse::text("call id", limits::ID, r.call_id)?.zip(r.command).map(|(id, mut command)| {
                command.truncate(command.floor_char_boundary(limits::ADOPTED_COMMAND));
                ShellCall { id, command }
            }),
            is_successor: r.succeeds_last_session,
        };
        reply(ObserveResponse { paused: self.0.threads.observe(&parse::caller(peer, r.caller)?, event).await? })
    }
}
