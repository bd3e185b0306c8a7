//! The tools that start and stop terminals.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use termd_client::calls::{self, fields};
use termd_client::{Failure, INCOMPLETE, Lease, Result, call, request_id};
use termd_proto::v1::{self, AwaitReadyRequest, ProcessScope, StartRequest, Terminal, TerminalState};
use termd_proto::{Error, units};
use termd_render::interventions;

use super::arguments::{self, filled, required, seconds};
use super::call::{Call, SUMMARY_LINES};

/// An agent's command must start no pager and no editor: nobody is there to quit them. With its editor, git takes a
/// message as it stands, and refuses an empty one.
const NO_PAGERS_OR_EDITORS: [(&str, &str); 9] = [
    ("GIT_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
];

fn no_pagers_or_editors() -> impl IntoIterator<Item = (OsString, OsString)> {
    NO_PAGERS_OR_EDITORS.map(|(name, value)| (name.into(), value.into()))
}

/// Models write for bash, which zsh is close enough to.
fn shell() -> String {
    let own = std::env::var("SHELL").ok().filter(|shell| shell.ends_with("/bash") || shell.ends_with("/zsh"));
    let found = own.and_then(|shell| which::which(shell).ok()).or_else(|| which::which("bash").ok());
    found.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or("/bin/sh".into())
}

impl Call {
    pub async fn start(&self, given: arguments::Start) -> Result<String> {
        let (options, timeout) = (run_options(&given)?, arguments::timeout(given.timeout_seconds)?);
        let mut request = StartRequest {
            command: vec![shell(), "-c".into(), required("command", given.command)?],
            name: filled(given.name),
            cwd: given.cwd.unwrap_or_default(),
            options: Some(options),
            ..calls::start_request(&self.client, no_pagers_or_editors())
        };
        request.env.extend(given.env.unwrap_or_default());
        if given.keep != Some(true) {
            let mut lease = self.session.lease.lock().await;
            if lease.as_ref().is_none_or(Lease::has_ended) {
                *lease = Some(Lease::take(self.session.client).await?);
            }
            request.holder = lease.as_ref().and_then(Lease::holder);
            request.set_process_scope(ProcessScope::Connection);
        }
        let reply = calls::start(&self.client, request).await.map_err(|mut failure| {
            // The daemon's advice is about termctl's flags.
            if failure.error.reason == v1::ErrorReason::NameInUse {
                failure.error.hint = Some("choose another name, or call restart_terminal or stop_terminal".into());
            }
            failure
        })?;
        let report = self.report_start(&reply.terminal.unwrap_or_default(), timeout).await?;
        Ok(reply.confinement.map_or(report.clone(), |confinement| format!("{confinement}\n{report}")))
    }

    pub async fn restart(&self, given: arguments::Restart) -> Result<String> {
        let timeout = arguments::timeout(given.timeout_seconds)?;
        let request = v1::RestartRequest {
            terminal: required("terminal", given.terminal)?,
            env_source: v1::EnvSource::Original.into(),
            set_env: given.env.iter().flatten().map(|(name, value)| format!("{name}={value}").into()).collect(),
            cwd: filled(given.cwd),
            ..calls::restart_request(calls::start_request(&self.client, no_pagers_or_editors()))
        };
        let terminal = calls::restart(&self.client, request).await?.terminal.unwrap_or_default();
        self.report_start(&terminal, timeout).await
    }

    /// A new terminal with its first output, once it is ready or quiet.
    async fn report_start(&self, terminal: &Terminal, timeout: Duration) -> Result<String> {
        if terminal.state() == TerminalState::Held {
            return Ok(format!("{} is held: the thread is paused, and it starts on resume", terminal.id));
        }
        let timeout = fields::duration(Some(timeout));
        let request = AwaitReadyRequest { terminal: terminal.id.clone(), timeout, ..Default::default() };
        let ready = calls::until_ready(&self.client, request).await?;
        let terminal = if ready.had_conditions {
            ready.terminal.unwrap_or_default()
        } else {
            self.when_quiet(&terminal.id).await?
        };
        self.report(&terminal, None, SUMMARY_LINES).await
    }

    pub async fn stop(&self, given: arguments::Stop) -> Result<String> {
        let scope = Some(fields::terminal_scope(&required("terminal", given.terminal)?));
        let request =
            v1::StopRequest { caller: self.client.who(), scope, request_id: request_id(), ..Default::default() };
        let reply = call!(self.client, Repeat, terminals.stop(request.clone()))?;
        let text = interventions::outcomes(&reply.outcomes);
        let survived = reply.outcomes.iter().any(|outcome| outcome.result() == v1::StopResult::Survivors);
        if survived { Err(Failure::with_code(Error::failed(text), INCOMPLETE)) } else { Ok(text) }
    }
}

fn run_options(given: &arguments::Start) -> Result<v1::RunOptions> {
    let restart = filled(given.restart.clone()).map(|policy| units::parse_restart_policy(&policy));
    let restart = restart.transpose().map_err(Error::invalid)?.unwrap_or_default();
    let memory_limit = filled(given.memory_limit.clone()).map(|size| units::parse_bytes(&size));
    let readiness = v1::Readiness {
        text: filled(given.ready_text.clone()),
        port: given.ready_port.filter(|&port| port > 0).map(Into::into),
        command: filled(given.ready_command.clone()),
        timeout: None,
    };
    Ok(v1::RunOptions {
        stop_signal: filled(given.stop_signal.clone()),
        grace: fields::duration(seconds(given.grace_seconds)?),
        restart: restart.into(),
        max_restarts: given.max_restarts.filter(|_| restart != v1::RestartPolicy::Unspecified),
        memory_limit_bytes: memory_limit.transpose().map_err(Error::invalid)?,
        auto_port: given.auto_port == Some(true),
        pipe: false,
        readiness: Some(readiness),
        env_names: given.env.iter().flat_map(BTreeMap::keys).cloned().collect(),
    })
}
