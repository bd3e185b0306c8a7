//! What the user can do from the strip.

use termd_proto::Error;
use termd_proto::json::word;
use termd_proto::text::count;
use termd_proto::v1::{self, Fate, Scope, ThreadStatus};

use super::{App, Mode};
use crate::calls::{self, fields};
use crate::client::request_id;
use crate::failure::Result;
use crate::render::{self, interventions, threads};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Tab,
    /// The tab's thread, with its descendants.
    Thread,
}

pub enum Action {
    Show(String),
    ShowThread(String),
    NewShell,
    /// Up by so many lines, or down.
    Scroll(isize),
    ListOverflow,
    ListThreads,
    BeginAnswer,
    Answer(String, String),
    TogglePause(Extent),
    ConfirmStop(Extent),
    Stop(Scope),
    Nothing,
    Quit,
}

impl App {
    pub(super) async fn act(&mut self, action: Action) -> Result<()> {
        let client = self.client;
        match action {
            Action::Show(id) => {
                let thread =
                    self.tabs().into_iter().find(|tab| tab.terminal_id == id).and_then(|tab| tab.thread_id.clone());
                self.choose(thread, Some(id)).await;
            }
            Action::ShowThread(id) => self.choose(Some(id), None).await,
            Action::Scroll(lines) => return self.scroll(lines).await,
            Action::NewShell => {
                let thread = self.brief.as_ref().and_then(|brief| brief.thread.clone());
                let workspace = thread.as_ref().map(|thread| thread.workspace.clone());
                let elsewhere =
                    workspace.clone().filter(|folder| !std::path::Path::new(&client.caller.cwd).starts_with(folder));
                let (thread_id, cwd, size) = (self.thread(), elsewhere.unwrap_or_default(), Some(self.body()));
                let request = v1::StartRequest { thread_id, workspace, cwd, size, ..calls::start_request(client, []) };
                self.chosen_terminal = calls::start(client, request).await?.terminal.map(|terminal| terminal.id);
            }
            Action::ListOverflow => {
                let groups = if self.strip.overflow.is_empty() { &self.strip.groups } else { &self.strip.overflow };
                let width = groups.iter().map(|group| termd_proto::text::width(&group.label)).max().unwrap_or(0);
                let items = groups.iter().flat_map(|group| {
                    group.tabs.iter().enumerate().map(move |(index, tab)| {
                        let place = render::pad(if index == 0 { &group.label } else { "" }, width);
                        let waiting = if tab.thread_status() == ThreadStatus::Waiting { ", waiting" } else { "" };
                        (
                            format!("{place}  [{}]  {}{waiting}", tab.label, word(tab.state())),
                            Action::Show(tab.terminal_id.clone()),
                        )
                    })
                });
                self.mode = Mode::Menu { title: Vec::new(), items: items.collect(), selected: 0 };
            }
            Action::ListThreads => self.list_threads().await?,
            Action::BeginAnswer => {
                if self.brief.as_ref().is_none_or(|brief| brief.questions.is_empty()) {
                    let waiting = self.threads().await?.into_iter().find(|thread| thread.question_count > 0);
                    self.choose(Some(waiting.ok_or_else(|| Error::not_found("no question is open"))?.id), None).await;
                    self.refresh().await?;
                }
                let question =
                    self.brief.iter().flat_map(|brief| &brief.questions).find(|question| !question.answer_in_agent);
                let question =
                    question.ok_or_else(|| Error::not_found("this question is answered in the agent"))?.clone();
                self.mode = Mode::Answer { question, text: String::new() };
            }
            Action::Answer(question_id, text) => {
                let request = v1::AnswerRequest { question_id, text };
                call!(client, Never, threads.answer(request.clone()))?;
            }
            Action::TogglePause(extent) => self.toggle_pause(self.scope(extent)?).await?,
            Action::ConfirmStop(extent) => self.confirm_stop(self.scope(extent)?).await?,
            Action::Stop(scope) => {
                let notices = self.notices.clone();
                tokio::spawn(async move {
                    let stopped = call!(
                        client,
                        Repeat,
                        terminals.stop(v1::StopRequest { scope: Some(scope.clone()), ..Default::default() })
                    );
                    let text = stopped
                        .map_or_else(|failure| failure.headline(), |reply| interventions::outcomes(&reply.outcomes));
                    notices.send(text.lines().filter(|line| !line.starts_with(' ')).collect::<Vec<_>>().join("; "))
                });
            }
            Action::Nothing | Action::Quit => {}
        }
        self.refresh().await
    }

    /// This workspace's threads first, the newest at the top, and children below their parent.
    async fn list_threads(&mut self) -> Result<()> {
        let open = self.threads().await?;
        if open.is_empty() {
            return Err(Error::not_found("no thread is open").into());
        }
        let here = self.strip.groups.iter().find(|group| group.current).map(|group| &group.workspace);
        let mut order: Vec<_> = open.iter().rev().collect();
        order.sort_by_key(|thread| (Some(&thread.workspace) != here, &thread.workspace));
        let nested = threads::nested(&order);
        let selected = nested.iter().position(|(it, _)| Some(&it.id) == self.thread().as_ref()).unwrap_or(0);
        let item = |(it, depth): (&v1::Thread, usize)| {
            let line = format!("{}  {}{}", render::path(&it.workspace), "  ".repeat(depth), threads::heading(it, &[]));
            (line, Action::ShowThread(it.id.clone()))
        };
        self.mode =
            Mode::Menu { title: vec!["Threads".into()], items: nested.into_iter().map(item).collect(), selected };
        Ok(())
    }

    async fn threads(&self) -> Result<Vec<v1::Thread>> {
        let client = self.client;
        let pages = pages!(client, threads.list_threads(|page| v1::ListThreadsRequest { page, ..Default::default() }));
        Ok(pages.into_iter().flat_map(|page| page.threads).collect())
    }

    async fn choose(&mut self, thread: Option<String>, terminal: Option<String>) {
        if let Some(thread_id) = &thread {
            let reply = call!(
                self.client,
                Repeat,
                threads.activate_thread(v1::ActivateThreadRequest { thread_id: thread_id.clone() })
            );
            // Noted now, so that its event is not taken for another window's switch.
            if let Some(thread) = reply.ok().and_then(|reply| reply.brief?.thread) {
                self.active_threads.borrow_mut().insert(thread.workspace, thread.id);
            }
        }
        (self.chosen_thread, self.chosen_terminal) = (thread, terminal);
    }

    fn scope(&self, extent: Extent) -> Result<Scope> {
        Ok(match extent {
            Extent::Tab => {
                fields::terminal_scope(&self.active().ok_or_else(|| Error::not_found("no tab is active"))?.terminal_id)
            }
            Extent::Thread => {
                fields::thread_scope(&self.thread().ok_or_else(|| Error::not_found("this tab has no thread"))?, true)
            }
        })
    }

    async fn toggle_pause(&mut self, scope: Scope) -> Result<()> {
        let client = self.client;
        let pauses = call!(client, Repeat, pauses.list_pauses(v1::ListPausesRequest {}))?.pauses;
        // A restart adds the new terminal to a pause of the old one, which then has no tab.
        let has_tab = |id: &&String| self.tabs().iter().any(|tab| tab.terminal_id == **id);
        let is_its_pause = |paused: &Scope| match scope.terminals.is_empty() {
            true => *paused == scope,
            false => paused.terminals.iter().filter(has_tab).eq(&scope.terminals),
        };
        let is_paused = pauses.iter().filter_map(|pause| pause.scope.as_ref()).any(is_its_pause);
        let scope = Some(scope);
        self.notice = Some(if is_paused {
            let reply =
                call!(client, Repeat, pauses.resume(v1::ResumeRequest { scope: scope.clone(), ..Default::default() }))?;
            let left = match reply.remaining.len() {
                0 => String::new(),
                others => format!("; {} left", count(others, "pause")),
            };
            format!("resumed {}{left}", count(reply.resumed_terminal_ids.len(), "terminal"))
        } else {
            let request = v1::PauseRequest {
                scope,
                reason: Some("from termctl ui".into()),
                request_id: request_id(),
                ..Default::default()
            };
            let reply = call!(client, Repeat, pauses.pause(request.clone()))?;
            let unfrozen = if reply.unfrozen.is_empty() {
                String::new()
            } else {
                format!(", but for {}", count(reply.unfrozen.len(), "process"))
            };
            format!("paused {}{unfrozen}; the same keys resume", count(reply.terminal_ids.len(), "terminal"))
        });
        Ok(())
    }

    /// Names the owner and all that would end, and lets the user choose.
    async fn confirm_stop(&mut self, scope: Scope) -> Result<()> {
        let client = self.client;
        let plan = call!(
            client,
            Repeat,
            terminals.stop(v1::StopRequest { scope: Some(scope.clone()), dry_run: true, ..Default::default() })
        )?;
        let listing = calls::list(client, v1::ListRequest { scope: Some(scope), ..Default::default() }).await?;
        let (mut title, mut ids) = (Vec::new(), Vec::new());
        for outcome in &plan.outcomes {
            let Some(terminal) = listing.terminals.iter().find(|it| Some(&it.id) == outcome.terminal_id.as_ref())
            else {
                continue;
            };
            let thread = listing.threads.iter().find(|it| Some(&it.id) == terminal.thread_id.as_ref());
            let owner = thread.map_or("no thread".into(), threads::title);
            title.push(format!(
                "{}, of {owner} in {}",
                render::terminals::label(&terminal.id, terminal.name.as_deref()),
                render::path(&terminal.workspace)
            ));
            let ending = outcome.processes.iter().filter(|process| process.fate() == Fate::Planned);
            title.extend(ending.map(|process| format!("    {} {}", process.pid, process.command)));
            ids.push(terminal.id.clone());
        }
        if ids.is_empty() {
            Err(Error::not_found("there is nothing to stop"))?;
        }
        title.insert(0, format!("Stop {}? This ends:", count(ids.len(), "terminal")));
        // Exactly what was shown is stopped, even if the thread starts more meanwhile.
        let items = vec![
            ("No, leave it".into(), Action::Nothing),
            ("Yes, stop (y)".into(), Action::Stop(Scope { terminals: ids, ..Default::default() })),
        ];
        self.mode = Mode::Menu { title, items, selected: 0 };
        Ok(())
    }
}
