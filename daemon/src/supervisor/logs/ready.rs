//! Waiting until a new terminal is ready, and saying why it is not.

use std::sync::Arc;
use std::time::Duration;

use termd_core::options::{Options, Readiness};
use termd_core::terminal::{EndReason, Exit, Life, Terminal, TerminalEvent};
use termd_core::views::TerminalView;
use termd_output::text::pattern;
use termd_proto::Result;
use termd_proto::json::word;
use termd_proto::text::{count, fit};
use termd_proto::v1::{ErrorReason, TerminalState};

use super::{Conditions, Logs};
use crate::process::{ports, signals};
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::blocking;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub struct ReadyOrder {
    /// What a start asked for, if that is to count in place of the terminal's own options.
    pub asked: Option<Options>,
    pub timeout: Option<Duration>,
}

pub struct Awaited {
    pub terminal: TerminalView,
    pub had_conditions: bool,
    pub not_ready: Option<NotReady>,
}

pub struct NotReady {
    pub timed_out: bool,
    pub problem: String,
    pub hint: String,
}

/// What a wait sees.
pub struct Explanation {
    pub text: String,
    pub is_suspicious: bool,
}

impl Logs {
    pub async fn await_ready(&self, caller: &Caller, terminal: &str, order: ReadyOrder) -> Result<Awaited> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Read).await?;
        let (id, record) = (handle.id(), self.state.read().record(handle.id())?);
        let readiness = asked_of(&record, order.asked.as_ref().unwrap_or(&record.options));
        if !readiness.has_conditions() {
            return Ok(Awaited { terminal: self.listing.describe(id).await?, had_conditions: false, not_ready: None });
        }
        let timeout = order.timeout.or(readiness.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let conditions = Conditions {
            timeout: Some(timeout),
            timeout_skips_pauses: true,
            stop_at_failure: true,
            ..conditions_of(&readiness)?
        };
        let (timed_out, problem) = match self.wait(caller, &id.0, conditions).await {
            Ok((terminal, true)) => return Ok(Awaited { terminal, had_conditions: true, not_ready: None }),
            Ok((terminal, false)) => (false, format!("{id} {} before it was ready", how_it_ended(&terminal.record))),
            Err(error) if error.reason == ErrorReason::TimedOut => {
                (true, format!("{id} is not ready after {timeout:?}, and is left running"))
            }
            Err(error) => return Err(error),
        };
        let hint = self
            .obstacle(&handle, &record, &readiness)
            .await
            .unwrap_or(format!("`termctl logs {id}` shows all its output"));
        let not_ready = Some(NotReady { timed_out, problem, hint });
        Ok(Awaited { terminal: self.listing.describe(id).await?, had_conditions: true, not_ready })
    }

    /// Notes each run that passes its readiness check, where that would end a crash loop. No client need be waiting.
    pub async fn watch_readiness(&self, handle: Arc<Handle>) {
        let readiness = self.state.read().live(handle.id()).map(|live| live.record().readiness());
        let Some(Ok(conditions)) = readiness.filter(Readiness::has_conditions).map(|it| conditions_of(&it)) else {
            return;
        };
        loop {
            let status = handle
                .until(|status| status.reruns.total > 0 && !status.reruns.was_ready || status.life.command_is_over())
                .await;
            if status.life.command_is_over() || !matches!(self.are_met(&handle, &conditions).await, Ok(true)) {
                return;
            }
            let ready = TerminalEvent::BecameReady(handle.now().reruns.total);
            self.state.update_always(|change| change.apply(handle.id(), ready));
        }
    }

    pub async fn explain_wait(&self, caller: &Caller, terminal: &str, asked: Options) -> Result<Explanation> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Read).await?;
        let TerminalView { record, preview, state, .. } = self.listing.describe(handle.id()).await?;
        let readiness = asked_of(&record, &asked);
        let goals: Vec<_> = [
            readiness.text.as_ref().map(|text| format!("print /{}/", fit(text, 60))),
            readiness.port.map(|port| format!("listen on :{port}")),
            readiness.command.as_ref().map(|command| format!("pass `{}`", fit(command, 60))),
        ]
        .into_iter()
        .flatten()
        .collect();
        let goal = if goals.is_empty() { String::new() } else { format!(" to {}", goals.join(" and ")) };
        let obstacle = self.obstacle(&handle, &record, &readiness).await;
        let sight = match (&obstacle, record.reruns().total, preview) {
            (Some(obstacle), ..) => obstacle.clone(),
            (None, ..) if handle.now().is_paused() || state == TerminalState::Stopping => {
                format!("it is {}", word(state))
            }
            (None, restarts @ 1.., _) if record.reruns().in_a_row > 0 => {
                format!("it has had {}", count(restarts as usize, "restart"))
            }
            (None, _, Some(line)) => format!("its last line is: {}", fit(&line, 100)),
            (None, _, None) => "it has printed nothing".into(),
        };
        Ok(Explanation {
            text: format!("waiting for {}{goal}; {sight}", record.label()),
            is_suspicious: obstacle.is_some(),
        })
    }

    /// What will probably keep the terminal from ever being ready, if termd sees that.
    async fn obstacle(&self, handle: &Handle, terminal: &Terminal, readiness: &Readiness) -> Option<String> {
        match handle.now().last_check.filter(|(command, _)| Some(&**command) == readiness.command.as_deref()) {
            Some((_, Exit::Code(127))) => Some("the check exits 127: a program in it is not found".into()),
            Some((_, Exit::Code(126))) => Some("the check exits 126: a program in it cannot be executed".into()),
            _ => self.explain_port(terminal, readiness.port?).await,
        }
    }

    /// Why a terminal does not listen on the port, if termd knows.
    async fn explain_port(&self, terminal: &Terminal, port: u16) -> Option<String> {
        if let Ok(TerminalView { record: owner, .. }) = self.listing.owner_of_port(port).await {
            let is_another = owner.id != terminal.id;
            return is_another.then(|| format!("port {port} is taken by {} in {}", owner.label(), owner.workspace));
        }
        let listener = blocking(move || ports::find_listener(port).map(|it| (it.pid(), it.command_line()))).await;
        if let Some((pid, command)) = listener {
            return Some(format!(
                "port {port} is open, but not in {}: pid {pid} listens on it: {}; if that opens the port for the \
                 command, as a container engine does, wait with --ready-cmd",
                terminal.id,
                fit(&command, 100)
            ));
        }
        self.listing.scan_ports().await;
        let own: Vec<_> =
            self.listing.describe(&terminal.id).await.ok()?.ports.iter().map(|own| format!(":{own}")).collect();
        (!own.is_empty()).then(|| format!("it listens on {}, not on :{port}", own.join(" ")))
    }
}

fn asked_of(terminal: &Terminal, options: &Options) -> Readiness {
    options.readiness.clone().with_assigned_port(terminal.assigned_port.filter(|_| options.auto_port))
}

fn conditions_of(readiness: &Readiness) -> Result<Conditions> {
    Ok(Conditions {
        text: readiness.text.as_deref().map(pattern::compile).transpose()?,
        port: readiness.port,
        command: readiness.command.clone(),
        of_one_run: true,
        ..Conditions::default()
    })
}

fn how_it_ended(terminal: &Terminal) -> String {
    match (terminal.life(), terminal.life().exit()) {
        (Life::Ended { reason: EndReason::Lost, .. }, _) => "was lost".into(),
        (Life::Ended { reason: EndReason::Timeout, .. }, _) => "timed out".into(),
        (Life::Ended { reason: EndReason::Memory, .. }, _) => "passed its memory limit".into(),
        (Life::Ended { reason, .. }, _) if reason != EndReason::Exit => "stopped".into(),
        (_, Some(Exit::Code(code))) => format!("exited ({code})"),
        (_, Some(Exit::Signal(signal))) => format!("exited ({})", signals::name(signal)),
        (_, None) => "ended".into(),
    }
}
