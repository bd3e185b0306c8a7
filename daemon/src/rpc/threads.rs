//! `ThreadService`.

use termd_core::ids::{QuestionId, ThreadId};
use termd_core::{limits, turn};
use termd_proto::Error;
use termd_proto::v1::thread_service_server::ThreadService;
use termd_proto::v1::*;
use tonic::Request;

use super::render::{self, Render};
use super::{Api, Reply, hook_event, parse, reply};
use crate::supervisor::detached;
use crate::supervisor::naming::Caller;
use crate::supervisor::naming::ScopeName;
use crate::supervisor::threads::{AskOrder, ThreadChange, Verdict};

impl Api {
    /// The thread that a request names by its id, its handle or the start of its id.
    pub(super) fn thread(&self, word: String) -> termd_proto::Result<ThreadId> {
        self.0.naming.thread(ThreadId::parse(word)?)
    }

    pub(super) fn any_thread(&self, word: Option<String>) -> termd_proto::Result<Option<ThreadId>> {
        word.map(|word| self.thread(word)).transpose()
    }

    /// The caller, for a request that may fall back on its thread. `TERMD_THREAD` may hold a handle too.
    pub(super) fn caller_with_thread(
        &self,
        peer: i32,
        caller: Option<termd_proto::v1::Caller>,
    ) -> termd_proto::Result<Caller> {
        let caller = parse::caller(peer, caller)?;
        let thread = self.any_thread(caller.thread.clone().map(|id| id.0));
        Ok(Caller {
            thread: thread.map_err(|error| error.hint("that is your own thread; check TERMD_THREAD"))?,
            ..caller
        })
    }
}

#[tonic::async_trait]
impl ThreadService for Api {
    async fn put_thread(&self, request: Request<PutThreadRequest>) -> Reply<PutThreadResponse> {
        let (r, peer) = parse::open(request);
        let change = ThreadChange {
            id: self.any_thread(r.thread_id)?,
            title: parse::text("title", limits::LINE, r.title)?,
            workspace: parse::path("workspace", r.workspace, r.workspace_bytes)?,
            parent: self.any_thread(r.parent_id)?,
            forked_from: self.any_thread(r.forked_from_id)?,
            permissions: parse::list("permission", r.permissions)?,
        };
        let thread = detached(self.0.threads.put(parse::caller(peer, r.caller)?, change)).await?;
        reply(PutThreadResponse { thread: Some(thread.render()) })
    }

    async fn list_threads(&self, request: Request<ListThreadsRequest>) -> Reply<ListThreadsResponse> {
        let (r, peer) = parse::open(request);
        let scope = Scope {
            workspace: r.workspace,
            workspace_bytes: r.workspace_bytes,
            repo: r.repo,
            repo_bytes: r.repo_bytes,
            ..Scope::default()
        };
        let scope = parse::scope(Some(scope))?.unwrap_or(ScopeName::All);
        let (caller, page) = (parse::caller(peer, r.caller)?, parse::page(r.page)?);
        let (threads, next_page_token) =
            render::page(self.0.threads.list(&caller, scope, r.include_closed, page).await?);
        reply(ListThreadsResponse { threads, next_page_token })
    }

    async fn get_brief(&self, request: Request<GetBriefRequest>) -> Reply<GetBriefResponse> {
        let r = request.into_inner();
        let brief = self.0.listing.brief(&self.thread(r.thread_id)?, r.include_adopted).await?;
        reply(GetBriefResponse { brief: Some(brief.render()) })
    }

    async fn activate_thread(&self, request: Request<ActivateThreadRequest>) -> Reply<ActivateThreadResponse> {
        let id = self.thread(request.into_inner().thread_id)?;
        self.0.threads.activate(&id)?;
        reply(ActivateThreadResponse { brief: Some(self.0.listing.brief(&id, false).await?.render()) })
    }

    async fn get_active_thread(&self, request: Request<GetActiveThreadRequest>) -> Reply<GetActiveThreadResponse> {
        let (r, peer) = parse::open(request);
        let thread = self.0.threads.active(&parse::caller(peer, r.caller)?).await?;
        reply(GetActiveThreadResponse { thread: thread.map(Render::render) })
    }

    async fn close_thread(&self, request: Request<CloseThreadRequest>) -> Reply<CloseThreadResponse> {
        let (r, peer) = parse::open(request);
        let stopped = detached(self.0.agents.close(
            parse::caller(peer, None)?,
            self.thread(r.thread_id)?,
            parse::duration(r.wait)?,
        ))
        .await?;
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
        let (caller, id) = (parse::caller(peer, r.caller)?, self.thread(r.thread_id)?);
        let turn = self
            .0
            .threads
            .begin_turn(&caller, &id, prompt, parse::holder(peer, r.holder)?, parse::request_id(r.request_id)?)
            .await?;
        reply(BeginTurnResponse { turn: Some(turn.render()) })
    }

    async fn add_note(&self, request: Request<AddNoteRequest>) -> Reply<AddNoteResponse> {
        let r = request.into_inner();
        let kind = r.kind();
        if matches!(kind, NoteKind::Unspecified | NoteKind::Terminal) {
            Err(Error::invalid("the note has no kind that a host may write")
                .hint("use output, tool, hook, patch or reasoning"))?;
        }
        limits::NOTE.check("note", r.text.len())?;
        self.0.threads.add_note(&self.thread(r.thread_id)?, kind, r.text)?;
        reply(AddNoteResponse {})
    }

    async fn end_turn(&self, request: Request<EndTurnRequest>) -> Reply<EndTurnResponse> {
        let id = self.thread(request.into_inner().thread_id)?;
        reply(EndTurnResponse { turn: Some(self.0.threads.end_turn(&id)?.render()) })
    }

    async fn interrupt_turn(&self, request: Request<InterruptTurnRequest>) -> Reply<InterruptTurnResponse> {
        let (r, peer) = parse::open(request);
        reply(
            detached(self.0.agents.interrupt(
                parse::caller(peer, None)?,
                self.thread(r.thread_id)?,
                parse::duration(r.wait)?,
            ))
            .await?,
        )
    }

    async fn undo_turns(&self, request: Request<UndoTurnsRequest>) -> Reply<UndoTurnsResponse> {
        let (r, peer) = parse::open(request);
        if r.count == Some(0) {
            Err(Error::invalid("the number of turns to undo is 0").hint("give 1 or more"))?;
        }
        let (caller, id) = (parse::caller(peer, None)?, self.thread(r.thread_id)?);
        reply(detached(self.0.agents.undo(caller, id, r.count.unwrap_or(1) as usize)).await?)
    }

    async fn list_turns(&self, request: Request<ListTurnsRequest>) -> Reply<ListTurnsResponse> {
        let r = request.into_inner();
        let search = parse::text("search", limits::PATTERN, r.search)?;
        let (id, page) = (self.thread(r.thread_id)?, parse::page(r.page)?);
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
            thread: self.thread(r.thread_id)?,
            text,
            pause: r.pause,
            keep_servers: r.keep_servers,
            request_id: parse::request_id(r.request_id)?,
        };
        if order.keep_servers {
            self.0.listing.refresh_ports().await;
        }
        let question = detached(self.0.threads.ask(parse::caller(peer, None)?, order)).await?;
        self.0.agents.settle_servers().await;
        reply(AskResponse { question: Some(question.render()) })
    }

    async fn await_answer(&self, request: Request<AwaitAnswerRequest>) -> Reply<AwaitAnswerResponse> {
        reply(AwaitAnswerResponse {
            answer: self.0.threads.await_answer(&QuestionId(request.into_inner().question_id)).await?,
        })
    }

    async fn answer(&self, request: Request<AnswerRequest>) -> Reply<AnswerResponse> {
        let (r, peer) = parse::open(request);
        limits::NOTE.check("answer", r.text.len())?;
        let answer = self.0.agents.answer(parse::caller(peer, None)?, QuestionId(r.question_id.trim().into()), r.text);
        reply(AnswerResponse { question: Some(detached(answer).await?.render()) })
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
        let (caller, only_asks) = (parse::caller(peer, r.caller.take())?, r.only_ask);
        let (verdict, question) = self.0.agents.observe(&caller, hook_event::parse(peer, r)?, only_asks).await?;
        reply(ObserveResponse {
            paused: verdict == Verdict::Wait,
            interrupted: verdict == Verdict::Interrupt,
            message: if let Verdict::Go(message) = verdict { message } else { None },
            question_id: question.map(|id| id.0),
        })
    }

    async fn await_interrupt(&self, request: Request<AwaitInterruptRequest>) -> Reply<AwaitInterruptResponse> {
        let id = ThreadId::parse(request.into_inner().thread_id)?;
        reply(AwaitInterruptResponse { interrupted: self.0.agents.await_interrupt(&id).await? })
    }

    async fn find_chat(&self, request: Request<FindChatRequest>) -> Reply<FindChatResponse> {
        let (r, peer) = parse::open(request);
        limits::ID.check("tool", r.tool.len())?;
        let thread = self.0.agents.find_chat(&parse::caller(peer, None)?, &r.tool).await?;
        reply(FindChatResponse { thread_id: thread.map(|id| id.0) })
    }

    async fn list_reports(&self, _: Request<ListReportsRequest>) -> Reply<ListReportsResponse> {
        let reports = self.0.agents.last_reports()?.into_iter();
        reply(ListReportsResponse {
            reports: reports.map(|(agent, at)| LastReport { agent, at: Some(at.render()) }).collect(),
        })
    }
}
