//! What the board and the strip can do to terminals and chats. Each ends in a line for the user, or in a question to them.

use termd_client::{Client, Result, call, calls, request_id};
use termd_proto::Error;
use termd_proto::text::count;
use termd_proto::v1::{self, Fate, Question, Scope};
use termd_render::{self as render, interventions, terminals, threads};
use tokio::sync::mpsc;

use crate::dialog::{Dialog, Item};

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Names all that a stop would end, and asks.
    PlanStop(Scope),
    Stop(Vec<String>),
    TogglePause(Scope),
    Restart(String),
    Interrupt(String),
    /// Shows the open question of this thread.
    BeginAnswer(String),
    Answer {
        question: String,
        text: String,
    },
    OpenPort(Vec<u32>),
}

pub enum Outcome {
    Said(String),
    /// `None` stands for "never mind".
    Asks(Dialog<Option<Operation>>),
}

/// Operations end in any order, so each outcome comes with the operation that it belongs to.
pub type Outcomes = mpsc::UnboundedSender<(Operation, Outcome)>;

impl Operation {
    /// It runs by itself, so that no daemon and no agent can hold up the screen.
    pub fn begin(self, client: &'static Client, outcomes: Outcomes) {
        tokio::spawn(async move {
            let outcome = self.clone().run(client).await.unwrap_or_else(|failure| Outcome::Said(failure.headline()));
            let _ = outcomes.send((self, outcome));
        });
    }

    pub fn may_ask(&self) -> bool {
        matches!(self, Self::PlanStop(_) | Self::BeginAnswer(_) | Self::OpenPort(_))
    }

    async fn run(self, client: &'static Client) -> Result<Outcome> {
        Ok(Outcome::Said(match self {
            Self::PlanStop(scope) => return plan_stop(client, scope).await.map(Outcome::Asks),
            Self::BeginAnswer(thread) => return begin_answer(client, thread).await.map(Outcome::Asks),
            Self::Stop(terminals) => {
                let scope = Some(Scope { terminals, ..Default::default() });
                let request =
                    v1::StopRequest { caller: client.who(), scope, request_id: request_id(), ..Default::default() };
                let reply = call!(client, Repeat, terminals.stop(request.clone()))?;
                let text = interventions::outcomes(&reply.outcomes);
                let going_on =
                    (!reply.continuing_thread_ids.is_empty()).then_some("a chat works on in its agent's shared server");
                text.lines().filter(|line| !line.starts_with(' ')).chain(going_on).collect::<Vec<_>>().join("; ")
            }
            Self::TogglePause(scope) => toggle_pause(client, scope).await?,
            Self::Restart(terminal) => {
                let inherited = calls::restart_request(calls::start_request(client, []));
                let request = v1::RestartRequest { terminal, env_source: v1::EnvSource::Original.into(), ..inherited };
                let reply = calls::restart(client, request).await?;
                let started = reply.terminal.iter().map(|new| format!("restarted as {}", terminals::headline(new)));
                started.chain(reply.notes).collect::<Vec<_>>().join("; ")
            }
            Self::Interrupt(thread_id) => {
                let request = v1::InterruptTurnRequest { thread_id, wait: None };
                call!(client, Never, threads.interrupt_turn(request.clone())).map(|_| "interrupted".into())?
            }
            Self::Answer { question, text } => {
                let request = v1::AnswerRequest { question_id: question, text };
                call!(client, Never, threads.answer(request.clone())).map(|_| "answered".into())?
            }
            Self::OpenPort(ports) if ports.len() > 1 => {
                let item = |port: u32| Item::new(None, format!(":{port}"), Some(Self::OpenPort(vec![port])));
                return Ok(Outcome::Asks(Dialog::menu(
                    vec!["Open which port?".into()],
                    ports.into_iter().map(item).collect(),
                    0,
                )));
            }
            Self::OpenPort(ports) => {
                let address: String = ports.iter().map(|port| format!("http://localhost:{port}/")).collect();
                open::that_detached(&address).map_or(format!("no browser was found for {address}"), |()| {
                    format!("asked the browser for {address}")
                })
            }
        }))
    }
}

/// Allow is offered only beside the whole command.
async fn begin_answer(client: &Client, thread_id: String) -> Result<Dialog<Option<Operation>>> {
    let request = v1::GetBriefRequest { thread_id, include_adopted: false };
    let brief = call!(client, Repeat, threads.get_brief(request.clone()))?.brief.unwrap_or_default();
    let why_not = if brief.questions.is_empty() {
        "that question is no longer open"
    } else {
        "this question is answered in the agent"
    };
    let question = brief.questions.into_iter().find(|question| !question.answer_in_agent);
    let Question { id, text, is_permission, text_is_cut, .. } = question.ok_or_else(|| Error::not_found(why_not))?;
    let asker = brief.thread.map(|it| format!("{} in {} asks:", threads::title(&it), render::path(&it.workspace)));
    let text = asker.into_iter().chain([text]).collect();
    let answer = move |text: String| Some(Operation::Answer { question: id.clone(), text });
    if !is_permission {
        return Ok(Dialog::line(text, answer));
    }
    let mut items = vec![Item::new(None, "leave it open", None), Item::new(Some('d'), "deny", answer("deny".into()))];
    items.extend(
        (!text_is_cut)
            .then(|| Item { needs_whole_text: true, ..Item::new(Some('y'), "allow", answer("allow".into())) }),
    );
    Ok(Dialog::menu(text, items, 0))
}

async fn toggle_pause(client: &Client, scope: Scope) -> Result<String> {
    let pauses = call!(client, Repeat, pauses.list_pauses(v1::ListPausesRequest {}))?.pauses;
    let live = calls::list(client, v1::ListRequest::default()).await?.terminals;
    // A restart adds the new terminal to a pause of the old one.
    let is_its_pause = |paused: &Scope| match scope.terminals.is_empty() {
        true => *paused == scope,
        false => paused.terminals.iter().filter(|id| live.iter().any(|it| it.id == **id)).eq(&scope.terminals),
    };
    let is_paused = pauses.iter().filter_map(|pause| pause.scope.as_ref()).any(is_its_pause);
    let scope = Some(scope);
    if is_paused {
        let request = v1::ResumeRequest { scope, ..Default::default() };
        let reply = call!(client, Repeat, pauses.resume(request.clone()))?;
        let left = (!reply.remaining.is_empty()).then(|| format!("; {} left", count(reply.remaining.len(), "pause")));
        return Ok(format!(
            "resumed {}{}",
            count(reply.resumed_terminal_ids.len(), "terminal"),
            left.unwrap_or_default()
        ));
    }
    let request = v1::PauseRequest {
        caller: client.who(),
        scope,
        reason: Some("by a key in termctl".into()),
        request_id: request_id(),
        ..Default::default()
    };
    let reply = call!(client, Repeat, pauses.pause(request.clone()))?;
    let unfrozen =
        (!reply.unfrozen.is_empty()).then(|| format!(", but for {}", count(reply.unfrozen.len(), "process")));
    let working = (!reply.working_thread_ids.is_empty()).then_some("; its agent is held at its next step");
    let terminals = count(reply.terminal_ids.len(), "terminal");
    Ok(format!(
        "paused {terminals}{}{}; the same key resumes",
        unfrozen.unwrap_or_default(),
        working.unwrap_or_default()
    ))
}

async fn plan_stop(client: &Client, scope: Scope) -> Result<Dialog<Option<Operation>>> {
    let request = v1::StopRequest { caller: client.who(), scope: Some(scope), dry_run: true, ..Default::default() };
    let plan = call!(client, Repeat, terminals.stop(request.clone()))?;
    let ids: Vec<_> = plan.outcomes.iter().filter_map(|outcome| outcome.terminal_id.clone()).collect();
    let nothing = || Error::not_found("there is nothing to stop");
    let scope = Some(Scope { terminals: ids, ..Default::default() })
        .filter(|it| !it.terminals.is_empty())
        .ok_or_else(nothing)?;
    let listing =
        calls::list(client, v1::ListRequest { scope: Some(scope), include_usage: true, ..Default::default() }).await?;
    if listing.terminals.is_empty() {
        Err(nothing())?;
    }
    let memory = render::bytes(listing.terminals.iter().filter_map(|terminal| terminal.memory_bytes).sum());
    let ports: Vec<_> = listing.terminals.iter().map(terminals::ports).filter(|ports| !ports.is_empty()).collect();
    let freed = if ports.is_empty() { memory } else { format!("{memory} and {}", ports.join(" ")) };
    let mut text = vec![format!("Stop {}? That frees {freed}.", count(listing.terminals.len(), "terminal"))];
    for terminal in &listing.terminals {
        let thread = listing
            .threads
            .iter()
            .find(|it| Some(&it.id) == terminal.chat_thread_id.as_ref().or(terminal.thread_id.as_ref()));
        let (label, owner) = (
            terminals::label(&terminal.id, terminal.name.as_deref()),
            thread.map_or("no thread".into(), threads::title),
        );
        text.push(format!("{label}, of {owner} in {}", render::path(&terminal.workspace)));
        for process in
            plan.outcomes.iter().filter(|it| it.terminal_id.as_ref() == Some(&terminal.id)).flat_map(|it| &it.processes)
        {
            let fate = if process.fate() == Fate::Spared { "spares" } else { "ends" };
            text.push(format!("  {fate} {} {}", process.pid, termd_proto::text::fit(&process.command, 60)));
        }
    }
    // Exactly what was shown is stopped, even if the thread starts more meanwhile.
    let stop = Operation::Stop(listing.terminals.into_iter().map(|terminal| terminal.id).collect());
    Ok(Dialog::menu(
        text,
        vec![Item::new(Some('n'), "No, leave it", None), Item::new(Some('y'), "Yes, stop", Some(stop))],
        0,
    ))
}
