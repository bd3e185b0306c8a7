//! What the user can do from the strip.

use termd_client::calls::{self, fields};
use termd_client::{Result, call, pages};
use termd_proto::Error;
use termd_proto::json::word;
use termd_proto::v1::{self, Scope, ThreadStatus};
use termd_render::{self as render, threads};

use super::{App, Mode};
use crate::dialog::{Dialog, Item};
use crate::operations::{Operation, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Tab,
    /// The tab's thread, with its descendants.
    Thread,
}

#[derive(Clone)]
pub enum UserAction {
    Show(String),
    ShowThread(String),
    NewShell,
    /// Up by so many lines, or down.
    Scroll(isize),
    ListOverflow,
    ListThreads,
    BeginAnswer,
    Interrupt,
    TogglePause(Extent),
    ConfirmStop(Extent),
    Nothing,
    Quit,
}

impl App {
    pub(super) async fn act(&mut self, action: UserAction) -> Result<()> {
        let client = self.client;
        match action {
            UserAction::Show(id) => {
                let thread =
                    self.tabs().into_iter().find(|tab| tab.terminal_id == id).and_then(|tab| tab.thread_id.clone());
                self.choose(thread, Some(id)).await;
            }
            UserAction::ShowThread(id) => self.choose(Some(id), None).await,
            UserAction::Scroll(lines) => return self.scroll(lines).await,
            UserAction::NewShell => {
                let thread = self.brief.as_ref().and_then(|brief| brief.thread.clone());
                let workspace = thread.as_ref().map(|thread| thread.workspace.clone());
                let elsewhere =
                    workspace.clone().filter(|folder| !std::path::Path::new(&client.caller.cwd).starts_with(folder));
                let (thread_id, cwd, size) = (self.thread(), elsewhere.unwrap_or_default(), Some(self.body()));
                let request = v1::StartRequest { thread_id, workspace, cwd, size, ..calls::start_request(client, []) };
                self.chosen_terminal = calls::start(client, request).await?.terminal.map(|terminal| terminal.id);
            }
            UserAction::ListOverflow => {
                let groups = if self.strip.overflow.is_empty() { &self.strip.groups } else { &self.strip.overflow };
                let width = groups.iter().map(|group| termd_proto::text::width(&group.label)).max().unwrap_or(0);
                let items = groups.iter().flat_map(|group| {
                    group.tabs.iter().enumerate().map(move |(index, tab)| {
                        let place = render::pad(if index == 0 { &group.label } else { "" }, width);
                        let waiting = if tab.thread_status() == ThreadStatus::Waiting { ", waiting" } else { "" };
                        Item::new(
                            None,
                            format!("{place}  [{}]  {}{waiting}", tab.label, word(tab.state())),
                            UserAction::Show(tab.terminal_id.clone()),
                        )
                    })
                });
                self.mode = Mode::Choosing(Dialog::menu(Vec::new(), items.collect(), 0));
            }
            UserAction::ListThreads => self.list_threads().await?,
            UserAction::BeginAnswer => {
                if self.brief.as_ref().is_none_or(|brief| brief.questions.is_empty()) {
                    let waiting = self.threads().await?.into_iter().find(|thread| thread.question_count > 0);
                    self.choose(Some(waiting.ok_or_else(|| Error::not_found("no question is open"))?.id), None).await;
                    self.refresh().await?;
                }
                self.begin(Operation::BeginAnswer(self.own_thread()?));
            }
            UserAction::Interrupt => self.begin(Operation::Interrupt(self.own_thread()?)),
            UserAction::TogglePause(extent) => self.begin(Operation::TogglePause(self.scope(extent)?)),
            UserAction::ConfirmStop(extent) => self.begin(Operation::PlanStop(self.scope(extent)?)),
            UserAction::Nothing | UserAction::Quit => {}
        }
        self.refresh().await
    }

    pub(super) fn begin(&mut self, operation: Operation) {
        if operation.may_ask() {
            self.mode = Mode::Waiting(operation.clone());
        }
        operation.begin(self.client, self.outcomes.clone());
    }

    pub(super) fn take_outcome(&mut self, operation: &Operation, outcome: Outcome) {
        let is_awaited = matches!(&self.mode, Mode::Waiting(awaited) if awaited == operation);
        match (outcome, is_awaited) {
            (Outcome::Asks(dialog), true) => self.mode = Mode::Confirming(dialog),
            (Outcome::Asks(_), false) => {}
            (Outcome::Said(notice), true) => (self.notice, self.mode) = (Some(notice), Mode::Typing),
            (Outcome::Said(notice), false) => self.notice = Some(notice),
        }
    }

    fn own_thread(&self) -> Result<String> {
        Ok(self.thread().ok_or_else(|| Error::not_found("this tab has no thread"))?)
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
            Item::new(None, line, UserAction::ShowThread(it.id.clone()))
        };
        self.mode =
            Mode::Choosing(Dialog::menu(vec!["Threads".into()], nested.into_iter().map(item).collect(), selected));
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
            Extent::Thread => fields::thread_scope(&self.own_thread()?, true),
        })
    }
}
