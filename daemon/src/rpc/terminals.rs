//! `TerminalService`.

use termd_core::offset::Offset;
use termd_core::terminal::Amendment;
use termd_core::{ids, limits};
use termd_output::text::pattern;
use termd_proto::Error;
use termd_proto::v1::terminal_service_server::TerminalService;
use termd_proto::v1::*;
use tokio_stream::StreamExt;
use tonic::{Request, Streaming};

use super::render::{self, Render};
use super::{ATTACHED, Api, Messages, READING, Reply, guard, options, parse, reply, starts, stream};
use crate::process::signals;
use crate::supervisor::detached;
use crate::supervisor::lifecycle::{Restarted, StartReply};
use crate::supervisor::listing::ListFilter;
use crate::supervisor::logs::{Conditions, Explanation, LogQuery, ReadyOrder};
use crate::supervisor::naming::{Access, ScopeName};
use crate::supervisor::origins::adopted::Strays;
use crate::supervisor::stop::{StopMode, StopOrder};
use crate::supervisor::windows::{AttachInput, Attachment, Input, Sent, Watch};

#[tonic::async_trait]
impl TerminalService for Api {
    async fn start(&self, request: Request<StartRequest>) -> Reply<StartResponse> {
        let (mut r, peer) = parse::open(request);
        r.thread_id = self.any_thread(r.thread_id)?.map(|id| id.0);
        let confinement = starts::confinement(peer, r.can_replace_daemon)?;
        let (caller, order) = (self.caller_with_thread(peer, r.caller.take())?, starts::start(peer, r)?);
        let StartReply { terminal, similar_thread, notes } = detached(self.0.lifecycle.start(caller, order)).await?;
        reply(StartResponse {
            terminal: Some(terminal.render()),
            similar_thread_id: similar_thread.map(|id| id.0),
            notes,
            confinement,
        })
    }

    async fn restart(&self, request: Request<RestartRequest>) -> Reply<RestartResponse> {
        let (mut r, peer) = parse::open(request);
        let (caller, order) = (parse::caller(peer, r.caller.take())?, starts::restart(r)?);
        let Restarted { terminals, skipped, mut notes } = detached(self.0.lifecycle.restart(caller, order)).await?;
        notes.extend(starts::confinement(peer, false)?.filter(|_| !terminals.is_empty()));
        let terminals: Vec<Terminal> = render::all(terminals);
        let skipped_terminal_ids = render::ids(skipped);
        reply(RestartResponse { terminal: terminals.first().cloned(), terminals, skipped_terminal_ids, notes })
    }

    async fn update(&self, request: Request<UpdateRequest>) -> Reply<UpdateResponse> {
        let (r, peer) = parse::open(request);
        let amendment = Amendment {
            name: r.name.as_deref().map(ids::parse_name).transpose()?,
            labels: parse::labels(r.labels)?,
            unlabel: parse::list("label", r.remove_labels)?,
            thread: self.any_thread(r.thread_id)?,
            keep: r.keep,
        };
        let amended = detached(self.0.lifecycle.amend(parse::caller(peer, r.caller)?, r.terminal, amendment)).await?;
        reply(UpdateResponse { terminal: Some(amended.render()) })
    }

    async fn list_strays(&self, request: Request<ListStraysRequest>) -> Reply<ListStraysResponse> {
        let (_, peer) = parse::open(request);
        let Strays { jobs, more, shared } = self.0.adoption.strays(peer).await;
        reply(ListStraysResponse { strays: render::all(jobs), shared: render::all(shared), more: more as u32 })
    }

    async fn list(&self, request: Request<ListRequest>) -> Reply<ListResponse> {
        let (r, peer) = parse::open(request);
        let scope = parse::scope(r.scope)?.unwrap_or(ScopeName::All);
        let mut narrowing = parse::filter(r.filter)?;
        narrowing.labels.extend(r.labels);
        let filter = ListFilter {
            scope,
            narrowing,
            include_ended: r.include_ended,
            include_usage: r.include_usage,
            include_notices: r.include_notices,
            include_adopted: r.include_adopted,
        };
        reply(self.0.listing.list(&parse::caller(peer, r.caller)?, filter, parse::page(r.page)?).await?)
    }

    async fn get(&self, request: Request<GetRequest>) -> Reply<GetResponse> {
        let (r, peer) = parse::open(request);
        let (terminal, members) =
            self.0.listing.get(&parse::caller(peer, r.caller)?, &r.terminal, r.skip_ports).await?;
        reply(GetResponse { terminal: Some(terminal.render()), processes: render::all(members) })
    }

    async fn resolve(&self, request: Request<ResolveRequest>) -> Reply<ResolveResponse> {
        let (r, peer) = parse::open(request);
        let (access, only_own) = match r.purpose() {
            Purpose::Unspecified | Purpose::Read => (Access::Read, false),
            Purpose::Change => (Access::Change, false),
            Purpose::ChangeOwn => (Access::Change, true),
        };
        let (mut caller, scope) = (parse::caller(peer, r.caller)?, parse::explicit_scope(r.scope)?);
        caller.only_own |= only_own;
        let mut resolved = self.0.naming.resolve(&caller, &scope, access).await?;
        if r.previous {
            resolved.terminals = self.0.naming.previous(&resolved.terminals)?;
        }
        reply(ResolveResponse {
            terminal_ids: render::ids(resolved.terminals),
            skipped_terminal_ids: render::ids(resolved.skipped),
        })
    }

    async fn find_owner(&self, request: Request<FindOwnerRequest>) -> Reply<FindOwnerResponse> {
        let (r, peer) = parse::open(request);
        let terminal = match r {
            FindOwnerRequest { pid: Some(pid), port: None } => {
                self.0.listing.owner_of_pid(parse::pid(peer, pid)?).await
            }
            FindOwnerRequest { pid: None, port: Some(port) } => self.0.listing.owner_of_port(parse::port(port)?).await,
            FindOwnerRequest { .. } => {
                Err(Error::invalid("give either a pid or a port").hint("set exactly one of them"))
            }
        };
        reply(FindOwnerResponse { terminal: Some(terminal?.render()) })
    }

    async fn stop(&self, request: Request<StopRequest>) -> Reply<StopResponse> {
        let (sandbox, (r, peer)) = (guard::sandbox(&request), parse::open(request));
        let order = StopOrder {
            filter: parse::filter(r.filter)?,
            signal: r.signal.as_deref().map(signals::parse).transpose()?,
            grace: parse::duration(r.grace)?,
            force: r.force,
            at_once: r.at_once,
            spare: parse::list("spared program", r.spare)?,
            no_default_spare: r.no_default_spare,
            request_id: parse::request_id(r.request_id)?,
            ..StopOrder::default()
        };
        let mode = match (r.dry_run, r.no_wait) {
            (true, _) => StopMode::DryRun,
            (false, true) => StopMode::NoWait,
            (false, false) => StopMode::Wait,
        };
        let mut caller = parse::caller(peer, r.caller)?;
        if let Some(sandbox) = sandbox {
            (caller.thread, caller.only_own) = (sandbox.thread, !r.dry_run);
        }
        let stopped = match r.port {
            Some(_) if r.scope.is_some() || !order.filter.is_empty() => {
                Err(Error::invalid("a stop has a port, or a scope and filters; nothing was stopped")
                    .hint("leave out one of the two"))?
            }
            Some(port) => detached(self.0.stops.stop_port(caller, parse::port(port)?, order, mode)).await?,
            None => detached(self.0.stops.stop(caller, parse::explicit_scope(r.scope)?, order, mode)).await?,
        };
        let continuing =
            if mode == StopMode::Wait { self.0.agents.complete_stop(&stopped.outcomes).await? } else { Vec::new() };
        reply(StopResponse {
            continuing_thread_ids: render::ids(continuing),
            outcomes: render::all(stopped.outcomes),
            skipped_terminal_ids: render::ids(stopped.skipped),
        })
    }

    async fn kill_tree(&self, request: Request<KillTreeRequest>) -> Reply<KillTreeResponse> {
        let (r, peer) = parse::open(request);
        let order = StopOrder { grace: parse::duration(r.grace)?, at_once: r.at_once, ..StopOrder::default() };
        let kill = self.0.stops.kill_tree(parse::caller(peer, None)?, parse::pid(peer, r.pid)?, order, r.dry_run);
        reply(KillTreeResponse { outcomes: vec![detached(kill).await?.render()] })
    }

    async fn signal(&self, request: Request<SignalRequest>) -> Reply<SignalResponse> {
        let (r, peer) = parse::open(request);
        self.0.windows.signal(&parse::caller(peer, r.caller)?, &r.terminal, signals::parse(&r.signal)?).await?;
        reply(SignalResponse {})
    }

    async fn remove(&self, request: Request<RemoveRequest>) -> Reply<RemoveResponse> {
        let (r, peer) = parse::open(request);
        limits::SCOPE.check("scope", r.terminals.len())?;
        let removed = detached(self.0.lifecycle.remove(parse::caller(peer, r.caller)?, r.terminals)).await?;
        reply(RemoveResponse { removed_terminal_ids: render::ids(removed) })
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Reply<PruneResponse> {
        let older_than = parse::duration(request.into_inner().older_than)?.unwrap_or_default();
        reply(PruneResponse { removed_terminal_ids: render::ids(detached(self.0.lifecycle.prune(older_than)).await?) })
    }

    type ReadLogStream = Messages<ReadLogResponse>;

    async fn read_log(&self, request: Request<ReadLogRequest>) -> Reply<Self::ReadLogStream> {
        let ((r, peer), (outbox, messages)) = (parse::open(request), stream(Some(self.0.claim_call(READING)?)));
        let query = LogQuery {
            from: Offset(r.from_offset),
            tail: r.tail_lines.map(|lines| lines as usize),
            raw: r.raw,
            follow: r.follow,
            follow_restarts: r.follow_restarts,
        };
        self.0.logs.read_log(&parse::caller(peer, r.caller)?, &r.terminal, query, outbox).await?;
        reply(messages)
    }

    type ReadLinesStream = Messages<ReadLinesResponse>;

    async fn read_lines(&self, request: Request<ReadLinesRequest>) -> Reply<Self::ReadLinesStream> {
        let ((mut r, peer), (outbox, messages)) = (parse::open(request), stream(Some(self.0.claim_call(READING)?)));
        let caller = parse::caller(peer, r.caller.take())?;
        self.0.logs.read_lines(&caller, super::lines::query(r)?, outbox).await?;
        reply(messages)
    }

    async fn wait(&self, request: Request<WaitRequest>) -> Reply<WaitResponse> {
        let (sandbox, (r, peer)) = (guard::sandbox(&request), parse::open(request));
        guard::check(&sandbox, r.command.is_some())?;
        let conditions = Conditions {
            text: r.text.as_deref().map(pattern::compile).transpose()?,
            from: Offset(r.from_offset),
            port: r.port.map(parse::port).transpose()?,
            command: r.command.map(options::check_command).transpose()?,
            idle: parse::duration(r.idle)?,
            timeout: parse::duration(r.timeout)?,
            timeout_skips_pauses: r.timeout_skips_pauses,
            stop_at_failure: r.stop_at_failure,
            of_one_run: false,
        };
        let _claim = self.0.claim_call(READING)?;
        let (terminal, satisfied) = self.0.logs.wait(&parse::caller(peer, r.caller)?, &r.terminal, conditions).await?;
        reply(WaitResponse { terminal: Some(terminal.render()), satisfied })
    }

    async fn await_ready(&self, request: Request<AwaitReadyRequest>) -> Reply<AwaitReadyResponse> {
        let (r, peer) = parse::open(request);
        let asked = r.options.map(|asked| options::parse(Some(asked))).transpose()?;
        let order = ReadyOrder { asked, timeout: parse::duration(r.timeout)? };
        let _claim = self.0.claim_call(READING)?;
        reply(self.0.logs.await_ready(&parse::caller(peer, r.caller)?, &r.terminal, order).await?)
    }

    async fn explain_wait(&self, request: Request<ExplainWaitRequest>) -> Reply<ExplainWaitResponse> {
        let (r, peer) = parse::open(request);
        let (caller, asked) = (parse::caller(peer, r.caller)?, options::parse(r.options)?);
        let Explanation { text, is_suspicious } = self.0.logs.explain_wait(&caller, &r.terminal, asked).await?;
        reply(ExplainWaitResponse { text, suspicious: is_suspicious })
    }

    async fn send_input(&self, request: Request<SendInputRequest>) -> Reply<SendInputResponse> {
        let (r, peer) = parse::open(request);
        limits::INPUT.check("input", r.data.len())?;
        let caller = parse::caller(peer, r.caller)?;
        let input = Input { text: r.data, paste: r.paste, keys: r.keys, eof: r.eof };
        let Sent { terminal, bytes, offset } = self.0.windows.send_input(&caller, &r.terminal, input).await?;
        reply(SendInputResponse { written_bytes: bytes as u64, terminal_id: terminal.0, offset: offset.0 })
    }

    async fn resize(&self, request: Request<ResizeRequest>) -> Reply<ResizeResponse> {
        let (r, peer) = parse::open(request);
        let size = parse::size(r.size.unwrap_or_default())?;
        let frame = self.0.windows.resize(&parse::caller(peer, r.caller)?, &r.terminal, size).await?;
        reply(ResizeResponse { screen: Some(frame.render()) })
    }

    async fn get_screen(&self, request: Request<GetScreenRequest>) -> Reply<GetScreenResponse> {
        let (r, peer) = parse::open(request);
        let (caller, history) = (parse::caller(peer, r.caller)?, parse::history(r.history_lines)?);
        let (frame, styled_lines) = self.0.windows.screen(&caller, &r.terminal, history).await?;
        reply(GetScreenResponse { screen: Some(frame.render()), styled_lines })
    }

    type WatchScreenStream = Messages<WatchScreenResponse>;

    async fn watch_screen(&self, request: Request<WatchScreenRequest>) -> Reply<Self::WatchScreenStream> {
        let sandbox = guard::sandbox(&request);
        let ((mut r, peer), (outbox, messages)) = (parse::open(request), stream(Some(self.0.claim_call(READING)?)));
        guard::check(&sandbox, !r.window_answers.is_empty())?;
        r.window_answers.truncate(termd_proto::window::MAX_ANSWERS);
        let max_cols = if r.max_cols == 0 { usize::MAX } else { r.max_cols as usize };
        let watch = Watch { terminal: r.terminal, max_cols, window_answers: r.window_answers };
        self.0.windows.watch_screen(&parse::caller(peer, r.caller)?, watch, outbox).await?;
        reply(messages)
    }

    type AttachStream = Messages<AttachResponse>;

    async fn attach(&self, request: Request<Streaming<AttachRequest>>) -> Reply<Self::AttachStream> {
        let sandbox = guard::sandbox(&request);
        let ((mut requests, peer), (outbox, messages)) =
            (parse::open(request), stream(Some(self.0.claim_call(ATTACHED)?)));
        let mut first = requests.message().await?.unwrap_or_default();
        let unopened = || Error::invalid("the first message does not say what to attach to").hint("set its field open");
        let AttachOpen {
            caller,
            terminal,
            read_only,
            from_offset,
            lossless,
            window,
            history_lines,
            is_window,
            ssh_auth_sock,
        } = first.open.take().ok_or_else(unopened)?;
        guard::check(&sandbox, !read_only)?;
        let attachment = Attachment {
            terminal,
            read_only,
            from: from_offset.map(Offset),
            lossless,
            history: parse::history(history_lines)?,
            is_window,
            first: attach_input(first),
            key_agent: parse::path("socket", parse::filled(ssh_auth_sock), Vec::new())?,
            lends_window: window.is_some_and(|window| window.output_only && window.pid == peer as u32),
        };
        let inputs = requests.map_while(|request| request.ok().map(attach_input));
        self.0.windows.attach(&parse::caller(peer, caller)?, attachment, inputs, outbox).await?;
        reply(messages)
    }

    async fn get_tabs(&self, request: Request<GetTabsRequest>) -> Reply<GetTabsResponse> {
        let (r, peer) = parse::open(request);
        let (caller, thread) = (self.caller_with_thread(peer, r.caller)?, self.any_thread(r.thread_id)?);
        reply(self.0.listing.tabs(&caller, thread, r.width as usize, r.active_terminal_id, r.include_adopted).await?)
    }
}

/// A window is as large as it is: one past the limit gets the limit, and one with no size sets none.
fn attach_input(request: AttachRequest) -> AttachInput {
    let clamp = |size: Size| Size { cols: size.cols.min(limits::MAX_SIDE), rows: size.rows.min(limits::MAX_SIDE) };
    let size = request.size.and_then(|size| parse::size(clamp(size)).ok());
    AttachInput { bytes: request.input, size, pixels: parse::pixels(request.pixels, size) }
}
